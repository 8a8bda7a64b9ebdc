"""A catalog and its entries in a notebook. Every piece of users' text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

from catalog_core.access.entry import Entry
from catalog_core.access.entry_facts import column_table, facts
from catalog_core.model.project import Project
from catalog_core.model.secrets import scrub
from catalog_core.model.wording import counted
from catalog_core.store.store import Store

_MOST = 100
_LEFT = ' style="text-align: left"'


def catalog_html(project: Project, store: Store, names: Sequence[str]) -> str:
    profiles, rows = store.index.profiles(project), []
    for name in names[:_MOST]:
        dataset, count = project.datasets[name], profiles[name].rows if name in profiles else None
        size = None if count is None else f"{count:,}"
        rows.append([name, dataset.type, dataset.layer, dataset.owner, size, dataset.description])
    summary = counted(len(names), "dataset") + (f" in {project.env}" if project.env else "")
    rest = f"; the first {_MOST} are shown" if len(names) > _MOST else ""
    header = ["name", "type", "layer", "owner", "rows", "description"]
    return _block([_tag("p", summary + rest), _table(header, rows)])


def entry_html(entry: Entry) -> str:
    producer = entry.producer
    code = producer.sql or producer.python if producer else None
    return _block(
        [
            _tag("h4", entry.name),
            _tag("p", entry.description),
            _table([], [fact[:2] for fact in facts(entry)]),
            _table(*column_table(entry)),
            _tag("pre", code),
        ]
    )


def _block(parts: Iterable[str]) -> str:
    # The classes keep Jupyter from typesetting what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(header: Sequence[str], rows: Sequence[Sequence[str | None]]) -> str:
    lines = ([_cell("th", each) for each in header], *([_cell("td", each) for each in row] for row in rows))
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in lines if cells)
    return f"<table>{body}</table>" if rows else ""


def _cell(name: str, text: str | None) -> str:
    return f"<{name}{_LEFT}>{escape(scrub(text or ''))}</{name}>"


def _tag(name: str, text: str | None) -> str:
    return f"<{name}>{escape(scrub(text))}</{name}>" if text else ""

"""A catalog and its entries in a notebook. Every piece of users' text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

from catalog_core.model.project import Project
from catalog_core.model.secrets import scrub
from catalog_core.state.directory import StateDirectory
from catalog_core.util.text import counted

_MOST = 100
_LEFT = ' style="text-align: left"'


def catalog_html(project: Project, state: StateDirectory, names: Sequence[str]) -> str:
    profiles, rows = state.index.profiles(project), []
    for name in names[:_MOST]:
        dataset, count = project.datasets[name], profiles[name].rows if name in profiles else None
        size = None if count is None else f"{count:,}"
        rows.append([name, dataset.type, dataset.layer, dataset.owner, size, dataset.description])
    summary = counted(len(names), "dataset") + (f" in {project.env}" if project.env else "")
    rest = f"; the first {_MOST} are shown" if len(names) > _MOST else ""
    header = ["name", "type", "layer", "owner", "rows", "description"]
    return _block([_tag("p", summary + rest), _table(header, rows)])


def entry_html(
    name: str,
    description: str | None,
    facts: Sequence[Sequence[str]],
    columns: tuple[Sequence[str], Sequence[Sequence[str]]],
    code: str | None,
) -> str:
    return _block(
        [_tag("h4", name), _tag("p", description), _table([], facts), _table(*columns), _tag("pre", code)]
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

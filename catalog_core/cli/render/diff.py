"""What `diff` found, as text and as Markdown for a pull request."""

import re
import shutil
import textwrap
from collections.abc import Iterator, Sequence

import click

from catalog_core.cli.render.data_diff import data_lines
from catalog_core.cli.render.lineage import column_notes
from catalog_core.cli.render.terminal import on_terminal, printable
from catalog_core.diff.compare import Change
from catalog_core.util.text import counted

# All that Markdown or HTML could read as more than text. An underscore within a word is safe.
_MARKDOWN_SPECIAL = re.compile(r"""[&<>"|\\`*\[\]~$#@]|:(?=\S)|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.""")
_COLOURS = {"breaking": "red", "allowed": "yellow"}


def text_lines(changes: Sequence[Change], ref: str, *, data: bool = False) -> Iterator[str]:
    for change in _gravest_first(changes):
        status = _status(change)
        line = f"{change.change:8} {click.style(printable(change.subject), bold=True)}"
        notes = [printable(_details(change)), status and click.style(status, fg=_COLOURS[status])]
        yield "  ".join(filter(None, [line, *notes]))
        yield from (each for line in data_lines(change) for each in _wrapped(f"  {line}", indent=4))
        if (
            change.used_by
            and change.change != "failed"
            and (change.cause is None or change.change == "added")
        ):
            yield from _wrapped(f"  used by {', '.join(change.used_by)}")
        if change.cause is None:
            for at, (dataset, columns) in enumerate(_reach(change)):
                yield from _wrapped(f"  {'' if at else 'reaches':7} {dataset}  [{columns}]", indent=12)
    yield from _wrapped(_summary(changes, ref, data), indent=2)


def markdown_lines(changes: Sequence[Change], ref: str, *, data: bool = False) -> Iterator[str]:
    yield f"### Catalog: {_markdown(_summary(changes, ref, data))}"
    of_data = [each for each in changes if each.change == "data"]
    if changes := [each for each in changes if each.change != "data"]:
        yield from ("", "| What | Change | Breaking | Used by | Reaches |", "|---|---|---|---|---|")
    for change in _gravest_first(changes):
        users, reach = ((), []) if change.cause else (change.used_by, _reach(change))
        cells = [
            _markdown(change.subject),
            _markdown(f"{change.change} {_details(change)}".strip()),
            {"breaking": "**yes**", "allowed": "allowed", "": "no"}[_status(change)],
            "<br>".join(map(_markdown, users)),
            "<br>".join(f"<b>{_markdown(dataset)}</b> {_markdown(columns)}" for dataset, columns in reach),
        ]
        yield f"| {' | '.join(cells)} |"
    if of_data:
        yield from ("", "| Data | Difference | In detail |", "|---|---|---|")
    for change in of_data:
        details = "<br>".join(map(_markdown, data_lines(change)))
        yield f"| {_markdown(change.subject)} | {_markdown(change.detail)} | {details} |"


def _wrapped(line: str, indent: int = 10) -> list[str]:
    """In a pipe it is as wide as a CI log shows."""
    width = max(60, shutil.get_terminal_size((100, 0)).columns) if on_terminal() else 100
    return textwrap.wrap(
        printable(line), width, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
    )


def _gravest_first(changes: Sequence[Change]) -> list[Change]:
    return sorted(changes, key=lambda each: (not each.breaking, not each.allowed))


def _status(change: Change) -> str:
    return "breaking" if change.breaking else "allowed" if change.allowed else ""


def _details(change: Change) -> str:
    notes = "; ".join(filter(None, [change.detail, change.cause and f"follows from {change.cause}"]))
    return notes and f"({notes})"


def _reach(change: Change) -> list[tuple[str, str]]:
    """Each dataset with its owner, and its columns by how they are reached."""
    owners = {each.dataset: f" ({each.owner})" if each.owner else "" for each in change.affects}
    notes = column_notes(each[:3] for each in change.affects)
    return [(dataset + owners[dataset], "; ".join(each)) for dataset, each in notes.items()]


def _summary(changes: Sequence[Change], ref: str, data: bool) -> str:
    if not changes:
        return f"no changes since {ref}"
    breaking = [each for each in changes if each.breaking]
    owners = sorted({each.owner for change in breaking for each in change.affects if each.owner})
    summary = f"{counted(len(changes), 'change')} since {ref}, {len(breaking) or 'none'} breaking"
    if data and not any(each.change in ("data", "failed") for each in changes):
        summary += "; the data is the same"
    return f"{summary}; owners to tell: {', '.join(owners)}" if owners else summary


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(lambda found: f"&#{ord(found[0])};", printable(text))

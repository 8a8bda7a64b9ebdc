"""How one dataset's data differs, as lines of plain text."""

from collections.abc import Iterator

from catalog_core.diff.compare import Change
from catalog_core.diff.objects import ObjectDiff
from catalog_core.diff.samples import sample_text, value_text
from catalog_core.diff.tables import Number, TableDiff
from catalog_core.util.text import counted

_MOST_VALUES = 20


def data_lines(change: Change) -> Iterator[str]:
    found = change.difference
    if isinstance(found, TableDiff):
        for name in dict.fromkeys([*found.changed_columns, *found.sums]):
            notes = [counted(found.columns[name], "row")] if name in found.columns else []
            notes += [_moved(*found.sums[name])] if name in found.sums else []
            notes += filter(None, [_origin(change, name)])
            yield f"{name}: {'; '.join(notes) or 'other values'}"
    elif isinstance(found, ObjectDiff):
        for path, (before, after) in list(found.values.items())[:_MOST_VALUES]:
            yield f"{path or 'value'}: {value_text(before)} to {value_text(after)}"
        if len(found.values) > _MOST_VALUES:
            yield f"and {len(found.values) - _MOST_VALUES:,} more, which `--format json` lists"
    yield from filter(None, [_origin(change, "")])
    yield from map(sample_text, found.samples if isinstance(found, TableDiff) else ())


def _origin(change: Change, column: str) -> str:
    edits = change.edits.get(column, ())
    return f"from the {'edit' if len(edits) == 1 else 'edits'} of {', '.join(edits)}" if edits else ""


def _moved(before: Number, after: Number) -> str:
    """With as many digits as it takes to show the move."""
    for digits in (10, 15):
        was, now = (
            f"{each:,.{digits}g}" if isinstance(each, float) else f"{each:,}" for each in (before, after)
        )
        if was != now:
            break
    share = (float(after) - float(before)) / abs(float(before)) if before else 0
    return f"sum {was} to {now}" + (f" ({share:+.1%})" if abs(share) >= 0.0005 else "")

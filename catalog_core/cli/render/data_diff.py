"""How one dataset's data differs, as lines of plain text."""

import json
from collections.abc import Iterator

from catalog_core.diff.compare import Change
from catalog_core.diff.objects import ObjectDiff
from catalog_core.diff.tables import Number, Sample, TableDiff
from catalog_core.util.text import counted

_MOST_VALUES = 20
_WIDEST_CELL = 60
_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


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
            yield f"{path or 'value'}: {_value(before)} to {_value(after)}"
        if len(found.values) > _MOST_VALUES:
            yield f"and {len(found.values) - _MOST_VALUES:,} more, which `--format json` lists"
    yield from filter(None, [_origin(change, "")])
    yield from map(_sample, found.samples if isinstance(found, TableDiff) else ())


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


def _sample(sample: Sample) -> str:
    cells = [f"{name}={_cell(value)}" for name, value in sample.key.items()]
    for name in sample.before or sample.after:
        sides = (_cell(side[name]) for side in (sample.before, sample.after) if side)
        cells.append(f"{name}={' to '.join(sides)}")
    return f"{_SIGNS[sample.change]} {', '.join(cells)}"


def _cell(text: str | None) -> str:
    """In quotes where that tells it from a null, or shows a space."""
    if text is None:
        return "null"
    return _cut(text) if text.split() == [text] and text != "null" and "," not in text else _value(text)


def _value(value: object) -> str:
    return _cut(json.dumps(value, ensure_ascii=False, default=str))


def _cut(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else f"{text[:_WIDEST_CELL]}..."

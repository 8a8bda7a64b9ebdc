"""A row or a value that differs, as one line of text."""

import json

from catalog_core.diff.tables import Sample

_WIDEST_CELL = 60
_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


def sample_text(sample: Sample) -> str:
    cells = [f"{name}={_cell(value)}" for name, value in sample.key.items()]
    for name in sample.before or sample.after:
        sides = (_cell(side[name]) for side in (sample.before, sample.after) if side)
        cells.append(f"{name}={' to '.join(sides)}")
    return f"{_SIGNS[sample.change]} {', '.join(cells)}"


def _cell(text: str | None) -> str:
    """In quotes where that tells it from a null, or shows a space."""
    if text is None:
        return "null"
    return _cut(text) if text.split() == [text] and text != "null" and "," not in text else value_text(text)


def value_text(value: object) -> str:
    return _cut(json.dumps(value, ensure_ascii=False, default=str))


def _cut(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else f"{text[:_WIDEST_CELL]}..."

"""Cutting an answer to a size that leaves an agent room to think, and saying what was cut."""

import json
from collections.abc import Mapping
from typing import Any

from catalog_core.model.findings import error

_CHARACTERS = 40_000
_ITEMS = (1000, 700, 500, 350, 250, 180, 120, 80, 50, 30, 20, 10, 5, 2, 1)
_NAMED_CUTS = 5


def truncated(value: Any) -> tuple[str, str | None]:
    """JSON of the same shape, and a note if it is not all there."""
    if len(text := _json(value)) <= _CHARACTERS:
        return text, None
    for most in _ITEMS:
        cuts: list[str] = []
        if len(text := _json(_cut(value, most, "answer", cuts))) <= _CHARACTERS:
            more = f"; and {len(cuts) - _NAMED_CUTS:,} more cuts" if len(cuts) > _NAMED_CUTS else ""
            named = "; ".join(cuts[:_NAMED_CUTS])
            return text, f"Cut to {_CHARACTERS:,} characters: {named}{more}. Ask for less to see the rest."
    raise error(
        "bad-argument", f"the answer cannot be cut to {_CHARACTERS:,} characters", hint="ask for less"
    )


def truncated_text(text: str) -> str:
    return text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]}\nCut to {_CHARACTERS:,} characters."


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _cut(value: Any, most: int, path: str, cuts: list[str]) -> Any:
    """Lists keep their first items, which are the best hits, the worst findings or the nearest datasets."""
    if isinstance(value, Mapping):
        return {key: _cut(each, most, f"{path}.{key}", cuts) for key, each in value.items()}
    if isinstance(value, list | tuple):
        if len(value) > most:
            cuts.append(f"{path} has the first {most:,} of {len(value):,} items")
        return [_cut(each, most, f"{path}[{at}]", cuts) for at, each in enumerate(value[:most])]
    if isinstance(value, str) and len(value) > (room := max(200, 40 * most)):
        cuts.append(f"{path} has the first {room:,} of {len(value):,} characters")
        return value[:room] + "…"
    return value

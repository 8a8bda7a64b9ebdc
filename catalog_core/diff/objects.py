"""Comparing two JSON or YAML objects, value by value."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

_ABSENT = object()


@dataclass(frozen=True)
class ObjectDiff:
    """With no `values`, all that is known or may be said is that the content differs."""

    values: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    """Before and after, by dotted path. A value that one side lacks is None there."""

    def to_json(self) -> dict[str, Any]:
        return {"values": {path: list(map(_for_json, pair)) for path, pair in self.values.items()}}


def changed_values(before: Any, after: Any, tolerance: float = 0) -> dict[str, tuple[Any, Any]]:
    """By dotted path. The items of a list go by their position, and the order of a mapping does not count."""
    return {
        ".".join(path): (None if old is _ABSENT else old, None if new is _ABSENT else new)
        for path, old, new in _leaves((), before, after)
        if not _is_equal(old, new, tolerance)
    }


def _leaves(path: tuple[str, ...], old: Any, new: Any) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """A mapping or a list that only one side has is opened too, so a leaf is a plain value or empty."""
    was, now = _children(old), _children(new)
    is_alike = was is not None and now is not None and isinstance(old, Mapping) == isinstance(new, Mapping)
    if not is_alike:
        own = (_ABSENT if was else old, _ABSENT if now else new)
        yield (path, {}, []) if was and now else (path, *own)
    for name in {**(was or {}), **(now or {})}:
        yield from _leaves((*path, name), (was or {}).get(name, _ABSENT), (now or {}).get(name, _ABSENT))


def _children(value: Any) -> dict[str, Any] | None:
    if isinstance(value, Mapping):
        return {_step(key, value): each for key, each in value.items()}
    return {str(at): each for at, each in enumerate(value)} if isinstance(value, list | tuple) else None


def _step(key: Any, within: Mapping[Any, Any]) -> str:
    """Quoted where two keys would otherwise give one path."""
    if not isinstance(key, str):
        return f"({key})" if str(key) in within else str(key)
    return '"' + key.replace('"', '""') + '"' if not key or "." in key or '"' in key else key


def _is_equal(old: Any, new: Any, tolerance: float) -> bool:
    if isinstance(old, bool) != isinstance(new, bool):
        return False
    if old == new or (old != old and new != new):
        return True
    kinds = {type(old), type(new)}
    return bool(tolerance and float in kinds and kinds <= {int, float} and abs(old - new) <= tolerance)


def _for_json(value: Any) -> Any:
    """JSON has no NaN, infinity or date."""
    is_finite = isinstance(value, float) and value - value == 0
    return value if is_finite or isinstance(value, str | int | list | dict | None) else str(value)

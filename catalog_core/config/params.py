"""`--param`: values from the caller in place of a transform's params, or of Kedro's parameters."""

from collections.abc import Iterable
from typing import Any

from catalog_core.config.interpolation import Context
from catalog_core.config.yaml.nodes import Map, Plain, Seq, TypedKey, as_kedro, from_python


def overridden_by(params: Map, context: Context, owners: Iterable[str] = ()) -> Map:
    """A name has dots for nested values. One that starts with an owner's name is just for it, and wins."""
    for prefix in ("", *(f"{each}." for each in owners)):
        for name, value in context.params.items():
            if (
                name.startswith(prefix)
                and (made := _replaced(params, name.removeprefix(prefix), value)) is not None
            ):
                params = made
                context.used_params.add(name)
    return params


def _replaced(params: Any, path: str, value: Any) -> Any:
    """None if nothing is there. A key may itself hold dots."""
    if not isinstance(params, Map):
        return None
    made = Map.of(params)
    if path in params:
        made[path] = from_python(value)
        return made
    for key in (each for each in params if path.startswith(f"{each}.")):
        if (inner := _replaced(params[key], path[len(key) + 1 :], value)) is not None:
            made[key] = inner
            return made
    return None


def typed_as_kedro(value: Any) -> Any:
    """So that a function gets just what Kedro would give it."""
    if isinstance(value, Map):
        made = Map({_typed_key(key): typed_as_kedro(each) for key, each in value.items()})
        made.marks = dict(value.marks)
        return made
    if isinstance(value, Seq):
        items = Seq(map(typed_as_kedro, value))
        items.marks = value.marks
        return items
    return as_kedro(value) if type(value) is Plain else value


def _typed_key(key: str) -> str:
    """A quantile or a class label. `on` and `no` stay words, since nobody means a boolean by such a key."""
    if type(key) is Plain and (key.lower() in ("true", "false") or type(as_kedro(key)) in (int, float)):
        return TypedKey(key)
    return key

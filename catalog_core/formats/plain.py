"""Values as JSON and YAML hold them."""

import datetime
from collections.abc import Mapping
from typing import Any

from catalog_core.formats import limits
from catalog_core.model.finding import error


def plain(value: Any, format: str, depth: int = 1) -> Any:
    """The value in Python's own types: NumPy's numbers and arrays, and tuples, are converted."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float | datetime.date):
        return value
    if depth > limits.NESTING:
        raise error("limit", f"the value is nested deeper than the limit of {limits.NESTING} levels")
    if isinstance(value, Mapping):
        return {plain(key, format, depth + 1): plain(each, format, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each, format, depth + 1) for each in value]
    message = f"a value of the type {type(value).__name__} cannot be saved as {format}"
    raise error("unwritable-value", message, hint="convert it, or use `type: pickle`")


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = {id(each): each for each in level if isinstance(each, dict | list)}.values()
        if not nested:
            return False
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
    return True

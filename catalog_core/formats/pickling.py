"""Pickling an object whose module was imported twice, as `run` imports a project beside its caller."""

import pickle
import pkgutil
from contextlib import suppress
from functools import reduce
from types import FunctionType
from typing import Any


class ByNamePickler(pickle.Pickler):
    """Pickle stores only the name of a class or function, yet refuses one that is a second copy.

    This is slower, as it is asked about every object. What it writes loads with the standard library alone.
    """

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            name = f"{value.__module__}:{value.__qualname__}"
            with suppress(ImportError, AttributeError, KeyError, ValueError):
                if _is_copy(value, pkgutil.resolve_name(name)):
                    return pkgutil.resolve_name, (name,)
        return NotImplemented


def _is_copy(value: Any, named: Any) -> bool:
    if named is value:
        return False
    if isinstance(value, type):
        same_name = (named.__module__, named.__qualname__) == (value.__module__, value.__qualname__)
        return isinstance(named, type) and same_name
    # A function that a decorator has replaced would load as the decorated one.
    top, *rest = value.__qualname__.split(".")
    return reduce(getattr, rest, value.__globals__[top]) is value

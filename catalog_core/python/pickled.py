"""The project's code inside an object. A pickle holds a class by name, so its bytes outlive an edit."""

import pickle
import sys
from contextlib import suppress
from types import FunctionType, SimpleNamespace
from typing import Any

from catalog_core.python.sources import Sources


def code_inside(value: Any, sources: Sources) -> set[str]:
    """The project's classes and functions that a value refers to, as `module:name`."""
    found = set()

    class Watcher(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, type | FunctionType) and (module := _own(part.__module__ or "", sources)):
                found.add(f"{module}:{part.__qualname__}")
            return NotImplemented

    with suppress(Exception):  # It came out of a pickle, and what is found before a failure still counts.
        Watcher(SimpleNamespace(write=id), protocol=5, buffer_callback=lambda _: None).dump(value)
    return found


def _own(module: str, sources: Sources) -> str | None:
    return (
        module
        if sources.find(module)
        else sources.name_of(getattr(sys.modules.get(module), "__file__", None))
    )

"""What a function's annotations ask for. They are read as text, since they may name what is not imported."""

import ast
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from catalog_core.python.names import DOTTED_NAME, bound_by

_KINDS = {
    "pandas": re.compile(r"\b(pandas|pd)\."),
    "polars": re.compile(r"\b(polars|pl)\."),
    "arrow": re.compile(r"\b(pyarrow|pa)\.(lib\.)?Table\b"),
    "path": re.compile(r"\b(Pure)?(Posix|Windows)?Path(Like)?\b"),
}


def kind_in(text: str) -> str | None:
    """The kind of frame that an annotation asks for, or `path`."""
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(text)), None)


def spelt_out(annotation: Any, function: Callable[..., Any]) -> str:
    """An annotation with its aliases, and its names in quotes, replaced by what they stand for."""
    function = inspect.unwrap(function.func if isinstance(function, partial) else function)
    namespace = getattr(function, "__globals__", None) or getattr(inspect.getmodule(function), "__dict__", {})
    return DOTTED_NAME.sub(lambda found: _meaning(found[0], namespace), _text(annotation))


def _text(annotation: Any) -> str:
    return str(getattr(annotation, "__value__", annotation))


def _meaning(name: str, namespace: dict[str, Any]) -> str:
    first, dot, rest = name.partition(".")
    with suppress(Exception):
        if first in namespace:
            return _text(eval(name, namespace))
        return _imports(namespace["__loader__"].get_source(namespace["__name__"]))[first] + dot + rest
    return name


@lru_cache(maxsize=32)
def _imports(source: str) -> dict[str, str]:
    """Those for type checkers only are among them."""
    return {name: ".".join(paths[0]) for name, paths in bound_by(ast.parse(source).body, ()).items() if paths}

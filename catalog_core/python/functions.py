"""Finding the function that `module:function` names."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any

from catalog_core.model.finding import CatalogError, error
from catalog_core.model.wording import did_you_mean
from catalog_core.python.failures import blaming
from catalog_core.python.importing import importing, sources_in_use
from catalog_core.python.sources import RESERVED, Module, Sources


def load_function(root: Path, reference: str) -> Callable[..., Any]:
    """The function as its source is now. Whatever a call of it raises comes as a `CatalogError`."""
    sources = sources_in_use(root) or Sources(root)
    with importing(sources):
        function = import_function(sources, reference)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        with importing(sources), blaming(root, f"'{reference}'"):
            result = function(*arguments, **keywords)
            return list(result) if hasattr(result, "__next__") else result  # A generator runs when read.

    return call


def import_function(sources: Sources, reference: str) -> Callable[..., Any]:
    """Call this, and the function, while `importing` these sources."""
    name = module_of(sources, reference).name
    with blaming(sources.root, f"importing '{name}'"):
        found: Any = import_module(name)
        for attribute in reference.partition(":")[2].split("."):
            if not hasattr(found, attribute):
                raise no_such_function(reference, did_you_mean(attribute, dir(found)))
            found = getattr(found, attribute)
    if not callable(found):
        raise error("unknown-function", f"'{reference}' is a {type(found).__name__}, not a function")
    return found  # type: ignore[no-any-return]


def module_of(sources: Sources, reference: str) -> Module:
    name = reference.partition(":")[0]
    if module := sources.find(name):
        return module
    if (top := name.partition(".")[0]) in RESERVED:
        message = f"'{reference}' cannot be imported from the project, as '{top}' is one of Python's modules"
        raise error("unknown-function", message, hint="give the project's module another name")
    message = f"there is no {name.replace('.', '/')}.py in the project or its src/ folder, for '{reference}'"
    raise error("unknown-function", message, hint=did_you_mean(name, sources.names))


def no_such_function(reference: str, hint: str | None) -> CatalogError:
    module, _, name = reference.partition(":")
    return error("unknown-function", f"the module '{module}' has no function '{name}'", hint=hint)

"""Who may not write."""

from catalog_core.access.data import Data
from catalog_core.model.finding import error
from catalog_core.python.importing import is_inside_function


def refuse_overrides(data: Data) -> None:
    if data.overrides:
        message = "a catalog with overrides cannot build: that would write real datasets from trial data"
        hint = "use `run`, which gives a transform's outputs and writes nothing"
        raise error("read-only", message, hint=hint)


def refuse_inside_step(data: Data, action: str) -> None:
    """It would wait for ever for the lock, which the build that runs the step holds."""
    if is_inside_function(data.project.root):
        message = f"a transform's function cannot call `{action}` on its own project"
        raise error("read-only", message, hint="declare the dataset as one of its outputs, and return it")

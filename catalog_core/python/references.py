"""What `python:` names: `module:function`, or `module:create_pipeline[node]` for a Kedro node."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from catalog_core.model.findings import CatalogError, error
from catalog_core.python.sources import RESERVED, Module, Sources
from catalog_core.util.text import did_you_mean


class Reference(NamedTuple):
    module: str
    path: tuple[str, ...]
    """The attributes that lead from the module to the function."""
    selectors: tuple[str, ...]
    """If there are any, that function makes pipelines, and these pick a node."""

    @classmethod
    def parse(cls, text: str) -> "Reference":
        module, _, rest = text.partition(":")
        name, *selectors = rest.split("[")
        path = tuple(name.split(".")) if name else ()
        return cls(module, path, tuple(each.removesuffix("]") for each in selectors))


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


def _input_labels(node: Any) -> list[str]:
    return [f"{name}->" for name in node.inputs]


def node_function(factory: Callable[[], Any], reference: str) -> Any:
    """A node is known by its name or an output, and one without outputs also as `input->`."""
    module, _, (*keys, label) = Reference.parse(reference)
    if module.endswith(".pipeline_registry"):
        from kedro.framework.project import configure_project

        configure_project(module.rpartition(".")[0])  # `find_pipelines` needs it.
    pipeline = factory()
    for key in keys:
        if not isinstance(pipeline, Mapping) or key not in pipeline:
            raise error("unknown-function", f"there is no pipeline '{key}' for '{reference}'")
        pipeline = pipeline[key]
    if not hasattr(pipeline, "nodes"):
        raise error("unknown-function", f"'{reference}' leads to a {type(pipeline).__name__}, not a pipeline")
    nodes = pipeline.nodes
    found = (
        [each for each in nodes if each.name == label]
        or [each for each in nodes if label in each.outputs]
        or [each for each in nodes if not each.outputs and label in _input_labels(each)]
    )
    if len(found) != 1:
        known = [name for each in nodes for name in (each.name, *each.outputs)]
        hint = did_you_mean(label, known) or "if the pipeline has changed, run `catalog import kedro`"
        raise error("unknown-function", f"{len(found) or 'no'} nodes match '{reference}'", hint=hint)
    return found[0].func

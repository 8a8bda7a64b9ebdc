"""A script that describes a Kedro project's nodes as JSON.

It runs in the project's own Python, so it imports nothing of ours. It asks only for the pipelines, so no
credentials or dataset plug-ins are needed.
"""

from __future__ import annotations

import inspect
import json
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

_SETTINGS = ("CONF_SOURCE", "CONTEXT_CLASS", "DATA_CATALOG_CLASS")
_LOADER_DEFAULTS = {"base_env": "base", "default_run_env": "local"}


def describe(root: Path, runnable: bool) -> dict[str, Any]:
    from kedro.framework.project import pipelines
    from kedro.framework.startup import bootstrap_project

    package = bootstrap_project(root).package_name
    # find_pipelines() only warns of a pipeline that it cannot import, whose lineage would then be dropped.
    warnings.filterwarnings("error", "An error occurred while importing")
    registered = dict(pipelines)
    factories: list[tuple[str, Any]] = []
    if runnable:  # Again, since watching the imports would be slow.
        registered, factories = _watched(
            import_module(f"{package}.pipeline_registry").register_pipelines, root
        )
    references = _references(factories)
    by_name = sorted(registered.items(), key=lambda each: each[0] != "__default__")
    nodes = [
        {
            "name": node.name if getattr(node, "_name", node.name) is not None else None,
            "function": getattr(node, "_func_name", None) or getattr(node.func, "__name__", "node"),
            "namespace": node.namespace,
            "inputs": node.inputs,
            "outputs": node.outputs,
            "tags": [*sorted(node.tags), *([] if key == "__default__" else [key])],
            "call": _call(node, root, references) if runnable else None,
        }
        for key, pipeline in by_name
        if pipeline is not None
        for node in pipeline.nodes
    ]
    return {"nodes": nodes, "left_out": list(_left_out(package)) if runnable else []}


def _call(node: Any, root: Path, references: dict[Any, str]) -> dict[str, Any]:
    through_pipeline = references.get((id(node.func), *node.outputs)) or references.get(id(node.func))
    return {
        "python": _importable(node.func, root) or through_pipeline,
        "inputs": node._inputs,
        "outputs": node._outputs,
        "parameters": _parameters(node.func),
        "yields": inspect.isgeneratorfunction(node.func),
        "confirms": node.confirms,
    }


def _parameters(function: Any) -> list[str | None]:
    """For each position, the keyword that may stand in for it. A decorator's own signature decides."""
    try:
        found = inspect.signature(function, follow_wrapped=False).parameters.values()
    except (TypeError, ValueError):
        return []
    positional = [each for each in found if each.kind < each.VAR_POSITIONAL]
    return [each.name if each.kind == each.POSITIONAL_OR_KEYWORD else None for each in positional]


def _importable(function: Any, root: Path) -> str | None:
    module, name = str(getattr(function, "__module__", "")), getattr(function, "__qualname__", "")
    found: Any = sys.modules.get(module)
    file = Path(getattr(found, "__file__", None) or "")
    if not any(file.is_relative_to(top / module.split(".")[0]) for top in (root, root / "src")):
        return None
    for attribute in name.split("."):
        found = getattr(found, attribute, None)
    return f"{module}:{name}" if found is function else None


def _watched(register: Any, root: Path) -> tuple[Any, list[tuple[str, Any]]]:
    """The pipelines, and each that a project's function made without arguments, innermost first."""
    made: list[tuple[str, Any]] = []
    running: dict[Any, str] = {}

    def watch(frame: Any, event: str, result: Any) -> None:
        if event == "call" and frame.f_code.co_filename.startswith(str(root)):
            function = frame.f_globals.get(frame.f_code.co_name)
            if getattr(function, "__code__", None) is frame.f_code and _has_defaults(
                function, frame.f_locals
            ):
                running[frame] = _importable(function, root) or ""
        elif event == "return" and (reference := running.pop(frame, None)):
            if isinstance(result, dict):
                made.extend((f"{reference}[{key}]", each) for key, each in result.items())
            else:
                made.append((reference, result))

    sys.setprofile(watch)
    try:
        registered = register()
    finally:
        sys.setprofile(None)
    return registered, [each for each in made if hasattr(each[1], "only_nodes")]


def _has_defaults(function: Any, given: dict[str, Any]) -> bool:
    return all(
        not given.get(name)
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        else given.get(name) is each.default
        for name, each in inspect.signature(function).parameters.items()
    )


def _references(factories: list[tuple[str, Any]]) -> dict[Any, str]:
    """How a function is reached through the first pipeline that has it: by its id, and also with outputs."""
    found: dict[Any, str] = {}
    for factory, pipeline in factories:
        labelled = [
            (each, [each.name, *(each.outputs or [f"{name}->" for name in each.inputs])])
            for each in pipeline.nodes
        ]
        counts = Counter(label for _, labels in labelled for label in set(labels))
        here: dict[Any, str] = {}
        for node, labels in labelled:
            for label in labels[getattr(node, "_name", node.name) is None :]:
                is_usable = counts[label] == 1 and not re.search(r"[\s()]", factory + label)
                if is_usable and id(node.func) not in found:
                    here.setdefault(id(node.func), f"{factory}[{label}]")
                    here.setdefault((id(node.func), *node.outputs), f"{factory}[{label}]")
        found.update(here)
    return found


def _left_out(package: str) -> Iterator[str]:
    settings = vars(sys.modules[f"{package}.settings"]) if f"{package}.settings" in sys.modules else {}
    yield from (f"the hook {type(each).__name__} is not run" for each in settings.get("HOOKS", ()))
    plugins = {
        each.metadata["Name"]
        for each in metadata.distributions()
        if any(point.group == "kedro.hooks" for point in each.entry_points)
    }
    for name in sorted(plugins - {"kedro-telemetry", *settings.get("DISABLE_HOOKS_FOR_PLUGINS", ())}):
        yield f"the hooks of the plug-in {name} are not run"
    names = [each for each in _SETTINGS if settings.get(each, "conf") != "conf"]
    if getattr(settings.get("CONFIG_LOADER_CLASS"), "__name__", None) not in (None, "OmegaConfigLoader"):
        names.append("CONFIG_LOADER_CLASS")
    arguments = settings.get("CONFIG_LOADER_ARGS", {}).items()
    names += [f"CONFIG_LOADER_ARGS['{key}']" for key, each in arguments if each != _LOADER_DEFAULTS.get(key)]
    yield from (f"{name} in settings.py is not applied" for name in names)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(describe(Path.cwd(), "runnable" in sys.argv[2:])))

"""Asking Kedro for a project's nodes. That runs the project's code, so it is done in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from importlib.util import find_spec
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.model.dataset import node_of
from catalog_core.model.finding import error

# The pipelines alone are asked for, so no credentials or dataset plug-ins are needed.
_ASK = """
import json, pathlib, sys, warnings
from kedro.framework.project import pipelines
from kedro.framework.startup import bootstrap_project

bootstrap_project(pathlib.Path.cwd())
# find_pipelines() only warns of a pipeline that it cannot import, whose lineage would then be dropped.
warnings.filterwarnings("error", "An error occurred while importing")
by_name = sorted(pipelines.items(), key=lambda each: each[0] != "__default__")
nodes = [
    [node.name, node._name is not None, node._func_name, node.namespace, node.inputs, node.outputs]
    for _, pipeline in by_name if pipeline is not None
    for node in pipeline.nodes
]
pathlib.Path(sys.argv[1]).write_text(json.dumps(nodes))
"""
_QUIET = {"DO_NOT_TRACK": "1", "KEDRO_DISABLE_TELEMETRY": "true", "COLUMNS": "1000", "NO_COLOR": "1"}


class Step(NamedTuple):
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


def is_kedro_project(root: Path) -> bool:
    settings = root / "pyproject.toml"
    return settings.is_file() and b"tool.kedro" in settings.read_bytes()


def kedro_steps(root: Path) -> list[Step]:
    """The nodes of all pipelines, without their parameters. Each has its own name and its own outputs."""
    if not is_kedro_project(root):
        message = f"'{root}' is not a Kedro project: it has no pyproject.toml with a [tool.kedro] table"
        raise error("import-failed", message)
    steps = (
        Step(name if is_named else _from_function(function, namespace), _datasets(inputs), _datasets(outputs))
        for name, is_named, function, namespace, inputs, outputs in _ask(root)
    )
    return _with_distinct_names(_with_one_producer([each for each in dict.fromkeys(steps) if any(each[1:])]))


def _ask(root: Path) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "nodes.json")
        done = subprocess.run(
            [_python(root), "-B", "-c", _ASK, answer],
            cwd=root,
            env=os.environ | _QUIET,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if answer.exists():
            return list(json.loads(answer.read_bytes()))
    reason = done.stderr.strip().rpartition("\n")[2] or f"it ended with code {done.returncode}"
    hint = "run this in the project's environment, where `kedro registry list` works"
    raise error("import-failed", f"Kedro could not load the project's pipelines: {reason}", hint=hint)


def _python(root: Path) -> str:
    """This one if it has Kedro. Otherwise we are installed apart, as a tool."""
    if find_spec("kedro"):
        return sys.executable
    homes = filter(None, [os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX"), root / ".venv"])
    folders = os.pathsep.join(os.path.join(home, each) for home in homes for each in ("bin", "Scripts", ""))
    return shutil.which("python", path=folders) or sys.executable


def _from_function(function: str, namespace: str | None) -> str:
    """Kedro's own name for a nameless node changes with its inputs."""
    return ".".join(filter(None, [namespace, function.strip("<>")]))


def _datasets(names: list[str]) -> tuple[str, ...]:
    """A name that would be a template or a reserved key here gets a namespace."""
    data = (name for name in names if name != "parameters" and not name.startswith("params:"))
    return tuple(dict.fromkeys(f"kedro.{n}" if n.startswith("_") or n == "transforms" else n for n in data))


def _with_one_producer(steps: list[Step]) -> list[Step]:
    """Where pipelines offer several ways to make a dataset, it depends on the inputs of them all."""
    merged: list[Step] = []
    producers: dict[str, int] = {}
    for step in steps:
        for at in {producers[node] for node in map(node_of, step.outputs) if node in producers}:
            more = (each for each in step.inputs if each not in merged[at].outputs)
            merged[at] = merged[at]._replace(inputs=tuple(dict.fromkeys([*merged[at].inputs, *more])))
        own = tuple(each for each in step.outputs if node_of(each) not in producers)
        if own or not step.outputs:
            producers |= dict.fromkeys(map(node_of, own), len(merged))
            merged.append(step._replace(outputs=own))
    return merged


def _with_distinct_names(steps: list[Step]) -> list[Step]:
    counts = Counter(step.name for step in steps)
    named: dict[str, Step] = {}
    for step in steps:
        about = node_of((step.outputs or step.inputs)[0])
        stem = (step.name if counts[step.name] == 1 else f"{step.name}_{about}").lstrip("_") or "node"
        name = next(each for each in chain([stem], (f"{stem}_{n}" for n in count(2))) if each not in named)
        named[name] = step._replace(name=name)
    return list(named.values())

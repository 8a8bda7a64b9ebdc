"""A Kedro project's pipelines as transforms, in a file that Kedro does not read."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.config.loader import Loader
from catalog_core.config.lookup import provides
from catalog_core.config.schema import LANGUAGES
from catalog_core.edit.importers.kedro_calls import NodeCall, dataset_name, differences, is_param
from catalog_core.edit.importers.merged_files import MergedFiles
from catalog_core.edit.transaction import Transaction
from catalog_core.edit.yaml_text import Splice, Value, YamlNode, dropping, newline_of, spliced
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import Place, error
from catalog_core.model.project import Project, Transform
from catalog_core.util.text import listed, numbered

_SECTION = "transforms"
_OWN_KEYS = ("python", "call", "inputs", "params", "outputs")
_FILES = ("conf/transforms.yml", "conf/base/transforms.yml")
_RECORD = "conf/transforms/kedro/imported.json"
_HEADER = f"""\
# From `catalog import kedro`. Importing again brings what changed in Kedro, and keeps what you add here.
# Commit it together with {_RECORD}. Kedro reads neither file.
"""
_OLD_HEADER = re.compile(r"\A# Lineage from Kedro's.*\n# `catalog import kedro` keeps the marked.*\n")
_OLD_MARK = re.compile(r"([^\r\n#]*?) *# imported from Kedro")

_PROBE = Path(__file__).with_name("kedro_probe.py")
_QUIET = {"DO_NOT_TRACK": "1", "KEDRO_DISABLE_TELEMETRY": "true", "COLUMNS": "1000", "NO_COLOR": "1"}


def import_kedro(loader: Loader, *, runnable: bool = False, check: bool = False) -> Path:
    """It works on a catalog that does not load, since a change in Kedro's files may be what broke it."""
    with loader.state.lock():
        file = next((each for each in _FILES if (loader.root / each).exists()), _FILES[1])
        draft, base = Transaction(loader.root), loader.for_env(None, keep_params=True)
        files = _files(draft, file)
        # An import that was made runnable stays so.
        runnable = runnable or any("call" in each for each in files.last(_SECTION).values())
        nodes, notes = kedro_nodes(loader.root, runnable)
        ours = {entry.name for entry in files.imported(_SECTION)}
        theirs = [each for each in base.project().transforms.values() if each.name not in ours]
        steps = list(_beside(nodes, theirs, notes))
        files.rename(_renamed(files, steps), _SECTION)
        files.update({step.name: step.entry() for step in steps}, _SECTION)
        text, top = files.read()
        bare = Transaction(loader.root)
        bare.write(file, spliced(text, dropping(text, top, files.imported())))
        files.update(_undeclared(base.over(bare), steps, theirs, files.last()))
        files.save(loader, notes, "kedro", check=check)
    return loader.root / file


def _files(draft: Transaction, file: str) -> MergedFiles:
    """An entry that people gave code or a format of their own is no longer the import's."""
    if _RECORD not in draft and _RECORD.encode() in draft.get(file, b""):
        message = f"{_RECORD} is missing, so your changes cannot be told from what was imported"
        hint = "restore it from git, or delete this file to start again"
        raise error("import-failed", message, place=Place(file), hint=hint)
    files = MergedFiles(draft, file, _RECORD, _HEADER)
    _adopt_marked(files, draft, file)
    for name, keys in ((each.name, _plain(each.value)) for each in files.imported(_SECTION)):
        if "call" not in keys and any(key in keys for key in LANGUAGES):
            del files.last(_SECTION)[name]
    for entry in files.imported():
        if (kind := entry.value.entry("type")) and kind.value.text not in ("memory", "external"):
            del files.last()[entry.name]
    return files


def _adopt_marked(files: MergedFiles, draft: Transaction, file: str) -> None:
    """Version 0.1.0 kept no record, and marked its entries with a comment."""
    splices = []
    for under, own_keys in ((_SECTION, _OWN_KEYS), (None, ("type",))):
        text, mapping = files.read(under)
        for entry in mapping.entries:
            if mark := _OLD_MARK.match(text, entry.key.end):
                keys = (each for each in entry.value.entries if each.name in own_keys)
                files.last(under)[entry.name] = {each.name: _plain(each.value) for each in keys}
                has_more = text[mark.end() : mark.end() + 1] not in "\r\n"
                splices.append(Splice(mark.end(1), mark.end(), "  #" * has_more))
    if splices:
        text = spliced(text, splices)
        draft.write(file, _OLD_HEADER.sub(_HEADER.replace("\n", newline_of(text)), text))


def _plain(node: YamlNode) -> Any:
    if node.kind == "mapping":
        return {each.name: _plain(each.value) for each in node.entries}
    return list(map(_plain, node.children)) if node.kind == "list" else node.text


def _beside(steps: list[KedroNode], theirs: list[Transform], notes: list[str]) -> Iterator[KedroNode]:
    """The steps, but for what people's own transforms say already."""
    producers = {node_of(name): each.name for each in theirs for name in each.outputs}
    taken = {each.name for each in theirs}
    for step in steps:
        outputs = tuple(name for name in step.outputs if node_of(name) not in producers)
        for name in (each for each in step.outputs if each not in outputs):
            if (producer := producers[node_of(name)]) != step.name:
                notes.append(f"the node '{step.name}' makes '{name}', but here your '{producer}' does")
        if outputs or not (step.outputs or step.name in taken):
            name = f"kedro.{step.name}" if step.name in taken else step.name
            yield step._replace(name=name, outputs=outputs)


def _renamed(files: MergedFiles, steps: list[KedroNode]) -> dict[str, str]:
    """A node that was renamed is known by what it makes."""
    names, ours = {step.name for step in steps}, {entry.name for entry in files.imported(_SECTION)}
    by_outputs = {step.outputs: step.name for step in steps if step.outputs and step.name not in ours}
    renamed = {}
    for name in sorted(ours - names):
        made = files.last(_SECTION)[name].get("outputs", ())
        if new := by_outputs.pop(tuple(made.values() if isinstance(made, dict) else made), None):
            renamed[name] = new
    return renamed


def _undeclared(
    bare: Project, steps: list[KedroNode], theirs: list[Transform], imported: Collection[str]
) -> dict[str, Value]:
    """Kedro needs no entry for what it keeps in memory or gets from a hook; here every name needs one."""
    edges: list[KedroNode | Transform] = [*steps, *theirs]
    made = {node_of(name) for each in edges for name in each.outputs}
    return {
        name: {"type": "memory" if node_of(name) in made else "external"}
        for each in edges
        for name in (*each.inputs, *each.outputs)
        if (isinstance(each, KedroNode) or name in imported) and not provides(bare, name)
    }


class KedroNode(NamedTuple):
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    call: NodeCall | None = None
    tags: tuple[str, ...] = ()

    def entry(self) -> dict[str, Value]:
        edges = {"inputs": list(self.inputs), "outputs": list(self.outputs)}
        keys = {**(self.call.entry(self.outputs) if self.call else edges), "tags": list(self.tags)}
        return {key: value for key, value in keys.items() if value}


def is_kedro_project(root: Path) -> bool:
    settings = root / "pyproject.toml"
    return settings.is_file() and b"tool.kedro" in settings.read_bytes()


def kedro_nodes(root: Path, runnable: bool) -> tuple[list[KedroNode], list[str]]:
    """The nodes of all pipelines, each with its own name and outputs, and what does not carry over.

    A node may be in several pipelines, and has the tags of them all.
    """
    if not is_kedro_project(root):
        message = f"'{root}' is not a Kedro project: it has no pyproject.toml with a [tool.kedro] table"
        raise error("import-failed", message)
    answer = _ask(root, runnable)
    tags, notes = dict[KedroNode, dict[str, None]](), answer["left_out"]
    for node in answer["nodes"]:
        name, described = node["name"] or _from_function(node["function"], node["namespace"]), node["call"]
        call = NodeCall.of(described) if described and described["python"] else None
        step = KedroNode(name, _datasets(node["inputs"]), _datasets(node["outputs"]), call)
        tags.setdefault(step, {}).update(dict.fromkeys(node["tags"]))
        notes += differences(name, described) if described else ()
    steps = [each._replace(tags=tuple(own)) for each, own in tags.items() if any(each[1:])]
    return _with_distinct_names(_with_one_producer(steps, notes)), list(dict.fromkeys(notes))


def _ask(root: Path, runnable: bool) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "nodes.json")
        done = subprocess.run(
            [_python(root), "-B", "-c", _PROBE.read_text("utf-8"), answer, "runnable" * runnable],
            cwd=root,
            env=os.environ | _QUIET,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if answer.exists():
            return dict(json.loads(answer.read_bytes()))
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
    return tuple(dict.fromkeys(dataset_name(name) for name in names if not is_param(name)))


def _with_one_producer(steps: list[KedroNode], notes: list[str]) -> list[KedroNode]:
    """Where pipelines offer several ways to make a dataset, it depends on the inputs of them all.

    Only one of them can run: the first, which is that of `__default__`.
    """
    merged: list[KedroNode] = []
    producers: dict[str, int] = {}
    for step in steps:
        for at in {producers[node] for node in map(node_of, step.outputs) if node in producers}:
            if merged[at].call:
                taken = listed(each for each in step.outputs if producers.get(node_of(each)) == at)
                notes.append(
                    f"the node '{step.name}' makes {taken} too, but here only '{merged[at].name}' does"
                )
                continue
            more = (each for each in step.inputs if each not in merged[at].outputs)
            merged[at] = merged[at]._replace(inputs=tuple(dict.fromkeys([*merged[at].inputs, *more])))
        own = tuple(each for each in step.outputs if node_of(each) not in producers)
        if own or not step.outputs:
            producers |= dict.fromkeys(map(node_of, own), len(merged))
            merged.append(step._replace(outputs=own))
    return merged


def _with_distinct_names(steps: list[KedroNode]) -> list[KedroNode]:
    counts = Counter(step.name for step in steps)
    named: dict[str, KedroNode] = {}
    for step in steps:
        about = node_of((step.outputs or step.inputs or ("node",))[0])
        stem = (step.name if counts[step.name] == 1 else f"{step.name}_{about}").lstrip("_") or "node"
        name = next(each for each in numbered(stem) if each not in named)
        named[name] = step._replace(name=name)
    return list(named.values())

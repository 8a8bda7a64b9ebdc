"""A Kedro project's pipelines as lineage-only transforms, in a file that Kedro does not read."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from importlib.util import find_spec
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.config.loader import Loader
from catalog_core.config.lookup import provides
from catalog_core.edit.importers.generated_file import (
    MARK,
    is_annotated,
    marked,
    names_under,
    retiring,
    save_import,
    setting,
)
from catalog_core.edit.importers.kedro_calls import NodeCall, dataset_name, differences, is_param
from catalog_core.edit.transaction import Transaction
from catalog_core.edit.yaml_text import Splice, Value, YamlEntry, YamlNode, adding, dropping, inline, spliced
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import Finding, Place, error
from catalog_core.model.project import Transform
from catalog_core.util.text import listed

_SECTION = "transforms"
_OWN_KEYS = ("python", "call", "inputs", "params", "outputs")
_FILES = ("conf/transforms.yml", "conf/base/transforms.yml")
_HEADER = """\
# Lineage from Kedro's pipelines, and the datasets that they keep in memory. Kedro does not read this file.
# `catalog import kedro` keeps the marked entries up to date, and leaves alone whatever you add.
"""

_PROBE = Path(__file__).with_name("kedro_probe.py")
_QUIET = {"DO_NOT_TRACK": "1", "KEDRO_DISABLE_TELEMETRY": "true", "COLUMNS": "1000", "NO_COLOR": "1"}


def import_kedro(loader: Loader, *, runnable: bool = False, check: bool = False) -> Path:
    """It works on a catalog that does not load, since a change in Kedro's files may be what broke it."""
    with loader.state.lock():
        file = next((each for each in _FILES if (loader.root / each).exists()), _FILES[1])
        draft, base = Transaction(loader.root), loader.for_env(None, keep_params=True)
        work = _KedroImport(draft, file)
        steps = work.nodes(loader.root, runnable)
        theirs = work.by_people(base.project().transforms.values())
        work.set_transforms(list(work.beside(steps, theirs)))
        work.set_datasets(base, steps, theirs)
        save_import(loader, draft, work.notes, "kedro", check=check)
    return loader.root / file


class _KedroImport:
    def __init__(self, draft: Transaction, file: str) -> None:
        self._draft, self._file = draft, file
        self.notes: list[Finding] = []
        if file not in draft:
            draft.write(file, _HEADER)

    def nodes(self, root: Path, runnable: bool) -> list[KedroNode]:
        """An import that was made runnable stays so."""
        runnable = runnable or any(entry.value.entry("call") for entry in self._imported())
        steps, left_out = kedro_nodes(root, runnable)
        for each in left_out:
            self._note(each)
        return steps

    def by_people(self, transforms: Collection[Transform]) -> list[Transform]:
        ours = {entry.name for entry in self._imported()}
        return [each for each in transforms if each.name not in ours]

    def beside(self, steps: list[KedroNode], theirs: list[Transform]) -> Iterator[KedroNode]:
        """The steps, but for what people's own transforms say already."""
        producers = {node_of(name): each.name for each in theirs for name in each.outputs}
        taken = {each.name for each in theirs}
        for step in steps:
            outputs = tuple(name for name in step.outputs if node_of(name) not in producers)
            for name in (each for each in step.outputs if each not in outputs):
                if (producer := producers[node_of(name)]) != step.name:
                    self._note(f"the node '{step.name}' makes '{name}', which is left to '{producer}'")
            if outputs or not (step.outputs or step.name in taken):
                yield step._replace(
                    name=f"kedro.{step.name}" if step.name in taken else step.name, outputs=outputs
                )

    def set_transforms(self, steps: list[KedroNode]) -> None:
        text, top = self._draft.read(self._file)
        entries = {entry.name: entry for entry in self._imported()}
        pairs = {step: entries.pop(step.name) for step in steps if step.name in entries}
        # A node that was renamed is known by what it makes.
        left = {names_under(entry, "outputs"): name for name, entry in entries.items()}
        renamed = (step for step in steps if step not in pairs and step.outputs and step.outputs in left)
        pairs |= {step: entries.pop(left[step.outputs]) for step in renamed}
        splices = [each for step, entry in pairs.items() for each in _updating(text, entry, step)]
        if section := top.entry(_SECTION):
            splices += self._retiring(text, section.value, list(entries.values()), _OWN_KEYS)
        self._draft.write(self._file, spliced(text, splices))
        self._add_transforms([step for step in steps if step not in pairs])

    def set_datasets(self, base: Loader, steps: list[KedroNode], theirs: list[Transform]) -> None:
        """Kedro needs no entry for what it keeps in memory or gets from a hook; here every name needs one."""
        text, top = self._draft.read(self._file)
        entries = marked(text, top)
        self._draft.write(self._file, spliced(text, dropping(text, top, entries)))
        bare = base.over(self._draft)
        edges: list[KedroNode | Transform] = [*steps, *theirs]
        made = {node_of(name) for each in edges for name in each.outputs}
        types = {
            name: "memory" if node_of(name) in made else "external"
            for each in edges
            for name in (*each.inputs, *each.outputs)
            if not provides(bare, name)
        }
        splices = self._retiring(text, top, [each for each in entries if each.name not in types], ["type"])
        for entry in (each for each in entries if each.name in types):
            kind, old = types.pop(entry.name), entry.value.entry("type")
            if old and old.value.text in ("memory", "external"):
                splices.append(Splice(old.value.start, old.value.end, kind))
        self._draft.write(self._file, spliced(text, splices))
        used = {name for step in steps for name in (*step.inputs, *step.outputs)}
        new = {name: {"type": kind} for name, kind in types.items() if name in used}
        self._draft.write(self._file, adding(*self._draft.read(self._file), new, under=None, mark=MARK))

    def _imported(self) -> list[YamlEntry]:
        text, top = self._draft.read(self._file)
        section = top.entry(_SECTION)
        return marked(text, section.value) if section else []

    def _add_transforms(self, steps: list[KedroNode]) -> None:
        text, top = self._draft.read(self._file)
        if not top.entry(_SECTION):
            self._draft.write(self._file, adding(text, top, {_SECTION: {}}, under=None))
            text, top = self._draft.read(self._file)
        section = top.entry(_SECTION)
        assert section is not None
        new: dict[str, Value] = {
            step.name: {key: value for key, value in step.entry().items() if value} for step in steps
        }
        self._draft.write(self._file, adding(text, section.value, new, under=section, mark=MARK))

    def _retiring(
        self, text: str, mapping: YamlNode, entries: list[YamlEntry], keys: Collection[str]
    ) -> list[Splice]:
        for entry in entries:
            if is_annotated(text, entry, keys):
                self._note(
                    f"'{entry.name}' is no longer imported; it holds your additions, so is commented out"
                )
        return retiring(text, mapping, entries, keys)

    def _note(self, message: str) -> None:
        self.notes.append(Finding("not-imported", message, "note", place=Place(self._file)))


def _updating(text: str, entry: YamlEntry, step: KedroNode) -> list[Splice]:
    name = [] if entry.name == step.name else [Splice(entry.key.start, entry.key.end, inline(step.name))]
    return [*name, *setting(text, entry, step.entry())]


class KedroNode(NamedTuple):
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    call: NodeCall | None = None

    def entry(self) -> dict[str, Value]:
        return (
            self.call.entry(self.outputs) if self.call else {"inputs": self.inputs, "outputs": self.outputs}
        )


def is_kedro_project(root: Path) -> bool:
    settings = root / "pyproject.toml"
    return settings.is_file() and b"tool.kedro" in settings.read_bytes()


def kedro_nodes(root: Path, runnable: bool) -> tuple[list[KedroNode], list[str]]:
    """The nodes of all pipelines, each with its own name and outputs, and what does not carry over."""
    if not is_kedro_project(root):
        message = f"'{root}' is not a Kedro project: it has no pyproject.toml with a [tool.kedro] table"
        raise error("import-failed", message)
    answer = _ask(root, runnable)
    steps, notes = [], answer["left_out"]
    for node in answer["nodes"]:
        name, told = node["name"] or _from_function(node["function"], node["namespace"]), node["call"]
        call = NodeCall.of(told) if told and told["python"] else None
        steps.append(KedroNode(name, _datasets(node["inputs"]), _datasets(node["outputs"]), call))
        notes += differences(name, told) if told else ()
    steps = [each for each in dict.fromkeys(steps) if any(each[1:])]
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
                    f"the node '{step.name}' makes {taken} too, which is left to '{merged[at].name}'"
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
        name = next(each for each in chain([stem], (f"{stem}_{n}" for n in count(2))) if each not in named)
        named[name] = step._replace(name=name)
    return list(named.values())

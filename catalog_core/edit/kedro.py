"""A Kedro project's pipelines as lineage-only transforms, in a file that Kedro does not read."""

from collections.abc import Collection, Iterator
from pathlib import Path

from catalog_core.config.loader import Loader
from catalog_core.config.lookup import provides
from catalog_core.edit.draft import Draft, environments
from catalog_core.edit.kedro_nodes import Step, kedro_steps
from catalog_core.edit.marked import MARK, is_annotated, marked, names_under, retiring, setting
from catalog_core.edit.outline import Entry, Node
from catalog_core.edit.spelling import Value, inline
from catalog_core.edit.text import Splice, adding, dropping, spliced
from catalog_core.model.dataset import node_of
from catalog_core.model.finding import Finding, Place
from catalog_core.model.log import log_findings
from catalog_core.model.transform import Transform

_SECTION = "transforms"
_EDGES = ("inputs", "outputs")
_FILES = ("conf/transforms.yml", "conf/base/transforms.yml")
_HEADER = """\
# Lineage from Kedro's pipelines, and the datasets that they keep in memory. Kedro does not read this file.
# `catalog import kedro` keeps the marked entries up to date, and leaves alone whatever you add.
"""


def import_kedro(loader: Loader) -> Path:
    """It works on a catalog that does not load, since a change in Kedro's files may be what broke it."""
    steps = kedro_steps(loader.root)
    with loader.store.lock():
        file = next((each for each in _FILES if (loader.root / each).exists()), _FILES[1])
        draft, base = Draft(loader.root), loader.for_env(None, keep_params=True)
        work = _Import(draft, file)
        theirs = work.by_people(base.project().transforms.values())
        work.set_transforms(list(work.beside(steps, theirs)))
        work.set_datasets(base, steps, theirs)
        for each in environments(loader):
            draft.tried(each, each.project())
        loader.over(draft).without_errors()
        with draft.saving():
            log_findings(work.notes)
    return loader.root / file


class _Import:
    def __init__(self, draft: Draft, file: str) -> None:
        self._draft, self._file = draft, file
        self.notes: list[Finding] = []
        if file not in draft:
            draft.write(file, _HEADER)

    def by_people(self, transforms: Collection[Transform]) -> list[Transform]:
        ours = {entry.name for entry in self._imported()}
        return [each for each in transforms if each.name not in ours]

    def beside(self, steps: list[Step], theirs: list[Transform]) -> Iterator[Step]:
        """The steps, but for what people's own transforms say already."""
        producers = {node_of(name): each.name for each in theirs for name in each.outputs}
        taken = {each.name for each in theirs}
        for step in steps:
            outputs = tuple(name for name in step.outputs if node_of(name) not in producers)
            for name in (each for each in step.outputs if each not in outputs):
                if (producer := producers[node_of(name)]) != step.name:
                    self._note(f"the node '{step.name}' makes '{name}', which is left to '{producer}'")
            if outputs or not (step.outputs or step.name in taken):
                yield Step(f"kedro.{step.name}" if step.name in taken else step.name, step.inputs, outputs)

    def set_transforms(self, steps: list[Step]) -> None:
        text, top = self._draft.read(self._file)
        entries = {entry.name: entry for entry in self._imported()}
        pairs = {step: entries.pop(step.name) for step in steps if step.name in entries}
        # A node that was renamed is known by what it makes.
        left = {names_under(entry, "outputs"): name for name, entry in entries.items()}
        renamed = (step for step in steps if step not in pairs and step.outputs and step.outputs in left)
        pairs |= {step: entries.pop(left[step.outputs]) for step in renamed}
        splices = [each for step, entry in pairs.items() for each in _updating(text, entry, step)]
        if section := top.entry(_SECTION):
            splices += self._retiring(text, section.value, list(entries.values()), _EDGES)
        self._draft.write(self._file, spliced(text, splices))
        self._add_transforms([step for step in steps if step not in pairs])

    def set_datasets(self, base: Loader, steps: list[Step], theirs: list[Transform]) -> None:
        """Kedro needs no entry for what it keeps in memory or gets from a hook; here every name needs one."""
        text, top = self._draft.read(self._file)
        entries = marked(text, top)
        self._draft.write(self._file, spliced(text, dropping(text, top, entries)))
        bare = base.over(self._draft)
        edges: list[Step | Transform] = [*steps, *theirs]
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

    def _imported(self) -> list[Entry]:
        text, top = self._draft.read(self._file)
        section = top.entry(_SECTION)
        return marked(text, section.value) if section else []

    def _add_transforms(self, steps: list[Step]) -> None:
        text, top = self._draft.read(self._file)
        if not top.entry(_SECTION):
            self._draft.write(self._file, adding(text, top, {_SECTION: {}}, under=None))
            text, top = self._draft.read(self._file)
        section = top.entry(_SECTION)
        assert section is not None
        new: dict[str, Value] = {
            step.name: {key: names for key, names in zip(_EDGES, step[1:], strict=True) if names}
            for step in steps
        }
        self._draft.write(self._file, adding(text, section.value, new, under=section, mark=MARK))

    def _retiring(
        self, text: str, mapping: Node, entries: list[Entry], keys: Collection[str]
    ) -> list[Splice]:
        for entry in entries:
            if is_annotated(text, entry, keys):
                self._note(
                    f"'{entry.name}' is no longer imported; it holds your additions, so is commented out"
                )
        return retiring(text, mapping, entries, keys)

    def _note(self, message: str) -> None:
        self.notes.append(Finding("not-imported", message, "note", place=Place(self._file)))


def _updating(text: str, entry: Entry, step: Step) -> list[Splice]:
    name = [] if entry.name == step.name else [Splice(entry.key.start, entry.key.end, inline(step.name))]
    return [*name, *setting(text, entry, {"inputs": step.inputs, "outputs": step.outputs})]

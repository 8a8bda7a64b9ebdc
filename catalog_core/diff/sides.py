"""One side of a data diff: a project whose datasets are found, or built in a temporary folder, on demand.

Each step is a build of a small project of its own. Its inputs are sources there and its outputs are moved,
so nothing real can be written, and a step that reads the clock runs once.
"""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, chdir, nullcontext, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from catalog_core.config.loader import Loader
from catalog_core.contracts.contract import enforced_digest, naming_only
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.registry import Datasets
from catalog_core.lineage.dag import Dag
from catalog_core.model.dataset import Column, Dataset, node_of
from catalog_core.model.findings import CatalogError, Finding, errors_in
from catalog_core.model.keys import KeyFilter
from catalog_core.model.partitioning import Key, label
from catalog_core.model.path_template import PathTemplate
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, Transform
from catalog_core.pipeline.build import build
from catalog_core.pipeline.plan import BuildOptions, Plan
from catalog_core.pipeline.selection import KeySelection
from catalog_core.sql.views import with_views_inlined
from catalog_core.sql.volatility import volatility
from catalog_core.state.cache import Cache
from catalog_core.state.directory import StateDirectory
from catalog_core.state.index import render_index

Steps = Mapping[str, Sequence[KeyFilter]]
"""By transform, the steps that are needed, where that is not all of them."""

_ABOUT_CONTENT = ("hashes", "scan", "build", "lineage")


class Side:
    def __init__(
        self,
        loader: Loader,
        project: Project,
        profiles: Mapping[str, Profile],
        folder: Path,
        known: StateDirectory,
    ) -> None:
        """What `known` has learnt of the data is used, and nothing is added to it."""
        self.project, self.profiles = project, dict(profiles)
        self.failures: dict[str, list[Finding]] = {}
        """By transform."""
        self.tested: set[str] = set()
        """The datasets that met today's rules on their own rows when a build wrote them."""
        self.reuse: Callable[[str], tuple[Dataset, Profile | None] | None] = lambda name: None
        """Gives a dataset that is the same on the other side, as it was made there."""
        self._loader, self._folder, self._numbers = loader, folder, count()
        self._runnable = _with_views_stored(with_views_inlined(project))
        self._dag = Dag(self._runnable, None)
        self._steps: Steps = {}
        self._placed: dict[str, Dataset] = {}
        self._done: set[str] = set()
        self._fresh: dict[str, Plan] = {}
        prefix = os.path.join(loader.root, "").replace(os.sep, "/")
        caches = {name: _Borrowed(known.cache(name), prefix) for name in _ABOUT_CONTENT}
        self.state = _BorrowedState(folder, loader.env, caches)
        real = {
            name: _Borrowed(loader.state.cache(name), prefix) for name in ("records", "owners", "private")
        }
        self._real = _BorrowedState(loader.root, loader.env, caches | real)
        (folder / "conf").mkdir(parents=True)

    def needed_steps(self, names: Sequence[str], keys: KeySelection) -> dict[str, list[KeyFilter] | None]:
        """As a build of these keys would choose them. None stands for all of a transform's."""
        plan = self._plan(names, keys)
        with self._inside():
            plan.steps.find()
        found: dict[str, list[KeyFilter] | None] = {}
        for each in plan.dag.transforms:
            columns, steps = self.project.partitioning(each).columns, plan.keys(each)
            filters = [keys.of_all] if each.name in plan.dag.selected else []
            if steps:
                values = ([(one, one) for one in set(values)] for values in zip(*steps, strict=True))
                filters.append(KeyFilter(dict(zip(columns, values, strict=True))))
            found[each.name] = filters if columns and filters and not plan.steps.is_whole(each) else None
        return found

    def find_fresh(
        self, names: Sequence[str], steps: Steps, reached: Collection[str], suspect: Collection[str]
    ) -> None:
        """Find the real outputs that are just what this side would build. None that is `suspect` is."""
        self._steps, plan = steps, self._plan(names, KeySelection())
        unrepeatable = set(suspect)
        with suppress(CatalogError), self._inside():  # The step that it concerns will say so.
            plan.make()
            for each in plan.dag.transforms:
                nodes = set(map(node_of, each.outputs))
                if not nodes.isdisjoint(reached) and (
                    unrepeatable.intersection(map(node_of, (*each.inputs, *each.outputs)))
                    or not _is_repeatable(plan, each)
                ):
                    unrepeatable |= nodes
                elif not (plan.awaits_keys(each) or self._needed(each, plan.due[each.name])):
                    self._fresh[each.name] = plan

    def provide(self, name: str) -> bool:
        """Whether the dataset is to be had: no step on the way to it fails."""
        pending = [name]
        while pending:  # Not by recursion, as a chain may be long.
            transform = self._dag.producer(pending[-1])
            if transform is None or transform.name in self._done or self._take(transform):
                pending.pop()
                continue
            steps = [*(each for _, each in self._dag.memory_producers(transform)), transform]
            made = {each for step in steps for each in step.outputs}
            inputs = [each for step in steps for each in step.inputs if each not in made]
            producers = {each: self._dag.producer(each) for each in inputs}
            waiting = (name for name, each in producers.items() if each and each.name not in self._done)
            if first := next((each for each in waiting if each not in pending), None):
                pending.append(first)
                continue
            self._done.add(transform.name)
            if all(map(self._has, inputs)):
                self._build(steps, inputs)
        return self._has(name)

    def dataset(self, name: str) -> Dataset:
        """As a source, where this side has its data."""
        return self._placed.get(name) or _without_rules(self.project.datasets[name])

    def handle(self, name: str, *, rules: bool = False) -> DatasetHandle:
        dataset, declared = self.dataset(name), self.project.datasets[name]
        if rules:
            dataset = replace(
                dataset, columns=declared.columns, primary_key=declared.primary_key, checks=declared.checks
            )
        datasets = Datasets(replace(self.project, datasets={name: dataset}, transforms={}), self.state)
        datasets.index = self.profiles
        return datasets[name]

    def is_unique(self, name: str, key: Sequence[str]) -> bool:
        """Whether a build has proved that no two rows share the key."""
        dataset = self.project.datasets[name]
        return (
            name in self.tested and dataset.primary_key == key and not (dataset.ignore or self.project.ignore)
        )

    def _has(self, name: str) -> bool:
        return self._dag.producer(name) is None or name in self._placed

    def _plan(self, names: Sequence[str], keys: KeySelection) -> Plan:
        declared = [name for name in names if name in self.project.datasets]
        plan = Plan(self._runnable, self._real, declared, BuildOptions(keys=keys))
        plan.datasets.index = self.profiles
        return plan

    def _needed(self, transform: Transform, keys: Iterable[Key], of: Dataset | None = None) -> list[Key]:
        where = (of.partitioning if of else self.project.partitioning(transform)).where
        selection = KeySelection(named=self._steps)
        return [key for key in keys if selection.admits(transform, where(key))]

    def _take(self, transform: Transform) -> bool:
        """Place its outputs without running it, if that can be done. A `memory` value is never kept."""
        if self._dag.memory_outputs(transform):
            return False
        if all(reused := [self.reuse(name) for name in transform.outputs]):
            for each in filter(None, reused):
                self._place(*each)
        elif real := self._fresh.get(transform.name):
            for handle in map(real.datasets.__getitem__, transform.outputs):
                keys = self._needed(transform, handle.partitions, handle.dataset)
                self._place(handle.dataset, handle.profile(), keys)
                record = None if handle.dataset.partitioning else real.records.current(handle, ())
                if record and record.contract == enforced_digest(real.project, handle.dataset):
                    self.tested.add(handle.dataset.name)
        else:
            return False
        self._done.add(transform.name)
        return True

    def _build(self, steps: list[Transform], inputs: list[str]) -> None:
        transform, declared = steps[-1], self._runnable.datasets
        outputs = {
            each: _moved(declared[each], self._folder / str(next(self._numbers)))
            for step in steps
            for each in step.outputs
        }
        sources = {each: self.dataset(each) for each in inputs}
        project = replace(
            self.project, datasets=sources | outputs, transforms={each.name: each for each in steps}
        )
        known = {each: self.profiles[each] for each in sources if each in self.profiles}
        (self._folder / self.state.index.file).write_bytes(render_index(known))
        keys = KeySelection(
            named={each: self._steps[each] for each in project.transforms.keys() & self._steps}
        )
        try:
            with self._inside():
                # The base environment inherits no outputs, and these are nobody's.
                report = build(
                    self._loader.for_env(None),
                    Datasets(project, self.state),
                    list(transform.outputs),
                    options=BuildOptions(keys=keys, splits=self._splits(inputs)),
                )
            errors, failed = errors_in(report.findings), report.failed
        except CatalogError as failure:
            errors, failed = failure.findings, []
        if keys and errors and all(self._says_no_step(each) for each in errors):
            for each in transform.outputs:
                self._place(outputs[each], None, ())
            return
        if errors or failed:
            self.failures.setdefault(failed[0].transform if failed else transform.name, errors)
            return
        indexed = self.state.index.committed()
        for each in transform.outputs:
            is_empty = (profile := indexed.get(each)) and profile.members == 0
            self._place(replace(outputs[each], keys=None), profile, () if is_empty else None)
        self.tested.update(transform.outputs)

    def _splits(self, names: Iterable[str]) -> dict[str, tuple[str, ...]]:
        project = self._runnable
        producers = ((name, project.producer(name)) for name in names)
        return {
            name: project.partitioning(each).columns
            for name, each in producers
            if each and project.split(each)
        }

    def _says_no_step(self, finding: Finding) -> bool:
        """The chosen keys may be on the other side alone, which leaves a collection and those below empty."""
        placed = self._placed.get(finding.dataset or "")
        if finding.rule == "missing-data":
            return placed is not None and placed.keys == ()
        return finding.rule == "bad-key" and finding.dataset is None

    def _place(self, dataset: Dataset, profile: Profile | None, keys: Sequence[Key] | None = None) -> None:
        """Kedro's `x@spark` goes where `x@pandas` is."""
        if keys is not None and dataset.partitioning:
            dataset = replace(dataset, keys=tuple(map(label, keys)))
        self._placed[dataset.name] = _without_rules(dataset)
        self.profiles.pop(dataset.name, None)
        self.profiles.update({dataset.name: profile} if profile else {})
        for other in self.project.nodes[node_of(dataset.name)] if "@" in dataset.name else ():
            if other.name != dataset.name:
                there = {key: getattr(dataset, key) for key in ("location", "keys", "versioned")}
                self._placed[other.name] = _without_rules(replace(other, **there))

    def _inside(self) -> AbstractContextManager[None]:
        """Old code that opens a file by a relative path must get the old file."""
        here, real = Path.cwd(), Path(os.path.realpath(self._loader.root))
        if self.project.root == self._loader.root or not here.is_relative_to(real):
            return nullcontext()
        (there := self.project.root / here.relative_to(real)).mkdir(parents=True, exist_ok=True)
        return chdir(there)


def _with_views_stored(project: Project) -> Project:
    """Once views are part of the queries that use them, their own rows can be built to be compared."""
    stored = {
        name: replace(each, type="parquet", format="parquet", location=f".catalog/views/{number}.parquet")
        for number, (name, each) in enumerate(project.datasets.items())
        if each.is_view
    }
    return replace(project, datasets={**project.datasets, **stored}) if stored else project


def _is_repeatable(plan: Plan, transform: Transform) -> bool:
    """Whether its real outputs hold what one run would give now, in the form that it has when moved."""
    if transform.refresh is not None or volatility(transform.sql or "") != "never":
        return False
    for handle in map(plan.datasets.__getitem__, plan.dag.stored_outputs(transform)):
        dataset = handle.dataset
        if dataset.is_in_table_store or dataset.is_kedro_managed or dataset.is_stateful:
            return False
        is_appended = handle.storage.declared_mode() != "replace"
        if is_appended or (dataset.partitioning and handle.matching.keys() - set(handle.expected_keys or ())):
            return False
    return True


def _without_rules(dataset: Dataset) -> Dataset:
    """Declared types stay, as they say how to read it."""
    columns = tuple(Column(each.name, each.type, place=each.place) for each in dataset.columns if each.type)
    plain: dict[str, Any] = {"write": "replace", "cursor": None, "track": ()}
    return replace(dataset, columns=columns, primary_key=(), checks=(), private=False, **plain)


def _moved(dataset: Dataset, folder: Path) -> Dataset:
    """A file keeps its format, which later steps may rely on. An output that keeps state starts empty."""
    dataset = replace(naming_only(dataset, {dataset.name}.issuperset), private=False)
    if not dataset.is_stored:
        return dataset
    location = dataset.location
    if dataset.is_in_table_store or location is None:
        format = "parquet" if dataset.is_in_table_store else "pickle"
        bare: dict[str, Any] = {key: {} for key in ("load_args", "save_args", "options", "members")}
        dataset = replace(dataset, type=format, format=format, loader=None, **bare)
        name = "/".join(f"{{{each}}}" for each in dataset.partitioning.columns) or "data"
        name += f".{format}"
    elif dataset.partitioning:
        name = location.removeprefix(PathTemplate(location, dataset.partitioning).folder)
    else:
        name = location.rstrip("/").rpartition("/")[2]
    opening = {key: each for key, each in dataset.fs_args.items() if key.startswith("open_args")}
    path = (folder / name).as_posix()
    nowhere: dict[str, Any] = {"credentials": {}, "credentials_name": None, "unresolved": ()}
    return replace(dataset, filepath=path, location=path, versioned=False, fs_args=opening, **nowhere)


class _Borrowed(Cache):
    """It answers from another cache, and keeps what it is told in memory."""

    def __init__(self, other: Cache, root: str) -> None:
        super().__init__(None)
        self._other, self._root = other, root

    def get(self, key: str) -> Any:
        """The old side knows the working tree's files by their absolute paths."""
        for found in (super().get(key), self._other.get(key)):
            if found is not None:
                return found
        return self._other.get(key.replace(self._root, "")) if self._root in key else None

    def get_many(self, keys: Iterable[str]) -> dict[str, Any]:
        return {key: self.get(key) for key in keys}


class _BorrowedState(StateDirectory):
    def __init__(self, root: Path, env: str | None, caches: Mapping[str, Cache]) -> None:
        super().__init__(root, env)
        self._caches.update(caches)

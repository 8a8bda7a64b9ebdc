"""`Datasets`: the handles of one project by name, and what they share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from catalog_core.config.lookup import find
from catalog_core.datasets.handle import DatasetHandle, DetachedHandle, WrittenSchemas
from catalog_core.datasets.keys import KeySet, combined, declared_keys
from catalog_core.datasets.partitions import Partitions
from catalog_core.model.dataset import Dataset, KeyArgument, node_of
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.partitioning import Key, Where
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, Transform
from catalog_core.state.directory import StateDirectory
from catalog_core.storage.base import is_remote
from catalog_core.util.logging import log_findings
from catalog_core.util.threads import REQUESTS, ahead

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from catalog_core.datasets.ownership import Ownership
    from catalog_core.datasets.schema import SchemaInferrer


class Datasets:
    """A project's handles by name, for one command or call."""

    overridden: Collection[str] = ()
    values: Collection[str] = ()
    """The names among `overridden` for which a frame or an object was given."""

    def __init__(
        self,
        project: Project,
        state: StateDirectory,
        executor: Executor | None = None,
        written: Callable[[DatasetHandle], WrittenSchemas] = lambda handle: {},
        pruned: Container[str] = (),
    ) -> None:
        """Files are read on the `executor`, if there is one. What is `pruned` follows its source."""
        self.project, self.state, self.written, self.pruned = project, state, written, pruned
        self.executor = executor
        self._handles: dict[str, DatasetHandle] = {}
        self._steps: dict[str, list[Key] | None] = {}
        self._final: set[str] = set()

    def __getitem__(self, name: str) -> DatasetHandle:
        if (handle := self._handles.get(name)) is None:
            dataset = self.project.datasets.get(name) or find(self.project, name)
            handle = self._handles.setdefault(dataset.name, self._open(dataset))
        return handle

    @property
    def opened(self) -> list[DatasetHandle]:
        """Those that were asked for so far."""
        return list(self._handles.values())

    def _open(self, dataset: Dataset) -> DatasetHandle:
        if not (dataset.is_view and (query := self.project.producer(dataset.name))):
            return DatasetHandle(dataset, self)
        from catalog_core.datasets.views import ViewHandle
        from catalog_core.sql.views import inlined

        query = inlined(self.project, query)
        return ViewHandle(dataset, self.project.root, query, {name: self[name] for name in query.inputs})

    @cached_property
    def inferrer(self) -> SchemaInferrer:
        from catalog_core.datasets.schema import SchemaInferrer

        return SchemaInferrer(None if self.overridden else self.state, self.executor)

    @cached_property
    def index(self) -> Mapping[str, Profile]:
        """As it was when it was first asked for."""
        return self.state.index.profiles(self.project)

    def indexed(self, name: str) -> Profile | None:
        return self.index.get(name)

    @cached_property
    def ownership(self) -> Ownership:
        from catalog_core.datasets.ownership import Ownership

        return Ownership(self.state)

    def retains(self, dataset: Dataset) -> bool:
        """Whether it is a built collection that keeps a partition whose source is gone."""
        if not dataset.partitioning or dataset.declares_all_keys or dataset.name in self.pruned:
            return False
        # Kedro's versions are never deleted, so there is nothing to ask.
        return self.project.is_built(dataset.name) and (
            dataset.retain if dataset.retain is not None else not dataset.versioned
        )

    def expected_keys(self, handle: DatasetHandle) -> list[Key] | None:
        dataset, producer = handle.dataset, self.project.producer(handle.dataset.name)
        if not dataset.partitioning:
            return None
        if not (producer and producer.has_code):
            if dataset.keys is None:
                return None
            left = dataset.partitioning.without(dataset.declared_key_columns).columns
            found = [KeySet(dataset.partitioning, handle.matching).only(left)] if left else []
            return combined(dataset.partitioning, declared_keys(self.project, dataset), found)
        steps = self.steps(producer)
        if steps is None or not self.project.split(producer):
            return steps
        step_of, wanted = (
            dataset.partitioning.projection(self.project.partitioning(producer).columns),
            set(steps),
        )
        is_known = handle.matching or dataset.name in self._final
        return sorted(key for key in handle.matching if step_of(key) in wanted) if is_known else None

    def steps(self, transform: Transform) -> list[Key] | None:
        """The keys of its steps, if they are known. All of a build agrees on them."""
        pending, seen = [transform], {transform.name}
        while transform.name not in self._steps:  # Not by recursion, as a chain may be long.
            producers = (
                self.project.producer(each.name) for each in self.project.driving_inputs(pending[-1])
            )
            unknown = (each for each in producers if each and each.has_code and each.name not in self._steps)
            if producer := next((each for each in unknown if each.name not in seen), None):
                pending.append(producer)
                seen.add(producer.name)
            else:
                last = pending.pop()
                self._steps[last.name] = self._steps_from_inputs(last)
        return self._steps[transform.name]

    def _steps_from_inputs(self, transform: Transform) -> list[Key] | None:
        project = self.project
        if (output := project.collection_of(transform)) is None:
            return [()]
        given = []
        for each in project.driving_inputs(transform):
            producer = project.producer(each.name)
            is_loop = producer and producer.has_code and producer.name not in self._steps
            given.append(KeySet(each.partitioning, None if is_loop else self._final_keys(each)))
        return combined(project.partitioning(transform), declared_keys(project, output), given)

    def _final_keys(self, dataset: Dataset) -> Collection[Key] | None:
        return self[dataset.name].final_keys

    def reopen(self, transform: Transform, *, final: bool = False) -> None:
        """Forget its steps and outputs, as data has given new keys. `final` outputs may be empty."""
        self._steps.pop(transform.name, None)
        for name in transform.outputs:
            self._handles.pop(name, None)
        self._final.update(transform.outputs if final else ())

    def prefetch(self, names: Iterable[str]) -> None:
        """Ask distant stores about many datasets at once. An error is kept for whoever needs that one."""

        def fetch(handle: DatasetHandle) -> None:
            with suppress(CatalogError):
                handle.version()

        handles = map(self.__getitem__, names)
        list(
            ahead(fetch, [each for each in handles if is_remote(each.dataset.location or "db://")], REQUESTS)
        )

    def note_rewritten(self, name: str) -> None:
        """Kedro's `x@spark` changes with `x@pandas`."""
        for other in self._transcodings.get(node_of(name), set()) - {name}:
            self._handles.pop(other, None)

    @cached_property
    def _transcodings(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for name in self.project.datasets:
            if "@" in name:
                found.setdefault(node_of(name), {node_of(name)}).add(name)
        return found

    def missing(self, names: Iterable[str]) -> set[str]:
        """Those that should have data and have none. One whose location is not known gets a warning."""
        datasets = [self[name].dataset for name in names]
        datasets = [each for each in datasets if each.is_stored and not each.is_kedro_managed]
        for dataset in (each for each in datasets if each.unresolved):
            message = f"cannot tell whether '{dataset.name}' has data: {'; '.join(dataset.unresolved)}"
            log_findings([Finding("unresolved-value", message, "warning", dataset.name, place=dataset.place)])
        return {each.name for each in datasets if not each.unresolved and not self[each.name].exists()}

    def for_reading(self, name: str) -> DatasetHandle:
        """A handle whose schema is inferred, with what the reader should know of it in the log."""
        handle = self[name]
        if handle.dataset.name not in self.values:
            log_findings(each for each in handle.new_findings(handle.table()) if each.severity != "note")
            self.state.flush()
        return handle

    def load(self, name: str, key: KeyArgument, as_: str | None) -> Any:
        handle = self[name]
        where = handle.dataset.where(key)
        if not handle.needs_schema(as_) or handle.dataset.name in self.values:
            return handle.load(where, as_)
        if handle.dataset.partitioning.key(where) and (indexed := handle.indexed_instead()):
            from catalog_core.datasets.indexed_types import as_indexed

            [files] = handle.require(where).values()
            if table := as_indexed(handle.storage, files, indexed):
                return DetachedHandle.of(table).load(where, as_)
        value = self.for_reading(name).load(where, as_)
        return self._kept_current(handle, where, as_) if isinstance(value, Partitions) else value

    def _kept_current(self, handle: DatasetHandle, where: Where, as_: str | None) -> Partitions:
        """A partition that changes while the mapping is held may no longer have the inferred types."""
        stamp = partial(handle.storage.version, hashes=self.state.hashes, exact=False)
        stamps = {key: [*map(stamp, files)] for key, files in handle.select(where).items()}

        def load(key: Key) -> Any:
            is_same = [*map(stamp, handle.partitions[key])] == stamps[key]
            current = handle if is_same else DatasetHandle(handle.dataset, self)
            return current.load(handle.dataset.partitioning.where(key), as_)

        return Partitions(handle.dataset, stamps, load, where)

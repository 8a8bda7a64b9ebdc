"""Whether a dataset, as it stands, may be read by a step: its drift from the index, and its contract."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from catalog_core.contracts.contract import (
    absent_partitions,
    contract_digest,
    drift_findings,
    has_contract,
    named_by,
    spans_datasets,
    unstored,
)
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.formats.registry import holds_tables
from catalog_core.model.findings import CatalogError, Finding, errors_in
from catalog_core.model.partitioning import ALL
from catalog_core.pipeline.executors.local import LocalExecutor
from catalog_core.pipeline.plan import Plan
from catalog_core.util.threads import Once


class InputChecks:
    def __init__(self, plan: Plan, executor: LocalExecutor) -> None:
        self._plan, self._executor = plan, executor
        self._dag, self._datasets, self._project = plan.dag, plan.datasets, plan.project
        self._once = Once()
        self._built = set(plan.dag.outputs)

    def before_reading(self, name: str) -> list[Finding]:
        """An error among these stops its readers. Ask once the dataset is up to date."""
        return self._once.get(name, partial(self._kept, partial(self._before_reading, name)))

    def at_the_end(self, name: str, is_current: Callable[[str], bool]) -> list[Finding]:
        """The contracts that name a dataset which was still to be built when this one was read."""
        dataset = self._project.datasets[name]
        named = named_by(dataset)
        found = self._kept(partial(unstored, self._project, dataset))
        is_left = named and dataset.is_stored and not self._names_only_what_came_before(name)
        if is_left and all(map(is_current, filter(self._dag.is_stored, [name, *named]))):
            found += self._kept(partial(self._across, name))
        return found

    def _kept(self, find: Callable[[], Iterable[Finding]]) -> list[Finding]:
        found: list[Finding] = []
        try:
            found += find()
        except CatalogError as failure:
            return [*found, *failure.findings]
        return [each for each in dict.fromkeys(found) if not self._project.ignores(each)]

    def _before_reading(self, name: str) -> Iterator[Finding]:
        handle = self._datasets[name]
        dataset = handle.dataset
        if not dataset.is_stored or not handle.partitions:
            return
        if not self._dag.producer(name):
            yield from self._drift(handle)
            yield from handle.warnings()
            yield from absent_partitions(handle)
        elif holds_tables(dataset) and not has_contract(dataset) and handle.profile() is None:
            yield from _unreadable(handle)
        if has_contract(dataset) and holds_tables(dataset):
            yield from self._rows(handle)
        if spans_datasets(dataset) and self._names_only_what_came_before(name):
            yield from self._across(name)

    def _names_only_what_came_before(self, name: str) -> bool:
        named = filter(None, map(self._dag.producer, named_by(self._project.datasets[name])))
        producers, own = {each.name for each in named}, self._dag.producer(name)
        return not producers or (
            own is not None and (producers == {own.name} or producers <= self._dag.upstream(own))
        )

    def _drift(self, handle: DatasetHandle) -> Iterator[Finding]:
        before, now = self._datasets.indexed(handle.dataset.name), handle.profile()
        if before and now:
            yield from drift_findings(handle.dataset, before, now, self._plan.state.index, may_grow=True)

    def _rows(self, handle: DatasetHandle) -> list[Finding]:
        name, contract = handle.dataset.name, contract_digest(handle.dataset)
        records = (self._plan.records.current(handle, key) for key in handle.partitions)
        if name in self._built and all(each and each.contract == contract for each in records):
            return []  # It was validated against this contract when it was written.

        def test() -> list[Finding]:
            from catalog_core.contracts.evaluate import check_rows

            return self._executor.call(check_rows, handle.detached())

        return self._memoized("rows", [handle], test)

    def _across(self, name: str) -> list[Finding]:
        dataset = self._project.datasets[name]
        stored = filter(self._dag.is_stored, dict.fromkeys([name, *named_by(dataset)]))
        handles = [self._datasets[each] for each in stored]

        def test() -> list[Finding]:
            from catalog_core.contracts.evaluate import check_across

            tables = {each.dataset.name: each.detached() for each in handles if holds_tables(each.dataset)}
            return self._executor.call(check_across, dataset, tables)

        return self._memoized("across", handles, test)

    def _memoized(
        self, kind: str, handles: list[DatasetHandle], test: Callable[[], list[Finding]]
    ) -> list[Finding]:
        """A contract that passed is not tested again until it or the data changes."""
        own, read_options = handles[0], self._plan.fingerprinter.read_options
        versions = [each.version() for each in handles]
        schemas = [(read_options(each.dataset.name, ALL), each.types_digest()) for each in handles]
        cache, slot = self._plan.state.cache("build"), f"{kind} {own.dataset.name} {own.location()}"
        basis = [versions, schemas, contract_digest(own.dataset)]
        if all(versions) and (kept := cache.recall(slot, basis)) is not None:
            return [Finding.from_json(each, in_data=in_data) for each, in_data in kept]
        found = test()
        if not errors_in(found) and own.is_unchanged():
            cache.remember(slot, basis, [(each.to_json(), each.in_data) for each in found])
        return found


def _unreadable(handle: DatasetHandle) -> Iterator[Finding]:
    """An output that cannot be read back has no index entry, and that should not go unsaid."""
    try:
        handle.table()
    except CatalogError as failure:
        yield from (replace(each, severity="warning") for each in failure.findings)

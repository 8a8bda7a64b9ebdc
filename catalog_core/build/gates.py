"""Whether a dataset, as it stands, is fit to be read: its drift from the index, and its contract."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from catalog_core.access.located import holds_tables
from catalog_core.build.once import Once
from catalog_core.build.scope import Scope
from catalog_core.build.settings import contract_of
from catalog_core.build.state import State
from catalog_core.build.workers import Workers
from catalog_core.check.contracts import (
    absent_members,
    drift_findings,
    has_contract,
    named_by,
    spans_datasets,
    unstored,
)
from catalog_core.check.ignoring import is_ignored
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.store.digests import code_version, digest


class Gates:
    def __init__(self, scope: Scope, state: State, workers: Workers) -> None:
        self._scope, self._state, self._workers = scope, state, workers
        self._once = Once()
        self._built = set(scope.outputs)

    def before_reading(self, name: str) -> list[Finding]:
        """An error among these stops its readers. Ask once the dataset is up to date."""
        return self._once.get(name, partial(self._kept, partial(self._before_reading, name)))

    def at_the_end(self, name: str, is_current: Callable[[str], bool]) -> list[Finding]:
        """The contracts that name a dataset which was still to be built when this one was read."""
        dataset = self._scope.project.datasets[name]
        named = named_by(dataset)
        found = self._kept(partial(unstored, self._scope.project, dataset))
        is_left = named and dataset.is_stored and not self._names_only_what_came_before(name)
        if is_left and all(map(is_current, filter(self._scope.is_stored, [name, *named]))):
            found += self._kept(partial(self._across, name))
        return found

    def _kept(self, find: Callable[[], Iterable[Finding]]) -> list[Finding]:
        found: list[Finding] = []
        try:
            found += find()
        except CatalogError as refusal:
            return [*found, *refusal.findings]
        return [each for each in dict.fromkeys(found) if not is_ignored(each, self._scope.project)]

    def _before_reading(self, name: str) -> Iterator[Finding]:
        dataset = self._scope.project.datasets[name]
        if not dataset.is_stored or not (holding := self._state.holding(name)).members:
            return
        if not self._scope.producer(name):
            yield from self._drift(name)
            yield from self._state.warnings(name)
            yield from absent_members(dataset, holding.keys or (), holding.members)
        elif holds_tables(dataset) and not has_contract(dataset) and self._state.profile(name) is None:
            yield from self._unreadable(name)
        if has_contract(dataset) and holds_tables(dataset):
            yield from self._rows(name)
        if spans_datasets(dataset) and self._names_only_what_came_before(name):
            yield from self._across(name)

    def _names_only_what_came_before(self, name: str) -> bool:
        named = filter(None, map(self._scope.producer, named_by(self._scope.project.datasets[name])))
        producers, own = {each.name for each in named}, self._scope.producer(name)
        return not producers or (
            own is not None and (producers == {own.name} or producers <= self._scope.upstream(own))
        )

    def _drift(self, name: str) -> Iterator[Finding]:
        before, now = self._state.indexed.get(name), self._state.profile(name)
        store = self._state.store
        scan = "catalog scan" if store.env in (None, "local") else f"catalog scan -e {store.env}"
        hint = f"if that is meant, run `{scan}` and commit {store.index.file}"
        if before and now:
            yield from drift_findings(self._scope.project.datasets[name], before, now, hint, may_grow=True)

    def _unreadable(self, name: str) -> Iterator[Finding]:
        """An output that cannot be read back has no index entry, and that should not go unsaid."""
        try:
            self._state.observation(name)
        except CatalogError as refusal:
            yield from (replace(each, severity="warning") for each in refusal.findings)

    def _rows(self, name: str) -> list[Finding]:
        holding = self._state.holding(name)
        contract = contract_of(holding.dataset)
        records = (self._state.record(name, key) for key in holding.members)
        if name in self._built and all(each and each.contract == contract for each in records):
            return []  # It was held to this contract when it was written.

        def test() -> list[Finding]:
            from catalog_core.build.observed import rows_findings

            return self._workers.call(rows_findings, self._state.observation(name))

        return self._remembered("rows", [name], test)

    def _across(self, name: str) -> list[Finding]:
        datasets = self._scope.project.datasets
        named = {each: datasets[each] for each in (name, *named_by(datasets[name]))}
        stored = list(filter(self._scope.is_stored, named))

        def test() -> list[Finding]:
            from catalog_core.build.observed import across_findings

            observations = {each: self._state.observation(each) for each in stored}
            return self._workers.call(across_findings, name, named, observations)

        return self._remembered("across", stored, test)

    def _remembered(self, kind: str, names: list[str], test: Callable[[], list[Finding]]) -> list[Finding]:
        """A contract that held is not tested again until it or the data changes."""
        state, holding = self._state, self._state.holding(names[0])
        versions = [state.holding(each).version() for each in names]
        readings = [(state.reading(each, None), state.types(each)) for each in names]
        slot = f"{kind} {names[0]} {holding.location()}"
        tested = digest([versions, readings, contract_of(holding.dataset), code_version()])
        if all(versions) and (known := state.memo.get(slot)) and known[0] == tested:
            return [Finding.from_json(each, in_data=in_data) for each, in_data in known[1]]
        found = test()
        if all(each.severity != "error" for each in found) and holding.is_unchanged():
            state.memo.put(slot, [tested, [(each.to_json(), each.in_data) for each in found]])
        return found

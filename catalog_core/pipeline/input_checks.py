"""Whether a dataset, as it stands, may be read by a step: its drift from the index, and its contract."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from catalog_core.contracts.contract import (
    absent_partitions,
    contract_digest,
    drift_findings,
    enforced_digest,
    how_to_accept,
    naming_only,
    spans_datasets,
    spans_partitions,
    unstored,
)
from catalog_core.datasets.handle import DatasetHandle, DetachedHandle
from catalog_core.formats.registry import holds_tables, may_hold_rows
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Finding, errors_in
from catalog_core.model.partitioning import ALL, Key
from catalog_core.model.profile import newly_uneven
from catalog_core.model.project import Transform
from catalog_core.pipeline.executors.local import LocalExecutor
from catalog_core.pipeline.fingerprint import used_columns
from catalog_core.pipeline.plan import Plan
from catalog_core.sql.volatility import volatility
from catalog_core.util.threads import Once

# A rule on all partitions names only its first offender, so each round finds few.
_MOST_ROUNDS = 20


class InputFindings(NamedTuple):
    findings: list[Finding]
    bad: Collection[Key] = ()
    """If the errors lie in some partitions only, those."""


class InputChecks:
    def __init__(self, plan: Plan, executor: LocalExecutor) -> None:
        self._plan, self._executor = plan, executor
        self._dag, self._datasets, self._project = plan.dag, plan.datasets, plan.project
        self._once = Once()
        self._built = set(plan.dag.outputs)
        self.tested: dict[str, list[Finding]] = {}
        """Outputs whose spanning rules passed while they were staged, with the warnings."""

    def before_reading(self, name: str, reader: Transform | None = None) -> InputFindings:
        """An error stops the steps that read it. Ask once the dataset is up to date."""
        handle = self._datasets[name]
        checked = self._once.get(name, partial(self._check, handle))
        is_blocked = errors_in(checked.findings) and not checked.bad
        if reader is None or is_blocked or not (lacking := self._lacking(handle, reader)):
            return checked
        found = [*checked.findings, *(each for errors in lacking.values() for each in errors)]
        return InputFindings(found, {*checked.bad, *lacking})

    def looked_at(self, name: str) -> bool:
        """Whether its stored data was tested, in this build or as it still is."""
        return name in self._once and self._dag.is_stored(name) and bool(self._datasets[name].partitions)

    def _lacking(self, handle: DatasetHandle, reader: Transform) -> dict[Key, list[Finding]]:
        """A source's partitions that lack a column which the transform uses, until a scan accepts that."""
        dataset, found = handle.dataset, dict[Key, list[Finding]]()
        indexed = self._datasets.indexed(dataset.name) if dataset.partitioning else None
        if indexed is None or self._dag.producer(dataset.name) or not (now := handle.profile()):
            return found
        uneven = [name for name in newly_uneven(indexed, now) if indexed.column(name)]
        used = used_columns(self._datasets, reader, dataset.name) if uneven else ()
        for column in sorted(each for each in uneven if used is None or each in used):
            for key, has in self._once.get(
                ("columns", dataset.name), partial(_columns_by_key, handle)
            ).items():
                if column not in has:
                    message = (
                        f"{handle.location(key)} lacks the column '{column}', which '{reader.name}' uses"
                    )
                    about = (dataset.name, column, dataset.place, how_to_accept(self._plan.state.index))
                    if not self._project.ignores(each := Finding("schema-drift", message, "error", *about)):
                        found.setdefault(key, []).append(each)
        return found

    def before_publishing(self, transform: Transform) -> list[Dataset]:
        """The outputs that have rules on other datasets or all partitions, with those that need not wait."""

        def find() -> list[Dataset]:
            outputs = (self._project.datasets[name] for name in self._dag.stored_outputs(transform))
            early = (self._early(each) for each in outputs if may_hold_rows(each) and spans_datasets(each))
            return list(filter(spans_datasets, early))

        return self._once.get(("publishing", transform.name), find)

    def published(self, contracts: Iterable[Dataset], own: Collection[str]) -> dict[str, DetachedHandle]:
        """What these rules read besides the staged data."""
        names = {name for each in contracts for name in each.contract_inputs if name not in own}
        names |= {name for each in contracts if spans_partitions(each) for name in own}
        return self._tables(self._datasets[name] for name in names if self._dag.has_data(name))

    def at_the_end(self, name: str, is_current: Callable[[str], bool]) -> list[Finding]:
        """The rules that name a dataset which was still to be built when this one was read."""
        dataset = self._project.datasets[name]
        found = self._kept(partial(unstored, self._project, dataset))
        if dataset.has_data and dataset.contract_inputs:
            is_early = self._is_early(dataset)
            late = naming_only(dataset, lambda names: not is_early(names))
            needed = filter(self._dag.has_data, [name, *late.contract_inputs])
            if late.contract_inputs and all(map(is_current, needed)) and not self._datasets[name].excluded:
                found += self._kept(partial(self._across, "late", late))
        return found

    def _is_early(self, dataset: Dataset) -> Callable[[Collection[str]], bool]:
        """Whether these datasets are final by the time that this one is made."""
        own = self._dag.producer(dataset.name)

        def test(names: Collection[str]) -> bool:
            producers = {each.name for each in map(self._dag.producer, names) if each}
            if own is None or producers <= {own.name, *self._dag.dependencies(own)}:
                return own is not None or not producers
            return producers <= self._dag.upstream(own)

        return test

    def _early(self, dataset: Dataset) -> Dataset:
        return naming_only(dataset, self._is_early(dataset))

    def _kept(self, find: Callable[[], Iterable[Finding]]) -> list[Finding]:
        found: list[Finding] = []
        try:
            found += find()
        except CatalogError as failure:
            return [*found, *failure.findings]
        return [each for each in dict.fromkeys(found) if not self._project.ignores(each)]

    def _check(self, handle: DatasetHandle) -> InputFindings:
        found = self._kept(partial(self._findings, handle))
        if not handle.dataset.partitioning or len(handle.partitions) < 2 or not holds_tables(handle.dataset):
            return InputFindings(found)
        is_invalid = errors_in(found) or handle.profile() is None
        return (is_invalid and self._narrowed(handle)) or InputFindings(found)

    def _narrowed(self, handle: DatasetHandle) -> InputFindings | None:
        """Set the partitions with errors aside, if the rest then pass."""
        alone = {key: handle.alone(key) for key in handle.partitions}
        own = ((key, self._kept(partial(self._partition_findings, each, key))) for key, each in alone.items())
        bad = {key: errors for key, found in own if (errors := errors_in(found))}
        # A function that takes paths may make sense of a file that we cannot read. Other steps fail on it.
        left_to_steps = (
            set() if handle.dataset.has_contract else {key for key in bad if alone[key].is_unreadable}
        )
        key_of = {file.location: key for key, files in handle.partitions.items() for file in files}
        for _ in range(_MOST_ROUNDS if len(bad) < len(alone) else 0):
            handle.exclude(bad)
            rest = self._kept(partial(self._findings, handle))
            if not (more := errors_in(rest)):
                blocking = sorted(bad.keys() - left_to_steps)
                return InputFindings([*(each for key in blocking for each in bad[key]), *rest], set(blocking))
            if not all(each.in_data and each.place and each.place.file in key_of for each in more):
                break
            for each in more:
                bad.setdefault(key_of[str(each.place and each.place.file)], []).append(each)
        handle.exclude({})
        return None

    def _partition_findings(self, one: DetachedHandle, key: Key) -> Iterator[Finding]:
        from catalog_core.contracts.evaluate import check_rows

        dataset = one.dataset
        profile, indexed = one.table().profile, self._datasets.indexed(dataset.name)
        has = {each.name for each in profile.columns}
        if indexed and not self._dag.producer(dataset.name):
            known = replace(indexed, columns=tuple(each for each in indexed.columns if each.name in has))
            for each in drift_findings(dataset, known, profile, self._plan.state.index):
                yield replace(each, message=f"{each.message}, in {one.location(key)}")
        # A column that only other partitions have is null here, which the test of all of them will show.
        found = self._executor.call(check_rows, one, dataset.partitioning.where(key))
        yield from (each for each in found if each.rule != "missing-column")

    def _findings(self, handle: DatasetHandle) -> Iterator[Finding]:
        dataset = handle.dataset
        if dataset.is_view and dataset.has_contract and handle.exists():
            yield from self._across("view", self._early(dataset))
        if not dataset.is_stored or not handle.partitions:
            return
        if not self._dag.producer(dataset.name):
            before, now = self._datasets.indexed(dataset.name), handle.profile()
            if before and now:
                yield from drift_findings(dataset, before, now, self._plan.state.index)
            yield from self._new_warnings(handle)
            yield from absent_partitions(handle)
        elif holds_tables(dataset) and not dataset.has_contract and handle.profile() is None:
            yield from _unreadable(handle)
        if dataset.has_contract and may_hold_rows(dataset):
            yield from self._rows(handle)
        if spans_datasets(dataset) and spans_datasets(early := self._early(dataset)):
            yield from self._across("early", early, self.tested.get(dataset.name))

    def _new_warnings(self, handle: DatasetHandle) -> Iterator[Finding]:
        """Uneven partitions are warned of once. A step that they concern is blocked each time."""
        cache = self._plan.state.cache("build")
        for each in handle.warnings():
            slot = f"uneven {handle.dataset.name} {each.column}"
            if each.rule != "uneven-members" or not cache.recall(slot, each.message):
                yield each
            if each.rule == "uneven-members":
                cache.remember(slot, each.message, True)

    def _rows(self, handle: DatasetHandle) -> list[Finding]:
        name, contract = handle.dataset.name, enforced_digest(self._project, handle.dataset)
        records = (self._plan.records.current(handle, key) for key in handle.partitions)
        if name in self._built and all(each and each.contract == contract for each in records):
            return []  # It was validated against this contract when it was written.

        def test() -> list[Finding]:
            from catalog_core.contracts.evaluate import check_rows

            return self._executor.call(check_rows, handle.detached(sound=True))

        return self._memoized("rows", handle.dataset, [handle], test)

    def _across(self, kind: str, dataset: Dataset, known: list[Finding] | None = None) -> list[Finding]:
        stored = filter(self._dag.has_data, dict.fromkeys([dataset.name, *dataset.contract_inputs]))
        handles = [self._datasets[each] for each in stored]

        def test() -> list[Finding]:
            from catalog_core.contracts.evaluate import check_across

            return (
                known
                if known is not None
                else self._executor.call(
                    partial(check_across, and_rows=kind == "view"), dataset, self._tables(handles)
                )
            )

        if any(volatility(check.sql) != "never" for check in dataset.checks):
            return test()
        return self._memoized(kind, dataset, handles, test)

    def _tables(self, handles: Iterable[DatasetHandle]) -> dict[str, DetachedHandle]:
        return {
            each.dataset.name: each.detached(sound=True) for each in handles if may_hold_rows(each.dataset)
        }

    def _memoized(
        self, kind: str, dataset: Dataset, handles: list[DatasetHandle], test: Callable[[], list[Finding]]
    ) -> list[Finding]:
        """A contract that passed is not tested again until it or the data changes."""
        own, read_options = handles[0], self._plan.fingerprinter.read_options
        versions = [each.version() for each in handles]
        schemas = [
            (read_options(each.dataset.name, ALL), each.types_digest(), sorted(each.excluded))
            for each in handles
        ]
        cache, slot = self._plan.state.cache("build"), f"{kind} {dataset.name} {own.location()}"
        basis = [versions, schemas, contract_digest(dataset)]
        if all(versions) and (kept := cache.recall(slot, basis)) is not None:
            return [Finding.from_json(each, in_data=in_data) for each, in_data in kept]
        found = test()
        if not errors_in(found) and own.is_unchanged():
            cache.remember(slot, basis, [(each.to_json(), each.in_data) for each in found])
        return found


def _columns_by_key(handle: DatasetHandle) -> dict[Key, set[str]]:
    alone = {key: handle.alone(key) for key in handle.partitions if key not in handle.excluded}
    tables = {key: each.table() for key, each in alone.items() if not each.is_unreadable}
    return {
        key: {column.name for column in each.schema.columns}
        for key, each in tables.items()
        if each.schema.columns
    }


def _unreadable(handle: DatasetHandle) -> Iterator[Finding]:
    """An output that cannot be read back has no index entry, and that should not go unsaid."""
    try:
        handle.table()
    except CatalogError as failure:
        yield from (replace(each, severity="warning") for each in failure.findings)

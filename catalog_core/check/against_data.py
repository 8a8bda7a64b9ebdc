"""Checking the chosen environment's data against its index and its contracts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from catalog_core.check.against_index import IndexChecks
from catalog_core.check.environments import EnvironmentIndex
from catalog_core.check.structure import path_place
from catalog_core.contracts.contract import (
    absent_partitions,
    drift_findings,
    how_to_accept,
    untestable,
)
from catalog_core.contracts.outcome import note_tested
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.registry import Datasets
from catalog_core.datasets.scan import may_be_kedro_output
from catalog_core.lineage.dag import in_order
from catalog_core.model.dataset import Dataset, about
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.profile import Profile, drift
from catalog_core.util.text import counted


class DataChecks:
    def __init__(self, datasets: Datasets, index: EnvironmentIndex, indexed: IndexChecks) -> None:
        self._datasets, self._project = datasets, datasets.project
        self._index, self._indexed = index, indexed
        self.usable: dict[str, DatasetHandle] = {}
        """The datasets whose rows are at hand."""
        self._tested_views: set[str] = set()

    def findings(self, names: Sequence[str] | None) -> list[Finding]:
        """All are scanned before any contract runs, so that none reads data that has errors."""
        handles = [self._datasets[name] for name in (self._project.datasets if names is None else names)]
        needed = dict.fromkeys(name for handle in handles for name in handle.dataset.contract_inputs)
        self._tested_views = {
            *needed,
            *(each.dataset.name for each in handles if each.dataset.has_contract or each.dataset.freshness),
        }
        found = [finding for handle in handles for finding in self._look_at(handle)]
        for name in (each for each in needed if names is not None and each not in names):
            errors = list(self._look_at(self._datasets[name]))
            has_rows = name in self.usable and self.usable[name].has_rows
            found += () if has_rows else errors  # Else a contract would pass untested.
        found += self._indexed.findings_with(self._drifted)
        for handle in handles:
            found += self._contracts(handle.dataset) if handle.dataset.has_contract else ()
            found += self._freshness(handle)
        self._note_outcomes(handles, found)
        self._datasets.state.flush()
        return found

    def _note_outcomes(self, handles: list[DatasetHandle], found: list[Finding]) -> None:
        """Rules have passed only if all that they name was at hand, and nothing kept them from running."""
        if not self._datasets.overridden:
            needs = ((each.dataset.name, *each.dataset.contract_inputs) for each in handles)
            tested = (names[0] for names in needs if all(each in self.usable for each in names))
            note_tested(self._project, self._datasets.state, tested, found, "check")

    def _look_at(self, handle: DatasetHandle) -> Iterator[Finding]:
        dataset = handle.dataset
        if dataset.unresolved and self._project.producer(dataset.name):
            return
        try:
            if dataset.is_view and dataset.name in self._tested_views and handle.exists():
                handle.table()
                self.usable[dataset.name] = handle
            elif handle.is_readable:
                yield from self._read(handle)
            elif dataset.is_stored and not dataset.is_kedro_managed and not handle.exists():
                yield from self._missing(dataset)
        except CatalogError as failure:
            yield from (replace(each, dataset=each.dataset or dataset.name) for each in failure.findings)

    def _read(self, handle: DatasetHandle) -> Iterator[Finding]:
        dataset = handle.dataset
        try:
            handle.table()
        except CatalogError as failure:
            handle = self._despite_types(dataset, failure)
            yield from failure.findings
        table = handle.table()
        if not table.files:
            yield from self._missing(dataset)
        elif self._is_outdated(handle):
            message = f"'{dataset.name}' was built by an earlier query, so its data is not checked"
            hint = "run `catalog build`"
            yield Finding("outdated-output", message, "note", dataset.name, place=dataset.place, hint=hint)
        else:
            self.usable[dataset.name] = handle
            yield from (each for each in handle.new_findings(table) if each.severity != "note")
            before = self._index.profiles.get(dataset.name)
            if before is not None and not self._indexed.is_queried(dataset.name):
                yield from drift_findings(dataset, before, table.profile, self._datasets.state.index)
            if not self._project.producer(dataset.name):
                yield from absent_partitions(handle)
                yield from self._lost_rows(dataset, before, table.profile)
            yield from rules if (rules := untestable(dataset)) and not handle.has_rows else ()

    def _lost_rows(self, dataset: Dataset, before: Profile | None, now: Profile) -> Iterator[Finding]:
        """A sample of one's own is meant to be smaller."""
        if before and not dataset.private and now.rows is not None and now.rows < (before.rows or 0):
            message = f"'{dataset.name}' has {counted(now.rows, 'row')}, and the index has {before.rows:,}"
            hint = how_to_accept(self._datasets.state.index)
            yield Finding("lost-rows", message, "warning", dataset.name, place=dataset.place, hint=hint)

    @property
    def _drifted(self) -> dict[str, Profile]:
        """The sources that were read and have gained columns."""
        now = {
            name: each.table().profile for name, each in self.usable.items() if name in self._index.profiles
        }
        changes = {name: drift(self._index.profiles[name], each) for name, each in now.items()}
        is_grown = {
            name: bool(found) and all(each.change == "added" for each in found)
            for name, found in changes.items()
        }
        return {
            name: each for name, each in now.items() if is_grown[name] and not self._project.is_built(name)
        }

    def _despite_types(self, dataset: Dataset, failure: CatalogError) -> DatasetHandle:
        """Broken types stop the reading, so read again without them: the other contracts still count."""
        mistyped = {each.column for each in failure.findings if each.rule == "wrong-type"}
        if not mistyped or dataset.name in self._datasets.values:
            raise failure
        columns = tuple(
            replace(each, type=None, min=None, max=None, values=None) if each.name in mistyped else each
            for each in dataset.columns
        )
        handle = DatasetHandle(replace(dataset, columns=columns), self._datasets)
        try:
            handle.table()
        except CatalogError:
            raise failure from None
        return handle

    def _contracts(self, dataset: Dataset) -> list[Finding]:
        from catalog_core.contracts.evaluate import check_across
        from catalog_core.sql.engine.query import shared_engine

        dataset = self.usable[dataset.name].dataset if dataset.name in self.usable else dataset
        try:
            return check_across(
                dataset, self.usable, shared_engine(self._datasets.state.folder), and_rows=True
            )
        except CatalogError as failure:
            return [replace(each, dataset=each.dataset or dataset.name) for each in failure.findings]

    def _freshness(self, handle: DatasetHandle) -> list[Finding]:
        dataset = handle.dataset
        if dataset.freshness is None or not dataset.has_data or dataset.is_kedro_managed:
            return []
        from catalog_core.contracts.freshness import freshness_findings

        try:
            with about(dataset):
                is_at_hand = dataset.name in self.usable or not (
                    handle.is_readable or dataset.is_view or dataset.unresolved or not handle.exists()
                )
                return (
                    list(freshness_findings(handle, dataset.freshness, self._project.time()))
                    if is_at_hand
                    else []
                )
        except CatalogError as failure:
            return failure.findings

    def _is_outdated(self, handle: DatasetHandle) -> bool:
        """Whether its query gives other columns, both by the index and by the inputs as they are."""
        name, has = handle.dataset.name, {column.name for column in handle.table().schema.columns}
        today = self._indexed.kinds(name) if self._indexed.is_queried(name) else None
        in_path = set(handle.dataset.partitioning.columns)
        if today is None or set(today) - in_path == has - in_path:
            return False
        upstream = in_order(self._project, filter(None, [self._project.producer(name)]))
        now = {each: found for one in upstream for each in one.inputs if (found := self._profile(each))}
        return set(self._indexed.given(now).kinds(name) or has) - in_path != has - in_path

    def _profile(self, name: str) -> Profile | None:
        with suppress(CatalogError):
            return self._datasets[name].profile()
        return None

    def _missing(self, dataset: Dataset) -> Iterator[Finding]:
        if self._project.producer(dataset.name):
            return
        message = f"'{dataset.name}' has no data at {dataset.location or dataset.options.get('table_name')}"
        finding = Finding("missing-data", message, dataset=dataset.name, place=path_place(dataset))
        if may_be_kedro_output(self._project, dataset, self._index.profiles):
            hint = "if a pipeline writes it, `catalog import kedro` records that"
            yield replace(finding, severity="note", hint=hint)
        else:
            yield replace(finding, hint="put the data there, or fix the entry")

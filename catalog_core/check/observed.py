"""Holding the chosen environment's data to its index and its contracts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from catalog_core.access.located import stands_alone
from catalog_core.check.contracts import absent_members, drift_findings, has_contract, named_by, untestable
from catalog_core.check.indexes import Scanned
from catalog_core.check.recorded import Recorded
from catalog_core.check.structure import path_place
from catalog_core.check.tables import Tables
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.scan.members import current_keys

if TYPE_CHECKING:
    from catalog_core.access.data import Data
    from catalog_core.scan.observation import Observation


class Observed:
    def __init__(self, data: Data, index: Scanned, recorded: Recorded) -> None:
        self._data, self._project = data, data.project
        self._index, self._recorded = index, recorded
        self._tables = Tables(data)

    @property
    def examined(self) -> set[str]:
        """The datasets whose rows were at hand."""
        return {name for name, found in self._tables.observed.items() if found and not found.missing}

    def findings(self, names: Sequence[str] | None) -> list[Finding]:
        """All are observed before any contract runs, so that none reads data that was found wanting."""
        datasets = [self._data.dataset(name) for name in (self._project.datasets if names is None else names)]
        found = [finding for dataset in datasets for finding in self._look_at(dataset)]
        needed = dict.fromkeys(name for dataset in datasets for name in named_by(dataset))
        for name in (each for each in needed if names is not None and each not in names):
            faults = list(self._look_at(self._data.dataset(name)))
            found += faults if self._tables.get(name) is None else ()  # Else a contract would pass untested.
        for dataset in filter(has_contract, datasets):
            found += self._contracts(dataset)
        if self._tables.observed:
            self._data.observer.flush()
        return found

    def _look_at(self, dataset: Dataset) -> Iterator[Finding]:
        if dataset.unresolved and self._project.producer(dataset.name):
            self._tables.observed[dataset.name] = None
            return
        try:
            if self._tables.is_readable(dataset.name):
                yield from self._read(dataset)
            elif dataset.is_stored and not stands_alone(dataset) and not self._data.exists(dataset.name):
                yield from self._missing(dataset)
        except CatalogError as failure:
            yield from (replace(each, dataset=each.dataset or dataset.name) for each in failure.findings)

    def _read(self, dataset: Dataset) -> Iterator[Finding]:
        self._tables.observed[dataset.name] = None
        try:
            observation, broken = self._data.observe(dataset.name), []
        except CatalogError as failure:
            observation, broken = self._despite_types(dataset, failure), failure.findings
        yield from broken
        if observation.missing:
            yield from self._missing(dataset)
        elif self._is_outdated(observation):
            message = f"'{dataset.name}' was built by an earlier query, so its data is not checked"
            hint = "run `catalog build`"
            yield Finding("outdated-output", message, "note", dataset.name, place=dataset.place, hint=hint)
        else:
            self._tables.observed[dataset.name] = observation
            yield from (each for each in observation.findings if each.severity != "note")
            yield from self._drift(dataset, observation)
            yield from self._absent_members(dataset, observation)
            yield from untestable(dataset) if observation.profile.rows is None else ()

    def _despite_types(self, dataset: Dataset, failure: CatalogError) -> Observation:
        """Broken types stop the reading, so read again without them: the other contracts still count."""
        mistyped = {each.column for each in failure.findings if each.rule == "wrong-type"}
        if not mistyped or dataset.name in self._data.values:
            raise failure
        columns = tuple(
            replace(each, type=None, min=None, max=None, values=None) if each.name in mistyped else each
            for each in dataset.columns
        )
        prior, keys = self._data.prior(dataset.name), current_keys(self._project, dataset)
        try:
            return self._data.observer.observe(replace(dataset, columns=columns), prior, keys=keys)
        except CatalogError:
            raise failure from None

    def _contracts(self, dataset: Dataset) -> list[Finding]:
        from catalog_core.check.rows import across

        observation = self._tables.observed.get(dataset.name)
        try:
            return across(observation.dataset if observation else dataset, self._tables, and_within=True)
        except CatalogError as failure:
            return [replace(each, dataset=each.dataset or dataset.name) for each in failure.findings]

    def _is_outdated(self, observation: Observation) -> bool:
        name = observation.dataset.name
        today = self._recorded.kinds(name) if self._recorded.is_queried(name) else None
        return today is not None and set(today) != {column.name for column in observation.profile.columns}

    def _drift(self, dataset: Dataset, observation: Observation) -> Iterator[Finding]:
        before = self._index.profiles.get(dataset.name)
        if before is not None and not self._recorded.is_queried(dataset.name):
            hint = f"if that is meant, run {self._index.scan} and commit {self._index.file}"
            yield from drift_findings(dataset, before, observation.profile, hint)

    def _absent_members(self, dataset: Dataset, observation: Observation) -> Iterator[Finding]:
        if dataset.keys is not None and not self._project.producer(dataset.name):
            yield from absent_members(dataset, current_keys(self._project, dataset) or (), observation.keys)

    def _missing(self, dataset: Dataset) -> Iterator[Finding]:
        if self._project.producer(dataset.name):
            return
        message = f"'{dataset.name}' has no data at {dataset.location or dataset.options.get('table_name')}"
        finding = Finding("missing-data", message, dataset=dataset.name, place=path_place(dataset))
        if self._may_be_kedro_output(dataset):
            hint = "if a pipeline writes it, `catalog import kedro` records that"
            yield replace(finding, severity="note", hint=hint)
        else:
            yield replace(finding, hint="put the data there, or mend the entry")

    def _may_be_kedro_output(self, dataset: Dataset) -> bool:
        """Kedro's pipelines are Python. Until they are imported, only its raw layer is surely sources."""
        is_raw = dataset.layer == "raw" or "01_raw/" in (dataset.location or "")
        is_kedro = not dataset.type.islower() and not self._project.transforms
        return is_kedro and not is_raw and dataset.name not in self._index.profiles

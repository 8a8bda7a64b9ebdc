"""Checking an environment's entries against its index and its queries. No data is read."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from catalog_core.check.environments import Environment
from catalog_core.config.lookup import provides
from catalog_core.contracts.contract import Kinds, contradictions, dangling_reference, unstored
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import Finding
from catalog_core.model.profile import Profile
from catalog_core.model.write_modes import lost_columns, unfit_columns
from catalog_core.util.text import counted

if TYPE_CHECKING:
    from catalog_core.lineage.columns import ColumnLineage


class IndexChecks:
    """What is known of each dataset's columns. `inherited` stands in where this index has no entry."""

    def __init__(self, environment: Environment, inherited: Mapping[str, Profile]) -> None:
        self._environment = environment
        self._project = environment.project
        self._index, self._slot = environment.index, "now"
        self._profiles = {**inherited, **self._index.profiles}

    def findings(self, at_hand: Container[str]) -> Iterator[Finding]:
        """Where the data itself is `at_hand`, the index's count of nulls is old news."""
        yield from self._index.findings
        yield from self._stale_entries()
        if self._has_column_lineage():
            yield from self._lineage.findings
        for dataset in self._project.datasets.values():
            if dataset.columns or dataset.primary_key:
                yield from self._declarations(dataset)
                yield from self._gaps(dataset) if dataset.name not in at_hand else ()
            yield from self._write_mode(dataset) if dataset.is_stateful else ()
            yield from unstored(self._project, dataset)
        if not self._index.findings:
            yield from self._not_scanned()

    def given(self, profiles: Mapping[str, Profile]) -> IndexChecks:
        """As if the index had these."""
        other = IndexChecks(self._environment, {})
        other._profiles, other._slot = {**self._profiles, **profiles}, "data"
        return other

    def findings_with(self, profiles: Mapping[str, Profile]) -> list[Finding]:
        """The queries that these changes of the data break."""
        return self.given(profiles)._lineage.findings if profiles and self._has_column_lineage() else []

    def is_queried(self, name: str) -> bool:
        """Whether SQL makes the dataset, so that its columns follow from the query and not from the index."""
        producer = self._project.producer(name)
        return producer is not None and producer.sql is not None

    def kinds(self, name: str) -> Kinds | None:
        """None where the columns are not known."""
        if (producer := self._project.producer(name)) and producer.sql is not None:
            # The query's own answer: the dataset's shape has the declarations applied.
            shape = self._lineage.schemas.analyses[producer.name].shape
            added = dict.fromkeys(
                self._project.datasets[name].added_columns if name in self._project.datasets else (),
                "datetime",
            )
            return None if shape.open else {column.name: column.type for column in shape.columns} | added
        profile = self._profiles.get(name)
        if profile is None or not profile.is_table:
            return None
        return {column.name: column.type for column in profile.columns}

    @cached_property
    def _lineage(self) -> ColumnLineage:
        from catalog_core.lineage.columns import ColumnLineage

        return ColumnLineage(self._project, self._profiles, self._environment.state, slot=self._slot)

    def _has_column_lineage(self) -> bool:
        return any(each.sql for each in self._project.transforms.values()) or any(
            dataset.checks or any(column.derived_from for column in dataset.columns)
            for dataset in self._project.datasets.values()
        )

    def _declarations(self, dataset: Dataset) -> Iterator[Finding]:
        kinds = self.kinds(dataset.name)
        if kinds is not None and self.is_queried(dataset.name):
            yield from contradictions(dataset, kinds, "its query", "change the query")
        elif kinds is not None and dataset.name in self._index.profiles:
            yield from contradictions(dataset, kinds, "the index", self._refresh(dataset))
        for column in dataset.columns:
            if column.references and (theirs := self.kinds(column.references[0])) is not None:
                target = self._project.datasets.get(column.references[0])
                if target is None or column.references[1] not in target.partitioning.columns:
                    yield from dangling_reference(dataset, column, theirs)

    def _write_mode(self, dataset: Dataset) -> Iterator[Finding]:
        """A query must give what its write mode needs, and every column that the old rows have."""
        producer = self._project.producer(dataset.name)
        if (
            not (producer and producer.sql)
            or (shape := self._lineage.schemas.analyses[producer.name].shape).open
        ):
            return
        # The primary key is a part of the contract, which has a finding of its own.
        yield from (
            each for each in unfit_columns(dataset, shape.names) if each.column not in dataset.primary_key
        )
        if old := self._index.profiles.get(dataset.name):
            given = (*shape.names, *dataset.added_columns)
            yield from lost_columns(dataset, (each.name for each in old.columns), given)

    def _gaps(self, dataset: Dataset) -> Iterator[Finding]:
        profile = None if self.is_queried(dataset.name) else self._index.profiles.get(dataset.name)
        nulls = {each.name: each.nulls for each in profile.columns} if profile else {}
        for column in dataset.columns:
            if column.required and (missing := nulls.get(column.name)):
                message = f"the required column '{column.name}' of '{dataset.name}' has no value in "
                message += f"{counted(missing, 'row')}, says the index"
                hint = (
                    self._refresh(dataset)
                    if self._project.is_built(dataset.name)
                    else f"fix the data and {self._refresh(dataset)}"
                )
                yield Finding(
                    "required", message, column.severity, dataset.name, column.name, column.place, hint
                )

    def _refresh(self, dataset: Dataset) -> str:
        is_built = self._project.is_built(dataset.name)
        return "change its function and build it" if is_built else f"run {self._index.scan}"

    def _stale_entries(self) -> Iterator[Finding]:
        for name in self._index.committed:
            if not (provides(self._project, name) or self._environment.may_hide(name)):
                message = f"the index has an entry for '{name}', which is no longer declared"
                hint = f"run {self._index.scan}, which drops it"
                yield Finding("stale-entry", message, dataset=name, place=self._index.place(name), hint=hint)

    def _not_scanned(self) -> Iterator[Finding]:
        sources = [
            each
            for each in self._project.datasets.values()
            if each.name not in self._index.profiles
            and each.is_stored
            and each.format is not None
            and self._project.producer(each.name) is None
        ]
        hint = f"run {self._index.scan}, and commit {self._index.file}"
        if self._index.profiles or self._environment.is_at_hand:
            for each in sources:
                message = f"'{each.name}' has not been scanned"
                yield Finding("not-scanned", message, "note", each.name, place=each.place, hint=hint)
        elif sources:
            yield Finding("not-scanned", "no source has been scanned", "note", hint=hint)

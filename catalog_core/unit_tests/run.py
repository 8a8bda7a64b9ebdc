"""`test`: the unit tests of the selected datasets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from catalog_core.check.unit_tests import mistakes, steps_of, tested_datasets
from catalog_core.datasets.fixtures import ColumnType, TableType
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.lineage.schemas import Schemas
from catalog_core.model.dataset import Dataset, Fixture, UnitTest, node_of
from catalog_core.model.findings import CatalogError, Finding, error, errors_in
from catalog_core.model.partitioning import Key, label
from catalog_core.model.project import Project
from catalog_core.pipeline.in_step import under_test
from catalog_core.python.sources import Sources
from catalog_core.sql.engine.query import shared_engine
from catalog_core.state.directory import StateDirectory
from catalog_core.unit_tests.compare import differing_rows, differing_values, one_table
from catalog_core.unit_tests.fixtures import read_fixture
from catalog_core.unit_tests.report import UnitTestReport, UnitTestResult
from catalog_core.unit_tests.steps import FixturePreview, project_of_test
from catalog_core.util.extras import is_frame
from catalog_core.util.text import listed


def run_tests(project: Project, state: StateDirectory, names: Sequence[str] | None) -> UnitTestReport:
    """`names` selects datasets, or all if None."""
    if not (datasets := tested_datasets(project, names)):
        return UnitTestReport()
    suite = _Suite(project, state, datasets)
    with under_test(project.root):
        return UnitTestReport(tuple(suite.result(each, test) for each in datasets for test in each.tests))


class _Suite:
    """What its tests share."""

    def __init__(self, project: Project, state: StateDirectory, datasets: Sequence[Dataset]) -> None:
        self.project, self.state, self.sources = project, state, Sources(project.root)
        self._index = state.index.profiles(project)
        producers = filter(None, (project.producer(each.name) for each in datasets))
        self.schemas = Schemas(project, self._index, state, producers, trusted=True)

    def table_type(self, name: str) -> TableType:
        return TableType.of(self.schemas, name, self._index.get(name))

    def result(self, dataset: Dataset, test: UnitTest) -> UnitTestResult:
        found = list(mistakes(self.project, dataset, test))
        if not errors_in(found):
            found += _Case(self, dataset, test).findings()
        kept = (each for each in found if each.severity == "error" or not self.project.ignores(each))
        return UnitTestResult(dataset.name, test.name, tuple(kept))


class _Case:
    def __init__(self, suite: _Suite, dataset: Dataset, test: UnitTest) -> None:
        self._suite, self._dataset, self._test = suite, dataset, test
        self._steps = steps_of(suite.project, dataset, test)
        self._omitted: dict[str, list[str]] = {}

    def findings(self) -> list[Finding]:
        test, name = self._test, self._dataset.name
        try:
            lines = self._differences()
        except CatalogError as failure:
            return [self._could_not_run(each) for each in failure.findings]
        found = list(self._warnings())
        if lines:
            message = f"the test '{test.name}' of '{name}' failed: " + "\n".join(lines)
            found.insert(0, Finding("failed-test", message, dataset=name, place=test.place))
        return found

    def _could_not_run(self, cause: Finding) -> Finding:
        """A mistake in a fixture stays at its line. Any other is the test's, and says where it arose."""
        test, fixtures = self._test, (*self._test.given, self._test.expect)
        own = {each.place for each in fixtures} | {row.place for each in fixtures for row in each.rows}
        is_own = cause.place is not None and cause.place in own
        where = f"{cause.place}: " if cause.place and not is_own else ""
        return replace(
            cause,
            message=f"the test '{test.name}' of '{self._dataset.name}' cannot run: {where}{cause.message}",
            dataset=self._dataset.name,
            place=cause.place if is_own else test.place,
            in_data=False,
        )

    def _differences(self) -> list[str]:
        suite, dataset, test = self._suite, self._dataset, self._test
        if test.unresolved:
            raise error("unresolved-value", "; ".join(test.unresolved))
        self._require_sources()
        parts = self._result()
        is_object = test.expect.path and not all(map(is_frame, parts.values()))
        found = None if is_object else one_table(dataset, parts)
        # With no rows, a function may give no columns either, and a collection has no partition to show them.
        has_columns = found is not None and found.num_columns
        wanted = TableType.like(dataset.name, found) if has_columns else suite.table_type(dataset.name)
        expected = read_fixture(suite.project, suite.state, test.expect, wanted)
        if isinstance(expected, DatasetHandle):
            by_label = {label(key): each for key, each in parts.items()}
            if dataset.partitioning and "{" in str(test.expect.path):
                return differing_values(test, dict(expected.load()), by_label)
            return differing_values(
                test, expected.load(), by_label.popitem()[1] if len(parts) == 1 else by_label
            )
        found = one_table(dataset, parts) if is_object else found
        return differing_rows(shared_engine(suite.state.folder), dataset, test, expected, found)

    def _require_sources(self) -> None:
        project = self._suite.project
        at_hand = {node_of(each.dataset) for each in self._test.given}
        at_hand.update(node_of(name) for step in self._steps for name in step.outputs)
        read = dict.fromkeys(
            name for step in self._steps for name in step.inputs if node_of(name) not in at_hand
        )
        if absent := [name for name in read if "data" not in project.datasets[name].options]:
            hint = "a test reads no real data; add rows under `given`, or `[]` for none"
            raise error("bad-test", f"it needs {listed(absent, most=10)}, which it does not give", hint=hint)

    def _result(self) -> dict[Key, Any]:
        """The index does not say how wide a stored integer is, and some functions take only a narrow one."""
        types = {each.dataset: self._table_type(each) for each in self._test.given}
        try:
            return self._run(types)
        except CatalogError as failure:
            narrowed = {name: each.narrowed() for name, each in types.items()}
            if failure.findings[0].rule == "sql-error" and narrowed != types:
                with suppress(CatalogError):
                    return self._run(narrowed)
            raise

    def _table_type(self, fixture: Fixture) -> TableType:
        """With no rows and no index, only the queries say which columns there must be."""
        known = self._suite.table_type(fixture.dataset)
        if fixture.rows or fixture.path or not known.open:
            return known
        analyses = filter(None, (self._suite.schemas.analyses.get(step.name) for step in self._steps))
        origins = (origin for each in analyses for origin in each.rows.union(*each.origins))
        used = sorted(
            {each.column for each in origins if each.column and each.dataset == node_of(fixture.dataset)}
        )
        return known._replace(columns={**dict.fromkeys(used, ColumnType()), **known.columns})

    def _run(self, types: Mapping[str, TableType]) -> dict[Key, Any]:
        suite, test = self._suite, self._test
        where = self._dataset.where(test.key)
        preview = FixturePreview(
            project_of_test(suite.project, self._steps, test), suite.state, suite.sources, suite.table_type
        )
        for fixture in test.given:
            wanted = types[fixture.dataset]
            given = read_fixture(suite.project, suite.state, fixture, wanted)
            if isinstance(given, DatasetHandle):
                preview.give(fixture.dataset, given)
                continue
            preview.give(fixture.dataset, wanted.filled(*given))
            if given.length:
                absent = (each for each in wanted.columns if each not in given.table.column_names)
                self._omitted[fixture.dataset] = [each for each in absent if each not in where]
        return preview.result(self._dataset.name, where)

    def _warnings(self) -> Iterator[Finding]:
        deciding = self._deciding()
        for fixture in self._test.given:
            for column in self._omitted.get(fixture.dataset, ()):
                if (node_of(fixture.dataset), column) in deciding:
                    message = (
                        f"the test '{self._test.name}' omits the column '{column}' of '{fixture.dataset}', "
                    )
                    message += f"which decides the rows of '{self._dataset.name}'"
                    hint = "it is null in every row; give it a value, or `null` if that is meant"
                    yield Finding(
                        "omitted-column", message, "warning", self._dataset.name, column, fixture.place, hint
                    )

    def _deciding(self) -> set[tuple[str, str | None]]:
        """The columns, by dataset, on which it depends which rows the test's queries give."""
        found: set[tuple[str, str | None]] = set()
        for step in reversed(self._steps):
            if analysis := self._suite.schemas.analyses.get(step.name):
                own = zip(analysis.shape.names, analysis.origins, strict=False)
                used = (origins for name, origins in own if (node_of(step.outputs[0]), name) in found)
                found.update(each[:2] for each in analysis.rows.union(*used))
        return found

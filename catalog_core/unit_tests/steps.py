"""Running the steps of one unit test, each on the fixtures and on what the steps before it gave."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from catalog_core.datasets.fixtures import TableType
from catalog_core.datasets.frames import convert
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.keys import KeySet, combined, declared_keys
from catalog_core.datasets.overrides import ValueHandle
from catalog_core.datasets.partitions import KeySource
from catalog_core.datasets.registry import Datasets
from catalog_core.datasets.split import partitions_of
from catalog_core.datasets.to_arrow import typed_batches
from catalog_core.formats.registry import holds_tables
from catalog_core.lineage.dag import in_order
from catalog_core.model.dataset import VALID_FROM, VALID_TO, Column, Dataset, UnitTest, about, node_of
from catalog_core.model.findings import error
from catalog_core.model.partitioning import Key, Partitioning, Where
from catalog_core.model.project import Project, Transform
from catalog_core.pipeline.preview import Preview
from catalog_core.python.sources import Sources
from catalog_core.sql.views import with_views_inlined
from catalog_core.state.directory import StateDirectory
from catalog_core.util.extras import is_frame


def project_of_test(project: Project, steps: Sequence[Transform], test: UnitTest) -> Project:
    """Just these steps, with the test's params and clock. Views are part of their queries, as in a build."""
    own = {
        step.name: replace(
            step, params={name: test.params.get(name, each) for name, each in step.params.items()}
        )
        for step in steps
    }
    datasets = {name: project.datasets[name] for step in steps for name in (*step.inputs, *step.outputs)}
    placeholders = {column for step in steps if step.sql for column in project.partitioning(step).columns}
    for given in (each.dataset for each in test.given if each.dataset in datasets):
        if datasets[given].is_view and placeholders:
            datasets[given] = _as_collection(project, datasets[given], placeholders)
    small = with_views_inlined(replace(project, transforms=own, datasets=datasets))
    needed = in_order(small, [small.transforms[steps[-1].name]])
    small = replace(small, transforms={each.name: each for each in needed})
    return small if test.now is None else small.at(test.now)


def _as_collection(project: Project, view: Dataset, placeholders: Container[str]) -> Dataset:
    """A step reads only its own partition through a view, so the view's rows are split in the same way."""
    query = project.producer(view.name)
    inputs = [project.datasets[name] for name in project.through_views(query)[1]] if query else []
    types = {name: each.key_types.get(name) for each in inputs for name in each.partitioning.columns}
    keys = [Column(name, kind) for name, kind in types.items() if name in placeholders]
    partitioning = Partitioning(tuple(each.name for each in keys))
    return replace(view, partitioning=partitioning, columns=(*keys, *view.columns))


class _FixtureDatasets(Datasets):
    """It has only what was put into it, so no step can reach real data."""

    def __init__(self, project: Project, state: StateDirectory) -> None:
        super().__init__(project, state)
        self.held: dict[str, DatasetHandle] = {}
        self.values = self.overridden = self.held.keys()
        self.index = {}

    def __getitem__(self, name: str) -> DatasetHandle:
        dataset = self.project.datasets[name]
        return DatasetHandle(dataset, self) if dataset.format == "memory" else self.held[name]


class FixturePreview(Preview):
    """The project holds just the test's steps, in order, and their datasets."""

    def __init__(
        self, project: Project, state: StateDirectory, sources: Sources, types: Callable[[str], TableType]
    ) -> None:
        self._types = types
        self._fixtures = _FixtureDatasets(project, state)
        self._given: set[str] = set()
        super().__init__(self._fixtures, sources)

    def give(self, name: str, value: pa.Table | DatasetHandle) -> None:
        self._put(name, value, from_sql=isinstance(value, pa.Table))
        self._given.add(node_of(name))

    def result(self, name: str, where: Where) -> dict[Key, Any]:
        """What the last step gives for the selected partitions of one of its outputs."""
        *between, last = steps = list(self._project.transforms.values())
        wanted = self._wanted(steps, where)
        for step in between:
            for output, parts in self._run(step, wanted[step.name], step.outputs).items():
                dataset = self._project.datasets[output]
                parts = {key: self._as_first_written(dataset, each) for key, each in parts.items()}
                if node_of(output) not in self._given:
                    self._put(output, self._whole(dataset, parts), from_sql=step.sql is not None)
        parts = self._run(last, where, [name])[name]
        return {key: parts[key] for key in self._project.datasets[name].partitioning.select(where, parts)}

    def cursor(self, dataset: Dataset, key: Key) -> Any:
        """There are no old rows, unless they are given."""
        handle = self._fixtures.held.get(dataset.name)
        if not isinstance(handle, ValueHandle):
            return None
        where = dataset.partitioning.where(key)
        has_rows = handle.is_keyless or handle.exists(where)
        return super().cursor(dataset, key) if has_rows else None

    def _put(self, name: str, value: Any, *, from_sql: bool) -> None:
        for dataset in (
            each for each in self._project.datasets.values() if node_of(each.name) == node_of(name)
        ):
            if dataset.format == "memory":
                self.hold(
                    dataset.name,
                    value.load() if isinstance(value, DatasetHandle) else value,
                    from_sql=from_sql,
                )
            elif isinstance(value, DatasetHandle):
                self._fixtures.held[dataset.name] = value
            else:
                own = (
                    convert(value, "pandas")
                    if from_sql and dataset.is_stored and not holds_tables(dataset)
                    else value
                )
                self._fixtures.held[dataset.name] = ValueHandle(dataset, self._fixtures, own)

    def _wanted(self, steps: Sequence[Transform], where: Where) -> dict[str, Where]:
        """By transform, the values that all of its steps which the last one needs have in common."""
        wanted = {steps[-1].name: where}
        for step in reversed(steps):
            for name in step.inputs:
                if producer := self._project.producer(name):
                    shared = () if name in step.window else self._project.mapping(step, name).shared
                    own = {
                        column: each for column, each in wanted.get(step.name, {}).items() if column in shared
                    }
                    wanted[producer.name] = dict(own.items() & wanted.get(producer.name, own).items())
        return wanted

    def _run(self, step: Transform, where: Where, outputs: Sequence[str]) -> dict[str, dict[Key, Any]]:
        partitioning = self._project.partitioning(step)
        found: dict[str, dict[Key, Any]] = {name: {} for name in outputs}
        for key in self._keys(step, partitioning, where):
            results, own = self.results(step, key, "arrow"), partitioning.where(key)
            made_from = self._made_from(step, key) if step.python else []
            for name in outputs:
                dataset, result = self._project.datasets[name], results[name]
                for each, part in partitions_of(dataset, result, own, made_from):
                    is_table = holds_tables(dataset) and (is_frame(part) or dataset.format != "json")
                    with about(dataset):
                        found[name][each] = (
                            typed_batches(dataset, part, made_from).read_all() if is_table else part
                        )
        return found

    def _keys(self, step: Transform, partitioning: Partitioning, where: Where) -> list[Key]:
        """Those that the test's `key` and the step's inputs give. Declared keys narrow and complete them."""
        where = {column: each for column, each in where.items() if column in partitioning.columns}
        if (one := partitioning.key(where)) is not None:
            return [one]
        handles = [
            self._fixtures.held[each] for each in step.inputs if self._project.mapping(step, each).shared
        ]
        keyless = [each for each in handles if isinstance(each, ValueHandle) and each.is_keyless]
        given = [
            KeySet(each.dataset.partitioning, each.partitions) for each in handles if each not in keyless
        ]
        keys = KeySet(Partitioning(tuple(where)), [tuple(where.values())])
        known = partitioning.only({column for each in given for column in each.partitioning.columns})
        keys = keys.joined(KeySet(known, combined(known, KeySet(Partitioning(), [()]), given)))
        output = self._project.datasets[step.outputs[0]]
        if not (isinstance(output.keys, str) and len(keys.partitioning.columns) == len(partitioning.columns)):
            keys = keys.joined(declared_keys(self._project, output))
        if unknown := partitioning.without(keys.partitioning.columns):
            if not any(len(each.query_input()) for each in keyless):
                return []
            message = f"'{step.name}' runs once for each {unknown}, and nothing says for which"
            hint = (
                f"give the rows of '{keyless[0].dataset.name}' a column '{unknown.columns[0]}', or set `key`"
            )
            raise error("bad-key", message, hint=hint)
        return sorted(keys.only(partitioning.columns).keys or ())

    def _made_from(self, step: Transform, key: Key) -> list[KeySource]:
        handles = (self._fixtures.held.get(name) for name in step.inputs)
        return [
            KeySource.of(
                each.dataset, each.partitions, self._project.mapping(step, each.dataset.name).where(key)
            )
            for each in handles
            if each and each.dataset.partitioning and not (isinstance(each, ValueHandle) and each.is_keyless)
        ]

    def _as_first_written(self, dataset: Dataset, value: Any) -> Any:
        """What reads a history expects its validity."""
        if dataset.write != "history":
            return value
        kind = pa.timestamp("us", "UTC")
        since = pa.repeat(pa.scalar(round(self._project.time() * 1e6), kind), len(value))
        return value.append_column(VALID_FROM, since).append_column(VALID_TO, pa.nulls(len(value), kind))

    def _whole(self, dataset: Dataset, parts: Mapping[Key, Any]) -> Any:
        if not dataset.partitioning:
            return parts[()]
        return parts or self._types(dataset.name).filled(pa.Table.from_arrays([], []))

"""`run`: one transform's outputs, with nothing written and nothing recorded."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from catalog_core.datasets.frames import convert
from catalog_core.datasets.keys import KeySet, combined, declared_keys
from catalog_core.datasets.old_rows import OldRows, PriorState, cursor_in
from catalog_core.datasets.registry import Datasets
from catalog_core.model.dataset import Dataset, KeyArgument, node_of
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key, label
from catalog_core.model.project import Transform
from catalog_core.pipeline.command import value_at
from catalog_core.pipeline.in_step import note
from catalog_core.pipeline.task import MemoryInput, StoredInput, Task, TaskInput, command_results, computing
from catalog_core.python.importer import sources_in_use
from catalog_core.python.sources import Sources
from catalog_core.sql.views import inlined
from catalog_core.util.extras import kind_of
from catalog_core.util.text import did_you_mean


def run(datasets: Datasets, name: str, *, key: KeyArgument = None) -> dict[str, Any]:
    """For a transform that runs once per key, and no `key`, each output is a mapping by key."""
    transform, preview = _runnable(datasets, name), Preview(datasets)
    partitioning = datasets.project.partitioning(transform)
    if not datasets.project.collection_of(transform) and key is not None:
        raise error("bad-key", f"'{transform.name}' does not write a collection, so it takes no key")
    where = datasets[transform.outputs[0]].dataset.where(key) if transform.outputs else {}
    if unknown := [each for each in where if each not in partitioning.columns]:
        raise error("bad-key", f"the result of '{transform.name}' gives its '{unknown[0]}', so no key can")
    if (one := partitioning.key(where)) is not None:
        return preview.results(transform, one)
    left, keys = partitioning.projection(partitioning.without(where).columns), _keys(datasets, transform)
    by_key = {
        label(left(each)): preview.results(transform, each) for each in partitioning.select(where, keys)
    }
    return {
        output: {each: results[output] for each, results in by_key.items()} for output in transform.outputs
    }


class Preview:
    """Runs steps on what `datasets` holds."""

    def __init__(self, datasets: Datasets, sources: Sources | None = None) -> None:
        self._datasets, self._project = datasets, datasets.project
        self._sources = sources or sources_in_use(datasets.project.root) or Sources(datasets.project.root)
        self._memory: dict[str, MemoryInput] = {}
        self._begun: set[str] = set()

    def results(self, transform: Transform, key: Key, sql_as: str = "pandas") -> dict[str, Any]:
        from catalog_core.sql.engine.query import shared_engine

        if transform.unresolved:
            raise CatalogError(transform.unresolved_finding())
        if not any(
            each.outputs[0] in self._datasets.overridden for each in self._project.through_views(transform)[0]
        ):
            transform = inlined(self._project, transform)
        inputs = tuple(self._input(transform, key, name) for name in transform.inputs)
        where, sources = self._project.partitioning(transform).where(key), transform.python and self._sources
        outputs = tuple(self._project.datasets[name] for name in transform.outputs)
        if transform.python:
            note("class", transform.python)
        task = Task(transform, self._project.root, inputs, where, outputs, sources=sources or None)
        if task.followed:
            task = task._replace(cursor=self.cursor(task.followed, key))
        if transform.cmd:
            with TemporaryDirectory(prefix="catalog-") as folder:
                paths = zip(outputs, command_results(task, Path(folder)), strict=True)
                return {each.name: value_at(each, task.root, path, sql_as) for each, path in paths}
        with computing(task, None if sources else shared_engine(self._datasets.state.folder)) as computed:
            results = [
                convert(each, sql_as) if kind_of(each) == "query" else each for each in computed.results
            ]
        return dict(zip(transform.outputs, results, strict=False))

    def hold(self, name: str, value: Any, *, from_sql: bool) -> None:
        """The value of a `memory` dataset, for the steps to come."""
        self._memory[node_of(name)] = MemoryInput(name, value, from_sql, shared=True)

    def cursor(self, dataset: Dataset, key: Key) -> Any:
        handle = self._datasets[dataset.name]
        if dataset.name in self._datasets.values:
            return cursor_in(dataset, handle.reader(dataset.partitioning.where(key)).batches())
        return OldRows(
            handle.dataset, handle.root, key, PriorState(self._datasets.indexed(dataset.name))
        ).cursor()

    def _input(self, transform: Transform, key: Key, name: str) -> TaskInput:
        handle, producer = self._datasets[name], self._project.producer(name)
        if handle.dataset.format == "memory" and name not in self._datasets.values:
            if node_of(name) in self._memory:
                return self._memory[node_of(name)]
            if producer and producer.has_code:
                return self._made(name, producer)
            if "data" in handle.dataset.options:
                return MemoryInput.inline(handle.dataset)
        return StoredInput.of(handle, self._project.mapping(transform, name), key)

    def _made(self, name: str, producer: Transform) -> MemoryInput:
        """A `memory` input exists only while it is used, so its transform runs first."""
        if producer.name in self._begun:
            message = f"'{producer.name}' needs '{name}', which it makes itself"
            raise error("cycle", message, place=producer.place)
        self._begun.add(producer.name)
        for output, value in self.results(producer, (), "arrow").items():
            self.hold(output, value, from_sql=producer.sql is not None)
        return self._memory[node_of(name)]


def _runnable(datasets: Datasets, name: str) -> Transform:
    transforms = datasets.project.transforms
    if name not in transforms:
        producer = datasets.project.producer(name)
        hint = f"'{name}' is made by '{producer.name}'" if producer else did_you_mean(name, transforms)
        raise error("unknown-name", f"there is no transform '{name}'", hint=hint)
    if not (transform := transforms[name]).has_code:
        raise error("no-code", f"'{name}' has no code to run; it is lineage only", place=transform.place)
    return transform


def _keys(datasets: Datasets, transform: Transform) -> list[Key]:
    """Inputs that are overridden decide the keys that they can."""
    project, wanted = datasets.project, datasets.project.partitioning(transform)
    drivers = (each for each in project.driving_inputs(transform) if each.name in datasets.overridden)
    if not (given := [KeySet(each.partitioning, datasets[each.name].require()) for each in drivers]):
        return datasets.steps(transform) or []
    known = {column for each in given for column in each.partitioning.columns}
    others = (
        each
        for each in project.driving_inputs(transform)
        if not known.issuperset(wanted.only(each.partitioning.columns).columns)
    )
    given += [KeySet(each.partitioning, datasets[each.name].final_keys) for each in others]
    return combined(wanted, declared_keys(project, project.datasets[transform.outputs[0]]), given) or []

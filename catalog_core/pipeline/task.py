"""A task: one step as a value that can be sent anywhere, and running it.

`build`, a cluster's workers and `run` all come through here. It uses no cache and keeps no record.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.contracts.staged import check_staged, check_value
from catalog_core.datasets.frames import convert
from catalog_core.datasets.handle import DatasetHandle, DetachedHandle
from catalog_core.datasets.partitions import KeySource
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Finding, error, errors_in
from catalog_core.model.partitioning import ALL, Key, Where
from catalog_core.model.profile import Profile
from catalog_core.model.project import Transform
from catalog_core.util.extras import is_frame

if TYPE_CHECKING:
    from catalog_core.python.sources import Sources
    from catalog_core.sql.engine.query import Engine

# A large query takes every core and most of the memory, so two at once would gain nothing and may be killed.
_LARGE_BYTES = 128 << 20
_large_query = threading.Lock()


class StoredInput(NamedTuple):
    """The partitions of a dataset that a step gets."""

    handle: DatasetHandle
    where: Where

    def load(self, as_: str | None) -> Any:
        return self.handle.load(self.where, as_)

    def query_input(self) -> Any:
        return self.handle.query_input(self.where)


class MemoryInput(NamedTuple):
    name: str
    value: Any
    from_sql: bool = False
    """Then it is a table of no library yet."""
    shared: bool = False
    """Several steps take it, and one that changes it in place must not change what the others see."""
    made_from: tuple[KeySource, ...] = ()

    @classmethod
    def inline(cls, dataset: Dataset) -> MemoryInput:
        """Kedro's `MemoryDataset` may have its value in the catalog."""
        return cls(dataset.name, dataset.options.get("data"), shared=True)

    def load(self, as_: str | None) -> Any:
        if self.from_sql:
            return convert(self.value, as_ or "pandas")
        return _copy(self.value) if self.shared else self.value

    def query_input(self) -> Any:
        from catalog_core.datasets.to_arrow import as_table

        if not is_frame(self.value):
            message = f"'{self.name}' holds an object, not a table that SQL can read"
            raise error("not-a-table", message, dataset=self.name)
        return as_table(self.value, self.made_from)


TaskInput = StoredInput | MemoryInput


class Task(NamedTuple):
    transform: Transform
    root: Path
    inputs: tuple[TaskInput, ...]
    where: Where = ALL
    """Its key, by partition column."""
    outputs: tuple[Dataset, ...] = ()
    """Those to store, and those that are held in `memory`."""
    made_from: tuple[KeySource, ...] = ()
    ignore: tuple[str, ...] = ()
    """The rules that the project ignores."""
    sources: Sources | None = None
    """The project's modules, for a Python step."""
    alone: bool = False
    """No other Python step may run in the same process meanwhile."""

    @property
    def key(self) -> Key:
        return tuple(self.where.values())


class TaskResult(NamedTuple):
    schemas: dict[str, Profile | None]
    """What each stored output is to be read back with."""
    classes: set[str]
    """The project's code that came inside pickles."""
    findings: list[Finding]


class Computed(NamedTuple):
    results: list[Any]
    """One for each output. That of SQL is a query that has not run yet."""
    given: list[Any]
    """What a function got for its inputs."""


def run_task(
    task: Task,
    memory: Mapping[str, Any],
    engine: Engine | None = None,
    interrupted: threading.Event | None = None,
) -> tuple[TaskResult, dict[str, Any]]:
    """Run a task on the `memory` values that it takes. Gives what it did, and the values that it made.

    No output is replaced until all are staged and have passed their contracts.
    """
    task = task._replace(inputs=tuple(_filled(each, memory) for each in task.inputs))
    with computing(task, engine) as computed, ExitStack() as stack:
        results = dict(zip(task.transform.outputs, computed.results, strict=True))
        values, staged, findings = {}, {}, []
        for dataset in task.outputs:
            result = results[dataset.name]
            if not dataset.is_stored:  # A query is run now, and not again for each consumer.
                values[dataset.name] = result if task.sources else convert(result, "arrow")
                findings += check_value(dataset, values[dataset.name], task.ignore)
            else:
                _require_value(task.transform, dataset, result)
                write = DetachedHandle(dataset, task.root, {}, None).stage(result, task.key, task.made_from)
                staged[dataset.name] = stack.enter_context(write)
                findings += check_staged(staged[dataset.name], task.ignore)
        if errors_in(findings):
            raise CatalogError(*findings)
        classes = set(_classes(task, computed))
        if interrupted and interrupted.is_set():
            raise KeyboardInterrupt
        for each in staged.values():
            each.commit()
    return TaskResult({name: each.schema for name, each in staged.items()}, classes, findings), values


@contextmanager
def computing(task: Task, engine: Engine | None) -> Iterator[Computed]:
    """Use the results inside the block: they may be lazy, or hold the project's classes."""
    if task.sources is None:
        with _large_query if _bytes_in(task) > _LARGE_BYTES else nullcontext():
            yield Computed([_query(task, engine)], [])
        return
    from catalog_core.python.call import Call, blaming
    from catalog_core.python.importer import import_function, importing

    transform, sources = task.transform, task.sources
    what = f"'{transform.name}'" + "".join(f" for '{value}'" for value in task.key)
    tidying = _tidying_up() if task.alone else nullcontext()
    with importing(sources, alone=task.alone), blaming(sources.root, what), tidying:
        call = Call(import_function(sources, transform.python or ""), transform, task.where)
        given = [each.load(kind) for each, kind in zip(task.inputs, call.kinds, strict=True)]
        yield Computed(call.results(given), given)


def _query(task: Task, engine: Engine | None) -> Any:
    from catalog_core.sql.engine.query import shared_engine
    from catalog_core.sql.tables import place_in

    transform = task.transform
    tables = {name: each.query_input() for name, each in zip(transform.inputs, task.inputs, strict=True)}
    params, place = {**transform.params, **task.where}, partial(place_in, transform)
    return (engine or shared_engine()).query(transform.sql or "", tables, params, place=place)


def _bytes_in(task: Task) -> int:
    handles = (each.handle for each in task.inputs if isinstance(each, StoredInput))
    listings = (each.partitions for each in handles if isinstance(each, DetachedHandle))
    return sum(file.size for listing in listings for files in listing.values() for file in files)


def _filled(given: TaskInput, memory: Mapping[str, Any]) -> TaskInput:
    is_made = isinstance(given, MemoryInput) and given.name in memory
    return given._replace(value=memory[given.name]) if isinstance(given, MemoryInput) and is_made else given


def _require_value(transform: Transform, dataset: Dataset, value: Any) -> None:
    if value is None:
        message = f"'{transform.python}' returned None for '{dataset.name}'"
        hint = "return the value that is to be stored"
        raise error("bad-result", message, place=transform.place, hint=hint)


def _classes(task: Task, computed: Computed) -> Iterator[str]:
    for each, value in zip(task.inputs, computed.given, strict=False):
        if task.sources and isinstance(each, StoredInput) and each.handle.dataset.format in ("pickle", None):
            from catalog_core.python.fingerprint import code_inside

            is_one = each.handle.dataset.partitioning.key(each.where) is not None
            for loaded in [value] if is_one else value.values():
                yield from code_inside(loaded, task.sources)


def _copy(value: Any) -> Any:
    if hasattr(value, "num_rows") and is_frame(value):
        return value  # Arrow cannot be changed.
    try:
        return deepcopy(value)
    except Exception:
        return value  # A connection or a lock is meant to be shared.


@contextmanager
def _tidying_up() -> Iterator[None]:
    """No later step may start in this one's working directory, or draw on a figure that it left open."""
    before = set(_open_figures())
    try:
        with chdir(os.curdir):
            yield
    finally:
        for number in set(_open_figures()) - before:
            sys.modules["matplotlib.pyplot"].close(number)


def _open_figures() -> list[int]:
    return list(getattr(sys.modules.get("matplotlib.pyplot"), "get_fignums", list)())

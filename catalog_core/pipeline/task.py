"""A task: one step as a value that can be sent anywhere, and computing its results.

`build`, a cluster's workers and `run` all come through here. It uses no cache and keeps no record.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.datasets.frames import convert
from catalog_core.datasets.handle import DatasetHandle, DetachedHandle, WrittenSchemas
from catalog_core.datasets.old_rows import PriorState
from catalog_core.datasets.partitions import KeySource
from catalog_core.model.command import names_in
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Finding, error
from catalog_core.model.input_partitions import PartitionMapping
from catalog_core.model.partitioning import ALL, Key, Where
from catalog_core.model.profile import Profile
from catalog_core.model.project import Transform
from catalog_core.storage.base import scratch_file
from catalog_core.util.extras import is_frame

if TYPE_CHECKING:
    from catalog_core.python.fingerprint import CodeFingerprints
    from catalog_core.python.sources import Sources
    from catalog_core.python.usage import Mentions, StepUsage, Watch
    from catalog_core.sql.engine.query import Engine, Query
    from catalog_core.storage.base import DataFile

# A large query takes every core and most of the memory, so two at once would gain nothing and may be killed.
_LARGE_BYTES = 128 << 20
_large_query = threading.Lock()


class StoredInput(NamedTuple):
    """The partitions of a dataset that a step gets."""

    handle: DatasetHandle
    where: Where

    @classmethod
    def of(cls, handle: DatasetHandle, mapping: PartitionMapping, step: Key) -> StoredInput:
        return cls(handle.for_step(mapping, step), dict(mapping.where(step)))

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
    mentions: Mentions | None = None
    """What the source of its function says that it may use. A build gives it."""
    last_value: str | None = None
    """If its `memory` outputs have this digest again, its other outputs are up to date."""
    prior_states: Mapping[str, Mapping[Key, PriorState]] = {}
    """By stateful output, the partitions that it builds on."""
    cursor: Any = None
    """The greatest value in the old rows, once they have been read."""
    code: Mapping[str, str] = {}
    """For a command, the digests of the files that it is meant to run."""
    query: Query | None = None
    """Its query, if that was made beforehand with those of its group."""

    @property
    def key(self) -> Key:
        return tuple(self.where.values())

    @property
    def key_values(self) -> dict[str, Any]:
        return self.outputs[0].key_values(self.where) if self.where else {}

    @property
    def followed(self) -> Dataset | None:
        """The output whose cursor it gets."""
        return next((each for each in self.outputs if each.cursor), None)

    @property
    def with_cursor(self) -> Transform:
        """Its transform, with the cursor among the params if it gets one."""
        params = {**self.transform.params, "cursor": self.cursor}
        return replace(self.transform, params=params) if self.followed else self.transform


class Batch(NamedTuple):
    """Tasks of one transform. With `contracts` they are published together, and else each stands alone."""

    tasks: tuple[Task, ...]
    contracts: tuple[Dataset, ...] = ()
    """Outputs with rules that span datasets or partitions."""
    published: Mapping[str, DetachedHandle] = {}
    """What those rules name, as it stands."""


class TaskResult(NamedTuple):
    schemas: dict[str, WrittenSchemas]
    """For each output that was stored, the partitions and what each is to be read back with."""
    usage: StepUsage | None
    """What a function was seen to use."""
    findings: list[Finding]
    value: str | None = None
    """A digest of its `memory` outputs. It is new each time for values that cannot be compared."""
    rows: Mapping[str, int] = {}
    """For each output that is a table."""
    empty: Mapping[str, Profile] = {}
    """The columns of each table that gave a split no partition."""


class Measured(NamedTuple):
    """Of a task, whether or not it succeeded."""

    seconds: float
    printed: str = ""


class BatchResult(NamedTuple):
    results: list[TaskResult | CatalogError]
    tested: dict[str, list[Finding]]
    """The `contracts` that passed, each with its warnings."""
    measured: Mapping[Key, Measured] = {}


class Computed(NamedTuple):
    results: list[Any]
    """One for each output. That of SQL is a query that has not run yet."""
    watch: Watch | None = None


@contextmanager
def computing(
    task: Task, engine: Engine | None, interrupted: threading.Event | None = None
) -> Iterator[Computed]:
    """Use the results inside the block: they may be lazy, or hold the project's classes."""
    if task.transform.cmd:
        with scratch_file("outputs") as folder:
            yield Computed(command_results(task, folder.parent, interrupted))
        return
    if task.sources is None:
        with _large_query if sum(each.size for each in _input_files(task)) > _LARGE_BYTES else nullcontext():
            yield Computed([task.query or query_of(task, engine)])
        return
    from catalog_core.python.call import Call
    from catalog_core.python.errors import as_catalog_error
    from catalog_core.python.importer import import_function, importing, watched
    from catalog_core.python.isolation import isolated

    transform, sources, reference = task.with_cursor, task.sources, task.transform.python or ""
    what = f"'{transform.name}'" + "".join(f" for '{value}'" for value in task.key)
    mentions = task.mentions or _analysis(sources).mentions(reference)
    declared = [os.path.join(task.root, each.location) for each in _input_files(task)]
    with (
        importing(sources, alone=mentions.alone),
        isolated(task.root, reseed=bool(task.mentions)),  # Whoever calls `run` may have seeded it.
        watched(sources, mentions, lambda each: _analysis(sources).mentions(each), declared) as watch,
        as_catalog_error(sources.root, what),
    ):
        watch.expect(mentions, dict(transform.params))
        call = Call(import_function(sources, reference), transform, task.key_values)
        given = [each.load(kind) for each, kind in zip(task.inputs, call.kinds, strict=True)]
        collections = [each.name for each in task.outputs if each.partitioning]
        yield Computed(call.results(given, collections), watch)


def command_results(task: Task, folder: Path, interrupted: threading.Event | None = None) -> list[Path]:
    """The files that a command step leaves in the folder."""
    from catalog_core.pipeline.command import CommandRun

    transform, named = task.with_cursor, names_in(task.transform.cmd or ())
    inputs = zip(transform.inputs, task.inputs, strict=True)
    paths = {name: each.load("path") for name, each in inputs if name in named}
    return CommandRun(transform, task.root, task.where, folder).results(paths, task.outputs, interrupted)


@lru_cache(maxsize=1)
def _analysis(sources: Sources) -> CodeFingerprints:
    from catalog_core.python.fingerprint import CodeFingerprints

    return CodeFingerprints(sources, watched=True)


def query_of(task: Task, engine: Engine | None) -> Any:
    from catalog_core.sql.engine.query import shared_engine
    from catalog_core.sql.tables import names_a_column, place_in

    transform = task.transform
    if transform.views:  # A view has the same columns for every query.
        task = task._replace(
            inputs=tuple(
                each._replace(where=ALL) if isinstance(each, StoredInput) else each for each in task.inputs
            )
        )
    tables = {name: each.query_input() for name, each in zip(transform.inputs, task.inputs, strict=True)}
    params, place = {**transform.params, **task.key_values}, partial(place_in, transform)
    if task.followed:  # DuckDB binds a time to microseconds, but reads text in the column's own type.
        params["cursor"] = task.cursor.isoformat() if getattr(task.cursor, "nanosecond", 0) else task.cursor
    query = (engine or shared_engine()).query(
        transform.sql or "", tables, params, place=place, now=transform.now
    )
    query = replace(query, repeats=True) if task.where else query
    if names_a_column(query.sql, task.where):
        try:
            query.schema()
        except CatalogError:  # What its key fixes is a column only for a query that needs it.
            stored = zip(transform.inputs, task.inputs, strict=True)
            keyed = {
                name: each.handle.query_input() for name, each in stored if isinstance(each, StoredInput)
            }
            return replace(query, tables=tables | keyed)
    return query


def _input_files(task: Task) -> Iterator[DataFile]:
    handles = (each.handle for each in task.inputs if isinstance(each, StoredInput))
    listings = (each.partitions for each in handles if isinstance(each, DetachedHandle))
    return (file for listing in listings for files in listing.values() for file in files)


def _copy(value: Any) -> Any:
    if hasattr(value, "num_rows") and is_frame(value):
        return value  # Arrow cannot be changed.
    try:
        return deepcopy(value)
    except Exception:
        return value  # A connection or a lock is meant to be shared.

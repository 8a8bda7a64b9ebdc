"""A task: one step as a value that can be sent anywhere, and running it.

`build`, a cluster's workers and `run` all come through here. It uses no cache and keeps no record.
"""

from __future__ import annotations

import os
import pickle
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from blake3 import blake3

from catalog_core.contracts.staged import check_staged, check_together, check_value
from catalog_core.datasets.frames import convert
from catalog_core.datasets.handle import DatasetHandle, DetachedHandle, WrittenSchemas
from catalog_core.datasets.old_rows import OldRows, Past
from catalog_core.datasets.partitions import KeySource
from catalog_core.datasets.split import partitions_of
from catalog_core.model.command import names_in
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Finding, attempt, error, errors_in
from catalog_core.model.input_partitions import PartitionMapping
from catalog_core.model.partitioning import ALL, Key, Where
from catalog_core.model.profile import Profile
from catalog_core.model.project import Transform
from catalog_core.state.runs import MOST_TEXT
from catalog_core.storage.base import scratch_file
from catalog_core.util.capture import Printed, capturing
from catalog_core.util.extras import is_frame, rows_in
from catalog_core.util.threads import CORES, ahead

if TYPE_CHECKING:
    from catalog_core.datasets.write import StagedWrite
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
    pasts: Mapping[str, Mapping[Key, Past]] = {}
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


def run_batch(
    batch: Batch,
    memory: Mapping[str, Any],
    engine: Engine | None = None,
    interrupted: threading.Event | None = None,
) -> tuple[BatchResult, dict[str, Any]]:
    """Run tasks on the `memory` values that they take. Gives what they did, and the values that they made.

    Nothing is replaced until all is staged, has passed its contract, and its inputs prove unchanged.
    """
    meters = {task.key: _Meter(task) for task in batch.tasks}
    tasks = [
        task._replace(inputs=tuple(_filled(each, memory) for each in task.inputs)) for task in batch.tasks
    ]
    with ExitStack() as stack:

        def stage(task: Task) -> _Staged | CatalogError:
            with meters[task.key].running():
                return attempt(_stage, task, engine, stack, interrupted)

        def commit(each: _Staged) -> TaskResult | CatalogError:
            with meters[each.task.key].running():
                return attempt(_commit, each)

        if batch.contracts or len(batch.tasks) == 1:
            outcomes = list(ahead(stage, tasks, CORES if tasks[0].transform.sql else 1))
        else:
            outcomes = list(map(stage, _with_queries_run(tasks, engine, meters)))
        staged = [each for each in outcomes if isinstance(each, _Staged)]
        start = time.perf_counter()
        try:
            writes = [write for each in staged for write in each.writes]
            tested = check_together(batch.contracts, writes, batch.published, batch.tasks[0].ignore)
        except CatalogError as failure:
            tested, outcomes = {}, [failure if isinstance(each, _Staged) else each for each in outcomes]
        share = (time.perf_counter() - start) / len(meters)
        if interrupted and interrupted.is_set():
            raise KeyboardInterrupt
        results = [commit(each) if isinstance(each, _Staged) else each for each in outcomes]
    values = {name: value for each in staged for name, value in each.values.items()}
    return BatchResult(results, tested, {key: each.read(share) for key, each in meters.items()}), values


def _with_queries_run(tasks: list[Task], engine: Engine | None, meters: Mapping[Key, _Meter]) -> list[Task]:
    from catalog_core.pipeline.query_groups import run_ahead

    queries = {}
    for task in tasks:
        with meters[task.key].running(), suppress(CatalogError):
            queries[task.key] = query_of(task, engine)
    queries = run_ahead(queries, lambda key: meters[key].running())
    return [task._replace(query=queries.get(task.key)) for task in tasks]


class _Meter:
    """A task's time, and what its function prints."""

    def __init__(self, task: Task) -> None:
        self._seconds, self._root = 0.0, task.root
        self._printed = None if task.transform.sql else Printed(MOST_TEXT)

    @contextmanager
    def running(self) -> Iterator[None]:
        start = time.perf_counter()
        try:
            with capturing(self._printed, self._root) if self._printed else nullcontext():
                yield
        finally:
            self._seconds += time.perf_counter() - start

    def read(self, more_seconds: float) -> Measured:
        return Measured(round(self._seconds + more_seconds, 4), self._printed.text() if self._printed else "")


class _Staged(NamedTuple):
    task: Task
    writes: list[StagedWrite]
    values: dict[str, Any]
    result: TaskResult


def _stage(
    task: Task, engine: Engine | None, stack: ExitStack, interrupted: threading.Event | None
) -> _Staged:
    stateful = (each for each in task.outputs if each.is_stateful)
    old = {
        each.name: {key: OldRows(each, task.root, key, past) for key, past in task.pasts[each.name].items()}
        for each in stateful
    }
    if task.followed:
        task = task._replace(cursor=old[task.followed.name][task.key].cursor())
    try:
        with computing(task, engine, interrupted) as computed:
            staged = _write_aside(task, computed, old, stack)
    except CatalogError:
        _require_unchanged(task)  # A file that is being rewritten is the likelier cause.
        raise
    _require_unchanged(task)
    return staged


def _write_aside(
    task: Task, computed: Computed, old: Mapping[str, Mapping[Key, OldRows]], stack: ExitStack
) -> _Staged:
    results = dict(zip(task.transform.outputs, computed.results, strict=True))
    in_memory = [each for each in task.outputs if not each.is_stored]
    # A query is run now, and not again for each consumer.
    values = {
        each.name: results[each.name] if task.sources else convert(results[each.name], "arrow")
        for each in in_memory
    }
    findings = [found for each in in_memory for found in check_value(each, values[each.name], task.ignore)]
    value, writes = _digest_of(values) if values else None, []
    schemas, empty = dict[str, WrittenSchemas](), dict[str, Profile]()
    for dataset in task.outputs if value is None or value != task.last_value else ():
        if dataset.is_stored:
            _require_value(task.transform, dataset, results[dataset.name])
            handle, own = DetachedHandle(dataset, task.root, {}, None), dict[Key, Profile | None]()
            schemas[dataset.name] = own
            before = old.get(dataset.name, {})
            for key, part in _parts(task, dataset, results[dataset.name], before):
                staging = handle.stage(part, key, task.made_from, before.get(key), task.transform.now)
                writes.append(stack.enter_context(staging))
                findings += check_staged(writes[-1], task.ignore)
                own[key] = writes[-1].schema
            if not own and is_frame(results[dataset.name]):
                from catalog_core.datasets.empty import empty_profile

                empty[dataset.name] = empty_profile(dataset, results[dataset.name])
    if errors_in(findings):
        raise CatalogError(*findings)
    return _Staged(
        task,
        writes,
        values,
        TaskResult(
            schemas,
            computed.watch.result() if computed.watch else None,
            findings,
            value,
            _rows(writes, values) | dict.fromkeys(empty, 0),
            empty,
        ),
    )


def _parts(
    task: Task, dataset: Dataset, result: Any, old: Mapping[Key, OldRows]
) -> Iterator[tuple[Key, Any]]:
    """In a history, a partition that left the result still has keys to close."""
    left = dict(old) if dataset.write == "history" else {}
    for key, part in partitions_of(dataset, result, task.where, task.made_from):
        left.pop(key, None)
        yield key, part
    for key, rows in left.items():
        if rows.exist and not task.pasts[dataset.name][key].may_go:
            yield key, rows.no_rows()


def _rows(writes: list[StagedWrite], values: Mapping[str, Any]) -> dict[str, int]:
    found: dict[str, int] = {}
    stored = ((each.dataset.name, each.rows) for each in writes)
    for name, rows in (*stored, *((name, rows_in(value)) for name, value in values.items())):
        if rows is not None:
            found[name] = found.get(name, 0) + rows
    return found


def _require_unchanged(task: Task) -> None:
    """A table is read in one transaction, so it matters only if it was read more than once."""
    handles = (each.handle for each in task.inputs if isinstance(each, StoredInput))
    for handle in (each for each in handles if isinstance(each, DetachedHandle)):
        if (not handle.dataset.is_in_table_store or handle.reads > 1) and not handle.is_unchanged():
            message = f"'{handle.dataset.name}' changed while '{task.transform.name}' read it"
            hint = "nothing was written; build again once it is complete"
            raise error("input-changed", message, hint=hint) from None


def _commit(staged: _Staged) -> TaskResult:
    sources = staged.task.sources
    with ExitStack() as stack:
        # A Kedro class may only now save the project's objects.
        if sources and any(write.table_file is None for write in staged.writes):
            from catalog_core.python.importer import importing

            stack.enter_context(importing(sources))
        # If the cursor moved first, a kill would keep its rows from the other outputs for ever.
        for write in sorted(staged.writes, key=lambda each: each.dataset.cursor is not None):
            write.commit()
    return staged.result


def _digest_of(values: Mapping[str, Any]) -> str:
    """Equal pickles mean equal values. The reverse need not hold, which costs only a rerun."""
    hasher = blake3()
    try:
        sink = SimpleNamespace(write=hasher.update)
        pickle.Pickler(sink, protocol=5, buffer_callback=lambda each: hasher.update(each.raw())).dump(values)
    except Exception:
        return os.urandom(16).hex()
    return hasher.hexdigest()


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
    from catalog_core.pipeline.command import Command

    transform, named = task.with_cursor, names_in(task.transform.cmd or ())
    inputs = zip(transform.inputs, task.inputs, strict=True)
    paths = {name: each.load("path") for name, each in inputs if name in named}
    return Command(transform, task.root, task.where, folder).results(paths, task.outputs, interrupted)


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


def _filled(given: TaskInput, memory: Mapping[str, Any]) -> TaskInput:
    is_made = isinstance(given, MemoryInput) and given.name in memory
    return given._replace(value=memory[given.name]) if isinstance(given, MemoryInput) and is_made else given


def _require_value(transform: Transform, dataset: Dataset, value: Any) -> None:
    if value is None:
        message = f"'{transform.python}' returned None for '{dataset.name}'"
        hint = "return the value that is to be stored"
        raise error("bad-result", message, place=transform.place, hint=hint)


def _copy(value: Any) -> Any:
    if hasattr(value, "num_rows") and is_frame(value):
        return value  # Arrow cannot be changed.
    try:
        return deepcopy(value)
    except Exception:
        return value  # A connection or a lock is meant to be shared.

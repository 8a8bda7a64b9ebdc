"""Running a batch of tasks: their results are staged, validated and then committed."""

from __future__ import annotations

import os
import pickle
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from blake3 import blake3

from catalog_core.contracts.staged import check_staged, check_together, check_value
from catalog_core.datasets.frames import convert
from catalog_core.datasets.handle import DetachedHandle, WrittenSchemas
from catalog_core.datasets.old_rows import OldRows
from catalog_core.datasets.split import partitions_of
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, attempt, error, errors_in
from catalog_core.model.partitioning import Key
from catalog_core.model.profile import Profile
from catalog_core.model.project import Transform
from catalog_core.pipeline.task import (
    Batch,
    BatchResult,
    Computed,
    Measured,
    MemoryInput,
    StoredInput,
    Task,
    TaskInput,
    TaskResult,
    computing,
    query_of,
)
from catalog_core.state.runs import MOST_TEXT
from catalog_core.util.capture import Printed, capturing
from catalog_core.util.extras import is_frame, rows_in
from catalog_core.util.threads import CORES, ahead

if TYPE_CHECKING:
    from catalog_core.datasets.write import StagedWrite
    from catalog_core.sql.engine.query import Engine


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
        each.name: {
            key: OldRows(each, task.root, key, prior) for key, prior in task.prior_states[each.name].items()
        }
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
        if rows.exist and not task.prior_states[dataset.name][key].may_go:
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


def _filled(given: TaskInput, memory: Mapping[str, Any]) -> TaskInput:
    is_made = isinstance(given, MemoryInput) and given.name in memory
    return given._replace(value=memory[given.name]) if isinstance(given, MemoryInput) and is_made else given


def _require_value(transform: Transform, dataset: Dataset, value: Any) -> None:
    if value is None:
        message = f"'{transform.python}' returned None for '{dataset.name}'"
        hint = "return the value that is to be stored"
        raise error("bad-result", message, place=transform.place, hint=hint)

"""Carrying out a plan. Whoever schedules it opens a transform, runs its steps, and closes it."""

from __future__ import annotations

import os
import posixpath
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.contracts.contract import enforced_digest, spans_partitions
from catalog_core.datasets.handle import DatasetHandle, WrittenSchemas
from catalog_core.datasets.keys import without_renamed
from catalog_core.datasets.partitions import KeySource
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import CatalogError, Finding, errors_in
from catalog_core.model.partitioning import Key, label
from catalog_core.model.profile import Profile
from catalog_core.model.project import Transform
from catalog_core.pipeline.empty_outputs import gave_no_rows, note_if_empty
from catalog_core.pipeline.executors.local import SPILL_PREFIX, LocalExecutor
from catalog_core.pipeline.fingerprint import Reason, Usage
from catalog_core.pipeline.input_checks import InputChecks
from catalog_core.pipeline.journal import Journal
from catalog_core.pipeline.memory import MemoryRefCounts
from catalog_core.pipeline.plan import Due, Plan
from catalog_core.pipeline.preflight import refuse_bad_queries, refuse_steps
from catalog_core.pipeline.records import Record
from catalog_core.pipeline.report import BuildReport, Removed, Step
from catalog_core.pipeline.run_status import RunStatus
from catalog_core.pipeline.split_outputs import SplitOutputs
from catalog_core.pipeline.stateful_outputs import StatefulOutputs
from catalog_core.pipeline.task import Batch, MemoryInput, StoredInput, Task, TaskInput, TaskResult
from catalog_core.util import atomic
from catalog_core.util.logging import Progress
from catalog_core.util.threads import Once

if TYPE_CHECKING:
    from catalog_core.pipeline.restore import Restorer
    from catalog_core.pipeline.shared_cache import SharedCache

_SECONDS_BETWEEN_INDEX_WRITES = 1.0


class _Made(NamedTuple):
    """What a step leaves for those that take its `memory` values."""

    values: dict[str, Any]
    unchanged: bool
    """No table changed while it ran."""
    made_from: tuple[KeySource, ...]


class Runner:
    def __init__(
        self,
        plan: Plan,
        executor: LocalExecutor,
        progress: Progress,
        journal: Journal | None = None,
        cache: SharedCache | None = None,
    ) -> None:
        self.plan, self.executor = plan, executor
        self._dag, self._datasets, self._project = plan.dag, plan.datasets, plan.project
        self._status = RunStatus(plan, progress, journal or Journal())
        self._checks = InputChecks(plan, executor)
        self._refcounts = MemoryRefCounts(plan.dag)
        self._stateful = StatefulOutputs(plan)
        self._status.note(self._stateful.findings)
        self._restorer: Restorer | None = None
        if cache:
            from catalog_core.pipeline import restore

            self._restorer = restore.Restorer(plan, cache, self._checks, self._status, self._keep)
        self._made, self._once = Once(), Once()
        self._values: dict[str, dict[str, object]] = {}
        self._splits: dict[str, SplitOutputs] = {}
        self._watched: set[str] = set()
        self._unindexed: dict[str, Profile] = {}
        self._next_index_write = time.monotonic() + _SECONDS_BETWEEN_INDEX_WRITES
        self._writing_index = threading.Lock()

    def open(self, transform: Transform) -> list[Due]:
        """The steps to run, in batches, now that all which the transform waits for are closed."""
        status, planned = self._status, self.plan.due[transform.name]
        if status.is_cut_off(transform):
            status.stop(transform, planned)
            return []
        try:
            if self._dag.undeclared.get(transform.name):
                self._write_index()  # The step's own catalog takes the types of text files from there.
                self.plan.usage.forget()
            checked = {name: self._checks.before_reading(name, transform) for name in transform.inputs}
            status.note(each for found, _ in checked.values() for each in found)
            due = self._decide(
                transform, anew=any(self._datasets[name].excluded for name in transform.inputs)
            )
        except CatalogError as failure:
            status.note(failure.findings)
            status.stop(transform, planned, errors=failure.findings)
            return []
        for name, (found, bad) in checked.items():
            if errors_in(found) and not (bad and self._project.mapping(transform, name).shared):
                status.stop(transform, due or planned, errors=found, by=name)
                return []
        if due and not all(status.is_done(each) for each in self._dag.needed_for_rules(transform)):
            status.stop(transform, due)  # Its rules cannot be tested.
            return []
        due = status.admit(transform, due, {name: bad for name, (_, bad) in checked.items() if bad})
        if self._project.split(transform):
            self._splits[transform.name] = SplitOutputs(self.plan, transform, due)
        return self._in_batches(transform, due)

    def _in_batches(self, transform: Transform, due: Due) -> list[Due]:
        if self._restorer:
            due = self._restorer.restore(transform, due, self._splits.get(transform.name))
            if due:  # A build that restores everything is spared the analysis of its queries.
                self._once.get("queries", partial(refuse_bad_queries, self.plan))
        if due and any(map(spans_partitions, self._checks.before_publishing(transform))):
            return [due]
        return [{key: reason} for key, reason in due.items()]

    def may_group(self, transform: Transform) -> bool:
        """Whether several of its steps can run as one batch, each succeeding or failing alone."""
        is_plain = transform.sql and not (
            self._project.split(transform) or any(self._dag.memory_inputs(transform))
        )
        outputs = (self._project.datasets[name] for name in transform.outputs)
        return bool(is_plain and self.executor.takes_groups) and not (
            self._checks.before_publishing(transform) or any(each.is_stateful for each in outputs)
        )

    def input_bytes(self, transform: Transform, key: Key) -> int:
        """Of the partitions that depend on its key."""
        inputs = ((self._datasets[name], self._project.mapping(transform, name)) for name in transform.inputs)
        files = (
            file
            for handle, mapping in inputs
            for each in (handle.taken_by(mapping, key) if mapping.shared else ())
            for file in handle.partitions[each]
        )
        return sum(file.size for file in files)

    def ahead_of(self, transform: Transform) -> list[Callable[[], object]]:
        """What makes its `memory` inputs. Its steps would do this themselves, but one after another."""
        unmade = self._dag.memory_producers(transform, made=self._made)
        return [partial(self._attempt, producer, {(): Reason("needed", name)}) for name, producer in unmade]

    def run(self, transform: Transform, due: Due) -> None:
        """Run one batch. A failure is noted, not raised."""
        for job in self.ahead_of(transform):
            job()
        self._attempt(transform, due)

    def close(self, transform: Transform) -> None:
        if not self._refcounts.may_be_needed(transform):
            self._release(transform)
        if transform.name in self._watched:
            used = (self.plan.usage_of(transform, key) for key in self.plan.keys(transform))
            self.plan.usage.keep_order(transform, used)
        if (split := self._splits.pop(transform.name, None)) and node_of(
            transform.outputs[0]
        ) in self.plan.changing:
            split.close()
            self._datasets.reopen(transform, final=self._status.is_done(transform))
        if self._dag.is_view(transform) and not self._status.is_stopped(transform):
            self._test_view(transform)
        for name in self._dag.stored_outputs(transform):
            try:
                self._datasets.note_rewritten(name)
                if self._status.is_stopped(transform):
                    continue
                if self._status.is_done(transform):
                    note_if_empty(self.plan, transform, name)
                self._index(name)
                found = self._checks.before_reading(name).findings if self._status.is_current(name) else []
                self._status.note(found)
                if not errors_in(found):
                    self._remove_obsolete(self._datasets[name])
            except CatalogError as failure:
                self._status.note(failure.findings)

    def _test_view(self, transform: Transform) -> None:
        self._status.note(found := self._checks.before_reading(transform.outputs[0]).findings)
        if errors_in(found):
            self._status.stop(
                transform, {(): Reason("contract", transform.outputs[0])}, errors=errors_in(found)
            )

    def finish(self) -> BuildReport:
        for name in filter(self._dag.is_stored, self._dag.sources):
            if self._datasets.indexed(name) is None and not self._datasets[name].excluded:
                self._index(name)
        for name in [*self._dag.sources, *self._dag.outputs]:
            self._status.note(self._checks.at_the_end(name, self._status.is_current))
        self._status.note_rules(self._checks.looked_at)
        self.save()
        if (report := self._status.report()).failed:
            self.clear_leftovers()  # A worker that crashed could not.
        return report

    def save(self) -> None:
        """Keep what is known so far, however the build ends."""
        self.plan.usage.save()
        self.plan.state.flush()
        self.plan.records.release_unwritten()
        try:
            self._write_index()
        except CatalogError as failure:
            self._status.note(failure.findings)

    def write_index_now_and_then(self) -> None:
        """A large index is written less often, so that it never takes much of the build's time."""
        if (start := time.monotonic()) > self._next_index_write and self._unindexed:
            self._write_index()
            end = time.monotonic()
            self._next_index_write = end + max(_SECONDS_BETWEEN_INDEX_WRITES, 50 * (end - start))

    def begin(self) -> None:
        self.clear_leftovers()
        self._claim((each, key) for each in self._dag.transforms for key in self.plan.due[each.name])

    def _claim(self, steps: Iterable[tuple[Transform, Key]]) -> None:
        due = ((each, key) for each, key in steps if not self._project.split(each))
        writes = ((self._datasets[name], key) for each, key in due for name in self._dag.stored_outputs(each))
        self.plan.records.claim((handle, key) for handle, key in writes if key not in handle.partitions)

    def clear_leftovers(self) -> None:
        """Delete what killed writers left. Outputs often share a folder, which is then searched once."""
        self.executor.before_clearing()
        handles = (self._datasets[name] for name in self._dag.outputs if self._dag.is_stored(name))
        for handle in {
            _searched(each): each for each in handles if not each.dataset.is_kedro_managed
        }.values():
            handle.storage.clear_leftovers()
        atomic.clear_leftovers(self.plan.state.root / "conf")
        for folder in home.glob(f"{SPILL_PREFIX}*") if (home := self.plan.state.folder) else ():
            shutil.rmtree(folder, ignore_errors=True)

    def _decide(self, transform: Transform, *, anew: bool) -> Due:
        plan = self.plan
        if plan.awaits_keys(transform):
            return self._decide_with_new_keys(transform)
        if anew or plan.is_touched(transform) or transform.name in plan.remade:
            due = plan.decide(transform, {})
        else:
            due = {key: each for key, each in plan.due[transform.name].items() if each.cause != "needed"}
        return due or ({(): plan.needed(transform)} if transform.name in plan.remade else {})

    def _decide_with_new_keys(self, transform: Transform) -> Due:
        plan = self.plan
        self._datasets.reopen(transform)
        plan.find_orphans(transform)
        self._status.note(each for name in transform.outputs for each in plan.orphans[name])
        refuse_steps(plan, transform, due := plan.decide(transform, {}))
        self._claim((transform, key) for key in due)
        return due

    def _attempt(self, transform: Transform, due: Due) -> None:
        with suppress(CatalogError):
            if () in due:
                self._make(transform, due[()])
            else:
                self._perform(transform, due)

    def _make(self, transform: Transform, reason: Reason) -> _Made:
        """Several consumers may ask for one `memory` value at once, and its step runs for the first."""

        def make() -> _Made:
            self._values[transform.name] = (made := self._perform(transform, {(): reason})).values
            self._release(transform)
            return made

        return self._made.get(transform.name, make)

    def _perform(self, transform: Transform, due: Due) -> _Made:
        """Raises if any step fails."""
        status, producers = self._status, self._dag.memory_inputs(transform)
        try:
            fed = {name: self._make(producer, Reason("needed", name)) for name, producer in producers}
        except CatalogError:
            for key in due:
                status.skip(transform, key)
            raise
        started, tasks, outcomes = (
            self._project.time(),
            dict[Key, Task](),
            dict[Key, TaskResult | CatalogError](),
        )
        for key, reason in due.items():
            status.start(transform, key, reason)
            self.plan.void_sink(transform)
            try:
                tasks[key] = self._task(transform, key, fed, reason)
            except CatalogError as failure:
                outcomes[key] = failure
        try:
            results, values = self._run_batch(transform, tasks, fed) if tasks else ([], {})
        except CatalogError as failure:
            results, values = [failure] * len(tasks), {}
        unchanged = all(made.unchanged for made in fed.values()) and self._tables_are_unchanged(transform)
        failures = []
        for key, outcome in (outcomes | dict(zip(tasks, results, strict=True))).items():
            try:
                if isinstance(outcome, CatalogError):
                    raise outcome
                self._record(tasks[key], outcome, started, unchanged)
                status.succeed(
                    transform,
                    key,
                    due[key],
                    [*outcome.findings, *([] if unchanged else [_changed_meanwhile(transform, key)])],
                    outcome.rows,
                )
            except CatalogError as failure:
                status.fail(transform, key, _placed(failure.findings, transform))
                failures.append(failure)
        if failures:
            raise failures[0]
        return _Made(values, unchanged, next(iter(tasks.values())).made_from)

    def _run_batch(
        self, transform: Transform, tasks: Mapping[Key, Task], fed: Mapping[str, _Made]
    ) -> tuple[list[TaskResult | CatalogError], dict[str, Any]]:
        contracts = self._checks.before_publishing(transform)
        published = self._checks.published(contracts, transform.outputs)
        if split := self._splits.get(transform.name):
            published = split.without_replaced(published, tasks)
            split.begin(tasks)
        batch = Batch(tuple(tasks.values()), tuple(contracts), published)
        done, values = self.executor.run(batch, {name: made.values[name] for name, made in fed.items()})
        self._status.measure(transform, done.measured)
        for each in contracts:
            self._status.note(done.tested.get(each.name, ()))
            if each.name in done.tested and (not each.partitioning or spans_partitions(each)):
                self._checks.tested[each.name] = done.tested[each.name]
        return done.results, values

    def _record(self, task: Task, result: TaskResult, started: float, unchanged: bool) -> None:
        transform, plan = task.transform, self.plan
        plan.usage.forget()
        usage: Usage = {}
        if result.usage:
            usage = plan.usage.record(result.usage, transform, plan.usage_of(transform, task.key))
        record = Record(result.value, None, started, usage, seconds=self._status.seconds(transform, task.key))
        self._keep(transform, task.key, record, result.schemas, result.rows, unchanged, result.empty)

    def _keep(
        self,
        transform: Transform,
        key: Key,
        record: Record,
        schemas: Mapping[str, WrittenSchemas],
        rows: Mapping[str, int] = MappingProxyType({}),
        unchanged: bool = True,
        empty: Mapping[str, Profile] = MappingProxyType({}),
    ) -> None:
        """The inputs' versions were taken before the step began, and nothing has changed them since."""
        plan = self.plan
        plan.usage.forget()
        self._watched.update([transform.name] if transform.python else ())
        for name in (*schemas, *self._dag.memory_outputs(transform)):
            handle = self._datasets[name]
            fingerprint = plan.fingerprinter.as_run(transform, key, name) if unchanged else None
            own = replace(
                record,
                fingerprint=fingerprint,
                schema=empty.get(name),
                contract=record.contract or enforced_digest(self._project, handle.dataset),
                ended=time.time(),
                rows=rows.get(name),
            )
            if handle.dataset.is_stored:
                written = schemas[name]
                if split := self._splits.get(transform.name):
                    written, removed = split.finish(key, name, written)
                    self._status.removed += removed
                plan.record(transform, key, name, own, written)
            else:
                plan.records.put_at(plan.slot(transform, name), own)
        if not transform.outputs:
            fingerprint = plan.fingerprinter.as_run(transform, key, "") if unchanged else None
            own = replace(record, fingerprint=fingerprint, ended=time.time())
            plan.records.put_at(plan.slot(transform, None), own)
        plan.fingerprinter.prepare(transform, {}, record.version or "")
        if self._restorer:
            self._restorer.note_value(transform, record.version)
        if split := self._splits.get(transform.name):
            split.refuse_unclaimed(key)

    def _tables_are_unchanged(self, transform: Transform) -> bool:
        """A table that changed meanwhile was read either before or after, and nothing says which."""
        handles = (self._datasets[name] for name in transform.inputs)
        with suppress(CatalogError):
            return all(each.is_unchanged() for each in handles if each.dataset.is_in_table_store)
        return False

    def _remove_obsolete(self, handle: DatasetHandle) -> None:
        """One whose key changed only in letter case waits until the new one is built."""
        obsolete = self.plan.obsolete[handle.dataset.name]
        for key in without_renamed(obsolete, handle.absent_keys if obsolete else ()):
            if self.plan.is_removable(handle, key):
                handle.remove(key)
                self.plan.records.drop(handle.location(key))
                self._status.removed.append(Removed(handle.dataset.name, label(key)))

    def _index(self, name: str) -> None:
        """Fresh outputs are noted too, which completes an index that a killed build left behind."""
        if entry := self.plan.index_entry(self._datasets[name]):
            self._unindexed[name] = entry

    def _task(self, transform: Transform, key: Key, fed: Mapping[str, _Made], reason: Reason) -> Task:
        project = self._project
        inputs = tuple(self._input(transform, key, name, fed) for name in transform.inputs)
        outputs = tuple(project.datasets[name].only([key]) for name in transform.outputs)
        made_from = [each for made in fed.values() for each in made.made_from]
        for handle, fixed in (each for each in inputs if isinstance(each, StoredInput)):
            made_from += (
                [KeySource.of(handle.dataset, handle.partitions, fixed)]
                if handle.dataset.partitioning
                else []
            )
        where = project.partitioning(transform).where(key)
        task = Task(
            transform, project.root, inputs, where, outputs, tuple(dict.fromkeys(made_from)), project.ignore
        )
        task = task._replace(prior_states=self._stateful.of(transform, key))
        if reason.cause == "needed" and (last := self.plan.record_of(transform, reason.subject)):
            task = task._replace(last_value=last.version)
        if transform.python:
            python = self.plan.fingerprinter.python
            return task._replace(sources=python.sources, mentions=python.mentions(transform.python))
        return task._replace(code=self.plan.fingerprinter.files(transform)) if transform.cmd else task

    def _input(self, transform: Transform, key: Key, name: str, fed: Mapping[str, _Made]) -> TaskInput:
        handle = self._datasets[name]
        if handle.dataset.is_stored:
            mapping = self._project.mapping(transform, name)
            if not handle.taken_by(mapping, key) and gave_no_rows(self.plan, name, mapping, key):
                return StoredInput(handle.detached(()), dict(mapping.where(key)))
            return StoredInput.of(handle, mapping, key)
        if (producer := self._dag.producer(name)) is None:
            return MemoryInput.inline(handle.dataset)
        return MemoryInput(
            name, None, producer.sql is not None, name in self._refcounts.shared, fed[name].made_from
        )

    def _release(self, transform: Transform) -> None:
        unused = self._refcounts.release(transform)
        for name in unused if self._refcounts.may_be_needed(transform) else [*unused, transform.name]:
            self._values.pop(name, {}).clear()

    def _write_index(self) -> None:
        with self._writing_index:
            if noted := {name: self._unindexed.pop(name) for name in list(self._unindexed)}:
                self.plan.state.index.update(self._project, noted)


def _searched(handle: DatasetHandle) -> str:
    dataset, location = handle.dataset, handle.location()
    is_plain = not dataset.partitioning and not os.path.islink(os.path.join(handle.root, location))
    return posixpath.dirname(location) if is_plain and not dataset.is_in_table_store else location


def _placed(findings: list[Finding], transform: Transform) -> list[Finding]:
    """What does not say where it comes from gets the transform's place and output."""
    output = next(iter(transform.outputs), None)
    return [
        replace(each, dataset=each.dataset or output, place=each.place or transform.place)
        for each in findings
    ]


def _changed_meanwhile(transform: Transform, key: Key) -> Finding:
    message = f"a table that is read by '{Step.of(transform.name, key)}' changed while it ran"
    hint = "the next build runs it again"
    return Finding("input-changed", message, "warning", place=transform.place, hint=hint)

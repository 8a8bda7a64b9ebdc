"""Carrying out a plan. Whoever schedules it opens a transform, runs its steps, and closes it."""

import os
import posixpath
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from catalog_core.contracts.contract import contract_digest
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.partitions import KeySource
from catalog_core.lineage.dag import Dag
from catalog_core.model.findings import CatalogError, Finding, errors_in
from catalog_core.model.partitioning import Key, label
from catalog_core.model.profile import Profile
from catalog_core.model.project import Transform
from catalog_core.pipeline.executors.local import SPILL_PREFIX, LocalExecutor
from catalog_core.pipeline.fingerprint import Reason
from catalog_core.pipeline.input_checks import InputChecks
from catalog_core.pipeline.plan import Due, Plan
from catalog_core.pipeline.records import Record
from catalog_core.pipeline.report import BuildReport, Removed, Step
from catalog_core.pipeline.run_status import RunStatus
from catalog_core.pipeline.task import MemoryInput, StoredInput, Task, TaskInput
from catalog_core.util import atomic
from catalog_core.util.logging import Progress
from catalog_core.util.threads import Once

_SECONDS_BETWEEN_INDEX_WRITES = 1.0


class _Made(NamedTuple):
    """What a step leaves for those that take its `memory` values."""

    values: dict[str, Any]
    steady: bool
    """No input changed while it ran."""
    classes: dict[str, str]
    made_from: tuple[KeySource, ...]
    findings: list[Finding]


class Runner:
    def __init__(self, plan: Plan, executor: LocalExecutor, progress: Progress) -> None:
        self.plan, self.executor = plan, executor
        self._dag, self._datasets, self._project = plan.dag, plan.datasets, plan.project
        self._status = RunStatus(plan, progress)
        self._checks = InputChecks(plan, executor)
        self._refcounts = MemoryRefCounts(plan.dag)
        self._made = Once()
        self._values: dict[str, dict[str, object]] = {}
        self._unindexed: dict[str, Profile] = {}
        self._next_index_write = time.monotonic() + _SECONDS_BETWEEN_INDEX_WRITES

    def open(self, transform: Transform) -> Due:
        """The steps to run, now that all which feed the transform are closed."""
        due = self.plan.due[transform.name]
        if self._status.is_cut_off(transform):
            self._status.stop(transform, due)
            return {}
        try:
            due = self._decide(transform)
        except CatalogError as failure:
            self._status.note(failure.findings)
            self._status.stop(transform, due, failed=True)
            return {}
        if unfit := [name for name in transform.inputs if not self._is_fit(name)]:
            self._status.blocked[transform.name] = unfit[0]
            self._status.stop(transform, due or self.plan.due[transform.name], failed=True)
            return {}
        return self._status.admit(transform, due)

    def ahead_of(self, transform: Transform) -> list[Callable[[], object]]:
        """What makes its `memory` inputs. Its steps would do this themselves, but one after another."""
        unmade = self._refcounts.unmade(transform, self._made)
        return [partial(self._attempt, maker, (), Reason("needed", name)) for name, maker in unmade]

    def run(self, transform: Transform, key: Key, reason: Reason) -> None:
        """A failure is noted, not raised."""
        for job in self.ahead_of(transform):
            job()
        self._attempt(transform, key, reason)

    def close(self, transform: Transform) -> None:
        if not self._refcounts.may_be_needed(transform):
            self._release(transform)
        for name in self._dag.stored_outputs(transform):
            try:
                self._datasets.note_rewritten(name)
                if not self._status.is_stopped(transform):
                    self._remove_obsolete(self._datasets[name])
                    self._index(name)
                if self._status.is_current(name):
                    self._status.note(self._checks.before_reading(name))
            except CatalogError as failure:
                self._status.note(failure.findings)

    def finish(self) -> BuildReport:
        for name in filter(self._dag.is_stored, self._dag.sources):
            if self._datasets.indexed(name) is None:
                self._index(name)
        for name in [*self._dag.sources, *self._dag.outputs]:
            self._status.note(self._checks.at_the_end(name, self._status.is_current))
        self.save()
        return self._status.report()

    def save(self) -> None:
        """Keep what is known so far, however the build ends."""
        self.plan.state.flush()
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

    def clear_leftovers(self) -> None:
        """Delete what killed writers left. Outputs often share a folder, which is then searched once."""
        self.executor.before_clearing()
        handles = (self._datasets[name] for name in self._dag.outputs if self._dag.is_stored(name))
        for handle in {
            _searched(each): each for each in handles if not each.dataset.is_kedro_managed
        }.values():
            handle.storage.clear_leftovers()
        atomic.clear_leftovers(self._project.root / "conf")
        for folder in home.glob(f"{SPILL_PREFIX}*") if (home := self.plan.state.folder) else ():
            shutil.rmtree(folder, ignore_errors=True)

    def _decide(self, transform: Transform) -> Due:
        if self.plan.is_touched(transform):
            return self.plan.decide(transform, {})
        return {key: each for key, each in self.plan.due[transform.name].items() if each.cause != "needed"}

    def _is_fit(self, name: str) -> bool:
        self._status.note(findings := self._checks.before_reading(name))
        return not errors_in(findings)

    def _attempt(self, transform: Transform, key: Key, reason: Reason) -> None:
        with suppress(CatalogError):
            if key:
                self._perform(transform, key, reason)
            else:
                self._make(transform, reason)

    def _make(self, transform: Transform, reason: Reason) -> _Made:
        """Several consumers may ask for one `memory` value at once, and its step runs for the first."""

        def make() -> _Made:
            self._values[transform.name] = (made := self._perform(transform, (), reason)).values
            self._release(transform)
            return made

        return self._made.get(transform.name, make)

    def _perform(self, transform: Transform, key: Key, reason: Reason) -> _Made:
        makers = self._dag.memory_inputs(transform)
        try:
            fed = {name: self._make(maker, Reason("needed", name)) for name, maker in makers}
        except CatalogError:
            self._status.skip(transform, key)
            raise
        self._status.start(transform, key, reason)
        try:
            made = self._run_step(transform, key, fed, store=reason.cause != "needed")
        except CatalogError as failure:
            self._status.fail(transform, key, _placed(failure.findings, transform))
            raise
        self._status.succeed(transform, key, reason, made.findings)
        return made

    def _run_step(self, transform: Transform, key: Key, fed: Mapping[str, _Made], *, store: bool) -> _Made:
        """`fed` has its `memory` inputs. Without `store`, only its `memory` outputs are wanted."""
        started, fingerprinter = time.time(), self.plan.fingerprinter
        stored = self._dag.stored_outputs(transform) if store else []
        fingerprints = {name: fingerprinter.of(transform, key, name, {}) for name in stored}
        task = self._task(transform, key, fed, stored)
        result, values = self.executor.run(task, {name: made.values[name] for name, made in fed.items()})
        steady = all(made.steady for made in fed.values()) and self._inputs_are_unchanged(transform, key)
        classes = {name: each for made in fed.values() for name, each in made.classes.items()}
        for reference in sorted(result.classes):
            with suppress(CatalogError):  # A class that is made at run time has no source of its own.
                classes[reference] = fingerprinter.python.of(reference).fingerprint
        records = {}
        for name in stored:
            handle = self._datasets[name]
            handle.note_written(key)
            records[handle.location(key)] = Record(
                version=handle.version(task.where),
                fingerprint=fingerprints[name] if steady else None,
                started=started,
                classes=classes,
                schema=result.schemas[name],
                contract=contract_digest(handle.dataset),
                collection=handle.location() if key else None,
            )
        self.plan.records.put(records)
        findings = result.findings if steady else [*result.findings, _unsteady(transform, key)]
        return _Made(values, steady, classes, task.made_from, findings)

    def _task(self, transform: Transform, key: Key, fed: Mapping[str, _Made], stored: list[str]) -> Task:
        project = self._project
        inputs = tuple(self._input(transform, key, name, fed) for name in transform.inputs)
        kept = (name for name in transform.outputs if name in stored or not self._dag.is_stored(name))
        outputs = tuple(project.datasets[name].only([key]) for name in kept)
        made_from = [each for made in fed.values() for each in made.made_from]
        for handle in (each.handle for each in inputs if isinstance(each, StoredInput)):
            made_from += (
                [KeySource.of(handle.dataset, handle.partitions)] if handle.dataset.partitioning else []
            )
        where = project.partitioning(transform).where(key)
        task = Task(
            transform, project.root, inputs, where, outputs, tuple(dict.fromkeys(made_from)), project.ignore
        )
        if transform.python:
            python = self.plan.fingerprinter.python
            return task._replace(sources=python.sources, alone=python.of(transform.python).alone)
        return task

    def _input(self, transform: Transform, key: Key, name: str, fed: Mapping[str, _Made]) -> TaskInput:
        handle = self._datasets[name]
        if handle.dataset.is_stored:
            handle.require(where := dict(self._project.mapping(transform, name).where(key)))
            return StoredInput(handle.detached(where), where)
        if (producer := self._dag.producer(name)) is None:
            return MemoryInput.inline(handle.dataset)
        return MemoryInput(
            name, None, producer.sql is not None, name in self._refcounts.shared, fed[name].made_from
        )

    def _inputs_are_unchanged(self, transform: Transform, key: Key) -> bool:
        with suppress(CatalogError):
            return all(
                self._datasets[name].is_unchanged(self._project.mapping(transform, name).where(key))
                for name in filter(self._dag.is_stored, transform.inputs)
            )
        return False

    def _release(self, transform: Transform) -> None:
        unused = self._refcounts.release(transform)
        for name in unused if self._refcounts.may_be_needed(transform) else [*unused, transform.name]:
            self._values.pop(name, {}).clear()

    def _remove_obsolete(self, handle: DatasetHandle) -> None:
        for key in self.plan.obsolete[handle.dataset.name]:
            if self.plan.is_removable(handle, key):
                handle.storage.remove(key)
                self.plan.records.drop(handle.location(key))
                self._status.removed.append(Removed(handle.dataset.name, label(key)))

    def _index(self, name: str) -> None:
        """Fresh outputs are noted too, which completes an index that a killed build left behind."""
        profile = self._datasets[name].profile()
        if profile is not None and profile != self._datasets.indexed(name):
            self._unindexed[name] = profile

    def _write_index(self) -> None:
        if noted := {name: self._unindexed.pop(name) for name in list(self._unindexed)}:
            self.plan.state.index.update(self._project, noted)


def _searched(handle: DatasetHandle) -> str:
    dataset, location = handle.dataset, handle.location()
    is_plain = not dataset.partitioning and not os.path.islink(os.path.join(handle.root, location))
    return posixpath.dirname(location) if is_plain and not dataset.is_in_table_store else location


def _placed(findings: list[Finding], transform: Transform) -> list[Finding]:
    """What does not say where it comes from gets the transform's place and output."""
    output = transform.outputs[0]
    return [
        replace(each, dataset=each.dataset or output, place=each.place or transform.place)
        for each in findings
    ]


def _unsteady(transform: Transform, key: Key) -> Finding:
    message = f"an input of '{Step.of(transform.name, key)}' changed while it ran"
    hint = "the next build runs it again"
    return Finding("input-changed", message, "warning", place=transform.place, hint=hint)


class MemoryRefCounts:
    """Who takes which `memory` values, so that each is made when it is needed and dropped when it is not."""

    def __init__(self, dag: Dag) -> None:
        self._dag = dag
        self._waiting: dict[str, set[str]] = {}
        self._lock = threading.Lock()
        uses: Counter[str] = Counter()
        for transform in dag.transforms:
            for name, maker in dag.memory_inputs(transform):
                self._waiting.setdefault(maker.name, set()).add(transform.name)
                uses[name] += 2 if dag.project.partitioning(transform) else 1
        self.shared = {name for name, count in uses.items() if count > 1}
        self._position = {each.name: position for position, each in enumerate(dag.transforms)}

    def unmade(self, transform: Transform, made: Container[str]) -> list[tuple[str, Transform]]:
        """The values that must be made before it can run, each with its maker, in an order that works."""
        found: dict[str, tuple[str, Transform]] = {}
        pending = [transform]
        while pending:
            for name, maker in self._dag.memory_inputs(pending.pop()):
                if maker.name not in found and maker.name not in made:
                    found[maker.name] = (name, maker)
                    pending.append(maker)
        return [found[name] for name in sorted(found, key=self._position.__getitem__)]

    def may_be_needed(self, transform: Transform) -> bool:
        return bool(self._waiting.get(transform.name))

    def release(self, transform: Transform) -> list[str]:
        """Note that a transform will not run any more. Gives the makers whose values nothing else takes."""
        unused, pending = [], [transform]
        with self._lock:
            while pending:
                consumer = pending.pop()
                for _, maker in self._dag.memory_inputs(consumer):
                    if self._waiting[maker.name] == {consumer.name}:
                        unused.append(maker.name)
                        pending.append(maker)
                    self._waiting[maker.name].discard(consumer.name)
        return unused

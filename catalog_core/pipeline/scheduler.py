"""Running a build's transforms in dependency order, several steps at a time."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from graphlib import TopologicalSorter
from queue import Empty, SimpleQueue
from typing import Any

from catalog_core.model.project import Transform
from catalog_core.pipeline.plan import Due
from catalog_core.pipeline.runner import Runner

_Job = tuple[Callable[[], Any], Callable[[Any], None]]
_GRACE_SECONDS = 1.0
_TICK_SECONDS = 0.1
_GROUP_SECONDS, _GROUP_STEPS, _GROUP_BYTES = 0.25, 64, 8 << 20
_NAME = "catalog-build"


class Scheduler:
    def __init__(self, runner: Runner, jobs: int) -> None:
        self._runner, self._dag = runner, runner.plan.dag
        self._order = TopologicalSorter(
            {each.name: self._dag.dependencies(each) for each in self._dag.transforms}
        )
        self._jobs = jobs if any(runner.plan.due.values()) else 1
        self._threads = Threads(self._jobs)
        self._running: dict[str, int] = {}

    def run(self) -> None:
        self._order.prepare()
        executor = self._runner.executor
        executor.on_main_thread = self._threads.on_callers
        try:
            self._threads.submit(lambda: None, lambda _: self._open_ready())
            self._threads.drain(self._runner.write_index_now_and_then)
        except BaseException:
            self._threads.stop(executor.interrupt)
            raise
        self._threads.stop(lambda: None)

    def _open_ready(self) -> None:
        for name in self._order.get_ready():
            transform = self._dag.project.transforms[name]
            self._threads.submit(partial(self._open, transform), partial(self._opened, transform))

    def _open(self, transform: Transform) -> list[Due] | None:
        """Most transforms are one step. Those are done in one go, since each handing over takes time."""
        batches = self._runner.open(transform)
        if len(batches) > 1 or (batches and len(self._runner.ahead_of(transform)) > 1):
            return batches
        for due in batches:
            self._runner.run(transform, due)
        self._runner.close(transform)
        return None

    def _opened(self, transform: Transform, batches: list[Due] | None) -> None:
        if batches is None:
            self._closed(transform, None)
            return
        jobs = self._runner.ahead_of(transform)
        if self._runner.may_group(transform):
            groups = _Groups(self._runner, transform, batches, self._jobs)
            self._running[transform.name] = self._jobs
            for _ in range(self._jobs):
                self._next_group(groups, True)
            return
        jobs += (partial(self._runner.run, transform, due) for due in batches)
        self._running[transform.name] = len(jobs)
        for job in jobs:
            self._threads.submit(job, partial(self._ran, transform))

    def _next_group(self, groups: _Groups, has_more: bool) -> None:
        if has_more:
            self._threads.submit(groups.run_next, partial(self._next_group, groups))
        else:
            self._ran(groups.transform, None)

    def _ran(self, transform: Transform, _: None) -> None:
        self._running[transform.name] -= 1
        if not self._running[transform.name]:
            self._threads.submit(partial(self._runner.close, transform), partial(self._closed, transform))

    def _closed(self, transform: Transform, _: None) -> None:
        self._order.done(transform.name)
        self._open_ready()


class _Groups:
    """Steps that prove quick run in groups. A group is brief, since a kill would lose all of it."""

    def __init__(self, runner: Runner, transform: Transform, batches: list[Due], jobs: int) -> None:
        self._runner, self.transform, self._jobs = runner, transform, jobs
        self._waiting = deque(step for due in batches for step in due.items())
        self._size, self._lock = 1, threading.Lock()

    def run_next(self) -> bool:
        """Says whether any are left."""
        if due := self._take():
            start = time.perf_counter()
            self._runner.run(self.transform, due)
            fitting = int(len(due) * _GROUP_SECONDS / (time.perf_counter() - start + 1e-6))
            self._size = min(fitting, 8 * len(due), _GROUP_STEPS)
        return bool(self._waiting)

    def _take(self) -> Due:
        due, size = Due(), 0
        with self._lock:
            most = max(1, min(self._size, math.ceil(len(self._waiting) / self._jobs)))
            while self._waiting and len(due) < most:
                size += self._runner.input_bytes(self.transform, self._waiting[0][0])
                if due and size > _GROUP_BYTES:
                    break
                due.update([self._waiting.popleft()])
        return due


class Threads:
    """Jobs run on up to `count` threads, or with 1 on the caller's. No two `then` run at once."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads: list[threading.Thread] = []
        self._queue: SimpleQueue[_Job | None] = SimpleQueue()
        self._for_caller: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._lock = threading.RLock()
        self._unfinished = 0
        self._stopping = False

    def submit(self, job: Callable[[], Any], then: Callable[[Any], None]) -> None:
        with self._lock:
            self._unfinished += 1
            if self._count == 1:
                self._for_caller.put(partial(self._do, job, then))
                return
            self._queue.put((job, then))
            if len(self._threads) < min(self._count, self._unfinished) and not self._stopping:
                thread = threading.Thread(target=self._serve, name=_NAME, daemon=True)
                thread.start()
                self._threads.append(thread)

    def on_callers(self, work: Callable[[], Any]) -> Any:
        """For a job: have the thread that is in `drain` do this part."""
        if self._count == 1:
            return work()
        outcome: SimpleQueue[Callable[[], Any]] = SimpleQueue()

        def attempt() -> None:
            try:
                result = work()
                outcome.put(lambda: result)
            except Exception as failure:
                outcome.put(partial(_raise, failure))

        self._for_caller.put(attempt)
        while not self._stopping:
            with suppress(Empty):
                return outcome.get(timeout=_TICK_SECONDS)()
        raise KeyboardInterrupt

    def drain(self, meanwhile: Callable[[], None]) -> None:
        """Until no job is left. What a job raises is raised here."""
        while self._unfinished:
            try:
                work = self._for_caller.get(timeout=_TICK_SECONDS)
            except Empty:
                pass
            else:
                work()
                del work  # It may hold a `memory` value that is to be dropped.
            meanwhile()

    def stop(self, interrupt: Callable[[], None]) -> None:
        """Start nothing more, `interrupt` what runs, and give up on what does not end soon."""
        with self._lock:
            self._stopping = True
        interrupt()
        for _ in self._threads:
            self._queue.put(None)
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in self._threads:
            while thread.is_alive() and time.monotonic() < deadline:
                thread.join(_TICK_SECONDS)
                interrupt()  # A query may have been just about to start.

    def _serve(self) -> None:
        while (job := self._queue.get()) and not self._stopping:
            try:
                self._do(*job)
            except BaseException as failure:
                self._for_caller.put(partial(_raise, failure))

    def _do(self, job: Callable[[], Any], then: Callable[[Any], None]) -> None:
        result = job()
        with self._lock:
            then(result)
            self._unfinished -= 1
            if not self._unfinished:
                self._for_caller.put(lambda: None)


def any_abandoned() -> bool:
    """Python may crash if it shuts down while such a thread is inside a compiled library."""
    return any(thread.name == _NAME for thread in threading.enumerate())


def _raise(failure: BaseException) -> None:
    raise failure

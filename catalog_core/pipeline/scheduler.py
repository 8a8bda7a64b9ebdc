"""Running a build's transforms in dependency order, several steps at a time."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from graphlib import TopologicalSorter
from queue import Empty, SimpleQueue
from typing import Any

from catalog_core.model.project import Transform
from catalog_core.pipeline.plan import Due
from catalog_core.pipeline.runner import Runner
from catalog_core.python.importer import abandon

_Job = tuple[Callable[[], Any], Callable[[Any], None]]
_GRACE_SECONDS = 1.0
_NAME = "catalog-build"


class Scheduler:
    def __init__(self, runner: Runner, jobs: int) -> None:
        self._runner, self._dag = runner, runner.plan.dag
        self._order = TopologicalSorter({each.name: self._dag.feeders(each) for each in self._dag.transforms})
        self._threads = Threads(jobs if any(runner.plan.due.values()) else 1)
        self._running: dict[str, int] = {}

    def run(self) -> None:
        self._order.prepare()
        try:
            self._open_ready()
            self._threads.drain(self._runner.write_index_now_and_then)
        except BaseException:
            self._runner.executor.interrupt()
            raise
        finally:
            self._threads.stop()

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
        jobs += (partial(self._runner.run, transform, due) for due in batches)
        self._running[transform.name] = len(jobs)
        for job in jobs:
            self._threads.submit(job, partial(self._ran, transform))

    def _ran(self, transform: Transform, _: None) -> None:
        self._running[transform.name] -= 1
        if not self._running[transform.name]:
            self._threads.submit(partial(self._runner.close, transform), partial(self._closed, transform))

    def _closed(self, transform: Transform, _: None) -> None:
        self._order.done(transform.name)
        self._open_ready()


class Threads:
    """Jobs run on up to `count` threads, or with 1 on the caller's. Each `then` runs on the caller's."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads: list[threading.Thread] = []
        self._queue: SimpleQueue[_Job | None] = SimpleQueue()
        self._finished: SimpleQueue[tuple[Callable[[Any], None], Any]] = SimpleQueue()
        self._unfinished = 0
        self._stopping = False

    def submit(self, job: Callable[[], Any], then: Callable[[Any], None]) -> None:
        self._unfinished += 1
        self._queue.put((job, then))
        if self._count > 1 and len(self._threads) < min(self._count, self._unfinished):
            self._threads.append(threading.Thread(target=self._serve, name=_NAME, daemon=True))
            self._threads[-1].start()

    def drain(self, meanwhile: Callable[[], None]) -> None:
        """Until no job is left. What a job raises is raised here."""
        while self._unfinished:
            if self._count == 1 and (job := self._queue.get()):
                self._do(*job)
            try:
                then, result = self._finished.get(timeout=0.25)
            except Empty:
                pass
            else:
                self._unfinished -= 1
                then(result)
            meanwhile()

    def stop(self) -> None:
        """Start nothing more, interrupt what runs, and give up on what does not end soon."""
        self._stopping = True
        for thread in self._threads:
            if self._unfinished:
                _interrupt(thread)
        for _ in self._threads:
            self._queue.put(None)
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
            if thread.is_alive() and thread.ident:
                abandon(thread.ident)

    def _serve(self) -> None:
        with suppress(KeyboardInterrupt):
            while (job := self._queue.get()) and not self._stopping:
                self._do(*job)

    def _do(self, job: Callable[[], Any], then: Callable[[Any], None]) -> None:
        try:
            self._finished.put((then, job()))
        except BaseException as failure:
            self._finished.put((_raise, failure))


def any_abandoned() -> bool:
    """Python may crash if it shuts down while such a thread is inside a compiled library."""
    return any(thread.name == _NAME for thread in threading.enumerate())


def _raise(failure: BaseException) -> None:
    raise failure


def _interrupt(thread: threading.Thread) -> None:
    """Ctrl-C reaches the main thread only, so pass it on. It is raised when the thread next runs Python."""
    import ctypes

    ident, signal = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(KeyboardInterrupt)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, signal)

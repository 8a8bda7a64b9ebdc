"""Threads that an interrupted build does not have to wait for."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from catalog_core.python.importing import abandon

Job = tuple[Callable[[], Any], Callable[[Any], None]]
_GRACE_SECONDS = 1.0
_NAME = "catalog-build"


class Threads:
    """Jobs run on up to `count` threads, or with 1 on the caller's. Each `then` runs on the caller's."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._threads: list[threading.Thread] = []
        self._queue: SimpleQueue[Job | None] = SimpleQueue()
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


def _interrupt(thread: threading.Thread) -> None:
    """Ctrl-C reaches the main thread only, so pass it on. It is raised when the thread next runs Python."""
    import ctypes

    ident, signal = ctypes.c_ulong(thread.ident or 0), ctypes.py_object(KeyboardInterrupt)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, signal)


def _raise(failure: BaseException) -> None:
    raise failure

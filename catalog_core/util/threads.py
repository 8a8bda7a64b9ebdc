"""Work on several threads: an ordered map, a shared context, and results that are computed once."""

import os
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

from catalog_core.model.findings import CatalogError, attempt

T = TypeVar("T")
R = TypeVar("R")
ALL_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
CORES = min(6, ALL_CORES)
REQUESTS = 16
"""Threads for work that waits on a remote store."""
AFTER_PARSING = CORES // 2
"""Threads for the lighter work on batches that others parse. More would only pass the GIL around."""


def ahead(work: Callable[[T], R], items: Iterable[T], threads: int = CORES) -> Iterator[R]:
    """Like `map`. The first item is done on this thread, so a small file costs no pool."""
    rest = iter(items)
    yield from map(work, islice(rest, 1 if threads > 1 else None))
    for second in rest:
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(threads)
        try:
            pending = deque([pool.submit(work, second)])
            for item in rest:
                pending.append(pool.submit(work, item))
                if len(pending) > threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def started(work: Callable[[], T]) -> Callable[[], T]:
    """Starts it on another thread, and gives a way to wait for its result. If it failed, it is done anew."""
    results: list[T] = []

    def run() -> None:
        with suppress(Exception):
            results.append(work())

    def result() -> T:
        thread.join()
        return results[0] if results else work()

    (thread := threading.Thread(target=run)).start()
    return result


class SharedContext:
    """A context that several threads are in at once. The first enters it, and the last leaves it."""

    def __init__(self, context: Callable[..., AbstractContextManager[Any]]) -> None:
        self._context = context
        self._lock, self._entered, self._holders = threading.Lock(), ExitStack(), 0

    @contextmanager
    def held(self, *arguments: Any) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._entered.enter_context(self._context(*arguments))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._entered.close()


class Once:
    """Results by name. An error is a result too, and is raised for everyone who asks."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def get(self, name: Hashable, work: Callable[[], T]) -> T:
        if name not in self._results:
            with self._locks.setdefault(name, threading.Lock()):
                if name not in self._results:
                    self._results[name] = attempt(work)
        result: T | CatalogError = self._results[name]
        if isinstance(result, CatalogError):
            raise CatalogError(*result.findings) from result.__cause__
        return result

    def forget(self, name: Hashable) -> None:
        self._results.pop(name, None)

    def __contains__(self, name: Hashable) -> bool:
        return name in self._results

"""Mapping over a stream on several threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CORES = min(6, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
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

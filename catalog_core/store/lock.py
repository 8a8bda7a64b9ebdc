"""One writer at a time per project. The system drops the lock of a process that dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from catalog_core.model.log import logger


@contextmanager
def holding(home: Path) -> Iterator[None]:
    """Wait for the lock and hold it. A thread that holds it may take it again."""
    lock = FileLock(home.resolve() / "lock", is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.warning("waiting for another catalog command that is writing to this project")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()

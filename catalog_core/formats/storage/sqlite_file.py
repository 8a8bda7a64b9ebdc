"""Sharing one SQLite file between steps that read it and steps that write it."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from catalog_core.store.digests import digest

_PATIENCE = 30
_PAUSE = 0.02
_SETTLED_NS = 2_000_000_000
_writer = threading.Lock()  # Our own steps queue behind a write, however long it takes.


@contextmanager
def reading(file: Path) -> Iterator[sqlite3.Connection]:
    """`rw` creates no file, settles for reading, and unlike `ro` can undo what a killed writer began."""
    with _connect(file, "rw", _PATIENCE) as connection:
        with _writer:
            connection.executescript("begin; select count(*) from sqlite_master")
        yield connection


@contextmanager
def writing(file: Path) -> Iterator[sqlite3.Connection]:
    """One transaction.

    SQLite's own waiting keeps new readers out, which would stall a join that has opened its first table
    and needs its second. So each attempt gives up at once.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    for attempt in count():
        with _writer, _connect(file, "rwc", 0) as connection:
            if _begun(connection, last=attempt * _PAUSE > _PATIENCE):
                yield connection
                connection.execute("commit")
                return
        time.sleep(_PAUSE)


def _begun(connection: sqlite3.Connection, *, last: bool) -> bool:
    try:
        connection.execute("begin exclusive")
    except sqlite3.OperationalError as failure:
        if last or not failure.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise
    return connection.in_transaction


def _connect(file: Path, mode: str, patience: float) -> closing[sqlite3.Connection]:
    address = f"{file.as_uri()}?mode={mode}"
    return closing(
        sqlite3.connect(address, timeout=patience, isolation_level=None, check_same_thread=False, uri=True)
    )


def stamp(file: Path) -> str | None:
    """Changes with the file; None for one so young that it could change again unseen.

    The file is not read: closing it would drop the locks that this process's connections hold on it.
    """
    now, found = time.time_ns(), [file.stat()]
    with suppress(FileNotFoundError):
        if (log := os.stat(f"{file.resolve()}-wal")).st_size:
            found.append(log)
    if any(now - max(each.st_mtime_ns, each.st_ctime_ns) < _SETTLED_NS for each in found):
        return None
    return digest([(each.st_size, each.st_mtime_ns, each.st_ctime_ns, each.st_ino) for each in found])

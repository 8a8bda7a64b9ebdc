"""Caches in `.catalog/`: JSON values by key in SQLite, and digests. One that fails acts as empty."""

import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from blake3 import blake3
from xxhash import xxh3_64_hexdigest

from catalog_core.model.findings import Finding
from catalog_core.model.version import VERSION
from catalog_core.util.disks import is_on_own_disk
from catalog_core.util.logging import log_findings

# Nothing is synced: what a power cut damages is noticed and rebuilt.
_SETUP = """
    pragma synchronous = off;
    pragma journal_mode = {journal};
    create table if not exists entries (key text primary key, value blob, checksum text);
"""


T = TypeVar("T")
CacheRow = tuple[str, bytes, str]
"""An entry as it is stored."""
# `json.dumps` would make an encoder for each call.
_encode = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode
_describe = json.JSONEncoder(default=str).encode


class Cache:
    """Safe to share between threads and processes. With no path it lives in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._pending: dict[str, Any] = {}
        self._db: sqlite3.Connection | None = None

    def get(self, key: str) -> Any:
        """The value, or None."""
        if (pending := self._pending.get(key)) is not None:
            return pending
        rows = self._run("select value, checksum from entries where key = ?", [(_stored(key),)])
        return _decoded(*rows[0]) if rows else None

    def get_many(self, keys: Iterable[str]) -> dict[str, Any]:
        """As `get` for each, in one query."""
        found = {key: self._pending.get(key) for key in keys}
        wanted = {_stored(key): key for key, value in found.items() if value is None}
        query = "select key, value, checksum from entries where key in (select value from json_each(?))"
        rows = self._run(query, [(json.dumps(list(wanted)),)])
        return found | {wanted[key]: _decoded(*rest) for key, *rest in rows}

    def memoize(self, slot: str, basis: Any, compute: Callable[[], T]) -> T:
        """What `compute` gives, remembered for as long as `basis` and this package's code stay the same."""
        value: T | None = self.recall(slot, basis)
        if value is None:
            self.remember(slot, basis, value := compute())
        return value

    def recall(self, slot: str, basis: Any) -> Any:
        """The first half of `memoize`, for a caller that keeps only some results."""
        stored = self.get(slot)
        return stored[1] if stored and stored[0] == _stamp(basis) else None

    def remember(self, slot: str, basis: Any, value: Any) -> None:
        self.put_later(slot, [_stamp(basis), value])

    def put_later(self, key: str, value: Any) -> None:
        """It is stored at the next `flush`."""
        self._pending[key] = value

    def flush(self) -> None:
        self.store(self.take_pending())

    def take_pending(self) -> list[CacheRow]:
        """What `flush` would store, for another process to `store`."""
        return _rows({key: value for key in list(self._pending) if (value := self._pending.pop(key, None))})

    def put(self, key: str, value: Any) -> None:
        self.update({key: value})

    def update(self, values: Mapping[str, Any]) -> None:
        """Store several values in one transaction."""
        self.store(_rows(values))

    def store(self, rows: Sequence[CacheRow]) -> None:
        self._run("insert or replace into entries values (?, ?, ?)", rows, writes=True)

    def disconnect(self, *, wait: bool = True) -> None:
        """Close the file until its next use, as a fork needs. Without `wait`, only if it is idle."""
        if self._lock.acquire(blocking=wait):
            try:
                if self._db is not None and self._path is not None:
                    self._db.close()
                    self._db = None
            finally:
                self._lock.release()

    def delete(self, keys: Iterable[str]) -> None:
        self._run("delete from entries where key = ?", [(_stored(key),) for key in keys], writes=True)

    def _run(self, sql: str, rows: Sequence[Sequence[Any]], *, writes: bool = False) -> list[Any]:
        if not rows or not (writes or self._db or (self._path and os.path.exists(self._path))):
            return []
        with self._lock:
            try:
                return self._execute(sql, rows, writes)
            except (sqlite3.Error, UnicodeDecodeError) as failure:
                self._recover(failure)
            try:
                return self._execute(sql, rows, writes)
            except (sqlite3.Error, UnicodeDecodeError):
                self._path, self._db = None, None
                return self._execute(sql, rows, writes)

    def _execute(self, sql: str, rows: Sequence[Sequence[Any]], writes: bool) -> list[Any]:
        if self._db is None:
            self._db = sqlite3.connect(self._path or ":memory:", check_same_thread=False)
            # A write-ahead log needs shared memory, which the machines on a network share do not have.
            journal = "wal" if self._path and is_on_own_disk(self._path) else "delete"
            self._db.executescript(_SETUP.format(journal=journal))
        with self._db:
            return (self._db.executemany(sql, rows) if writes else self._db.execute(sql, rows[0])).fetchall()

    def _recover(self, failure: Exception) -> None:
        """Start again with an empty file, unless the fault lies outside it."""
        if self._db is not None:
            self._db.close()
            self._db = None
        outside = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")
        if self._path is not None and not getattr(failure, "sqlite_errorname", "").startswith(outside):
            for suffix in ("", "-wal", "-shm", "-journal"):
                with suppress(OSError):
                    Path(f"{self._path}{suffix}").unlink()
            report_rebuilt(self._path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._path,)

    def __del__(self) -> None:
        if self._db is not None:
            self._db.close()


def _rows(values: Mapping[str, Any]) -> list[CacheRow]:
    encoded = ((_stored(key), _encode(value).encode()) for key, value in values.items())
    return [(key, value, xxh3_64_hexdigest(value)) for key, value in encoded]


def _stored(key: str) -> str:
    """A web address may hold a token anywhere, and any other URL in its query."""
    is_secret = "://" in key and ("?" in key or "http" in key.partition("://")[0][-5:].lower())
    return digest(key) if is_secret else ascii(key)


def _stamp(basis: Any) -> str:
    return code_version() if basis is None else digest([code_version(), basis])


def _decoded(value: object, checksum: object) -> Any:
    """SQLite notices a damaged page, but not a damaged value."""
    return (
        json.loads(value.decode())
        if isinstance(value, bytes) and xxh3_64_hexdigest(value) == checksum
        else None
    )


def report_rebuilt(path: Path) -> None:
    log_findings([Finding("corrupt-cache", f".catalog/{path.name} was damaged and is rebuilt", "note")])


def digest(value: Any) -> str:
    """Of bytes, or of a value that JSON can hold. It is cryptographic, since the shared cache goes by it."""
    return blake3(value if isinstance(value, bytes) else _describe(value).encode()).hexdigest()


def value_digest(value: Any) -> str:
    """Tells `1` from `"1"` and `1.0`, and a date from its text."""
    return digest(ascii(value).encode())


@cache
def code_version() -> str:
    """Changes with this package's own code, so that no cache outlives the logic that filled it."""
    found, folders = [], [os.path.dirname(os.path.dirname(__file__))]
    while folders:
        for each in os.scandir(folders.pop()):
            if each.name.endswith(".py"):
                found.append(((status := each.stat()).st_size, status.st_mtime_ns))
            elif each.name != "__pycache__" and each.is_dir():
                folders.append(each.path)
    return digest([VERSION, sorted(found)])

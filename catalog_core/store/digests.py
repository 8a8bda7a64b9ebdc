"""Telling whether a file's content changed, without reading it where that is safe."""

import json
import os
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from xxhash import xxh3_128

from catalog_core.store.cache import Cache

# A file can change twice within one tick of a coarse clock, so a young file's times prove nothing.
_SETTLED_NS = 2_000_000_000
_LARGE = 32 << 20


def digest(value: Any) -> str:
    """A digest of bytes, or of a value that JSON can hold."""
    return xxh3_128(
        value if isinstance(value, bytes) else json.dumps(value, default=str).encode()
    ).hexdigest()


def file_digest(path: str | Path) -> str:
    hasher = xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 18):
            hasher.update(chunk)
    return hasher.hexdigest()


@cache
def code_version() -> str:
    """Changes with this package's own code, so that no cache outlives the logic that filled it."""
    found = []
    for folder, folders, names in os.walk(os.path.dirname(os.path.dirname(__file__))):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for name in names:
            status = os.stat(f"{folder}/{name}")
            found.append((name, status.st_size, status.st_mtime_ns))
    return digest(sorted(found))


class Digests:
    """Remembers digests by a file's size, times and inode. Call `flush` to keep them for the next run."""

    def __init__(self, memo: Cache) -> None:
        self._memo = memo
        self._pending: dict[str, dict[str, Any]] = {}
        self._seen: dict[str, dict[str, Any]] = {}

    def content(self, path: str | Path) -> str:
        """Equal for equal bytes."""
        return str(self._entry(os.fspath(path), exact=True)["content"])

    def stamp(self, path: str | Path) -> str:
        """Differs whenever the bytes do. It spares a large file its first read, but not a `touch`."""
        return str(self._entry(os.fspath(path), exact=False)["stamp"])

    def derived(self, name: str, basis: Any, compute: Callable[[], str]) -> str:
        """What `compute` gives, remembered for as long as `basis` stays the same and is not None."""
        known = self._pending.get(name) or self._memo.get(name) or {}
        if basis is None or known.get("basis") != digest(basis):
            known = self._pending[name] = {"basis": digest(basis), "content": compute()}
        return str(known["content"])

    def flush(self) -> None:
        pending, self._pending = self._pending, {}
        self._memo.update(dict(pending))

    def _entry(self, path: str, *, exact: bool) -> dict[str, Any]:
        now, status = time.time_ns(), os.stat(path)
        signature = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
        known = self._seen.get(path) or self._memo.get(path) or {}
        trusted = known.get("signature") == signature
        if trusted and (known["content"] or not exact):
            self._seen[path] = known
            return known
        settled = now - max(status.st_ctime_ns, status.st_mtime_ns) > _SETTLED_NS
        skip = settled and not exact and status.st_size > _LARGE and known.get("size") != status.st_size
        content = None if skip else file_digest(path)
        same = trusted or (content is not None and content == known.get("content"))
        entry = {
            "signature": signature if settled else None,
            "size": status.st_size if content else None,
            "content": content,
            "stamp": known["stamp"] if same else content or digest(signature),
        }
        self._pending[path] = self._seen[path] = entry
        return entry

"""Telling whether a file's content changed, without reading it where that is safe."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from blake3 import blake3

from catalog_core.state.cache import Cache, digest
from catalog_core.util.disks import changed_ns

# A file can change twice within one tick of a coarse clock, so a young file's times prove nothing.
_STABLE_NS = 2_000_000_000
_LARGE = 32 << 20
T = TypeVar("T")


def file_digest(path: str | Path) -> str:
    hasher = blake3()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 18):
            hasher.update(chunk)
    return hasher.hexdigest()


def is_stable(since_ns: int, now_ns: int | None = None) -> bool:
    return (time.time_ns() if now_ns is None else now_ns) - since_ns > _STABLE_NS


def file_signature(path: str) -> list[int] | None:
    """It changes when the file is written. None if it cannot be reached."""
    try:
        return _signature(path)[0]
    except (OSError, ValueError):
        return None


def stable_signature(path: str, now_ns: int | None = None) -> list[int] | None:
    """The same, but None also if the file is so young that a second write might not change it."""
    try:
        signature, stable = _signature(path, now_ns)
    except OSError:
        return None
    return signature if stable else None


def _signature(path: str, now_ns: int | None = None) -> tuple[list[int], bool]:
    """A file's size, times and inode, and whether they can be trusted."""
    now, status = time.time_ns() if now_ns is None else now_ns, os.stat(path)
    times = status.st_mtime_ns, changed_ns(path, status)
    return [status.st_size, *times, status.st_ino], is_stable(max(times), now)


class FileHashes:
    """Remembers hashes by a file's size, times and inode."""

    def __init__(self, memo: Cache) -> None:
        self._memo = memo
        self._seen: dict[str, dict[str, Any]] = {}

    def content(self, path: str | Path) -> str:
        """Equal for equal bytes."""
        return str(self._entry(os.fspath(path), exact=True)["content"])

    def stamp(self, path: str | Path) -> str:
        """Differs whenever the bytes do. It saves a large file its first read, but not a `touch`."""
        return str(self._entry(os.fspath(path), exact=False)["stamp"])

    def preload(self, paths: Iterable[str]) -> None:
        """Look up many files in one query."""
        unseen = self._memo.get_many(path for path in paths if path not in self._seen)
        self._seen.update({path: known for path, known in unseen.items() if known})

    def derived(self, name: str, basis: str | None, compute: Callable[[], T]) -> T:
        """What `compute` gives, remembered for as long as `basis` stays the same and is not None."""
        return compute() if basis is None else self._memo.memoize(name, basis, compute)

    def _entry(self, path: str, *, exact: bool) -> dict[str, Any]:
        signature, stable = _signature(path)
        size = signature[0]
        known = self._seen.get(path) or self._memo.get(path) or {}
        trusted = known.get("signature") == signature
        if trusted and (known["content"] or not exact):
            self._seen[path] = known
            return known
        skip = stable and not exact and size > _LARGE and known.get("size") != size
        content = None if skip else file_digest(path)
        same = trusted or (content is not None and content == known.get("content"))
        entry = {
            "signature": signature if stable else None,
            "size": size if content else None,
            "content": content,
            "stamp": known["stamp"] if same else content or digest(signature),
        }
        self._seen[path] = entry
        self._memo.put_later(path, entry)
        return entry

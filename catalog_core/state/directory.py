"""The `.catalog/` folder and its lock. The folder is trusted only in the checkout that made it."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from catalog_core.state.cache import Cache, CacheRow
from catalog_core.state.hashes import FileHashes
from catalog_core.state.index import Index
from catalog_core.util.logging import get_logger

_SEAL = "seal"


class StateDirectory:
    def __init__(self, root: Path, env: str | None = None) -> None:
        self.root = root
        self.env = env
        self._caches: dict[str, Cache] = {}

    @cached_property
    def folder(self) -> Path | None:
        """The `.catalog/` folder, or None in a read-only checkout that has none."""
        return open_folder(self.root)

    @cached_property
    def index(self) -> Index:
        return Index(self.root, self.env, self.cache("private"))

    @cached_property
    def hashes(self) -> FileHashes:
        return FileHashes(self.cache("hashes"))

    def cache(self, name: str) -> Cache:
        """`.catalog/NAME.sqlite`, which all environments share."""
        return self._caches.get(name) or self._caches.setdefault(
            name, Cache(self.folder and self.folder / f"{name}.sqlite")
        )

    def flush(self) -> None:
        """Keep what the caches have learnt, for the next run."""
        for cache in list(self._caches.values()):
            cache.flush()

    def take_pending(self) -> dict[str, list[CacheRow]]:
        """What each cache has learnt, which a fork hands back for its parent to store."""
        return {name: cache.take_pending() for name, cache in self._caches.items()}

    def disconnect(self, *, wait: bool = True) -> None:
        for cache in list(self._caches.values()):
            cache.disconnect(wait=wait)

    def lock(self) -> AbstractContextManager[None]:
        """Hold this while writing data, the index, records or the user's YAML. Readers never take it."""
        home = open_folder(self.root)  # A long-lived process may find the folder deleted.
        return locked(home) if home else nullcontext()


def open_folder(root: Path) -> Path | None:
    """The project's `.catalog/`, made anew if it came from elsewhere; None if that cannot be done."""
    home = root / ".catalog"
    try:
        if not _is_sealed(home):
            _renew(home)
    except OSError:
        pass  # A read-only checkout, or another process got there first.
    return home if _is_sealed(home) else None


def _is_sealed(home: Path) -> bool:
    try:
        seal = home / _SEAL
        return not home.is_symlink() and not seal.is_symlink() and seal.read_bytes() == _imprint(seal)
    except OSError:
        return False


def _imprint(seal: Path) -> bytes:
    """A copy changes the inode, and git cannot set the time, so neither can bring a seal that holds."""
    status = seal.stat()
    return f"{status.st_ino} {status.st_mtime_ns}".encode()


def _renew(home: Path) -> None:
    """Prepare the folder aside and rename it in, so that no other process sees it half made."""
    import shutil

    fresh = home.with_name(f".catalog-tmp-{os.urandom(6).hex()}")
    stale = fresh.with_name(f"{fresh.name}-old")
    fresh.mkdir()
    try:
        (fresh / ".gitignore").write_bytes(b"*\n")
        _seal(fresh / _SEAL)
        if os.path.lexists(home) and not _is_sealed(home):
            home.rename(stale)
        fresh.rename(home)
    finally:
        if stale.is_symlink() or stale.is_file():
            stale.unlink()
        for folder in (fresh, stale):
            shutil.rmtree(folder, ignore_errors=True)


def _seal(seal: Path) -> None:
    seal.touch()
    moment = seal.stat().st_mtime_ns - int.from_bytes(os.urandom(6))
    os.utime(seal, ns=(moment, moment))
    seal.write_bytes(_imprint(seal))
    os.utime(seal, ns=(moment, moment))


@contextmanager
def locked(home: Path) -> Iterator[None]:
    """Wait for the lock and hold it. A thread that holds it may take it again."""
    from filelock import FileLock, Timeout

    lock = FileLock(home.resolve() / "lock", is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        get_logger().warning("waiting for another catalog command that is writing to this project")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()

"""Files on this machine."""

import marshal
import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from catalog_core.formats.seam import Source
from catalog_core.model.findings import error
from catalog_core.model.partitioning import Key
from catalog_core.model.path_template import is_clutter
from catalog_core.state.cache import digest
from catalog_core.state.hashes import FileHashes, is_stable
from catalog_core.storage.base import DataFile, Seen, local_location
from catalog_core.storage.files import Files, PathInfo
from catalog_core.util import atomic
from catalog_core.util.disks import changed_ns

_ABSENT = (FileNotFoundError, NotADirectoryError)
_MANY = 50


class LocalFiles(Files):
    def source(self, file: DataFile) -> Source:
        path = self.root / file.location

        def open_file() -> BinaryIO:
            with self._failing("read", file.location):
                return path.open("rb")

        return Source(file.location, open_file, path)

    def version(self, file: DataFile, hashes: FileHashes, *, exact: bool = True) -> str | None:
        try:
            return (hashes.content if exact else hashes.stamp)(self._path(file.location))
        except OSError:
            with self._failing("read", file.location):
                raise

    def versions(
        self, files: Sequence[DataFile], hashes: FileHashes, *, exact: bool = True
    ) -> list[str | None]:
        """Many stamps are remembered together, since a query of one partition asks for those of all."""
        root = "" if os.path.isabs(self._location) else os.path.join(self.root, "")
        paths = [root + each.location for each in files]

        def one_by_one() -> list[str | None]:
            if len(files) > 1:
                hashes.preload(paths)
            return [self.version(file, hashes, exact=exact) for file in files]

        if exact or len(files) < _MANY:
            return one_by_one()
        return hashes.derived(f"stamps {root}{self._location}", _signature(paths), one_by_one)

    def last_written(self, files: Sequence[DataFile]) -> float | None:
        with self._failing("read", self._location):
            return max((os.stat(self._path(file.location)).st_mtime for file in files), default=None)

    def local_location(self) -> str | None:
        return self._location

    def clear_leftovers(self) -> None:
        if self._template is None:
            atomic.clear_leftovers(Path(os.path.realpath(self._path(self._location))).parent)
            return
        for folder, folders, names in os.walk(self._path(self._template.folder)):
            if any(map(atomic.is_temporary, (*names, *folders))):
                atomic.clear_leftovers(Path(folder))
            folders[:] = [name for name in folders if not is_clutter(name)]

    @cached_property
    def _location(self) -> str:
        return local_location(self.dataset.location or "", self.root)

    def _path(self, location: str) -> str:
        return os.path.join(self.root, location)

    def _stat(self, location: str) -> PathInfo | None:
        try:
            status = os.stat(self._path(location))
        except _ABSENT:
            return None
        if stat.S_ISDIR(status.st_mode):
            return PathInfo("", kind="folder")
        if not stat.S_ISREG(status.st_mode):
            raise error(
                "wrong-layout", f"'{location}' is a pipe, socket or device, not a file", **self._about
            )
        return PathInfo("", status.st_size)

    def _walk(self, folder: str, stem: str = "") -> Iterator[PathInfo]:
        return walk(self._path(folder), stem, is_clutter)

    def _lists_faster(self, keys: int) -> bool:
        return False

    @contextmanager
    def _temporary(self, location: str) -> Iterator[Path]:
        with self._failing("write", location):
            temporary = atomic.temporary_beside(self.root / location)
        try:
            yield temporary
        finally:
            atomic.discard(temporary)

    @contextmanager
    def _while_as_seen(self, key: Key, seen: Seen) -> Iterator[None]:
        """Another clone of the project has a lock of its own, so the folder is locked too."""
        folder = Path(os.path.realpath(self._path(self.location(key)))).parent
        with _locked(folder), super()._while_as_seen(key, seen):
            yield

    def _put(self, temporary: Path, location: str) -> None:
        target = self.root / location
        if temporary.parent != target.parent:
            target.parent.mkdir(parents=True, exist_ok=True)
        atomic.promote(temporary, target)

    def _move(self, origin: str, location: str, copy: Path) -> None:
        atomic.replace(self._path(origin), self._path(location))

    def _delete(self, locations: Sequence[str], folder: str) -> None:
        """Folders that are left empty go too."""
        top = self.root / folder
        for path in (self.root / location for location in locations):
            above = path.parents[: len(path.parts) - len(top.parts) - 1]
            # Nothing outside is deleted: a folder's part that lies behind a link loses only the link.
            links = [] if self._template and folder == self._template.folder else above
            next((each for each in reversed(links) if each.is_symlink()), path).unlink(missing_ok=True)
            for parent in above:
                with suppress(OSError):
                    parent.rmdir()

    @contextmanager
    def _failing(self, verb: str, location: str) -> Iterator[None]:
        try:
            yield
        except OSError as failure:
            culprit = failure.filename if verb == "read" and isinstance(failure.filename, str) else location
            reason = "a file stands where a folder is needed" if _in_the_way(failure) else failure.strerror
            message = f"cannot {verb} '{local_location(culprit, self.root)}': {reason or failure}"
            raise error("io-error", message, **self._about) from None


def _signature(paths: Sequence[str]) -> str | None:
    """Changes with any of the files. None if one is gone, or so young that its times prove nothing."""
    now, numbers = time.time_ns(), list[int]()
    try:
        for path in paths:
            status = os.stat(path)
            numbers += status.st_mtime_ns, changed_ns(path, status), status.st_size, status.st_ino
    except OSError:
        return None
    if not is_stable(max(max(numbers[::4]), max(numbers[1::4])), now):
        return None
    return digest(marshal.dumps(["\0".join(paths), numbers], 2))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with ExitStack() as end:
        with suppress(ImportError, OSError):  # Windows and some network disks cannot lock a folder.
            import fcntl

            end.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _in_the_way(failure: OSError) -> bool:
    return isinstance(failure, FileExistsError | NotADirectoryError)


def walk(
    path: str,
    stem: str,
    skips: Callable[[str], bool],
    prefix: str = "",
    above: tuple[tuple[int, int], ...] = (),
) -> Iterator[PathInfo]:
    """Links are followed, except to a folder that is being walked already. `skips` tells folders by name."""
    try:
        status = os.stat(path)
        if (identity := (status.st_dev, status.st_ino)) in above:
            return
        with os.scandir(path) as listing:
            found = [each for each in listing if each.name.startswith(stem)]
    except _ABSENT:
        return
    for each in found:
        if each.is_file():
            try:
                size = each.stat().st_size
            except FileNotFoundError:
                continue
            yield PathInfo(prefix + each.name, size)
        elif each.is_dir():
            if not skips(each.name):
                yield from walk(each.path, "", skips, f"{prefix}{each.name}/", (*above, identity))
        elif each.is_symlink():
            yield PathInfo(prefix + each.name, kind="broken link")

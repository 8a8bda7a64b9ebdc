"""Temporary files, and replacing a file so that it is always whole: the old one or the new one."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from catalog_core.util.threads import REQUESTS, ahead

_PREFIX = ".catalog-tmp-"
_IN_USE = (5, 32, 33)  # Windows' codes: access denied, a sharing violation, a lock violation.
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6)


def temporary_beside(target: Path) -> Path:
    """A fresh name in the target's folder. It ends as the target does, since formats go by extension."""
    if os.path.islink(target) or not (target.is_absolute() and os.path.isdir(target.parent)):
        target = Path(os.path.realpath(target))
        target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(temporary_name(target.name))


def temporary_name(name: str) -> str:
    return f"{_PREFIX}{os.urandom(6).hex()}-{name[-40:]}"


def is_temporary(name: str) -> bool:
    return name.startswith(_PREFIX)


def clear_leftovers(folder: Path) -> None:
    """Remove what killed writers left. Call it only while holding the lock."""
    for leftover in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            discard(leftover)


def discard(temporary: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if temporary.is_dir() and not temporary.is_symlink():
        import shutil

        shutil.rmtree(temporary, ignore_errors=True)
    else:
        temporary.unlink(missing_ok=True)


def promote(temporary: Path, target: Path) -> None:
    """Sync a finished file and rename it over the target, which keeps its permissions and links to it."""
    _sync(temporary)
    with suppress(FileNotFoundError):
        temporary.chmod(stat.S_IMODE(target.stat().st_mode))
    replace(temporary, os.path.realpath(target) if os.path.islink(target) else target)


def _sync(path: str | Path) -> None:
    with open(path, "rb+", buffering=0) as file:
        os.fsync(file.fileno())


def replace(origin: str | Path, target: str | Path) -> None:
    """Windows refuses while either file is open elsewhere, which for a virus scanner is only a moment."""
    for pause in (*_PAUSES, None):
        try:
            os.replace(origin, target)
            break
        except OSError as failure:
            if getattr(failure, "winerror", None) not in _IN_USE:
                raise
            if pause is None:
                reason = "it is open in another program, or read-only; close it there and try again"
                raise PermissionError(failure.errno, reason, os.fspath(target)) from failure
            time.sleep(pause)


def promote_folder(temporary: Path, target: Path) -> bool:
    """Swap a finished folder with the target in one step. False if this system or disk cannot."""
    files = (os.path.join(folder, name) for folder, _, names in os.walk(temporary) for name in names)
    list(ahead(_sync, files, REQUESTS))  # A disk takes several at once in the time of one.
    if (target := Path(os.path.realpath(target))).exists():
        temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        return _exchange(os.fsencode(temporary), os.fsencode(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    replace(temporary, target)
    return True


def _exchange(one: bytes, other: bytes) -> bool:
    import ctypes

    library = ctypes.CDLL(None) if os.name == "posix" else None
    here, swap = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS.
    if rename := getattr(library, "renameat2", None):
        return bool(rename(here, one, here, other, swap) == 0)
    rename = getattr(library, "renamex_np", None)
    return bool(rename and rename(one, other, swap) == 0)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write; it becomes the target if the block ends without an exception."""
    temporary = temporary_beside(target)
    try:
        yield temporary
        promote(temporary, target)
    finally:
        with suppress(OSError):  # That would hide why the write failed.
            temporary.unlink()


def write_bytes(target: Path, content: bytes) -> None:
    with replacing(target) as temporary:
        temporary.write_bytes(content)

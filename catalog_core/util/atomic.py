"""Replacing a file so that it is always whole: the old one or the new one."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".catalog-tmp-"


def temporary_beside(target: Path) -> Path:
    """A fresh name in the target's folder. It ends as the target does, since formats go by extension."""
    target = Path(os.path.realpath(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f"{_PREFIX}{os.urandom(6).hex()}-{target.name[-40:]}")


def is_temporary(name: str) -> bool:
    return name.startswith(_PREFIX)


def clear_leftovers(folder: Path) -> None:
    """Remove what killed writers left. Call it only while holding the lock."""
    for leftover in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            leftover.unlink()


def promote(temporary: Path, target: Path) -> None:
    """Sync a finished file and rename it over the target, which keeps its permissions and links to it."""
    with temporary.open("rb+") as file:
        os.fsync(file.fileno())
    with suppress(FileNotFoundError):
        temporary.chmod(stat.S_IMODE(target.stat().st_mode))
    temporary.replace(os.path.realpath(target))


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write; it becomes the target if the block ends without an exception."""
    temporary = temporary_beside(target)
    try:
        yield temporary
        promote(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(target: Path, content: bytes) -> None:
    with replacing(target) as temporary:
        temporary.write_bytes(content)

"""The `.catalog/` folder, which is trusted only in the checkout that made it."""

import os
from pathlib import Path

_SEAL = "seal"


def open_home(root: Path) -> Path | None:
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

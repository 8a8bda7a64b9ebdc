"""Telling local paths from URLs, and giving each one spelling."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from catalog_core.store import atomic

_URL = re.compile(r"[A-Za-z][\w+.-]+(?:://|::)")
_FILE_URL = re.compile(r"(?:file|local)://(?:localhost(?=/))?", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)([^/:@]*):(?!\d+/).*@")


def is_remote(location: str) -> bool:
    return bool(_URL.match(location)) and not _FILE_URL.match(location)


def local_location(location: str, root: Path) -> str:
    """A POSIX path: from the project's root if it lies inside, and absolute otherwise."""
    if url := _FILE_URL.match(location):
        location = unquote(location[url.end() :])
        location = location.removeprefix("/") if os.path.splitdrive(location[1:])[0] else location
    path = os.path.normpath(os.path.join(root, os.path.expanduser(location)))
    return path.removeprefix(os.path.join(root, "")).replace(os.sep, "/")


@contextmanager
def scratch_file(name: str) -> Iterator[Path]:
    """A path in the system's temporary folder, out of other users' sight. It ends as the name does."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="catalog-") as folder:
        yield atomic.temporary_beside(Path(folder, name))


def without_password(url: str) -> str:
    return _LOGIN.sub(r"\1@", url, count=1)

"""Temporary files that outlive the call that made them. Import it only when one is needed."""

import hashlib
import os
import shutil
import tempfile
import weakref
from pathlib import Path

_kept: dict[bytes, Path] = {}


def temporary_folder(owner: object) -> Path:
    """It is deleted when its owner is collected, or else when this process ends, and never by a fork."""
    folder, process = Path(tempfile.mkdtemp(prefix="catalog-")), os.getpid()

    def delete() -> None:
        if os.getpid() == process:
            shutil.rmtree(folder, ignore_errors=True)

    weakref.finalize(owner, delete)
    return folder


def lasting(temporary: Path) -> Path:
    """Keep a file or a folder until this process ends, since nothing tells when a path's last use is over.

    It is moved, unless an equal one is kept already.
    """
    mark = _digest(temporary)
    if (kept := _kept.get(mark)) is None or _digest(kept) != mark:
        kept = _kept[mark] = Path(shutil.move(temporary, temporary_folder(lasting)))
    return kept


def _digest(top: Path) -> bytes:
    found = []
    for path in filter(Path.exists, [top, *sorted(top.rglob("*"))]):
        found.append(str(path.relative_to(top.parent)))
        if path.is_file():
            with path.open("rb") as file:
                found.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashlib.sha256(ascii(found).encode()).digest()

"""The files of a `folder` dataset: copied in, copied out, and packed as one file for the shared cache."""

import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from catalog_core.model.findings import error
from catalog_core.storage.base import DataFile, Storage
from catalog_core.util.threads import REQUESTS, ahead


def local_folder(storage: Storage, files: Sequence[DataFile]) -> Path | None:
    path = storage.source(files[0]).path
    return path and path.parents[files[0].name.count("/")]


def download(storage: Storage, files: Sequence[DataFile], folder: Path) -> Path:
    def fetch(file: DataFile) -> None:
        if not (target := (folder / file.name).resolve()).is_relative_to(folder.resolve()):
            raise error("wrong-layout", f"the name of '{file.location}' leads out of its folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        with storage.source(file).open() as remote, target.open("wb") as local:
            shutil.copyfileobj(remote, local)

    list(ahead(fetch, files, REQUESTS))
    return folder


def pack(storage: Storage, files: Sequence[DataFile], target: Path) -> None:
    """Equal names and contents give equal bytes."""
    with zipfile.ZipFile(target, "w") as archive:
        for file in files:
            member = zipfile.ZipInfo(file.name)
            with storage.source(file).open() as source, archive.open(member, "w", force_zip64=True) as packed:
                shutil.copyfileobj(source, packed, 1 << 20)


def unpack(packed: Path, folder: Path) -> bool:
    """Whether it could be done. zipfile keeps every name inside the folder."""
    try:
        with zipfile.ZipFile(packed) as archive:
            archive.extractall(folder)
    except (zipfile.BadZipFile, OSError):
        return False
    return folder.is_dir()

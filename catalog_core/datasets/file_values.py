"""A path that is given in place of a value: the file there is finished, and is stored as it is."""

import shutil
from pathlib import Path
from typing import Any

from catalog_core.formats.registry import format_for
from catalog_core.formats.seam import Source
from catalog_core.formats.streams import compression_of
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.storage.base import StagedFile, Storage
from catalog_core.storage.folders import files_below

# A path may be the very value that these are to hold.
_HOLD_ANY_VALUE = ("pickle", "json")
# Their endings say little about what a file holds.
_LOOSE = ("text", "file", None)


def is_finished(dataset: Dataset, value: Any) -> bool:
    if not isinstance(value, Path) or dataset.is_in_table_store or dataset.is_kedro_managed:
        return False
    return value.is_file() or not (dataset.format in _HOLD_ANY_VALUE or dataset.library == "kedro")


def copy_finished(storage: Storage, staged: StagedFile, path: Path, key: Key) -> None:
    """The user's file stays where it is."""
    dataset = storage.dataset
    kind = "folder" if dataset.format == "folder" else "file"
    if not (path.is_dir() if kind == "folder" else path.is_file()):
        raise _unusable(dataset, path, f"is not a {kind}" if path.exists() else "does not exist")
    if kind == "folder":
        _copy_folder(dataset, path, staged.path)
        return
    if storage.declared_mode(key) == "append":
        message = f"'{dataset.name}' adds rows to its file, which the file '{path}' would replace"
        raise error("unwritable-value", message, hint="give a table, or use `write: append`")
    found = format_for(path.name)
    usual = (dataset.format, format_for(staged.path.name), *_LOOSE)
    if dataset.format not in _LOOSE and found not in usual:
        message = f"'{path}' is a {found} file, but '{dataset.name}' is stored as {dataset.format}"
        raise error("unwritable-value", message, hint="give its content, or change the dataset's type")
    # Parquet compresses within the file, whatever its name, and a library may go by the content.
    if found and dataset.format not in ("file", "parquet") and not dataset.library:
        given, needed = (compression_of(each.name, dataset.options_for(key)) for each in (path, staged.path))
        if given != needed:
            fault = f"has {given or 'no'} compression, where {needed or 'none'} is needed"
            raise _unusable(dataset, path, fault)
    shutil.copyfile(path, staged.path)
    # A table is read by the caller, and loading a pickle would run its code.
    if not (staged.format.holds_tables or dataset.library or dataset.format == "pickle"):
        copy = Source(storage.location(key), lambda: staged.path.open("rb"), staged.path)
        staged.format.load(copy, dataset.options_for(key))


def _copy_folder(dataset: Dataset, folder: Path, target: Path) -> None:
    """Links are followed. No store but a disk could keep one, or a folder without files."""
    if not (files := files_below(folder)):
        raise _unusable(dataset, folder, "holds no files")
    for file in files:
        if file.kind == "broken link":
            raise _unusable(dataset, folder, f"its '{file.name}' is a link to a file that is not there")
        (target / file.name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / file.name, target / file.name)


def _unusable(dataset: Dataset, path: Path, fault: str) -> CatalogError:
    return error("unwritable-value", f"'{path}' was given for '{dataset.name}', but {fault}")

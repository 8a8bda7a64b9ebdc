"""A path that is given in place of a value: the file there is finished, and is stored as it is."""

import shutil
from pathlib import Path
from typing import Any

from catalog_core.formats.registry import format_for
from catalog_core.formats.seam import Source
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import error
from catalog_core.model.partitioning import Key
from catalog_core.storage.base import StagedFile, Storage

# A path may be the very value that these are to hold.
_HOLD_ANY_VALUE = ("pickle", "json", None)
# Their endings say little about what a file holds.
_LOOSE = ("text", "file", None)


def is_finished(dataset: Dataset, value: Any) -> bool:
    if not isinstance(value, Path) or dataset.is_in_table_store or dataset.is_kedro_managed:
        return False
    return dataset.format not in _HOLD_ANY_VALUE or value.is_file()


def copy_finished(storage: Storage, staged: StagedFile, path: Path, key: Key) -> None:
    """The user's file stays where it is."""
    dataset = storage.dataset
    if not path.is_file():
        fault = "is not a file" if path.exists() else "does not exist"
        raise error("unwritable-value", f"'{path}' was given for '{dataset.name}', but {fault}")
    if storage.declared_mode(key) == "append":
        message = f"'{dataset.name}' adds rows to its file, which the file '{path}' would replace"
        raise error("unwritable-value", message, hint="give a table, or use `write: append`")
    found = format_for(path.name)
    usual = (dataset.format, format_for(staged.path.name), *_LOOSE)
    if dataset.format not in _LOOSE and found not in usual:
        message = f"'{path}' is a {found} file, but '{dataset.name}' is stored as {dataset.format}"
        raise error("unwritable-value", message, hint="give its content, or change the dataset's type")
    shutil.copyfile(path, staged.path)
    # A table is read by the caller, and loading a pickle would run its code.
    if not (staged.format.holds_tables or dataset.library or dataset.format == "pickle"):
        copy = Source(storage.location(key), lambda: staged.path.open("rb"), staged.path)
        staged.format.load(copy, dataset.options_for(key))

"""Refusing a write that would destroy what a file holds besides the dataset: sheets, members, rows, columns.

The rest is not carried over, since that cannot be exact: another sheet's formulas would keep stale values.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from catalog_core.datasets.load import load_partition
from catalog_core.formats import streams
from catalog_core.formats.csv.selection import PARTIAL, SELECTING, selection_of
from catalog_core.formats.header import has_header, rows_above_header
from catalog_core.formats.library import BY_PIECES, innermost_entry, library_arguments, load_with_library
from catalog_core.formats.seam import LINE, Format, Options, Source
from catalog_core.inference.options import ReadOptions, save_options
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.storage.base import DataFile, Storage
from catalog_core.util.text import listed

# The `load_args` with which pandas, polars and the libraries behind Kedro's classes read a part of a file.
_SELECTING = (
    *("usecols", "columns", "nrows", "n_rows", "filters", "where", "start", "stop"),
    *("skiprows", "skip_rows", "skip_lines", "skip_rows_after_header", "skipfooter"),
    *("xpath", "layer", "group", "bbox", "rows", "drop_variables"),
)
_TAR = re.compile(r"\.tar(\.\w+)?$")


def refuse_destroying(storage: Storage, key: Key, staged: Path, *, finished: bool = False) -> None:
    """Raise if the `staged` file would replace more than the dataset. Most datasets need no look at it."""
    dataset = storage.dataset
    if dataset.is_in_table_store or not (checks := _checks(storage, key)):
        return
    if not (files := storage.files([key] if key else None)):
        return
    for check in checks:
        if finished and check is _skipped:  # It is read by the same options, so it brings its own such rows.
            continue
        if rest := check(storage, files, staged):
            message = (
                f"'{dataset.name}' is only a part of '{files[0].location}', so writing it would lose {rest}"
            )
            hint = "write it to a file of its own; if the rest is not needed, delete the file first"
            raise error("wrong-layout", message, hint=hint)


def _checks(storage: Storage, key: Key) -> list[Callable[[Storage, list[DataFile], Path], str | None]]:
    """Each says what else the file holds, if anything."""
    dataset, name = storage.dataset, storage.location(key).lower()
    options = _load_args(dataset, key)
    packing = streams.compression_of(name, options)  # pandas also takes a mapping with the method.
    is_packed = packing in ("zip", "tar") or isinstance(packing, dict) or _TAR.search(name)
    applies = {
        _other_sheets: dataset.format == "excel",
        _other_members: is_packed and dataset.format not in ("file", "folder", None),
        _other_keys: _is_hdf(dataset),
        _skipped: dataset.library is None and (options.get("skiprows") or rows_above_header(options)),
        _unselected: selection_of(dataset, key, PARTIAL),
        _unread: _selecting(dataset, key) and storage.declared_mode(key) != "append",
    }
    return [check for check, does in applies.items() if does]


def _load_args(dataset: Dataset, key: Key) -> Options:
    return {**(innermost_entry(dataset).get("load_args") or {}), **dataset.options_for(key)}


def _other_sheets(storage: Storage, files: list[DataFile], staged: Path) -> str | None:
    from catalog_core.formats.excel.reader import sheet_names

    dataset, key = storage.dataset, files[0].key
    old = sheet_names(storage.source(files[0]))
    read = _load_args(dataset, key).get("sheet_name", 0)
    saved = {**(innermost_entry(dataset).get("save_args") or {}), **dataset.options_for(key, "save_args")}
    reads_all = read is None and dataset.library is not None
    if reads_all or (len(old) == 1 and read in (0, "0") and "sheet_name" not in saved):
        return None
    own = sheet_names(_source(staged)) if staged.exists() else []
    others = [name for name in old if name not in (*own, *(read if isinstance(read, list) else ()))]
    return _named("sheet", others)


def _other_members(storage: Storage, files: list[DataFile], staged: Path) -> str | None:
    import tarfile
    import zipfile

    names = []
    with storage.source(files[0]).open() as file:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as packed:
                names = [each.filename for each in streams.zip_members(packed)]
        elif file.seek(0) == 0 and tarfile.is_tarfile(file):
            with tarfile.open(fileobj=file) as tar:
                names = [each.name for each in tar if each.isfile()]
    return _named("file", names) if len(names) > 1 else None


def _is_hdf(dataset: Dataset) -> bool:
    entry = innermost_entry(dataset)
    return entry.get("file_format") == "hdf" or str(entry["type"]).lower().endswith("hdfdataset")


def _other_keys(storage: Storage, files: list[DataFile], staged: Path) -> str | None:
    import pandas as pd

    current = load_partition(storage.dataset, storage.root, storage, files[0].key, files, "path")
    try:
        with pd.HDFStore(current, "r") as old, pd.HDFStore(staged, "r") as new:
            own = tuple(f"{name}/" for name in new)
            # What other libraries wrote has no key in pandas' sense.
            leaves = (node._v_pathname for node in old.root._f_walknodes("Leaf"))
            others = [name for name in leaves if not name.startswith(own)]
            return _named("key", [name for name in old if name not in new] or others)
    except RuntimeError:  # The file is not HDF5, so it has no keys.
        return None


def _skipped(storage: Storage, files: list[DataFile], staged: Path) -> str | None:
    """The rows that our own readers skip. A title is no row, and is not kept."""
    format, options = storage.format, _reading_all(storage.dataset, files[0].key)
    unskipped = {name: each for name, each in options.items() if name not in ("skiprows", "header")}
    read, old = (_shape(format, storage.source(files[0]), each) for each in (options, unskipped))
    new = _shape(format, _source(staged), save_options(format, storage.dataset, files[0].key) | {"header": 0})
    # A file that we wrote starts with its header, and is read whole whatever the options say.
    is_ours = old and new and old[0] == new[0] and not (read and read[0] == old[0])
    return None if is_ours or (old and read == old) else "the rows that its `load_args` skip"


def _unselected(storage: Storage, files: list[DataFile], staged: Path) -> str | None:
    """What `usecols` and `nrows` keep from our own reader. A column that is written anew is not lost."""
    dataset, format, key, source = storage.dataset, storage.format, files[0].key, storage.source(files[0])
    selection, options = selection_of(dataset, key, PARTIAL), _reading_all(dataset, key)
    as_ours = save_options(format, dataset, key) | {"header": 0} if has_header(options) else options
    old, new = (_shape(format, each, as_ours) for each in (source, _source(staged)))
    if not (old and new and old[0] == new[0]):
        old = _shape(format, source, options)
    if old is None:
        return f"what {listed(selection)} under `load_args` may leave out"
    if old[1] > selection.get("nrows", old[1]):
        return "the rows that 'nrows' under `load_args` leaves out"
    used = selection.get("usecols") or old[0]
    unread = (name for at, name in enumerate(old[0]) if name not in used and at not in used)
    return _named("column", [name for name in unread if not new or name not in new[0]])


def _reading_all(dataset: Dataset, key: Key) -> Options:
    return {name: each for name, each in dataset.options_for(key).items() if name not in SELECTING}


def _shape(format: Format, source: Source, options: Options) -> tuple[list[str], int] | None:
    """The columns and the number of rows; None if the file cannot be read so."""
    from catalog_core.inference.collect import raw_batches

    names, rows = [], 0
    try:
        for batch in raw_batches(format, source, ReadOptions(options, {}, None)):
            names, rows = [name for name in batch.schema.names if name != LINE], rows + batch.num_rows
    except CatalogError:
        return None
    return names, rows


def _source(path: Path) -> Source:
    return Source(path.name, lambda: path.open("rb"), path)


def _selecting(dataset: Dataset, key: Key) -> list[str]:
    """The options with which a library reads a part of the file."""
    if dataset.library is None:
        return []
    options = _load_args(dataset, key)
    found = [name for name in _SELECTING if options.get(name) is not None]
    found += ["header"] if type(options.get("header")) is int and options["header"] else []
    # The lines that pandas leaves blank above a sheet's table are no loss.
    blank = dataset.options_for(key, "save_args").get("startrow", 0)
    return [name for name in found if name not in ("skiprows", "header") or options[name] != blank]


def _unread(storage: Storage, files: list[DataFile], staged: Path) -> str | None:
    """The file is loaded with and without the options. A column that is written anew is not lost."""
    dataset, key = storage.dataset, files[0].key
    selecting = _selecting(dataset, key)
    unknown = f"what {listed(selecting)} under `load_args` may leave out"
    if dataset.library == "kedro":
        return unknown
    part, whole = (_without(dataset, key, *names) for names in (BY_PIECES, (*BY_PIECES, *selecting)))
    try:
        read, old = (load_partition(each, storage.root, storage, key, files, None) for each in (part, whole))
        new = load_with_library(whole, staged, library_arguments(whole, key, "load_args"))
    except CatalogError:
        return unknown
    read, old, new = (each if isinstance(each, dict) else {None: each} for each in (read, old, new))
    for sheet, frame in old.items():
        if len(frame) > len(read[sheet]):
            return f"the rows that {listed(selecting)} under `load_args` leaves out"
        kept = {*_columns(read[sheet]), *_columns(new.get(sheet))}
        if lost := [name for name in _columns(frame) if name not in kept]:
            return _named("column", lost)
    return None


def _without(dataset: Dataset, key: Key, *names: str) -> Dataset:
    options = {name: each for name, each in dataset.options_for(key).items() if name not in names}
    return replace(dataset, load_args=options, members={})


def _columns(frame: Any) -> list[str]:
    labels = getattr(getattr(frame, "index", None), "names", ())
    return [str(name) for name in (*labels, *getattr(frame, "columns", ())) if name is not None]


def _named(what: str, names: list[str]) -> str | None:
    return f"the {what}{'s' * (len(names) > 1)} {listed(names)}" if names else None

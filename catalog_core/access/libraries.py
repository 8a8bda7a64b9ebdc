"""Kedro's `pandas.*` and `polars.*` types, which go through that library with their arguments."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

from catalog_core.access.frames import convert, is_frame, kind_of
from catalog_core.access.kedro import class_of, own_entry
from catalog_core.access.located import copy_current
from catalog_core.formats.storage.base import Storage
from catalog_core.model.dataset import Dataset
from catalog_core.model.extras import require
from catalog_core.model.finding import CatalogError, error

# What Kedro's classes pass unless they are told otherwise.
_WITHOUT_INDEX = ("csv", "excel", "xml")
_POLARS_NAMES = {"jsonl": "ndjson", "feather": "ipc"}
# Kedro takes these out, since the dataset opens the file.
_NOT_PASSED = ("storage_options",)


def load(dataset: Dataset, path: Path, key: str | None) -> Any:
    library, kind = require(dataset.loader or "", "polars"), _kind(dataset)
    arguments = _arguments(dataset, key, "load_args")
    verb = "scan" if class_of(dataset).lower().endswith("lazypolarsdataset") else "read"
    if kind == "excel" and dataset.loader == "pandas" and arguments.get("engine", "openpyxl") == "openpyxl":
        # Kedro's choice, where it is installed and reads the file.
        is_usable = find_spec("openpyxl") and path.suffix.lower() in (".xlsx", ".xlsm")
        arguments["engine"] = "openpyxl" if is_usable else "calamine"
    if dataset.loader == "polars" and kind in ("csv", "parquet") and path.is_file():
        arguments.setdefault("glob", False)
    with _failing(dataset, "unreadable-data", "load"):
        return getattr(library, f"{verb}_{kind}")(path, **arguments)


def save(storage: Storage, value: Any, path: Path, key: str | None, inputs: Any) -> None:
    dataset = storage.dataset
    kind, arguments = _kind(dataset), _arguments(dataset, key, "save_args")
    if "partition_cols" in arguments:
        raise error("unwritable-value", f"'{dataset.name}' is one file, so it takes no `partition_cols`")
    if dataset.loader == "pandas" and kind in _WITHOUT_INDEX and "file_format" not in own_entry(dataset):
        arguments.setdefault("index", False)
    if str(arguments.get("mode")).startswith("a"):
        copy_current(storage, key, path)
    with _failing(dataset, "unwritable-value", "save"):
        if dataset.loader == "polars":
            getattr(_frame(value, "polars", inputs).lazy().collect(), f"write_{kind}")(path, **arguments)
        elif kind == "excel":
            _save_workbook(value, path, arguments, inputs)
        else:
            getattr(_frame(value, "pandas", inputs), f"to_{kind}")(path, **arguments)


def _save_workbook(value: Any, path: Path, arguments: dict[str, Any], inputs: Any) -> None:
    """A mapping of frames is a sheet for each."""
    import pandas as pd

    # This engine refuses to append, so no sheet is lost.
    writer = {**arguments.pop("writer", {}), "engine": "xlsxwriter"}
    arguments.pop("engine", None)
    writer["engine_kwargs"] = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
    name = arguments.pop("sheet_name", "Sheet1")
    sheets = value if isinstance(value, Mapping) and all(map(is_frame, value.values())) else {name: value}
    # On a full disk XlsxWriter leaves its archive open, which prints a traceback when it is collected.
    with pd.ExcelWriter(archive := BytesIO(), **writer) as workbook:
        for name, sheet in sheets.items():
            _frame(sheet, "pandas", inputs).to_excel(workbook, sheet_name=name, **arguments)
    path.write_bytes(archive.getbuffer())


def _frame(value: Any, library: str, inputs: Any) -> Any:
    from catalog_core.access.arrow import as_table

    return value if kind_of(value) == library else convert(as_table(value, inputs), library)


def _kind(dataset: Dataset) -> str:
    """The word in the library's `read_...` and `to_...`."""
    named = class_of(dataset).rpartition(".")[2].lower().removesuffix("dataset")
    kind = str(own_entry(dataset).get("file_format") or named).lower()
    kind = dataset.format or kind if kind in ("generic", "eagerpolars", "lazypolars") else kind
    return _POLARS_NAMES.get(kind, kind) if dataset.loader == "polars" else kind


def _arguments(dataset: Dataset, key: str | None, which: str) -> dict[str, Any]:
    arguments = {
        name: each for name, each in dataset.options_for(key, which).items() if name not in _NOT_PASSED
    }
    opening = dataset.fs_args.get(f"open_args_{which.removesuffix('_args')}") or {}
    if dataset.loader == "pandas" and _kind(dataset) in ("csv", "json"):
        if "encoding" in opening and (_kind(dataset), which) != ("json", "save_args"):
            arguments.setdefault("encoding", opening["encoding"])
        if str(opening.get("mode")).startswith("a"):
            arguments.setdefault("mode", "a")
    if dataset.loader == "pandas" and _kind(dataset) == "hdf":
        arguments.setdefault("key", own_entry(dataset).get("key"))
    return arguments


@contextmanager
def _failing(dataset: Dataset, rule: str, verb: str) -> Iterator[None]:
    try:
        yield
    except (CatalogError, OSError):
        raise
    except Exception as failure:
        # A TypeError is about an argument. Any other message may quote a cell.
        told = isinstance(failure, TypeError | ImportError | AttributeError | UnicodeError)
        reason = str(failure) if told else type(failure).__name__
        message = f"{dataset.loader} cannot {verb} '{dataset.name}': {reason}"
        raise error(rule, message, hint=f"see its `{verb}_args`", cells=(str(failure),)) from failure

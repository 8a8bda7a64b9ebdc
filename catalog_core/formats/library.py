"""The call to pandas or polars that a Kedro entry stands for."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.model.rules import Rule
from catalog_core.util.extras import require

_LIBRARY_CLASS = re.compile(
    r"(?:kedro_datasets\.|kedro\.extras\.datasets\.)?(pandas|polars)\.(\w+\.)?"
    r"(CSV|Parquet|Excel|JSON|Generic|EagerPolars|LazyPolars)Data[sS]et"
)
BY_PIECES = ("chunksize", "iterator")
_POLARS_NAMES = {"jsonl": "ndjson", "feather": "ipc"}
# Kedro takes these out, since the dataset opens the file.
_NOT_PASSED = ("storage_options",)


def class_of(dataset: Dataset) -> str:
    """The class that reads one file: for a partitioned dataset, the one inside."""
    return str(own_entry(dataset)["type"])


def own_entry(dataset: Dataset) -> dict[str, Any]:
    """The type and constructor's keys for one file."""
    inner = dataset.options.get("dataset", dataset.options.get("data_set")) if dataset.partitioning else None
    if inner is None:
        return {**dataset.options, "type": dataset.type}
    return dict(inner) if isinstance(inner, Mapping) else {"type": inner}


def innermost_entry(dataset: Dataset) -> Mapping[str, Any]:
    """As `own_entry`, inside any wrappers."""
    entry: Mapping[str, Any] = own_entry(dataset)
    while isinstance(inner := entry.get("dataset", entry.get("data_set")), Mapping) and "type" in inner:
        entry = inner
    return entry


def loaded_by_library(dataset: Dataset) -> Dataset | None:
    """The dataset, or the entry that it wraps, if its class only hands a file to pandas or polars."""
    if dataset.library != "kedro":
        return dataset if dataset.library else None
    entry = innermost_entry(dataset)
    if found := _LIBRARY_CLASS.fullmatch(str(entry["type"])):
        return replace(dataset, type=found[0], loader=found[1], options=entry)
    return None


def load_with_library(dataset: Dataset, path: Path, arguments: Mapping[str, Any]) -> Any:
    library, kind = require(dataset.loader or "", "polars"), library_kind(dataset)
    arguments = dict(arguments)
    verb = "scan" if class_of(dataset).lower().endswith("lazypolarsdataset") else "read"
    if kind == "excel" and dataset.loader == "pandas" and arguments.get("engine", "openpyxl") == "openpyxl":
        # Kedro's choice, where it is installed and reads the file.
        is_usable = find_spec("openpyxl") and path.suffix.lower() in (".xlsx", ".xlsm")
        arguments["engine"] = "openpyxl" if is_usable else "calamine"
    if dataset.loader == "polars" and kind in ("csv", "parquet") and path.is_file():
        arguments.setdefault("glob", False)
    with library_errors(dataset, "unreadable-data", "load"):
        return getattr(library, f"{verb}_{kind}")(path, **arguments)


def library_kind(dataset: Dataset) -> str:
    """The word in the library's `read_...` and `to_...`."""
    named = class_of(dataset).rpartition(".")[2].lower().removesuffix("dataset")
    kind = str(own_entry(dataset).get("file_format") or named).lower()
    kind = dataset.format or kind if kind in ("generic", "eagerpolars", "lazypolars") else kind
    return _POLARS_NAMES.get(kind, kind) if dataset.loader == "polars" else kind


def library_arguments(dataset: Dataset, key: Key, which: str) -> dict[str, Any]:
    arguments = {
        name: each for name, each in dataset.options_for(key, which).items() if name not in _NOT_PASSED
    }
    files = own_entry(dataset).get("fs_args") or dataset.fs_args
    opening = files.get(f"open_args_{which.removesuffix('_args')}") or {}
    if dataset.loader == "pandas" and library_kind(dataset) in ("csv", "json"):
        if "encoding" in opening and (library_kind(dataset), which) != ("json", "save_args"):
            arguments.setdefault("encoding", opening["encoding"])
        if str(opening.get("mode")).startswith("a"):
            arguments.setdefault("mode", "a")
    if dataset.loader == "pandas" and library_kind(dataset) == "hdf":
        arguments.setdefault("key", own_entry(dataset).get("key"))
    return arguments


@contextmanager
def library_errors(dataset: Dataset, rule: Rule, verb: str) -> Iterator[None]:
    try:
        yield
    except (CatalogError, OSError):
        raise
    except Exception as failure:
        # A TypeError is about an argument. Any other message may quote a cell.
        told = isinstance(failure, TypeError | ImportError | AttributeError | UnicodeError)
        reason = str(failure) if told else type(failure).__name__
        message = f"{dataset.loader} cannot {verb} '{dataset.name}': {reason}"
        words = set(re.findall(r"\w+", str(failure)))
        blamed = next((f"`{name}` in " for name in getattr(dataset, f"{verb}_args") if name in words), "")
        raise error(rule, message, hint=f"see {blamed}its `{verb}_args`", cells=(str(failure),)) from failure

"""Where and in what format a Kedro class keeps its data, as far as its entry tells."""

import posixpath
from functools import cache
from typing import Any

from catalog_core.config import kedro
from catalog_core.formats.registry import BUILT_IN, format_for
from catalog_core.model.partitioning import Partitioning


def class_storage(type: str, keys: dict[str, Any]) -> dict[str, Any]:
    """The fields of a dataset that follow from its Kedro class."""
    name = kedro.class_name(type)
    inner = keys.get("dataset", keys.get("data_set"))
    inner = {"type": inner} if isinstance(inner, str) else inner or {}
    if "type" in inner and "path" in keys and name.endswith(kedro.PARTITIONED):
        return _partitioned(keys, inner)
    if "type" in inner and "filepath" in inner and "filepath" not in keys:
        wrapped: dict[str, Any] = {
            "format": _kind(kedro.class_name(inner["type"]), inner, inner["filepath"]).format
        }
        if isinstance(inner.get("load_args"), dict) and "load_args" not in keys:
            wrapped["load_args"] = inner["load_args"]
        versioned = True in (inner.get("versioned"), keys.get("versioned"))
        return {**wrapped, "loader": "kedro", "filepath": inner["filepath"], "versioned": versioned}
    filepath = keys.get("filepath", keys.get("path"))
    format, loader = _kind(name, keys, filepath)
    found = {"format": format, "loader": loader, "filepath": filepath}
    return found | {"versioned": True} if name in kedro.ALWAYS_VERSIONED else found


def _partitioned(keys: dict[str, Any], inner: dict[str, Any]) -> dict[str, Any]:
    """The outer `load_args` are for listing the folder; those of the inner dataset read the files."""
    filepath = f"{keys['path'].rstrip('/')}/{{key}}{keys.get('filename_suffix', '')}"
    format, loader = _kind(kedro.class_name(inner["type"]), inner, filepath)
    found: dict[str, Any] = {
        "format": format,
        "loader": loader,
        "filepath": filepath,
        "partitioning": Partitioning(("key",)),
        "versioned": True in (inner.get("versioned"), keys.get("versioned")),
    }
    return found | {
        key: inner[key] if isinstance(inner.get(key), dict) else {} for key in ("load_args", "save_args")
    }


def _kind(name: str, keys: dict[str, Any], filepath: str | None) -> kedro.KedroClass:
    known = kedro.CLASSES.get(name)
    options = keys.get("load_args")
    if name == "pandas.JSONDataset" and isinstance(options, dict) and options.get("lines") is True:
        return kedro.KedroClass("jsonl", "pandas")
    if known and keys.get("backend", "pickle") == "pickle":
        return known
    named = str(keys.get("file_format", "parquet" if name.startswith("spark.SparkDataset") else "")).lower()
    if not filepath:
        format = None
    elif named:
        format = named if named in (*BUILT_IN, "delta") else _format_of(f".{named}")
        # Spark writes a folder of parts, and its JSON has a record on each line.
        format = "jsonl" if format == "json" and name.startswith("spark.") else format
    else:
        format = _format_of(".".join(["", *posixpath.basename(filepath).split(".")[1:][-2:]]))
    return kedro.KedroClass(format, kedro.BY_FILE_FORMAT.get(name, "kedro"))


@cache
def _format_of(ending: str) -> str | None:
    return format_for(f"file{ending}") if ending else None

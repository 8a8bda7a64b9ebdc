"""From an entry's type and keys to how and where its data is stored."""

import posixpath
import re
from functools import cache
from typing import Any

from catalog_core.config import kedro
from catalog_core.config.factories import FIELD
from catalog_core.formats.registry import BUILT_IN, format_for, get_format

_SPECIAL = re.compile(r"\{(?P<literal>\{\w+\}|\*)\}|(?<!\$)\{(?P<name>\w+)\}|\*+")
_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:/|[\w+.-]+://|dbfs:")


def class_storage(type: str, keys: dict[str, Any]) -> dict[str, Any]:
    """The fields of a dataset that follow from its Kedro class."""
    name = kedro.class_name(type)
    inner = keys.get("dataset", keys.get("data_set"))
    inner = {"type": inner} if isinstance(inner, str) else inner or {}
    if "type" in inner and "path" in keys and name.endswith(kedro.PARTITIONED):
        return _partitioned(keys, inner)
    if "type" in inner and "filepath" in inner and "filepath" not in keys:
        wrapped = {"format": _kind(kedro.class_name(inner["type"]), inner, inner["filepath"]).format}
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
    found: dict[str, Any] = {"format": format, "loader": loader, "filepath": filepath, "placeholder": "key"}
    return found | {
        key: inner[key] if isinstance(inner.get(key), dict) else {} for key in ("load_args", "save_args")
    }


def _kind(name: str, keys: dict[str, Any], filepath: str | None) -> kedro.Kind:
    known = kedro.CLASSES.get(name)
    options = keys.get("load_args")
    if name == "pandas.JSONDataset" and isinstance(options, dict) and options.get("lines") is True:
        return kedro.Kind("jsonl", "pandas")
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
    return kedro.Kind(format, kedro.BY_FILE_FORMAT.get(name, "kedro"))


@cache
def _format_of(ending: str) -> str | None:
    return format_for(f"file{ending}") if ending else None


def default_filepath(name: str, format: str) -> str:
    ending = "" if format == "delta" else next(iter(get_format(format).extensions), "")
    return f"data/{name.partition('@')[0].replace('.', '/')}{ending}"


def with_placeholders(filepath: str, name: str) -> tuple[str, list[str]]:
    """The path without its escapes, and the placeholders of a collection. One in `name` is a factory's."""
    if "{" not in filepath and "*" not in filepath:
        return filepath, []
    factory, found = {field[1] for field in FIELD.finditer(name)}, []

    def spelt(special: re.Match[str]) -> str:
        if special["literal"] or special["name"] in factory:
            return special["literal"] or special[0]
        found.append(special["name"] or "key")
        return f"{{{found[-1]}}}"

    return _SPECIAL.sub(spelt, filepath), found


def escaped(path: str) -> str:
    """The filepath that stands for just this file."""
    return re.sub(r"(?<!\$)\{\w+\}|\*", r"{\g<0>}", path).replace("${", "\\${")


def is_relative(filepath: str) -> bool:
    return not _ABSOLUTE.match(filepath.replace("\\", "/"))


def located(filepath: str, root: str | None) -> str:
    """Under the root if it is relative, with forward slashes and without `.` and `..`."""
    if root and is_relative(filepath):
        relative = posixpath.normpath(filepath.replace("\\", "/"))
        filepath = f"{root.rstrip('/')}/{relative}"
    return filepath if "://" in filepath else posixpath.normpath(filepath.replace("\\", "/"))

"""Seeds and the sources that are files, with the options that read them as dbt does."""

import csv
import os
import re
from pathlib import Path
from typing import Any

from catalog_core.config.paths import escaped, is_relative
from catalog_core.edit.importers.dbt.manifest import Manifest, Node, Unsupported, meta
from catalog_core.formats.registry import format_for
from catalog_core.sql.parser import SqlError, parse, path_of
from catalog_core.util.disks import relative_path

_NULLS = ["null", "NULL", "Null"]
_DAY = r"\d{4}-\d\d?-\d\d?"
# The first that fits all of a column's values is its type in dbt, which knows fewer notations than we do.
_SEED_TYPES = {
    "integer": re.compile(r"[-+]?\d+(\.0*)?"),
    "float": re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.I),
    "date": re.compile(_DAY),
    "datetime": re.compile(rf"{_DAY}([ T]\d\d?:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?(\d\d)?)?)?"),
    "boolean": re.compile("true|false", re.I),
}
_SQL_TYPES = {
    "text": r"(n?var|bp)?char.*|text|string|uuid|json",
    "integer": r"u?(tiny|small|big|huge)?int(eger|\d*)|long|short",
    "float": r"float\d*|double.*|real",
    "decimal": r"decimal|numeric",
    "boolean": r"bool(ean)?",
    "date": r"date",
    "datetime": r"timestamp.*|datetime",
    "time": r"time",
}
_ROUNDING = re.compile(r"(decimal|numeric)\s*(\([\d\s,]+\))?|real|float4?", re.I)
_READERS = {"read_csv": "csv", "read_parquet": "parquet", "parquet_scan": "parquet", "read_ndjson": "jsonl"}
_OPTIONS = {"delim": "sep", "sep": "sep", "quote": "quotechar", "nullstr": "na_values"}
_YES = ("true", "1")
_AS_WE_DO = ("header", "auto_detect", "union_by_name")


def seed_path(node: Node, manifest: Manifest) -> Path:
    is_own = manifest.project in (None, node["package_name"])
    home = manifest.folder if is_own else manifest.folder / "dbt_packages" / node["package_name"]
    paths = [Path(each, node["original_file_path"]) for each in (home, node.get("root_path", home))]
    return next((each for each in paths if each.is_file()), paths[0])


def seed_entry(node: Node, manifest: Manifest, start: Path) -> dict[str, Any]:
    path, separator = seed_path(node, manifest), node["config"].get("delimiter", ",")
    types = _inferred(path, separator)
    for name, declared in node["config"].get("column_types", {}).items():
        if name in types:
            types[name] = _own_type(name, declared)
    return {
        "type": "csv",
        "filepath": _template(_from(start, path)),
        "load_args": {"sep": separator, "header": 0, "na_values": _NULLS, "totals": "keep"},
        "columns": {name: {"type": kind} for name, kind in types.items()},
    }


def rounding_types(node: Node) -> dict[str, str]:
    """Those of a seed's `column_types` that may change a number. Our own types keep every digit."""
    declared = node["config"].get("column_types", {})
    return {name: kind for name, kind in declared.items() if _ROUNDING.fullmatch(kind.strip())}


def source_entry(node: Node, manifest: Manifest, start: Path) -> dict[str, Any]:
    """A `*` in its filepath makes it a collection."""
    if "external_location" not in meta(node) or "plugin" in meta(node):
        raise Unsupported("it is in dbt's database; export it, and give its entry a `type` and `filepath`")
    path, format, options = _location(node["relation_name"])
    if format not in ("csv", "parquet", "json", "jsonl") or re.search(r"[?\[]|\*.*\*|=", path):
        raise Unsupported(f"its location {node['relation_name']} is not one file, or files with one `*`")
    if is_relative(path) or os.path.isabs(path):
        path = _from(start, manifest.folder / path)
    entry = {"type": format, "filepath": _template(path).replace("{*}", "{dbt_file}")}
    return entry | ({"load_args": options | {"totals": "keep"}} if format == "csv" else {})


def _location(relation: str) -> tuple[str, str | None, dict[str, str]]:
    unknown = Unsupported(f"its location {relation} has no equivalent here")
    try:
        table = parse(f"from {relation}").root["from_table"]
        if table["type"] == "BASE_TABLE":
            return path_of(table)[0], format_for(path_of(table)[0]), {}
        call = table["function"]
        path, *others = call["arguments"]
        options = dict(map(_option, others))
        name, file = (
            call["function_name"].lower().removesuffix("_auto"),
            path["expression"]["literal"]["text"],
        )
        format = format_for(file) if name == "read_json" else _READERS[name]
        given = {
            key: each for key, each in options.items() if not (key in _AS_WE_DO and each.lower() in _YES)
        }
        return file, format, {_OPTIONS[key]: each for key, each in given.items()}
    except (SqlError, KeyError):
        raise unknown from None


def _option(argument: Node) -> tuple[str, str]:
    """Written as `name := value` or `name = value`."""
    given = argument["expression"]
    name = argument.get("name") or given["left"]["column_names"][0]
    return name.lower(), given.get("right", given)["literal"].get("text", "")


def _template(path: str) -> str:
    """`${` is escaped later, with all other text."""
    return escaped(path).replace("\\${", "${")


def _from(start: Path, path: Path) -> str:
    return Path(relative_path(path, start)).as_posix()


def _inferred(path: Path, separator: str) -> dict[str, str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file, delimiter=separator)
            names = next(rows, [])
            fitting = [list(_SEED_TYPES) for _ in names]
            for row in rows:
                for kinds, cell in zip(fitting, map(str.strip, row), strict=False):
                    if kinds and cell and cell.lower() != "null":
                        kinds[:] = [each for each in kinds if _SEED_TYPES[each].fullmatch(cell)]
    except (OSError, UnicodeDecodeError, csv.Error) as fault:
        raise Unsupported(f"its file cannot be read: {getattr(fault, 'strerror', fault)}") from None
    return {name.strip(): next(iter(kinds), "text") for name, kinds in zip(names, fitting, strict=True)}


def _own_type(column: str, declared: str) -> str:
    bare = re.sub(r"\s*\(.*\)", "", declared.strip().lower())
    for kind, pattern in _SQL_TYPES.items():
        if re.fullmatch(pattern, bare):
            return kind
    raise Unsupported(f"its column '{column}' has the type {declared}, which a CSV dataset cannot have")

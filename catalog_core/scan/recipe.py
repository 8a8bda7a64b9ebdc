"""All that decides how one part of a dataset is read, apart from its bytes."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from catalog_core.formats.seam import Format, Options
from catalog_core.model.dataset import Dataset
from catalog_core.model.profile import Profile
from catalog_core.scan.written import save_options

# What pandas, polars and Spark call our options.
_ALIASES = {
    **dict.fromkeys(("delimiter", "separator"), "sep"),
    **dict.fromkeys(("quote_char", "quote"), "quotechar"),
    "skip_rows": "skiprows",
    "null_values": "na_values",
    "comment_prefix": "comment",
    "new_columns": "names",
    "columns": "usecols",
}
_PYTHON_TYPES = {
    "string": str,
    "integer": int,
    "boolean": bool,
    "array": list,
    "object": dict,
    "null": type(None),
}


class Recipe(NamedTuple):
    options: Options
    declared: Mapping[str, str]
    """Types under `columns:`."""
    written: Mapping[str, str] | None
    """The types that we wrote the file with, if we did."""

    @property
    def mark(self) -> str | None:
        """The decimal mark, if the options or our own writing fix it."""
        usual = None if self.written is None else "."
        opposite = {",": ".", ".": ","}.get(self.options.get("thousands", ""), usual)
        return self.options.get("decimal") or opposite

    @property
    def dayfirst(self) -> bool | None:
        """The order of day and month, if the options give or show it."""
        shown = re.match(r"%d.%m|%m.%d", str(self.options.get("date_format")))
        order: bool | None = self.options.get("dayfirst", shown[0].startswith("%d") if shown else None)
        return order

    def option(self, name: str, column: str) -> Any:
        """An option that may be given once, or for each column."""
        value = self.options.get(name)
        return value.get(column) if isinstance(value, Mapping) else value

    def wanted(self, column: str) -> str | None:
        return self.declared.get(column) or (self.written or {}).get(column)


def recipe_for(dataset: Dataset, format: Format, key: str | None, written: Profile | None) -> Recipe:
    declared = {column.name: column.type for column in dataset.columns if column.type}
    if written is None:
        options = dataset.options_for(key)
        return Recipe(_understood(options, format) if dataset.loader else options, declared, None)
    options = save_options(format, dataset, key)
    types = {column.name: column.type for column in written.columns}
    if options.pop("header", True) is False:
        options["names"] = list(types)
    return Recipe(options, declared, types)


def _understood(foreign: Options, format: Format) -> Options:
    """Those of another library's arguments that mean something to our reader."""
    given = {_ALIASES.get(name, name): value for name, value in foreign.items()}
    if given.get("header") is False or given.get("has_header") is False:
        given["header"] = None
    if isinstance(given.get("header"), str):
        del given["header"]
    if given.get("decimal_comma"):
        given["decimal"] = ","
    schemas = {**format.load_options, "usecols": {"type": "array"}, "skipinitialspace": {"type": "boolean"}}
    known = {name: value for name, value in given.items() if name in schemas and _fits(value, schemas[name])}
    if isinstance(known.get("skiprows"), list) and not all(type(n) is int for n in known["skiprows"]):
        del known["skiprows"]
    return {"pad_short_rows": True, **known}


def _fits(value: Any, schema: Options) -> bool:
    if "enum" in schema:
        return value in schema["enum"]
    kinds = schema.get("type", ())
    return any(
        type(value) is _PYTHON_TYPES.get(kind) for kind in ([kinds] if isinstance(kinds, str) else kinds)
    )

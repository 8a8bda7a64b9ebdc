"""How a dataset is read: the options for each file, and the schema that was inferred."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from catalog_core.formats.as_loaded import AsLoaded
from catalog_core.formats.csv.selection import selection_of
from catalog_core.formats.header import has_header
from catalog_core.formats.seam import Format, Options
from catalog_core.model.dataset import Dataset
from catalog_core.model.partitioning import Key, label
from catalog_core.model.profile import ColumnProfile, Profile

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


class ReadOptions(NamedTuple):
    args: Options
    declared: Mapping[str, str]
    """Types under `columns:`."""
    written: Mapping[str, str] | None
    """The types that we wrote the file with, if we did."""
    through_library: bool = False
    """Another library loads it, and keeps every row."""

    @property
    def mark(self) -> str | None:
        """The decimal mark, if the options or our own writing fix it."""
        usual = None if self.written is None else "."
        opposite = {",": ".", ".": ","}.get(self.args.get("thousands", ""), usual)
        return self.args.get("decimal") or opposite

    @property
    def dayfirst(self) -> bool | None:
        """The order of day and month, if the options give or show it."""
        shown = re.match(r"%d.%m|%m.%d", str(self.args.get("date_format")))
        order: bool | None = self.args.get("dayfirst", shown[0].startswith("%d") if shown else None)
        return order

    def option(self, name: str, column: str) -> Any:
        """An option that may be given once, or for each column."""
        value = self.args.get(name)
        return value.get(column) if isinstance(value, Mapping) else value

    def wanted(self, column: str) -> str | None:
        return self.declared.get(column) or (self.written or {}).get(column)


def read_options(dataset: Dataset, format: Format, key: Key, written: Profile | None) -> ReadOptions:
    declared = dict(dataset.declared_types)
    if written is None:
        given: Options = dataset.options_for(key)
        if isinstance(format, AsLoaded):
            given = format.options(key, _understood(given, format.own))
        elif dataset.loader:
            given = _understood(given, format)
        return ReadOptions(given, declared, None, through_library=bool(dataset.loader))
    options = save_options(format, dataset, key) | dict(selection_of(dataset, key))
    types = {column.name: column.type for column in written.columns}
    if options.pop("header", True) is False:
        options["names"] = list(types)
    return ReadOptions(options, declared, types)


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


class ReadColumn(NamedTuple):
    name: str
    type: str
    nulls: int
    dayfirst: bool | None = None
    detail: str | None = None
    stored: Sequence[str] = ()
    """The Arrow types that it comes in, serialized."""
    plain: bool = True
    """No cell is a null word, or a number that a cast would misread."""
    absent: int | None = None
    sql_type: str | None = None
    """With this type DuckDB reads the same values from text files that have a `layout`."""


class ReadSchema(NamedTuple):
    columns: tuple[ReadColumn, ...] = ()
    rows: tuple[int, ...] | None = None
    """Of each part; None unless the dataset is a table."""
    decimal: str | None = None
    written: bool = False
    uniform: bool = False
    """Every part stores these columns but for `from_folders`, in this order and with these types."""
    saved: Sequence[Sequence[str]] = ()
    """As in `Profile`."""
    totals: Sequence[int] = ()
    """The positions of the parts in which a total follows the rows."""
    dialects: Mapping[str, tuple[str | None, Mapping[str, bool]]] = {}
    """If the parts differ in their separators: the decimal mark of each, and each column's `dayfirst`."""
    from_folders: Sequence[str] = ()
    """The columns that hive folders give and no part stores."""
    layout: Sequence[str] = ()
    """As in `Source`, if all parts have the same."""
    as_of: int = 0
    """When the parts were last found to hold this, in nanoseconds since 1970."""

    def only(self, positions: Sequence[int]) -> ReadSchema:
        """Of some of the parts."""
        with_total = set(self.totals)
        totals = [number for number, at in enumerate(positions) if at in with_total]
        return self._replace(rows=self.rows and tuple(self.rows[at] for at in positions), totals=totals)

    def written_as(self, key: Key) -> Profile | None:
        """The types that this partition was written with, if we wrote it as text."""
        is_ours = self.written or any(name == label(key) for name, _ in self.saved)
        return self._replace(saved=()).profile(None) if is_ours else None

    def profile(self, members: int | None) -> Profile:
        columns = tuple(
            ColumnProfile(*each[:4], each.detail if self.written else None, each.absent)
            for each in self.columns
        )
        rows = None if self.rows is None else sum(self.rows)
        return Profile(
            rows,
            columns,
            members,
            self.decimal,
            self.written,
            tuple((name, mark) for name, mark in self.saved),
        )

    @classmethod
    def from_json(cls, stored: list[Any]) -> ReadSchema:
        columns, rows, *rest = stored
        return cls(tuple(map(ReadColumn._make, columns)), None if rows is None else tuple(rows), *rest)


def save_options(format: Format, dataset: Dataset, key: Key = ()) -> dict[str, Any]:
    """The `save_args`, over those `load_args` that say how the file is laid out."""
    load = dataset.options_for(key)
    shared = {name: value for name, value in load.items() if name in format.save_options and name != "header"}
    if not isinstance(shared.get("sheet_name", ""), str):
        del shared["sheet_name"]
    if "header" in format.save_options and not has_header(load):
        shared["header"] = False
    return shared | dataset.options_for(key, "save_args")

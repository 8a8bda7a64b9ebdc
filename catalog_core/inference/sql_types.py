"""The type with which DuckDB reads a column of a regular text file just as we do, where that is certain."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING

from catalog_core.inference.file_stats import ColumnStats, FileStats
from catalog_core.inference.options import ReadColumn, ReadOptions, ReadSchema
from catalog_core.inference.patterns import plain_kinds
from catalog_core.util.text import identifier

if TYPE_CHECKING:
    import pyarrow as pa

# By type and detail: DuckDB's type, and the kinds of cell that it casts as we do.
_SCALARS = {
    ("integer", None): ("bigint", {"integer", "long"}),
    ("float", None): ("double", plain_kinds(None)),
    ("boolean", None): ("boolean", {"boolean"}),
    ("date", None): ("date", {"date"}),
    ("datetime", None): ("timestamp", {"date", "datetime"}),
    ("datetime", "UTC"): ("timestamptz", {"zoned"}),
}
_LEAVES = {"bool": "boolean", "int64": "bigint", "double": "double", "string": "varchar"}
_NO_STRINGS = {"boolean", "integer", "long", "float", "list", "struct"}
# These change nothing in a regular file. Any other option may.
_IDLE = {"sep", "totals", "pad_short_rows", "dayfirst", "index_col", "indent", "lineterminator"}


def with_sql_types(
    schema: ReadSchema, stats: Sequence[FileStats], columns: Mapping[str, ColumnStats], options: ReadOptions
) -> ReadSchema:
    """It is left as it is unless all files are regular, and in the same way."""
    layout = stats[0].layout
    if not layout or schema.totals or any(each.layout != layout for each in stats) or not _are_idle(options):
        return schema
    is_json = layout[0] != "csv"
    typed = (each._replace(sql_type=_sql_type(each, columns[each.name], is_json)) for each in schema.columns)
    return schema._replace(columns=tuple(typed), layout=layout)


def _are_idle(options: ReadOptions) -> bool:
    is_utf8 = str(options.args.get("encoding", "utf-8")).lower() in ("utf-8", "utf8")
    return is_utf8 and not options.through_library and options.args.keys() <= {*_IDLE, "encoding"}


def _sql_type(column: ReadColumn, seen: ColumnStats, is_json: bool) -> str | None:
    if "respelt" in seen.traits:
        return None
    if column.type == "text":  # DuckDB spells JSON's other values in its own way.
        return None if is_json and _NO_STRINGS & seen.kinds.keys() else "varchar"
    if column.type in ("list", "struct") and seen.kinds.keys() == {column.type}:
        from catalog_core.inference.arrow_types import stored_types, widened

        whole = reduce(widened, parts := stored_types(column))
        return _nested(whole) if all(_is_within(each, whole) for each in parts) else None
    name, kinds = _SCALARS.get((column.type, column.detail), (None, set()))
    return name if column.plain and seen.kinds.keys() <= kinds and "irregular" not in seen.traits else None


def _is_within(part: pa.DataType, whole: pa.DataType) -> bool:
    """Whether a batch's values need no cast, but only nulls for what they lack."""
    import pyarrow as pa

    if pa.types.is_list(part) and pa.types.is_list(whole):
        return _is_within(part.value_type, whole.value_type)
    if pa.types.is_struct(part) and pa.types.is_struct(whole):
        return all(_is_within(each.type, whole.field(each.name).type) for each in part)
    return part in (whole, pa.null())


def _nested(kind: pa.DataType) -> str | None:
    import pyarrow as pa

    from catalog_core.sql.parser import are_sql_names

    if pa.types.is_list(kind):
        return (item := _nested(kind.value_type)) and f"{item}[]"
    if not pa.types.is_struct(kind):
        return _LEAVES.get(str(kind))
    fields = {each.name: _nested(each.type) for each in kind}
    if not (fields and all(fields.values()) and are_sql_names(list(fields))):
        return None
    return f"struct({', '.join(f'{identifier(name)} {each}' for name, each in fields.items())})"

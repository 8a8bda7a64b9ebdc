"""Any value that holds a table as Arrow data, cast to the declared types if the cast is lossless."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain, count
from typing import Any

import pyarrow as pa

from catalog_core.datasets.partitions import KeySource
from catalog_core.formats.arrays import type_name
from catalog_core.inference.arrow_types import USUAL
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.types import casts
from catalog_core.util.extras import kind_of
from catalog_core.util.text import listed

_is = pa.types


def as_table(value: Any, made_from: Iterable[KeySource] = ()) -> pa.Table:
    """A frame, a query, a list of records or a dict of columns."""
    kind = kind_of(value)
    if kind == "query":
        return value.table()
    if kind == "pandas":
        return _from_pandas(value, made_from)
    if kind == "polars":
        return _from_polars(value)
    if not isinstance(value, pa.Table):
        value = pa.table(value) if hasattr(value, "__arrow_c_stream__") else _from_python(value)
    refuse_bad_names(value.column_names)
    return value


def _from_polars(value: Any) -> pa.Table:
    """Arrow has no 128-bit integers, so such a column goes as 64-bit ones if it fits."""
    import polars as pl

    frame = value.to_frame(value.name or "value") if isinstance(value, pl.Series) else value.lazy().collect()
    for name, kind in frame.schema.items():
        if kind == pl.Object or str(kind).endswith("Int128"):
            frame = frame.with_columns(pl.Series(name, _array(name, frame[name].to_list())))
    return frame.to_arrow()


def _from_python(value: Any) -> pa.Table:
    if isinstance(value, list | tuple) and value and all(isinstance(row, Mapping) for row in value):
        names = dict.fromkeys(name for row in value for name in row)
        value = {name: [row.get(name) for row in value] for name in names}
    if not isinstance(value, Mapping) or not all(map(_is_column, value.values())):
        hint = "give a pandas or polars frame, an Arrow table, a list of records or a dict of columns"
        raise error("not-a-table", f"a table is needed, and this is {_described(value)}", hint=hint)
    if len({len(column) for column in value.values()}) > 1:
        raise error("not-a-table", "a table is needed, and these columns differ in length")
    return _table([(str(name), column) for name, column in value.items()])


def exact_records(value: Any) -> pa.Table | None:
    """A list of records as a table, if the table holds just the same."""
    with suppress(CatalogError):
        if isinstance(value, list) and value and all(type(row) is dict for row in value):
            table = _from_python(value)
            return table if repr(table.to_pylist()) == repr(value) else None
    return None


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _described(value: Any) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"


def _from_pandas(frame: Any, made_from: Iterable[KeySource]) -> pa.Table:
    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    columns = [(_column_name(label), column) for label, column in frame.items()]
    return _table([*_levels(frame.index, dict(columns), made_from), *columns])


def _column_name(label: Any) -> str:
    """The levels that `agg` and `pivot_table` give to a name are joined."""
    return "_".join(str(part) for part in label if part != "") if isinstance(label, tuple) else str(label)


def _levels(index: Any, columns: Mapping[str, Any], made_from: Iterable[KeySource]) -> list[tuple[str, Any]]:
    """The levels of an index that become columns: all but unnamed integers, which only number the rows."""
    kept: list[tuple[str, Any]] = []
    for number, name in enumerate(index.names):
        level = index.get_level_values(number)
        # With no rows left, only the level's own values show what it was.
        labels = index.levels[number] if index.nlevels > 1 and index.empty else level
        if name is not None:
            # `set_index(drop=False)` leaves the same values in both places.
            if str(name) not in columns or not level.equals(type(level)(columns[str(name)])):
                kept.append((str(name), level))
        elif _holds_labels(labels):
            name = _key_column(labels, made_from)
            if name and name in columns and list(map(str, columns[name])) == list(level):
                continue
            taken = {*columns, *index.names, *dict(kept), None}
            names = chain([name, "index"], (f"index_{each}" for each in count(2)))
            is_mixed = level.inferred_type in ("mixed", "mixed-integer")  # As with a last row called Total.
            level = level.map(str, na_action="ignore") if is_mixed else level
            kept.append((str(next(each for each in names if each not in taken)), level))
    return kept


def _holds_labels(level: Any) -> bool:
    """Whether an unnamed level of a pandas index says more than where a row once stood."""
    import pandas as pd

    if level.inferred_type == "empty":  # pandas 2 keeps text as objects.
        return bool(level.dtype == pd.Index([""]).dtype)
    return level.inferred_type not in ("integer", "integer-na")


def _key_column(level: Any, made_from: Iterable[KeySource]) -> str | None:
    labels = set(level.unique()) if level.inferred_type == "string" else None
    return next((each.column for each in made_from if labels <= each.labels), None) if labels else None


def _table(columns: list[tuple[str, Any]]) -> pa.Table:
    names = [name for name, _ in columns]
    refuse_bad_names(names)
    return pa.Table.from_arrays([_array(name, values) for name, values in columns], names)


def _array(name: str, values: Any) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(getattr(values, "dtype", None), "fill_value"):  # Arrow refuses pandas' sparse columns.
        values = values.to_numpy()
    try:
        array = pa.array(values, from_pandas=True)
    except OverflowError:
        return _unsigned(name, values)
    except (pa.ArrowException, TypeError, ValueError):
        raise _unfit(name, f"values of {listed(_kinds(values))}") from None
    if getattr(values, "dtype", "object") == "object":
        _refuse_lossy(name, values, array.type)
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if getattr(kind, "extension_name", None) in ("pandas.period", "pandas.interval"):
        return pa.array(values.astype(str).where(values.notna()), pa.string(), from_pandas=True)
    return array


def _unsigned(name: str, values: Any) -> pa.Array:
    """Arrow takes Python's integers for signed ones."""
    with suppress(OverflowError, pa.ArrowException, TypeError):
        if _kinds(values) == ["int"]:
            return pa.array(values, pa.uint64(), from_pandas=True)
    raise _unfit(name, "an integer beyond 64 bits")


def _refuse_lossy(name: str, values: Any, kind: pa.DataType) -> None:
    """Arrow goes by the first value: it would drop times of day and zones, and take true for 1.0."""
    if _is.is_list(kind):
        loose = (each for each in values if _is_column(each) and getattr(each, "dtype", "object") == "object")
        _refuse_lossy(name, list(chain.from_iterable(loose)), kind.value_type)
    elif _is.is_struct(kind):
        for field in kind:
            _refuse_lossy(
                name, [each.get(field.name) for each in values if isinstance(each, dict)], field.type
            )
    elif _is.is_temporal(kind) or _is.is_binary(kind):
        kinds = [each for each in _kinds(values) if each != "float"]  # NaN is a gap.
        alike = {
            each.lower().replace("timestamp", "datetime").replace("bytearray", "bytes") for each in kinds
        }
        if len(alike) > 1 or "time with a zone" in alike:
            raise _unfit(name, f"values of {listed(kinds)}")
    elif _is.is_floating(kind) and any(each.__name__ == "bool" for each in set(map(type, values))):
        raise _unfit(name, f"values of {listed(_kinds(values))}")


def _kinds(values: Any) -> list[str]:
    kinds = {(type(each), getattr(each, "tzinfo", None) is not None) for each in values}
    names = {kind.__name__ + (" with a zone" if is_zoned else "") for kind, is_zoned in kinds}
    return sorted(names - {"NoneType", "NAType", "NaTType"})


def _unfit(name: str, holds: str) -> CatalogError:
    message = f"the column '{name}' holds {holds}, which no one type can store"
    return error("wrong-type", message, column=name, hint="convert it first, for example to text")


def refuse_bad_names(names: list[str]) -> None:
    if any("\0" in name for name in names):  # Arrow would end the name there.
        raise error("unwritable-value", "a column's name holds a null character", hint="rename the column")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        message = f"the table has more than one column named {listed(repeated)}"
        raise error("duplicate-column", message, column=repeated[0], hint="rename or drop one")


def declared_schema(dataset: Dataset, schema: pa.Schema) -> pa.Schema:
    """Any other difference from what is declared is left for the contract to report."""
    declared = {column.name: column.type or "" for column in dataset.columns}
    return pa.schema([_field(each, declared.get(each.name, "")) for each in schema])


def typed_batches(dataset: Dataset, value: Any, made_from: Iterable[KeySource] = ()) -> pa.RecordBatchReader:
    """Any value that holds a table. What streams goes on streaming."""
    if kind_of(value) == "query":
        batches = value.batches()
    elif isinstance(value, pa.RecordBatchReader):
        refuse_bad_names(value.schema.names)
        batches = value
    else:
        batches = _untyped_where_null(dataset, as_table(value, made_from)).to_reader()
    schema = declared_schema(dataset, batches.schema)
    if schema.types == batches.schema.types:
        return batches
    converted = (
        pa.RecordBatch.from_arrays(list(map(_cast, batch.columns, schema)), schema=schema)
        for batch in batches
    )
    return pa.RecordBatchReader.from_batches(schema, converted)


def _untyped_where_null(dataset: Dataset, table: pa.Table) -> pa.Table:
    """pandas calls a column with no values float, which says nothing against another declared type."""
    for column in dataset.columns:
        if column.type in USUAL and (number := table.schema.get_field_index(column.name)) >= 0:
            values = table.column(number)
            if values.null_count == len(table) and type_name(values.type) != column.type:
                table = table.set_column(number, column.name, pa.nulls(len(table)))
    return table


def _field(field: pa.Field, declared: str) -> pa.Field:
    if declared in USUAL and casts(type_name(field.type), declared):
        return field.with_type(USUAL[declared])
    # No format keeps categories other than text, and some would lose their time zone.
    is_coded = _is.is_dictionary(field.type) and type_name(field.type) != "text"
    return field.with_type(field.type.value_type) if is_coded else field


def _cast(values: pa.Array, field: pa.Field) -> pa.Array:
    import pyarrow.compute as pc

    if _is.is_dictionary(values.type) and values.type != field.type:
        values = values.dictionary_decode()
    if values.type == field.type:
        return values
    if _is.is_decimal(values.type) and _is.is_floating(field.type):
        values = values.cast(pa.string())  # Arrow's direct cast can miss the nearest float.
    try:
        converted = values.cast(field.type)
        # Arrow drops the time of day without a word.
        if not _is.is_timestamp(values.type) or pc.floor_temporal(values, unit="day").equals(values):
            return converted
    except pa.ArrowInvalid:
        pass
    message = f"'{field.name}' is declared as {type_name(field.type)}, but holds a value that is not one"
    raise error("wrong-type", message, column=field.name, hint="convert the values, or declare another type")

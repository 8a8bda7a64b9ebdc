"""Whatever holds a table, as Arrow data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from catalog_core.access.frames import kind_of
from catalog_core.access.members import placeholder_of
from catalog_core.model.finding import CatalogError, error
from catalog_core.model.wording import listed


def as_table(value: Any, inputs: Iterable[Any] | None = None) -> pa.Table:
    """A frame, a query, a list of records or a dict of columns. `inputs` are what it was made from."""
    kind = kind_of(value)
    if kind == "query":
        return value.table()
    if kind == "pandas":
        return _from_pandas(value, inputs)
    if kind == "polars":
        return _from_polars(value)
    table = pa.table(value) if hasattr(value, "__arrow_c_stream__") else _from_python(value)
    refuse_repeats(table.column_names)
    return table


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


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _described(value: Any) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"


def _from_pandas(frame: Any, inputs: Iterable[Any] | None) -> pa.Table:
    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    columns = [(_column_name(label), column) for label, column in frame.items()]
    return _table([*_levels(frame.index, dict(columns), inputs), *columns])


def _column_name(label: Any) -> str:
    """The levels that `agg` and `pivot_table` give to a name are joined."""
    return "_".join(str(part) for part in label if part != "") if isinstance(label, tuple) else str(label)


def _levels(index: Any, columns: Mapping[str, Any], inputs: Iterable[Any] | None) -> list[tuple[str, Any]]:
    """The levels of an index that become columns: those with a name, and a collection's keys."""
    kept: list[tuple[str, Any]] = []
    for number, name in enumerate(index.names):
        level = index.get_level_values(number)
        if name is not None:
            # `set_index(drop=False)` leaves the same values in both places.
            if str(name) not in columns or not level.equals(type(level)(columns[str(name)])):
                kept.append((str(name), level))
        elif level.inferred_type == "string":
            name = placeholder_of(set(level.unique()), inputs)
            if name is not None and name not in (*columns, *index.names, *dict(kept)):
                kept.append((name, level))
    return kept


def _table(columns: list[tuple[str, Any]]) -> pa.Table:
    names = [name for name, _ in columns]
    refuse_repeats(names)
    return pa.Table.from_arrays([_array(name, values) for name, values in columns], names)


def _array(name: str, values: Any) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(getattr(values, "dtype", None), "fill_value"):  # Arrow refuses pandas' sparse columns.
        values = values.to_numpy()
    try:
        array = pa.array(values, from_pandas=True)
    except OverflowError:
        raise _unfit(name, "an integer beyond 64 bits") from None
    except (pa.ArrowException, TypeError, ValueError):
        raise _unfit(name, f"values of {listed(_kinds(values))}") from None
    if pa.types.is_temporal(array.type) and getattr(values, "dtype", "object") == "object":
        _refuse_mixed_moments(name, values)
    kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if getattr(kind, "extension_name", None) in ("pandas.period", "pandas.interval"):
        return pa.array(values.astype(str).where(values.notna()), pa.string(), from_pandas=True)
    return array


def _refuse_mixed_moments(name: str, values: Any) -> None:
    """Arrow goes by the first value: it would drop times of day, assume UTC and take numbers for dates."""
    kinds = [kind for kind in _kinds(values) if kind != "float"]  # NaN is a gap.
    if len({kind.lower().replace("timestamp", "datetime") for kind in kinds}) > 1:
        raise _unfit(name, f"values of {listed(kinds)}")


def _kinds(values: Any) -> list[str]:
    kinds = {(type(each), getattr(each, "tzinfo", None) is not None) for each in values}
    names = {kind.__name__ + (" with a zone" if is_zoned else "") for kind, is_zoned in kinds}
    return sorted(names - {"NoneType", "NAType", "NaTType"})


def _unfit(name: str, holds: str) -> CatalogError:
    message = f"the column '{name}' holds {holds}, which no one type can store"
    return error("wrong-type", message, column=name, hint="convert it first, for example to text")


def refuse_repeats(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        message = f"the table has more than one column named {listed(repeated)}"
        raise error("duplicate-column", message, column=repeated[0], hint="rename or drop one")

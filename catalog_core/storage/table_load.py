"""The rows on their way from a staged Parquet file into a table, which must not change a value."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from catalog_core.formats import arrays
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.storage.table_types import StoredAs, converted, holds_all

_BATCH_ROWS = 1 << 16


class TableLoad:
    def __init__(self, path: Path, dataset: Dataset, stored_as: StoredAs) -> None:
        self._path = path
        self._dataset = dataset
        self._stored_as = stored_as
        self._given = pq.read_schema(path)
        self.rows: int = pq.read_metadata(path).num_rows
        self.schema = stored_schema(self._given, dataset, stored_as)
        # A library that pulls the batches would bury an error in its own error, so try the casts first.
        for _ in self.batches([field.name for field in self._given if _may_not_fit(field.type)]):
            pass

    def batches(self, names: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.schema if names is None else pa.schema(map(self.schema.field, names))
        for batch in self._read(schema.names) if len(schema) else ():
            columns = [self._cast(batch[field.name], field) for field in schema]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)

    def reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches())

    def widen(self, existing: Mapping[str, pa.DataType]) -> None:
        """Cast up to the types that the table has, so that its columns need not be replaced."""
        for at, field in enumerate(self._given):
            wide = converted(existing[field.name], self._stored_as) if field.name in existing else None
            if wide is not None and holds_all(wide, converted(field.type, lambda kind: kind)):
                self.schema = self.schema.set(at, pa.field(field.name, wide))

    def require_values(self, names: Collection[str]) -> None:
        """Refuse nulls in the columns that the table declares as required."""
        self.refuse(names, pc.is_null, "it has nulls, and the table requires a value")
        self.schema = pa.schema(field.with_nullable(field.name not in names) for field in self.schema)

    def require_calendar(self) -> None:
        """For a store whose dates pass through text or Python, where a year has four digits."""
        first, last = (arrays.text(each).cast(pa.int64()) for each in ("1", "9999"))

        def is_outside(column: pa.Array) -> pa.Array:
            years = pc.year(column)
            return pc.or_(pc.less(years, first), pc.greater(years, last))

        dated = (each.name for each in self.schema if str(each.type).startswith(("date", "timestamp")))
        self.refuse(dated, is_outside, "it has a date outside the years 1 to 9999")

    def refuse(
        self,
        names: Iterable[str],
        is_bad: Callable[[pa.Array], pa.Array],
        fault: str,
        hint: str | None = None,
    ) -> None:
        """Fail if any value in these columns is one that the store would not keep."""
        for batch in self.batches(list(names)):
            for name in batch.schema.names:
                if pc.any(is_bad(batch[name])).as_py():
                    raise self.unwritable(name, fault, hint)

    def require_same(self, names: Sequence[str], stored: Iterable[pa.RecordBatch], hint: str) -> None:
        """Compare some columns with what the table gives back, in whichever order."""
        given, found = (self._totals(names, each) for each in (self.batches(names), stored))
        if name := next((each for each in names if given[each] != found[each]), None):
            raise self.unwritable(name, "the table would give back other values than it was given", hint)

    def unwritable(self, column: str, fault: str, hint: str | None = None) -> CatalogError:
        return _unwritable(self._dataset, column, fault, hint)

    def _totals(self, names: Sequence[str], batches: Iterable[pa.RecordBatch]) -> dict[str, int]:
        totals = dict.fromkeys(names, 0)
        for batch in batches:
            for name in names:
                values = _comparable(batch[name], self.schema.field(name).type).to_pylist()
                totals[name] += sum(map(hash, map(repr, values)))
        return totals

    def _read(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        columns = None if "." in "".join(names) else names  # To pyarrow, a dot leads into a struct.
        with pq.ParquetFile(self._path) as file:
            for group in range(file.num_row_groups):
                yield from file.iter_batches(_BATCH_ROWS, [group], columns)

    def _cast(self, column: pa.Array, field: pa.Field) -> pa.Array:
        try:
            return column.cast(field.type)
        except pa.ArrowInvalid:
            fault = f"it holds values of {column.type} that {field.type} would change"
            hint = "round them to microseconds" if "[ns" in str(column.type) else "cast it to a decimal"
            raise self.unwritable(field.name, fault, hint) from None


class TableChange(NamedTuple):
    """What a write mode does to a table whose columns stay as they are."""

    key: tuple[str, ...]
    replacing: TableLoad
    """Each takes the place of the row with its key."""
    added: TableLoad
    outcome: Callable[[], TableLoad]
    """All rows afterwards. Asking for them may read the table."""

    @property
    def loads(self) -> tuple[TableLoad, TableLoad]:
        return self.replacing, self.added

    def reader(self) -> pa.RecordBatchReader:
        batches = (batch for load in self.loads for batch in load.batches())
        return pa.RecordBatchReader.from_batches(self.added.schema, batches)


def stored_schema(given: pa.Schema, dataset: Dataset, stored_as: StoredAs) -> pa.Schema:
    kinds = [converted(field.type, stored_as) for field in given]
    for field, kind in zip(given, kinds, strict=True):
        if kind is None:
            fault = f"this store has no type for {field.type}"
            raise _unwritable(dataset, field.name, fault, "cast it, for example to text")
    return pa.schema(zip(given.names, kinds, strict=True))


def _unwritable(dataset: Dataset, column: str, fault: str, hint: str | None) -> CatalogError:
    message = f"column '{column}' cannot be stored in '{dataset.name}': {fault}"
    return error("unwritable-value", message, dataset=dataset.name, column=column, hint=hint)


def _may_not_fit(kind: pa.DataType) -> bool:
    return "[ns" in str(kind) or "uint64" in str(kind)


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _comparable(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """A number is the same in any type that holds it exactly, and a zero with either sign."""
    if not (_is_number(column.type) and _is_number(kind)):
        return column
    # Between floats and decimals, Arrow rounds without a word.
    by_text = column.type != kind and not pa.types.is_integer(kind)
    by_text = by_text and any(map(pa.types.is_decimal, (column.type, kind)))
    try:
        column = (column.cast(pa.string()) if by_text else column).cast(kind)
    except pa.ArrowInvalid:
        return column
    return pc.add(column, pa.scalar(0, kind)) if pa.types.is_floating(kind) else column

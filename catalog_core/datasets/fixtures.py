"""Rows and frames that stand in for a dataset, with its types and with nulls for the columns they omit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa

from catalog_core.config.yaml.nodes import BOOLEANS, as_number
from catalog_core.datasets.to_arrow import as_table
from catalog_core.formats.arrays import texts, type_name
from catalog_core.inference.arrow_types import USUAL, arrow_type
from catalog_core.inference.options import ReadColumn
from catalog_core.lineage.schemas import Schemas
from catalog_core.model.dataset import FixtureRow, node_of
from catalog_core.model.findings import CatalogError, Place, error
from catalog_core.model.profile import Profile
from catalog_core.sql.analysis.result import NARROW_INTEGER, QueryColumn, column_hint
from catalog_core.sql.engine.query import Engine
from catalog_core.sql.tables import match_name

_UNFIT = (CatalogError, pa.ArrowException, ValueError, TypeError, OverflowError)
_WIDE_DECIMAL = pa.decimal256(76, 38)
_engine = Engine()


class ColumnType(NamedTuple):
    """With no `exact` type, the values settle what `name` leaves open, such as a decimal's scale."""

    name: str | None = None
    exact: pa.DataType | None = None
    may_be_narrow: bool = False
    """It is an integer whose width is not known."""


class TableType(NamedTuple):
    """All that is known of a dataset's columns without its data."""

    dataset: str
    columns: Mapping[str, ColumnType]
    open: bool = False
    """It may have more."""
    keys: tuple[str, ...] = ()
    """Its partition columns. They are never filled in, as no key is null."""

    @classmethod
    def of(cls, schemas: Schemas, name: str, indexed: Profile | None) -> TableType:
        """Declared types come first, then those of the query that makes it, then the index's."""
        dataset, shape = schemas.project.datasets[name], schemas.whole(node_of(name))
        columns = {each.name: _column_type(each, indexed) for each in shape.columns}
        return cls(name, columns, shape.open, dataset.partitioning.columns)

    @classmethod
    def like(cls, name: str, table: pa.Table) -> TableType:
        schema = table.schema
        kinds = (each.value_type if pa.types.is_dictionary(each) else each for each in schema.types)
        found = (ColumnType() if each == pa.null() else ColumnType(type_name(each), each) for each in kinds)
        return cls(name, dict(zip(schema.names, found, strict=True)))

    def narrowed(self) -> TableType:
        """With 32 bits for the integers that may have no more."""
        narrow = (name for name, each in self.columns.items() if each.may_be_narrow)
        return self._replace(
            columns={**self.columns, **dict.fromkeys(narrow, ColumnType("integer", pa.int32()))}
        )

    def from_rows(self, rows: Sequence[FixtureRow]) -> pa.Table:
        """The columns that any of the rows has. An error is at its row."""
        cells: dict[str, dict[int, Any]] = {}
        guessed: dict[tuple[str, int], Any] = {}
        for at, row in enumerate(rows):
            for written, cell in row.cells.items():
                if ((name := self._column(written, row.place)), at) in guessed:
                    raise error("duplicate-column", f"a row has '{name}' twice", column=name, place=row.place)
                cells.setdefault(name, {})[at], guessed[name, at] = cell, row.guessed.get(written, cell)
        every = range(len(rows))
        columns = [
            self._from_cells(
                name,
                list(map(own.get, every)),
                [guessed.get((name, at)) for at in every],
                lambda at: rows[at].place,
            )
            for name, own in cells.items()
        ]
        return pa.Table.from_arrays(columns, list(cells))

    def typed(self, table: pa.Table) -> pa.Table:
        """A column that has its type already stays as it is, whatever its width."""
        names = [self._column(each, None) for each in table.column_names]
        columns = [self._from_array(*each) for each in zip(names, table.columns, strict=True)]
        is_same = names == table.column_names and table.schema.types == [each.type for each in columns]
        return table if is_same else pa.Table.from_arrays(columns, names)

    def omitted(self, table: pa.Table) -> list[str]:
        present = {*table.column_names, *self.keys}
        return [name for name in self.columns if name not in present]

    def filled(self, table: pa.Table, rows: int | None = None) -> pa.Table:
        """With all columns, in the dataset's order. `rows` counts those of a table that has no column."""
        rows = len(table) if rows is None else rows
        columns = dict(zip(table.column_names, table.columns, strict=True))
        columns |= {name: pa.nulls(rows, _usual(self.columns[name])) for name in self.omitted(table)}
        names = list(dict.fromkeys(name for name in (*self.columns, *columns) if name in columns))
        return (
            table
            if names == table.column_names
            else pa.Table.from_arrays([columns[each] for each in names], names)
        )

    def _column(self, written: str, place: Place | None) -> str:
        if written in self.columns or self.open:
            return written
        if (name := match_name(written, self.columns)) is None:
            message, hint = (
                f"'{self.dataset}' has no column '{written}'",
                column_hint(written, list(self.columns)),
            )
            raise error("unknown-column", message, column=written, place=place, hint=hint)
        return name

    def _from_array(self, name: str, values: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        wanted = self.columns.get(name, ColumnType())
        if wanted.name in (None, type_name(values.type)) or name in self.keys:
            return values
        if values.null_count == len(values):
            return pa.nulls(len(values), _usual(wanted))
        if wanted.name not in USUAL:
            return values
        try:
            cells = values.cast(pa.string()).to_pylist()
        except pa.ArrowException:
            cells = values.to_pylist()
        return self._from_cells(name, cells, cells, lambda at: None)

    def _from_cells(
        self, name: str, cells: list[Any], guessed: list[Any], place: Callable[[int], Place | None]
    ) -> pa.Array:
        wanted = self.columns.get(name, ColumnType())
        if wanted.exact is None and wanted.name not in USUAL:
            try:
                return as_table({name: guessed})[name].combine_chunks()
            except CatalogError as failure:
                hint = f"declare its type under the `columns` of '{self.dataset}'"
                raise CatalogError(replace(failure.findings[0], place=place(0), hint=hint)) from None
        kind = wanted.exact or _type_for(wanted, cells)
        with suppress(*_UNFIT):
            return _parsed(cells, kind)
        at = next((at for at, each in enumerate(cells) if not _fits(each, kind)), 0)
        shown = (
            kind if wanted.exact and wanted.name in ("decimal", "list", "struct", "other") else wanted.name
        )
        message = (
            f"the column '{name}' of '{self.dataset}' has the type {shown}, which {cells[at]!r} does not fit"
        )
        raise error("wrong-type", message, column=name, place=place(at))


def _column_type(column: QueryColumn, indexed: Profile | None) -> ColumnType:
    if column.type in (None, "empty"):
        return ColumnType()
    if column.exact == NARROW_INTEGER:
        return ColumnType(column.type, may_be_narrow=True)
    if column.exact:
        return ColumnType(column.type, _from_duckdb(column.exact))
    known = indexed.column(column.name) if indexed else None
    if known and known.type == column.type and known.detail:
        return ColumnType(known.type, arrow_type(ReadColumn(known.name, known.type, 0, detail=known.detail)))
    return ColumnType(column.type)


@cache
def _from_duckdb(kind: str) -> pa.DataType | None:
    with suppress(CatalogError):
        return _engine.query(f"select null::{kind}", {}).schema()[0].type
    return None


def _usual(wanted: ColumnType) -> pa.DataType:
    return wanted.exact or USUAL.get(
        wanted.name or "", pa.list_(pa.null()) if wanted.name == "list" else pa.null()
    )


def _type_for(wanted: ColumnType, cells: list[Any]) -> pa.DataType:
    """A type that leaves a scale or a time zone open takes that of the values."""
    if wanted.name == "decimal":
        with suppress(*_UNFIT):
            numbers = _parsed(cells, _WIDE_DECIMAL).drop_null().to_pylist()
            return pa.decimal128(
                38, max((len(f"{each:f}".rstrip("0").partition(".")[2]) for each in numbers), default=0)
            )
    if wanted.name == "datetime" and any(map(_has_zone, cells)):
        return pa.timestamp("us", "UTC")
    return _usual(wanted)


def _has_zone(cell: Any) -> bool:
    return isinstance(cell, str) and any(mark in cell[10:] for mark in "Z+-")


def _fits(cell: Any, kind: pa.DataType) -> bool:
    with suppress(*_UNFIT):
        _parsed([cell], kind)
        return True
    return False


def _parsed(cells: list[Any], kind: pa.DataType) -> pa.Array:
    if pa.types.is_nested(kind):
        return pa.array([_nested(each, kind) for each in cells], kind)
    if not all(each is None or isinstance(each, str) for each in cells):
        raise TypeError(kind)
    name = type_name(kind)
    if pa.types.is_duration(kind):
        given = {"cells": pa.Table.from_arrays([texts(cells)], ["cell"])}
        return _engine.query("select cell::interval from cells", given).table()[0].combine_chunks().cast(kind)
    if name == "time":  # Arrow reads no time of day from text.
        stamps = texts([each and f"1970-01-01T{each}" for each in cells])
        return stamps.cast(pa.timestamp(kind.unit)).cast(kind)
    return texts([each and _plain(each, name, kind) for each in cells]).cast(kind)


def _plain(text: str, name: str, kind: pa.DataType) -> str:
    """Spelt as Arrow reads it. A time with no zone is in UTC."""
    if name == "boolean":
        return str(BOOLEANS.get(text, text))
    if name == "float":
        return str(as_number(text))
    if name in ("integer", "decimal"):
        digits = text.replace("_", "").removeprefix("+")
        whole, point, rest = digits.partition(".")
        return whole if name == "integer" and point and not rest.strip("0") else digits
    if name == "date" and not text[11:].strip("0:."):  # pandas has only times.
        return text[:10] if text[10:11] in " T" else text
    if name == "datetime" and kind.tz and not _has_zone(text):
        return f"{text}Z" if len(text) > 10 else f"{text}T00:00:00Z"
    return text


def _nested(cell: Any, kind: pa.DataType) -> Any:
    if cell is None:
        return None
    if not pa.types.is_nested(kind):
        return _parsed([cell], kind)[0].as_py()
    if type_name(kind) == "list" and isinstance(cell, list):
        return [_nested(each, kind.value_type) for each in cell]
    if pa.types.is_map(kind) and isinstance(cell, dict):
        return [(_nested(key, kind.key_type), _nested(each, kind.item_type)) for key, each in cell.items()]
    if pa.types.is_struct(kind) and isinstance(cell, dict) and cell.keys() <= set(kind.names):
        return {key: _nested(each, kind.field(key).type) for key, each in cell.items()}
    raise TypeError(kind)

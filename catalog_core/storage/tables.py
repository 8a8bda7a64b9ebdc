"""What tables in databases and lakes share: they are read through their store, and loaded from Parquet."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_core.formats.parquet import Parquet
from catalog_core.formats.seam import Counts, Format, Options, Source
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.state.hashes import FileHashes
from catalog_core.storage.base import (
    Address,
    DataFile,
    StagedFile,
    Storage,
    WriteMode,
    address_of,
    scratch_file,
)
from catalog_core.storage.credentials import reason
from catalog_core.util.text import listed

_NAME = r'(?:"((?:[^"]|"")+)"|([^."]+))'
_QUALIFIED = re.compile(rf"(?:{_NAME}\.)?{_NAME}")

_DENIED = re.compile(
    r"access.denied|forbidden|unauthori[sz]ed|authentication|InvalidAccessKey", re.IGNORECASE
)
_COMMON = re.compile("bool|int|float|double|string|binary|date32|timestamp|decimal128|list|struct|map")

StoredAs = Callable[[pa.DataType], pa.DataType | None]
_BATCH_ROWS = 1 << 16
_PLAIN = {
    **dict.fromkeys(["large_string", "string_view", "extension<arrow.json>"], pa.string()),
    **dict.fromkeys(["large_binary", "binary_view"], pa.binary()),
    **dict.fromkeys(["uint32", "uint64"], pa.int64()),
    "uint8": pa.int16(),
    "uint16": pa.int32(),
    "halffloat": pa.float32(),
}


_MODE_OPTIONS = ("if_exists", "mode")


class Table(Storage):
    @property
    def format(self) -> Format:
        return _ThroughStore(self)

    def files(self, keys: Sequence[Key] | None = None) -> list[DataFile]:
        with self.failing("read"):
            file = self._find()
        return [file] if file else []

    def source(self, file: DataFile) -> Source:
        def refuse() -> BinaryIO:
            raise self._misdeclared("is a table in a store, and has no file to open")

        return Source(file.location, refuse)

    @contextmanager
    def stage(self, key: Key = (), mode: WriteMode = "replace") -> Iterator[StagedFile]:
        if mode == "append":
            raise self._misdeclared("cannot be appended to: a write replaces its rows")
        if mode == "create" and self.files():
            option, value = next(each for each in self.dataset.save_args.items() if each[0] in _MODE_OPTIONS)
            raise self._misdeclared(f"exists already, and its `save_args` say `{option}: {value}`")
        with scratch_file("table.parquet") as temporary:
            yield StagedFile(temporary, _Interim(), lambda: self._commit(temporary))

    def remove(self, key: Key) -> None:
        raise self._misdeclared("is a table, and has no members")

    def _commit(self, staged: Path) -> None:
        load = TableLoad(staged, self.dataset, self._stored_as)
        with self.failing("write"):
            self._replace(load)

    def declared_mode(self, key: Key = ()) -> WriteMode:
        """Replacing where the entry says to add would lose rows."""
        modes = {option: self.dataset.save_args.get(option, "replace") for option in _MODE_OPTIONS}
        for option, mode in modes.items():
            if mode not in ("replace", "overwrite", "fail", "error"):
                raise self._misdeclared(f"asks for `{option}: {mode}`, but a write always replaces the rows")
        for option in self.dataset.save_args.keys() & {"predicate", "partition_filters"}:
            raise self._misdeclared(f"has a `{option}` in its `save_args`, but a write replaces all the rows")
        for option in self.dataset.load_args.keys() & {"version", "snapshot_id"}:
            raise self._misdeclared(f"is read at a fixed `{option}`, so what is written would never be read")
        return "create" if {"fail", "error"} & set(modes.values()) else "replace"

    def _misdeclared(self, fault: str, hint: str | None = None) -> CatalogError:
        return error("bad-storage", f"'{self.dataset.name}' {fault}", hint=hint, **self._about)

    def _failure(
        self, verb: str, reason: str, *, denied: bool = False, cells: tuple[str, ...] = ()
    ) -> CatalogError:
        return self._store_error(f"cannot {verb} '{self.location()}': {reason}", denied=denied, cells=cells)

    def chosen(self, present: Sequence[str], wanted: Sequence[str] | None = None) -> list[str]:
        """The columns to read: those of `load_args`, or all, narrowed to the wanted ones if any is there."""
        declared = self.dataset.load_args.get("columns") or present
        if absent := set(declared) - set(present):
            raise self._misdeclared(f"has no column {listed(sorted(absent), 'or')}, which `load_args` name")
        narrowed = set(wanted or ())
        return [name for name in declared if name in narrowed] or list(declared)

    @abstractmethod
    def read(self, wanted: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        """At least one batch."""

    @abstractmethod
    def counts(self) -> Counts | None: ...

    @abstractmethod
    def failing(self, verb: str) -> AbstractContextManager[None]:
        """Turns what the store raises into a `CatalogError`."""

    @abstractmethod
    def _find(self) -> DataFile | None:
        """None only if the store says that there is no such table."""

    @abstractmethod
    def _stored_as(self, kind: pa.DataType) -> pa.DataType | None:
        """The type in which the store keeps a plain type, or None if it has none."""

    @abstractmethod
    def _replace(self, load: TableLoad) -> None:
        """In one transaction."""


class _ThroughStore(Format):
    def __init__(self, table: Table) -> None:
        self._table = table

    def read(self, source: Source, options: Options) -> Iterator[pa.RecordBatch]:
        with self._table.failing("read"):
            yield from self._table.read(source.columns)

    def counts(self, source: Source, options: Options) -> Counts | None:
        with self._table.failing("read"):
            return self._table.counts()


class _Interim(Parquet):
    """The dataset's `save_args` are meant for its store, not for the file on the way there."""

    def write(self, batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
        super().write(batches, path, {})


class Database(Table):
    @cached_property
    def _address(self) -> Address:
        return address_of(self.dataset)

    @cached_property
    def _name(self) -> tuple[str | None, str]:
        """The schema and the table. Where an option gives the schema, a dot is part of the table's name."""
        name = self.dataset.options.get("table_name")
        if not name:
            raise self._misdeclared("needs a `table_name`")
        schemas = {
            each["schema"] for each in (self.dataset.load_args, self.dataset.save_args) if each.get("schema")
        }
        if len(schemas) > 1:
            raise self._misdeclared("names one `schema` to load from and another to save to")
        if schemas or not (found := _QUALIFIED.fullmatch(name)):
            return next(iter(schemas), None), name
        in_quotes, bare, table_in_quotes, bare_table = (
            each and each.replace('""', '"') for each in found.groups()
        )
        return in_quotes or bare, table_in_quotes or bare_table


class Lake(Table):
    def version(self, file: DataFile, hashes: FileHashes, *, exact: bool = True) -> str | None:
        return file.version

    @contextmanager
    def failing(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (CatalogError, GeneratorExit, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as failure:  # A panic in a library's Rust is no Exception.
            said = reason(getattr(failure, "orig", None) or failure, self._settings)
            said, _, row = said.partition(" Preview of invalid data:")  # Of a broken Delta constraint.
            denied = bool(_DENIED.search(said))
            raise self._failure(verb, said.rstrip("."), denied=denied, cells=(row,) if row else ()) from None

    def _stored_as(self, kind: pa.DataType) -> pa.DataType | None:
        if pa.types.is_null(kind):
            return pa.string()
        return kind if _COMMON.match(str(kind)) else None

    @property
    @abstractmethod
    def _settings(self) -> Mapping[str, Any]:
        """All that the entry says of how to connect."""


def as_text(settings: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Both libraries take flat names and text, where YAML gives nesting, numbers and booleans."""
    flat: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat |= as_text(value, f"{prefix}{name}.")
        elif value is not None:
            flat[f"{prefix}{name}"] = str(value).lower() if isinstance(value, bool) else str(value)
    return flat


class TableLoad:
    def __init__(self, path: Path, dataset: Dataset, stored_as: StoredAs) -> None:
        self._path = path
        self._dataset = dataset
        given = pq.read_schema(path)
        self.schema = pa.schema(self._field(field, stored_as) for field in given)
        # A library that pulls the batches would bury an error in its own error, so try the casts first.
        if risky := [field.name for field in given if _may_not_fit(field.type)]:
            for batch in self._read():
                for name in risky:
                    self._cast(batch.column(name), self.schema.field(name))

    def batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self._read():
            columns = [self._cast(*each) for each in zip(batch.columns, self.schema, strict=True)]
            yield pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches())

    def require_values(self, names: Collection[str]) -> None:
        """Refuse nulls in the columns that the table declares as required."""
        for batch in self._read() if names else ():
            if name := next((each for each in names if batch[each].null_count), None):
                raise self.unwritable(name, "it has nulls, and the table requires a value")
        self.schema = pa.schema(field.with_nullable(field.name not in names) for field in self.schema)

    def unwritable(self, column: str, fault: str, hint: str | None = None) -> CatalogError:
        message = f"column '{column}' cannot be stored in '{self._dataset.name}': {fault}"
        return error("unwritable-value", message, dataset=self._dataset.name, column=column, hint=hint)

    def _read(self) -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(self._path) as file:
            for group in range(file.num_row_groups):
                yield from file.iter_batches(_BATCH_ROWS, [group])

    def _field(self, field: pa.Field, stored_as: StoredAs) -> pa.Field:
        if (kind := _converted(field.type, stored_as)) is None:
            raise self.unwritable(
                field.name, f"this store has no type for {field.type}", "cast it, for example to text"
            )
        return pa.field(field.name, kind)

    def _cast(self, column: pa.Array, field: pa.Field) -> pa.Array:
        try:
            return column.cast(field.type)
        except pa.ArrowInvalid:
            fault = f"it holds values of {column.type} that {field.type} would change"
            hint = "round them to microseconds" if "[ns" in str(column.type) else "cast it to a decimal"
            raise self.unwritable(field.name, fault, hint) from None


def _may_not_fit(kind: pa.DataType) -> bool:
    return "[ns" in str(kind) or "uint64" in str(kind)


def _converted(kind: pa.DataType, stored_as: StoredAs) -> pa.DataType | None:
    if pa.types.is_dictionary(kind):
        return _converted(kind.value_type, stored_as)
    if not pa.types.is_nested(kind):
        return stored_as(_plain(kind))
    fields = (
        [kind.key_field, kind.item_field]
        if pa.types.is_map(kind)
        else map(kind.field, range(kind.num_fields))
    )
    inner = [_converted(field.type, stored_as) for field in fields]
    if None in inner:
        return None
    if pa.types.is_struct(kind):
        return stored_as(pa.struct(zip(kind.names, inner, strict=True)))
    return stored_as(pa.map_(*inner) if pa.types.is_map(kind) else pa.list_(*inner))


def _plain(kind: pa.DataType) -> pa.DataType:
    """Of the types that hold the same values, the one that stores know. They all count in microseconds."""
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_time(kind):
        return pa.time64("us")
    if pa.types.is_decimal(kind):
        return decimal(kind.precision, kind.scale)
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    return _PLAIN.get(str(kind), kind)


def decimal(precision: int, scale: int) -> pa.DataType:
    """Text, past the 76 digits that Arrow can hold."""
    if precision > 76:
        return pa.string()
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)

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

from catalog_core.formats.parquet import Parquet
from catalog_core.formats.seam import Counts, Format, Options, Source
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.state.hashes import FileHashes
from catalog_core.storage.base import (
    Address,
    DataFile,
    Seen,
    StagedFile,
    Storage,
    WriteMode,
    address_of,
    scratch_file,
)
from catalog_core.storage.credentials import reason
from catalog_core.storage.table_load import TableChange, TableLoad, stored_schema
from catalog_core.util.text import listed

_NAME = r'(?:"((?:[^"]|"")+)"|([^."]+))'
_QUALIFIED = re.compile(rf"(?:{_NAME}\.)?{_NAME}")

_DENIED = re.compile(
    r"access.denied|forbidden|unauthori[sz]ed|authentication|InvalidAccessKey", re.IGNORECASE
)
_COMMON = re.compile("bool|int|float|double|string|binary|date32|timestamp|decimal128|list|struct|map")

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
    def stage(
        self, key: Key = (), mode: WriteMode = "replace", seen: Seen | None = None
    ) -> Iterator[StagedFile]:
        if mode == "append":
            raise self._misdeclared("cannot be appended to: a write replaces its rows")
        self._require_allowed(mode)
        interim = _Interim(self.stored_schema)
        with scratch_file("table.parquet") as temporary:
            yield StagedFile(temporary, interim, lambda: self._commit(temporary, mode, seen))

    def stored_schema(self, given: pa.Schema) -> pa.Schema:
        """The types in which the store keeps these columns."""
        return stored_schema(given, self.dataset, self._stored_as)

    def apply(
        self, key: tuple[str, ...], replacing: Path, added: Path, outcome: Callable[[], Path], seen: Seen
    ) -> None:
        """Commit just a change, from Parquet files that have the table's columns. See `TableChange`."""
        change = TableChange(key, self._load(replacing), self._load(added), lambda: self._load(outcome()))
        has_gaps = any(each.null_count for batch in change.replacing.batches(key) for each in batch.columns)
        with self.failing("write"):
            if change.replacing.rows and (has_gaps or not key):  # No store could find those rows by key.
                self._replace(change.outcome(), seen)
            else:
                self._apply(change, seen)

    def remove(self, key: Key) -> None:
        raise self._misdeclared("is a table, and has no members")

    def _require_allowed(self, mode: WriteMode) -> None:
        if mode != "create" or not self.files():
            return
        said = [f"`{key}: {value}`" for key, value in self.dataset.save_args.items() if key in _MODE_OPTIONS]
        why = (
            f"its `save_args` say {said[0]}"
            if said
            else "`if_exists` is `fail` unless it is given, as in Kedro"
        )
        option = "mode: overwrite" if self.dataset.format == "delta" else "if_exists: replace"
        hint = f"to replace its rows, write `save_args: {{{option}}}`"
        raise self._misdeclared(f"exists already, and {why}", hint)

    def _require_whole(self, columns: Collection[str]) -> None:
        """A dataset that reads only some of these columns may not write them all."""
        named = self.dataset.load_args.get("columns") or columns
        if others := [name for name in columns if name not in named]:
            fault = f"leaves {listed(others)} out of its `columns`, but a write replaces the whole table"
            raise self._misdeclared(fault, "write to an entry that has no `columns` in its `load_args`")

    def _commit(self, staged: Path, mode: WriteMode, seen: Seen | None) -> None:
        self._require_allowed(mode)  # Making the rows may have taken hours.
        load = self._load(staged)
        with self.failing("write"):
            self._replace(load, seen)

    def _load(self, staged: Path) -> TableLoad:
        load = TableLoad(staged, self.dataset, self._stored_as)
        self._require_whole(load.schema.names)
        self.chosen(load.schema.names)  # Or the entry could not read what it wrote.
        return load

    def _require_version(self, seen: Seen | None, now: Callable[[], str | None]) -> None:
        """`now` gives the version within the transaction, or None if there is no table."""
        if seen and now() != next(iter(seen.versions), None):
            raise self._conflict()

    def declared_mode(self, key: Key = ()) -> WriteMode:
        """Replacing where the entry says to add would lose rows."""
        given = {option: mode for option, mode in self.dataset.save_args.items() if option in _MODE_OPTIONS}
        modes = given or {"if_exists": "fail" if "SQLTableData" in self.dataset.type else "replace"}
        for option, mode in modes.items():
            if mode not in ("replace", "overwrite", "fail", "error"):
                fault = f"asks for `{option}: {mode}`, but a write always replaces the rows"
                raise self._misdeclared(fault, "to keep them, use `write: append` or `write: merge` instead")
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

    def read_matching(self, column: str, values: pa.Array) -> Iterator[pa.RecordBatch]:
        """At least the rows with one of these values in a column, which has their type: integers or text."""
        import pyarrow.compute as pc

        return (batch.filter(pc.is_in(batch[column], values)) for batch in self.read(None))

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
    def _replace(self, load: TableLoad, seen: Seen | None) -> None:
        """In one transaction."""

    @abstractmethod
    def _apply(self, change: TableChange, seen: Seen) -> None:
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

    def __init__(self, check: Callable[[pa.Schema], object]) -> None:
        self._check = check

    def write(self, batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
        self._check(batches.schema)  # Parquet lacks some types too, such as an interval of months.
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

    def _require_alone(self, reached: Collection[str], through: str) -> None:
        if reached:
            others = listed(sorted(reached))
            raise self._failure("write", f"replacing its rows would change {others}, through {through}")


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


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)

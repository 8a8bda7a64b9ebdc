"""What tables in databases and lakes share: they are read through their store, and loaded from Parquet."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from catalog_core.formats.parquet import Parquet
from catalog_core.formats.seam import Counts, Format, Options, Source
from catalog_core.formats.storage.base import Part, Staged, Storage
from catalog_core.formats.storage.paths import scratch_file
from catalog_core.model.finding import CatalogError, error
from catalog_core.model.wording import listed

if TYPE_CHECKING:
    import pyarrow as pa

    from catalog_core.formats.storage.loading import Load


class Table(Storage):
    @property
    def format(self) -> Format:
        return _ThroughStore(self)

    def parts(self, keys: Sequence[str] | None = None) -> list[Part]:
        with self.failing("read"):
            part = self._find()
        return [part] if part else []

    def source(self, part: Part) -> Source:
        def refuse() -> BinaryIO:
            raise self._misdeclared("is a table in a store, and has no file to open")

        return Source(part.location, refuse)

    @contextmanager
    def stage(self, key: str | None = None) -> Iterator[Staged]:
        self._check_mode()
        with scratch_file("table.parquet") as temporary:
            yield Staged(temporary, _Interim(), lambda: self._commit(temporary))

    def remove(self, key: str) -> None:
        raise self._misdeclared("is a table, and has no members")

    def _commit(self, staged: Path) -> None:
        from catalog_core.formats.storage.loading import Load

        load = Load(staged, self.dataset, self._stored_as)
        with self.failing("write"):
            self._replace(load)

    def _check_mode(self) -> None:
        """Replacing where the entry says to add would lose rows."""
        for option in ("if_exists", "mode"):
            mode = self.dataset.save_args.get(option, "replace")
            if mode in ("fail", "error") and self.parts():
                raise self._misdeclared(f"exists already, and its `save_args` say `{option}: {mode}`")
            if mode not in ("replace", "overwrite", "fail", "error"):
                raise self._misdeclared(f"asks for `{option}: {mode}`, but a write always replaces the rows")
        for option in self.dataset.save_args.keys() & {"predicate", "partition_filters"}:
            raise self._misdeclared(f"has a `{option}` in its `save_args`, but a write replaces all the rows")
        for option in self.dataset.load_args.keys() & {"version", "snapshot_id"}:
            raise self._misdeclared(f"is read at a fixed `{option}`, so what is written would never be read")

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
    def _find(self) -> Part | None:
        """None only if the store says that there is no such table."""

    @abstractmethod
    def _stored_as(self, kind: pa.DataType) -> pa.DataType | None:
        """The type in which the store keeps a plain type, or None if it has none."""

    @abstractmethod
    def _replace(self, load: Load) -> None:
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

"""A dataset's rows as typed Arrow batches. Every command reads through this.

Arrow is imported only when it is needed, which it is not if DuckDB reads the files.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, starmap
from typing import TYPE_CHECKING, Any

from catalog_core.datasets.key_columns import key_columns
from catalog_core.formats.seam import Source
from catalog_core.inference.options import ReadColumn, ReadOptions, ReadSchema, read_options
from catalog_core.model.findings import Place
from catalog_core.model.secrets import scrub
from catalog_core.sql.engine.keys import KeyColumn
from catalog_core.storage.base import DataFile, Storage
from catalog_core.util.threads import AFTER_PARSING, ahead

if TYPE_CHECKING:
    import pyarrow as pa

    from catalog_core.sql.engine.sources import NativeFiles

_REQUESTS = 8
_SMALL_BYTES = 4 << 20


class EvenRuns:
    """The batches that had one row on each line. Knowing them saves a finding a second read of the file."""

    def __init__(self) -> None:
        self._first_lines: dict[tuple[str, range], int] = {}

    def note(self, location: str, first_row: int, batch: pa.RecordBatch) -> None:
        from catalog_core.formats.cells import lines_of

        if (lines := lines_of(batch)) is not None and lines[-1] - lines[0] + 1 == len(lines):
            self._first_lines[location, range(first_row, first_row + len(lines))] = int(lines[0])

    def line(self, location: str, row: int) -> int | None:
        runs = self._first_lines.copy().items()
        return next(
            (line + rows.index(row) for (at, rows), line in runs if at == location and row in rows), None
        )


@dataclass(frozen=True)
class Reader:
    """Each use opens the files again, so a query may scan it many times."""

    storage: Storage
    files: Sequence[DataFile]
    inferred: ReadSchema
    """Its `rows` are those of these files."""
    key_columns: tuple[str, ...] = ()
    """The partition columns that are added last."""
    chosen: tuple[str, ...] | None = None
    passes: list[None] = field(default_factory=list, compare=False, repr=False)
    """An item for each time that its rows, or some of their columns, were read."""
    _runs: EvenRuns = field(default_factory=EvenRuns, compare=False, repr=False)

    @cached_property
    def schema(self) -> pa.Schema:
        import pyarrow as pa

        from catalog_core.inference.arrow_types import arrow_type

        return pa.schema(zip(self.names, map(arrow_type, self._columns), strict=True))

    @cached_property
    def names(self) -> list[str]:
        return [each.name for each in self._columns]

    @property
    def rows(self) -> int:
        return sum(self.inferred.rows or ())

    def select(self, columns: Sequence[str]) -> Reader:
        return replace(self, chosen=tuple(columns))

    def batches(self) -> Iterator[pa.RecordBatch]:
        self.passes.append(None)
        totals = map(set(self.inferred.totals).__contains__, range(len(self.files)))
        files = zip(self.files, self.inferred.rows or (), totals, strict=True)
        if len(self.files) > 1 and self._are_small_and_remote():
            return chain.from_iterable(ahead(lambda each: list(self._batches(*each)), files, _REQUESTS))
        return chain.from_iterable(starmap(self._batches, files))

    def table(self) -> pa.Table:
        import pyarrow as pa

        from catalog_core.datasets.native import native_table

        if self.inferred.layout and (table := native_table(self)) is not None:
            self.passes.append(None)
            return table
        return pa.Table.from_batches(self.batches(), self.schema)

    def __arrow_c_schema__(self) -> Any:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        import pyarrow as pa

        return pa.RecordBatchReader.from_batches(self.schema, self.batches()).__arrow_c_stream__(
            requested_schema
        )

    def locate(self, row: int) -> Place:
        """The file of a row, and its line if the format has lines. Rows count from 0."""
        from catalog_core.formats.cells import lines_of

        file, row = self._file_of(row)
        line = self._runs.line(file.location, row)
        if line is None and not self.storage.format.keeps_types:
            lines = lines_of(self._raw_row(file, row))
            line = None if lines is None else int(lines[0])
        return Place(file.location, line)

    def cell(self, row: int, column: str) -> str | None:
        """A value as the file has it."""
        batch = self.select([column])._raw_row(*self._file_of(row))
        value = batch[column][0].as_py() if column in batch.schema.names else None
        return None if value is None else str(value)

    def native_files(self, used: Callable[[list[str]], list[str]] = list) -> NativeFiles | None:
        """Its files, if DuckDB reads from them the same values for the columns that are `used`."""
        from catalog_core.datasets.native import native_files

        return native_files(self, used)

    @cached_property
    def key_values(self) -> list[KeyColumn]:
        """The columns that the files' paths give, by which a query may rule files out."""
        if not (self.key_columns or self.inferred.from_folders):
            return []
        may_be_wide = not self.inferred.uniform and any(each.type == "decimal" for each in self._columns)
        if may_be_wide and any(str(kind).startswith("decimal256") for kind in self.schema.types):
            return []  # Its type in a query follows from the values of all files.
        found = key_columns(self.storage, self.files, self.inferred, self.key_columns)
        return [each for each in found if each.name in self.names]

    def only(self, positions: Sequence[int]) -> Reader:
        """Some of its files, with the types of all."""
        files = [self.files[at] for at in positions]
        return replace(self, files=files, inferred=self.inferred.only(positions))

    @cached_property
    def _columns(self) -> list[ReadColumn]:
        types = self.storage.dataset.key_types
        kinds = ((name, types.get(name, "text")) for name in self.key_columns)
        keys = (
            ReadColumn(name, kind, 0, detail="38,18" if kind == "decimal" else None) for name, kind in kinds
        )
        columns = [*self.inferred.columns, *keys]
        by_name = {column.name: column for column in columns}
        return columns if self.chosen is None else [by_name[name] for name in self.chosen]

    def _are_small_and_remote(self) -> bool:
        is_remote = self.storage.source(self.files[0]).path is None
        return is_remote and all(file.size < _SMALL_BYTES for file in self.files)

    def _batches(self, file: DataFile, expected: int, has_total: bool) -> Iterator[pa.RecordBatch]:
        from catalog_core.inference.collect import raw_batches

        source, options = self._open(file)
        if source.path and source.path.exists() and source.path.stat().st_size != file.size:
            raise source.changed()
        rows = 0
        raw = raw_batches(self.storage.format, source, options)
        raw = _without_total(raw, expected) if has_total else raw
        for batch, typed in ahead(
            lambda each: (each, self._typed(each, file, source, options)), raw, AFTER_PARSING
        ):
            self._runs.note(file.location, rows, batch)
            rows += batch.num_rows
            yield typed
        if rows != expected and source.path:
            raise source.changed()

    def _open(self, file: DataFile) -> tuple[Source, ReadOptions]:
        written = self.inferred.written_as(file.key)
        options = read_options(self.storage.dataset, self.storage.format, file.key, written)
        added = {*self.key_columns, *self.inferred.from_folders}
        wanted = self.chosen and [name for name in self.chosen if name not in added]
        return replace(
            self.storage.source(file), verbatim=written is not None, columns=wanted or None
        ), options

    def _typed(
        self, batch: pa.RecordBatch, file: DataFile, source: Source, options: ReadOptions
    ) -> pa.RecordBatch:
        if self.inferred.uniform and self.storage.format.keeps_types and batch.schema == self.schema:
            return batch.from_arrays(batch.columns, schema=self.schema)  # Without its metadata.
        import pyarrow as pa

        from catalog_core.formats import arrays, cells
        from catalog_core.inference.cast import converted, prepared
        from catalog_core.inference.collect import as_findings

        if not self._columns:
            return batch.select([])
        raw = {each.name: (each, column) for each, column in zip(batch.schema, batch.columns, strict=True)}
        for name, value in file.hive:
            if name not in raw:
                raw[name] = cells.cell_field(name), pa.repeat(arrays.text(value), batch.num_rows)
        columns = []
        mark, orders = self._notation(batch)
        with as_findings(source):
            for read_as, kind in zip(self._columns, self.schema.types, strict=True):
                if read_as.name in self.key_columns:
                    columns.append(pa.repeat(self._key_scalar(file, read_as.name, kind), batch.num_rows))
                    continue
                column, flavour = pa.nulls(batch.num_rows), None
                if read_as.name in raw:
                    column, flavour, _ = prepared(
                        *raw[read_as.name], options, typed=self.storage.format.keeps_types
                    )
                own = read_as._replace(dayfirst=orders[read_as.name]) if read_as.name in orders else read_as
                try:
                    columns.append(converted(column, flavour, own, kind, options, mark))
                except pa.ArrowInvalid:  # Its text would quote the value.
                    message = (
                        f"column '{read_as.name}' holds a value that the type {kind} cannot hold exactly"
                    )
                    raise source.error("wrong-type", message) from None
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def _key_scalar(self, file: DataFile, column: str, kind: pa.DataType) -> pa.Scalar:
        """Cast from text, since Arrow imports pandas to convert a Python value."""
        from catalog_core.formats import arrays

        dataset = self.storage.dataset
        value = dataset.key_values({column: dataset.partitioning.where(file.key)[column]})[column]
        return arrays.text(str(value)).cast(kind)

    def _notation(self, batch: pa.RecordBatch) -> tuple[str | None, Mapping[str, bool]]:
        """The decimal mark of a raw batch, and the date orders that its dialect has for itself."""
        from catalog_core.formats.cells import sep_of

        dialects = self.inferred.dialects
        own = dialects.get(scrub(sep_of(batch) or "")) if dialects else None
        return own or (self.inferred.decimal, {})

    def _file_of(self, row: int) -> tuple[DataFile, int]:
        for file, rows in zip(self.files, self.inferred.rows or (), strict=True):
            if row < rows:
                return file, row
            row -= rows
        raise IndexError(row)

    def _raw_row(self, file: DataFile, row: int) -> pa.RecordBatch:
        from catalog_core.inference.collect import raw_batches

        source, options = self._open(file)
        for batch in raw_batches(self.storage.format, source, options):
            if row < batch.num_rows:
                return batch.slice(row, 1)
            row -= batch.num_rows
        raise source.changed()


def _without_total(batches: Iterator[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Only a batch that ends with the row after these loses it, so a file that grew is still noticed."""
    for batch in batches:
        rows -= batch.num_rows
        yield batch.slice(0, batch.num_rows - 1) if rows == -1 and batch.num_rows else batch

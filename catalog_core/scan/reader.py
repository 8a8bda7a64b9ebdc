"""A dataset's rows as typed Arrow batches. Every command reads through this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import pyarrow as pa

from catalog_core.formats import arrays, cells
from catalog_core.formats.ahead import AFTER_PARSING, ahead
from catalog_core.formats.seam import Source
from catalog_core.formats.storage.base import Part, Storage
from catalog_core.model.finding import CatalogError, Place
from catalog_core.scan.arrow_types import arrow_type
from catalog_core.scan.convert import converted
from catalog_core.scan.lines import EvenRuns, lines_of
from catalog_core.scan.plan import ColumnPlan, Plan
from catalog_core.scan.prepare import prepared
from catalog_core.scan.raw import as_findings, raw_batches
from catalog_core.scan.recipe import Recipe, recipe_for

_REQUESTS = 8
_SMALL_BYTES = 4 << 20


@dataclass(frozen=True)
class Reader:
    """Each use opens the files again, so a query may scan it many times."""

    storage: Storage
    parts: Sequence[Part]
    plan: Plan
    """Its `rows` are those of these parts."""
    key_column: str | None = None
    """The name of a last column that holds each row's key."""
    chosen: tuple[str, ...] | None = None
    _runs: EvenRuns = field(default_factory=EvenRuns, compare=False, repr=False)

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, arrow_type(column)) for column in self._columns])

    @property
    def rows(self) -> int:
        return sum(self.plan.rows or ())

    def select(self, columns: Sequence[str]) -> "Reader":
        return replace(self, chosen=tuple(columns))

    def batches(self) -> Iterator[pa.RecordBatch]:
        parts = zip(self.parts, self.plan.rows or (), strict=True)
        if len(self.parts) > 1 and self._are_small_and_remote():
            return chain.from_iterable(ahead(lambda each: list(self._batches(*each)), parts, _REQUESTS))
        return chain.from_iterable(starmap(self._batches, parts))

    def table(self) -> pa.Table:
        return pa.Table.from_batches(self.batches(), self.schema)

    def __arrow_c_schema__(self) -> Any:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches()).__arrow_c_stream__(
            requested_schema
        )

    def locate(self, row: int) -> Place:
        """The file of a row, and its line if the format has lines. Rows count from 0."""
        part, row = self._part_of(row)
        line = self._runs.line(part.location, row)
        if line is None and not self.storage.format.keeps_types:
            lines = lines_of(self._raw_row(part, row))
            line = None if lines is None else int(lines[0])
        return Place(part.location, line)

    def cell(self, row: int, column: str) -> str | None:
        """A value as the file has it."""
        batch = self.select([column])._raw_row(*self._part_of(row))
        value = batch[column][0].as_py() if column in batch.schema.names else None
        return None if value is None else str(value)

    def parquet_files(self) -> list[Path] | None:
        """Local files that any Parquet reader would give just these rows and types from."""
        if self.storage.dataset.format != "parquet" or self.key_column or not self.plan.uniform:
            return None
        paths = [self.storage.source(part).path for part in self.parts]
        return None if None in paths else [path for path in paths if path]

    @cached_property
    def _columns(self) -> list[ColumnPlan]:
        columns = [*self.plan.columns, *([ColumnPlan(self.key_column, "text", 0)] if self.key_column else [])]
        by_name = {column.name: column for column in columns}
        return columns if self.chosen is None else [by_name[name] for name in self.chosen]

    def _are_small_and_remote(self) -> bool:
        is_remote = self.storage.source(self.parts[0]).path is None
        return is_remote and all(part.size < _SMALL_BYTES for part in self.parts)

    def _batches(self, part: Part, expected: int) -> Iterator[pa.RecordBatch]:
        source, recipe = self._open(part)
        if source.path and source.path.exists() and source.path.stat().st_size != part.size:
            raise _changed(source)
        rows = 0
        raw = raw_batches(self.storage.format, source, recipe)
        for batch, typed in ahead(
            lambda each: (each, self._typed(each, part, source, recipe)), raw, AFTER_PARSING
        ):
            self._runs.note(part.location, rows, batch)
            rows += batch.num_rows
            yield typed
        if rows != expected and source.path:
            raise _changed(source)

    def _open(self, part: Part) -> tuple[Source, Recipe]:
        written = self.plan.profile(None) if self.plan.written else None
        recipe = recipe_for(self.storage.dataset, self.storage.format, part.key, written)
        added = {self.key_column, *dict(part.partition)}
        wanted = self.chosen and [name for name in self.chosen if name not in added]
        return replace(self.storage.source(part), verbatim=self.plan.written, columns=wanted or None), recipe

    def _typed(self, batch: pa.RecordBatch, part: Part, source: Source, recipe: Recipe) -> pa.RecordBatch:
        if not self._columns:
            return batch.select([])
        raw = {each.name: (each, column) for each, column in zip(batch.schema, batch.columns, strict=True)}
        for name, value in (*part.partition, (self.key_column, part.key)):
            if name and name not in raw:
                added = pa.field(name, pa.string()) if name == self.key_column else cells.cell_field(name)
                raw[name] = added, pa.repeat(arrays.text(value), batch.num_rows)
        columns = []
        with as_findings(source):
            for plan, kind in zip(self._columns, self.schema.types, strict=True):
                column, flavour = pa.nulls(batch.num_rows), None
                if plan.name in raw:
                    column, flavour = prepared(*raw[plan.name], recipe, typed=self.storage.format.keeps_types)
                try:
                    columns.append(converted(column, flavour, plan, kind, recipe, self.plan.decimal))
                except pa.ArrowInvalid:  # Its text would quote the value.
                    message = f"column '{plan.name}' holds a value that the type {kind} cannot hold exactly"
                    raise source.error("wrong-type", message) from None
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def _part_of(self, row: int) -> tuple[Part, int]:
        for part, rows in zip(self.parts, self.plan.rows or (), strict=True):
            if row < rows:
                return part, row
            row -= rows
        raise IndexError(row)

    def _raw_row(self, part: Part, row: int) -> pa.RecordBatch:
        source, recipe = self._open(part)
        for batch in raw_batches(self.storage.format, source, recipe):
            if row < batch.num_rows:
                return batch.slice(row, 1)
            row -= batch.num_rows
        raise _changed(source)


def _changed(source: Source) -> CatalogError:
    return source.error("changed-meanwhile", "the file changed while it was in use", hint="try again")

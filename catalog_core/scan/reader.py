"""A dataset's rows as typed Arrow batches. Every command reads through this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from catalog_core.formats import arrays, cells
from catalog_core.formats.ahead import ahead
from catalog_core.formats.seam import LINE, Source
from catalog_core.formats.storage.base import Part, Storage
from catalog_core.model.finding import Place
from catalog_core.scan.arrow_types import arrow_type
from catalog_core.scan.convert import converted
from catalog_core.scan.plan import ColumnPlan, Plan
from catalog_core.scan.raw import as_findings, prepared, raw_batches
from catalog_core.scan.recipe import Recipe, recipe_for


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

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, arrow_type(column)) for column in self._columns])

    @property
    def rows(self) -> int:
        return sum(self.plan.rows or ())

    def select(self, columns: Sequence[str]) -> "Reader":
        return replace(self, chosen=tuple(columns))

    def batches(self) -> Iterator[pa.RecordBatch]:
        for part, expected in zip(self.parts, self.plan.rows or (), strict=True):
            source, recipe = self._open(part)
            rows = 0
            typed = partial(self._typed, part=part, source=source, recipe=recipe)
            for batch in ahead(typed, raw_batches(self.storage.format, source, recipe)):
                rows += batch.num_rows
                yield batch
            if rows != expected and source.path:
                raise source.error(
                    "changed-meanwhile", "the file changed while it was in use", hint="try again"
                )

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
        part, batch = self._raw_row(row)
        return Place(part.location, batch[LINE][0].as_py() if LINE in batch.schema.names else None)

    def cell(self, row: int, column: str) -> str | None:
        """A value as the file has it."""
        _, batch = self.select([column])._raw_row(row)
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

    def _open(self, part: Part) -> tuple[Source, Recipe]:
        written = self.plan.profile(None) if self.plan.written else None
        recipe = recipe_for(self.storage.dataset, self.storage.format, part.key, written)
        added = {self.key_column, *dict(part.partition)}
        wanted = self.chosen and [name for name in self.chosen if name not in added]
        return replace(self.storage.source(part), verbatim=self.plan.written, columns=wanted or None), recipe

    def _typed(self, batch: pa.RecordBatch, part: Part, source: Source, recipe: Recipe) -> pa.RecordBatch:
        if not self._columns:
            return batch.select([])
        raw = {field.name: (field, column) for field, column in zip(batch.schema, batch.columns, strict=True)}
        for name, value in (*part.partition, (self.key_column, part.key)):
            if name and name not in raw:
                field = pa.field(name, pa.string()) if name == self.key_column else cells.cell_field(name)
                raw[name] = field, pa.repeat(arrays.text(value), batch.num_rows)
        columns = []
        with as_findings(source):
            for plan, field in zip(self._columns, self.schema, strict=True):
                column, flavour = pa.nulls(batch.num_rows), None
                if plan.name in raw:
                    column, flavour = prepared(*raw[plan.name], recipe, typed=self.storage.format.keeps_types)
                columns.append(converted(column, flavour, plan, field.type, recipe, self.plan.decimal))
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def _raw_row(self, row: int) -> tuple[Part, pa.RecordBatch]:
        for part, rows in zip(self.parts, self.plan.rows or (), strict=True):
            for batch in raw_batches(self.storage.format, *self._open(part)) if row < rows else ():
                if row < batch.num_rows:
                    return part, batch.slice(row, 1)
                row, rows = row - batch.num_rows, rows - batch.num_rows
            row -= rows
        raise IndexError(row)

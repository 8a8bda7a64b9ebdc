"""What a stateful dataset, or one partition of it, holds before a write."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.model.dataset import Dataset, about
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Key
from catalog_core.model.profile import ColumnProfile, Profile
from catalog_core.model.types import NUMERIC
from catalog_core.storage.base import content_digest, open_storage

if TYPE_CHECKING:
    import pyarrow as pa

    from catalog_core.datasets.reader import Reader
    from catalog_core.datasets.schema import InferredTable


class PriorState(NamedTuple):
    """What the records, the index and the user say of the old rows. It can be sent to a worker."""

    known: Profile | None = None
    """The types that a text file was written with."""
    was_built: bool = False
    full_refresh: bool = False
    """The old rows are to be dropped."""
    may_go: bool = False
    """The partition is to be deleted if the step no longer gives it."""
    valid: str | None = None
    """A version that met the contract, if only new rows can then break it."""


class OldRows:
    """Make it before the step runs: the write fails if the data has changed since."""

    def __init__(self, dataset: Dataset, root: Path, key: Key = (), prior: PriorState = PriorState()) -> None:  # noqa: B008
        self.dataset, self.storage, self.key, self._known = (
            dataset,
            open_storage(dataset, root),
            key,
            prior.known,
        )
        self.seen = None if prior.full_refresh else self.storage.see(key)
        self._files = self.seen.files if self.seen else []
        self.are_valid = bool(self.seen and prior.valid and prior.valid == content_digest(*self.seen))
        self._guessed: InferredTable | None = None
        if prior.was_built and not (prior.full_refresh or self._files):
            raise lost_output(dataset, self.storage.location(key))

    @property
    def exist(self) -> bool:
        return bool(self._files) and (self.dataset.is_in_table_store or bool(self._table.schema.columns))

    @property
    def are_as_written(self) -> bool:
        """Whether the data is known to be as we would write it. A person's text file is not."""
        return self.storage.format.keeps_types or self._table.schema.written_as(self.key) is not None

    def cursor(self) -> Any:
        """The greatest value of the cursor column, or None if it has none."""
        if self.dataset.cursor is None or not self.exist:
            return None
        with about(self.dataset), closing(self.batches(only=self.dataset.cursor)) as batches:
            return cursor_in(self.dataset, batches)

    def no_rows(self) -> pa.Table:
        """A result with their columns."""
        with about(self.dataset):
            empty = self.schema().empty_table()
        return empty.select([name for name in empty.column_names if name not in self.dataset.added_columns])

    def expect(self, result: Profile | None) -> None:
        """Where the types of a text file are not known, try those of the result first."""
        if result and not self.are_as_written:
            self._guessed = self._like(result)

    def schema(self) -> pa.Schema:
        if not self.dataset.is_in_table_store:
            return self._reader().schema
        with closing(self.batches()) as batches:  # Its transaction would be in the way of the write.
            return next(batches).schema

    def batches(self, only: str | None = None) -> Generator[pa.RecordBatch, None, None]:
        """With `only` that column, if they have it."""
        if self.dataset.is_in_table_store:
            source = replace(self.storage.source(self._files[0]), columns=[only] if only else None)
            yield from self.storage.format.read(source, {})
        else:
            reader = self._reader()
            yield from (reader.select([only]) if only and only in reader.schema.names else reader).batches()

    def _reader(self) -> Reader:
        from catalog_core.datasets.reader import Reader

        return Reader(self.storage, self._files, (self._guessed or self._table).schema)

    @cached_property
    def _table(self) -> InferredTable:
        return self._inferred(self._known)

    def _inferred(self, known: Profile | None) -> InferredTable:
        from catalog_core.datasets.schema import SchemaInferrer

        with about(self.dataset):
            table = SchemaInferrer(None).infer(self.storage, self._files, known)
            if table.schema.rows is None:
                message = f"'{self.storage.location(self.key)}' holds no table, so it cannot be extended"
                hint = f"move it, or replace it with `catalog build {self.dataset.name} --full-refresh`"
                raise error("not-a-table", message, hint=hint)
        return table

    def _like(self, result: Profile) -> InferredTable:
        """A kill or a lost record can leave a file of ours without its types. `10` may then be text."""

        def likely(found: ColumnProfile) -> ColumnProfile:
            given = result.column(found.name)
            if given is None or given.type == "empty" or (found.type == "text" and given.type in NUMERIC):
                return found
            return given._replace(dayfirst=found.dayfirst)

        found = self._table.profile
        # Options that only reading has, such as `thousands`, show that a person wrote the file.
        may_be_ours = self.dataset.options_for(self.key).keys() <= self.storage.format.save_options.keys()
        return self._inferred(replace(found, columns=tuple(map(likely, found.columns)), written=may_be_ours))


def cursor_in(dataset: Dataset, batches: Iterable[pa.RecordBatch]) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    from catalog_core.formats.arrays import type_name

    name, found = dataset.cursor, []
    for batch in batches:
        if name not in batch.schema.names:
            message = f"the old rows of '{dataset.name}' lack '{name}', which is its `cursor`"
            raise error("missing-column", message, column=name, hint="name a column that they have")
        values = batch[name].cast(pa.string()) if type_name(batch[name].type) == "text" else batch[name]
        try:
            found.append(pc.max(values).as_py())
        except pa.ArrowNotImplementedError:
            message = (
                f"the cursor '{name}' of '{dataset.name}' has the type {values.type}, which has no order"
            )
            raise error(
                "wrong-type", message, column=name, hint="use a number, a date, a time or text"
            ) from None
    return max((each for each in found if each is not None), default=None)


def lost_output(dataset: Dataset, location: str) -> CatalogError:
    message = f"'{dataset.name}' was built before, but old rows are missing from {location}"
    hint = f"restore them, or start over with `catalog build {dataset.name} --full-refresh`"
    return error("lost-output", message, dataset=dataset.name, place=dataset.place, hint=hint)

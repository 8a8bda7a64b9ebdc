"""A staged write: the value is written aside, can be checked there, and is then committed.

Locks and the index are the caller's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalog_core.datasets.file_values import copy_finished, is_finished
from catalog_core.datasets.frames import convert
from catalog_core.datasets.index_columns import without_index
from catalog_core.datasets.kedro import (
    holds_plain_values,
    save_with_class,
    save_with_library,
    stage_with_class,
    text_as_kedro,
)
from catalog_core.datasets.load import handling_objects
from catalog_core.datasets.old_rows import OldRows
from catalog_core.datasets.partitions import KeySource
from catalog_core.datasets.shared_files import refuse_destroying
from catalog_core.formats import streams
from catalog_core.formats.csv.selection import PARTIAL, selection_of, used_columns
from catalog_core.formats.header import has_header
from catalog_core.formats.library import class_of
from catalog_core.formats.registry import holds_tables
from catalog_core.formats.seam import Format, Options
from catalog_core.inference.options import save_options
from catalog_core.model.dataset import Dataset, about
from catalog_core.model.findings import error
from catalog_core.model.partitioning import Key
from catalog_core.model.profile import Profile
from catalog_core.storage.base import StagedFile, Storage, open_storage, scratch_file
from catalog_core.util.extras import is_frame, kind_of, rows_in
from catalog_core.util.text import listed

if TYPE_CHECKING:
    import pyarrow as pa

    from catalog_core.datasets.schema import InferredTable
    from catalog_core.datasets.spool import Spool
    from catalog_core.datasets.write_modes import Batches
    from catalog_core.sql.engine.query import Query


@dataclass(frozen=True)
class StagedWrite:
    """One partition that is written aside. Nothing is replaced until `commit`."""

    dataset: Dataset
    key: Key
    publish: Callable[[], None]
    table_file: tuple[Storage, StagedFile] | None = None
    """Where it lies meanwhile. None if SQL cannot read it, and for rows added with no contract.

    Of a table whose old rows need no test, it has only the new ones.
    """
    schema: Profile | None = None
    """The types to read it back with, if its format keeps none."""
    rows: int | None = None
    """How many it was given, if it is a table and they can be counted."""

    def table(self) -> InferredTable | None:
        """The table as it will be read back; None for an object."""
        from catalog_core.datasets.schema import infer_staged

        with about(self.dataset):
            return self.table_file and infer_staged(*self.table_file, self.key, self.schema)

    def commit(self) -> None:
        with about(self.dataset):
            self.publish()


@contextmanager
def stage(
    dataset: Dataset,
    root: Path,
    value: Any,
    key: Key = (),
    made_from: Iterable[KeySource] = (),
    old: OldRows | None = None,
    now: float | None = None,
) -> Iterator[StagedWrite]:
    """A stateful dataset builds on the `old` rows, or else on those that it has. `now` dates a history."""
    if not dataset.is_stored:
        message = f"'{dataset.name}' has the type '{dataset.type}', so there is nowhere to save it"
        raise error("not-stored", message, dataset=dataset.name, place=dataset.place)
    if dataset.is_stateful:
        with ExitStack() as end:
            old = old or OldRows(dataset, root, key)
            with about(dataset), _writing(old.storage.location(key)):
                write = _stage_on(old, value, made_from, now, end)
            yield write
        return
    finished = is_finished(dataset, value)
    if dataset.library == "kedro" and not (finished or (kind_of(value) == "query" and holds_tables(dataset))):
        with _through_kedro(dataset, root, convert(value, None), key) as write:
            yield write
        return
    storage = open_storage(dataset, root)
    with storage.stage(key, storage.declared_mode(key)) as staged:
        with about(dataset), _writing(storage.location(key)):
            is_table, schema, rows = _write(storage, staged, value, key, made_from)
            refuse_destroying(storage, key, staged.path, finished=finished)
        yield StagedWrite(
            dataset,
            key,
            staged.commit,
            (storage, staged) if is_table or dataset.format in ("json", "yaml") else None,
            schema,
            rows,
        )


def _stage_on(
    old: OldRows, value: Any, made_from: Iterable[KeySource], now: float | None, end: ExitStack
) -> StagedWrite:
    """A file gets the outcome. A table gets just the change, unless its columns change too."""
    import pyarrow as pa

    from catalog_core.datasets.write_modes import change_of
    from catalog_core.inference.arrow_types import as_written
    from catalog_core.storage.tables import Table

    dataset, storage, key, seen = old.dataset, old.storage, old.key, old.seen
    storage.declared_mode(key)  # It refuses options that no write can follow.
    if partial_by := selection_of(dataset, key, PARTIAL):
        message = (
            f"`write: {dataset.write}` would lose what {listed(partial_by)} under `load_args` leaves out"
        )
        raise error("wrong-layout", message, hint="write it through an entry that reads the whole file")
    result, given = _as_stored(storage, value, key, made_from, end)
    change = change_of(old, result, value.engine if kind_of(value) == "query" else None, now, end)
    staged = end.enter_context(storage.stage(key, "replace", seen))

    def write(rows: Batches, path: Path) -> Path:
        batches = pa.RecordBatchReader.from_batches(change.sides.schema, rows())
        staged.format.write(batches, path, save_options(storage.format, dataset, key))
        return path

    outcome, publish = cache(partial(write, change.outcome, staged.path)), staged.commit
    if seen and change.sides.same_columns:
        if not change.rows and old.are_as_written:
            publish = partial(storage.require_as_seen, key, seen)
        elif isinstance(storage, Table):
            replacing, added = (
                write(rows, end.enter_context(scratch_file("change.parquet")))
                for rows in (change.replacing, change.added)
            )
            publish = partial(storage.apply, change.key, replacing, added, outcome, seen)
        if dataset.is_in_table_store and not (dataset.columns or dataset.primary_key or dataset.checks):
            return StagedWrite(dataset, key, publish, rows=given)
        if dataset.is_in_table_store and old.are_valid:
            path = write(
                lambda: chain(change.replacing(), change.added()),
                end.enter_context(scratch_file("new.parquet")),
            )
            return StagedWrite(dataset, key, publish, (storage, staged._replace(path=path)), rows=given)
    refuse_destroying(storage, key, outcome())
    return StagedWrite(
        dataset, key, publish, (storage, staged), as_written(storage.format, change.sides.schema), given
    )


def _as_stored(
    storage: Storage, value: Any, key: Key, made_from: Iterable[KeySource], end: ExitStack
) -> tuple[Spool, int | None]:
    """A result as it reads back from its format. Only so can it be equal to a row that was written before."""
    from catalog_core.datasets.reader import Reader
    from catalog_core.datasets.schema import infer_staged
    from catalog_core.datasets.spool import spooled
    from catalog_core.datasets.to_arrow import as_table

    with storage.stage(key) as aside:
        is_ready = is_frame(value) or is_finished(storage.dataset, value)
        _, schema, rows = _write(storage, aside, value if is_ready else as_table(value), key, made_from)
        table = infer_staged(storage, aside, key, schema)
        if table.schema.rows is None:
            raise error("not-a-table", f"the file for '{storage.dataset.name}' does not hold a table")
        reader = Reader(table.storage, table.files, table.schema)
        return end.enter_context(spooled(reader.schema, reader.batches())), rows


@contextmanager
def _through_kedro(dataset: Dataset, root: Path, value: Any, key: Key) -> Iterator[StagedWrite]:
    """A class that makes one file is staged like any other. The rest write when they are committed."""
    direct = StagedWrite(
        dataset, key, lambda: save_with_class(dataset, root, value, key), rows=rows_in(value)
    )
    if dataset.is_kedro_managed or "spark" in class_of(dataset).lower():
        yield direct
        return
    storage = open_storage(dataset, root)
    with storage.stage(key, "append") as staged:  # The class may open its file either way.
        with about(dataset), _writing(storage.location(key)):
            is_file = stage_with_class(dataset, root, value, key, staged.path)
            refuse_destroying(storage, key, staged.path)
        table_file = (storage, staged) if holds_tables(dataset) and is_frame(value) else None
        yield StagedWrite(dataset, key, staged.commit, table_file, rows=direct.rows) if is_file else direct


def _write(
    storage: Storage, staged: StagedFile, value: Any, key: Key, made_from: Iterable[KeySource]
) -> tuple[bool, Profile | None, int | None]:
    """Write the staged file. Returns whether it is a table, the types to read it back with, and its rows."""
    dataset, format = storage.dataset, staged.format
    if is_finished(dataset, value):
        return _write_finished(storage, staged, value, key)
    if dataset.library in ("pandas", "polars"):  # What they write has the types that a scan finds in it.
        save_with_library(dataset, value, staged.path, key, made_from)
        return holds_tables(dataset), None, rows_in(value)
    options = save_options(storage.format, dataset, key)
    holds_objects = type(format).dump is not Format.dump
    if format.holds_tables and holds_objects and isinstance(value, list) and not holds_plain_values(dataset):
        from catalog_core.datasets.to_arrow import exact_records

        value = exact_records(value) or value  # They load as a table, so their types must be noted.
    if format.holds_tables and (is_frame(value) or not holds_objects):
        from catalog_core.inference.arrow_types import as_written

        with value.turn() if kind_of(value) == "query" else nullcontext():
            schema, rows = _write_table(
                dataset, staged, without_index(value, dataset, key), options, made_from
            )
            return True, as_written(storage.format, _as_selected(schema, dataset, key)), rows
    value = convert(value, None) if kind_of(value) == "query" else value
    with handling_objects(dataset, storage.root, "save"):
        if holds_plain_values(dataset):
            with streams.writing_text(staged.path, options) as file:
                file.write(text_as_kedro(dataset, value, key))
        else:
            format.dump(value, staged.path, options)
    return False, None, rows_in(value)


def _as_selected(schema: pa.Schema, dataset: Dataset, key: Key) -> pa.Schema:
    """The columns that will be read back. It is an error if the `load_args` name others."""
    import pyarrow as pa

    if not (selection := selection_of(dataset, key)):
        return schema
    used = used_columns(schema.names, selection)
    if len(used) < len(schema) and not has_header(dataset.options_for(key)):
        message = f"'{dataset.name}' has no header, so the columns outside `usecols` would not load back"
        raise error("unwritable-value", message, hint="write it through an entry without `usecols`")
    return pa.schema(map(schema.field, used))


def _write_finished(
    storage: Storage, staged: StagedFile, path: Path, key: Key
) -> tuple[bool, None, int | None]:
    """A table is read through, so that a file that cannot be read never replaces one that can."""
    copy_finished(storage, staged, path, key)
    if not holds_tables(storage.dataset):
        return False, None, None
    from catalog_core.datasets.schema import infer_staged

    rows = infer_staged(storage, staged, key, None).profile.rows
    return rows is not None, None, rows


def _write_table(
    dataset: Dataset, staged: StagedFile, value: Any, options: Options, made_from: Iterable[KeySource]
) -> tuple[pa.Schema, int]:
    import pyarrow as pa

    from catalog_core.datasets.to_arrow import typed_batches

    if kind_of(value) == "query" and not options and _suits_duckdb(dataset, value):
        import pyarrow.parquet as pq

        value.to_parquet(staged.path)
        return pq.read_schema(staged.path), pq.read_metadata(staged.path).num_rows
    batches = typed_batches(dataset, value, made_from)
    if not batches.schema.names:
        raise error("not-a-table", f"the table for '{dataset.name}' has no columns")
    sizes: list[int] = []

    def counted() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            sizes.append(batch.num_rows)
            yield batch

    try:
        staged.format.write(
            pa.RecordBatchReader.from_batches(batches.schema, counted()), staged.path, options
        )
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as failure:  # Its text may quote a value.
        message = f"the table for '{dataset.name}' has a type or a value that cannot be written"
        raise error("unwritable-value", message, hint="convert it", cells=(str(failure),)) from None
    return batches.schema, sum(sizes)


def _suits_duckdb(dataset: Dataset, query: Query) -> bool:
    """Whether DuckDB should write the file by itself: a large result that needs no cast."""
    from catalog_core.datasets.to_arrow import declared_schema

    if dataset.format != "parquet" or query.is_small:
        return False
    return not dataset.declared_types or bool(declared_schema(dataset, schema := query.schema()) == schema)


@contextmanager
def _writing(location: str) -> Iterator[None]:
    try:
        yield
    except OSError as failure:
        raise error("io-error", f"cannot write '{location}': {failure.strerror or failure}") from failure

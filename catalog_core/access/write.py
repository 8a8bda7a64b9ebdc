"""Replacing a dataset's data: stage, write, verify, commit. Locks and the index are the caller's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalog_core.access import kedro
from catalog_core.access.frames import convert, is_frame, kind_of
from catalog_core.access.located import holds_tables, library_of, refuse_stray_key, stands_alone
from catalog_core.access.naming import about
from catalog_core.access.objects import handling
from catalog_core.formats.seam import Format, Options
from catalog_core.formats.storage import open_storage
from catalog_core.formats.storage.base import Staged, Storage
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import error
from catalog_core.model.profile import Profile
from catalog_core.scan.written import as_written, save_options

if TYPE_CHECKING:
    import pyarrow as pa

    from catalog_core.scan.observation import Observation
    from catalog_core.sql.engine import Query

Inputs = Iterable[Any] | None


@dataclass(frozen=True)
class Pending:
    """Data that is written aside. Nothing is replaced until `commit`."""

    dataset: Dataset
    root: Path
    key: str | None
    staged: Staged | None
    schema: pa.Schema | None
    """Of a table; None for an object."""
    prior: Profile | None
    replace: Callable[[], None]

    def observe(self) -> Observation | None:
        """The table as it will be read back; None for an object."""
        if self.staged is None or self.schema is None:
            return None
        from catalog_core.scan.observe import Observer

        return Observer(self.root, None).observe_staged(self.dataset, self.staged, self.schema, self.key)

    def commit(self) -> Profile | None:
        """Returns what to observe the dataset with from now on."""
        with about(self.dataset):
            self.replace()
        return self.prior


def members(dataset: Dataset, value: Any, key: str | None) -> list[tuple[str | None, Any]]:
    """Each key and its value. A whole collection is a mapping, whose values may be functions, as in Kedro."""
    refuse_stray_key(dataset, key)
    if dataset.placeholder is None or key is not None:
        return [(key, value)]
    if not isinstance(value, Mapping) or not all(isinstance(each, str) for each in value):
        message = f"'{dataset.name}' is a collection: give a `key`, or a mapping from text keys to members"
        raise error("bad-key", message, dataset=dataset.name, place=dataset.place)
    lazy = holds_tables(dataset)
    return [(name, each() if lazy and callable(each) else each) for name, each in value.items()]


@contextmanager
def staging(
    dataset: Dataset, root: Path, value: Any, *, key: str | None = None, inputs: Inputs = None
) -> Iterator[Pending]:
    """Write the value aside. What is not committed within the block is dropped.

    `inputs` are the values that it was made from, or None if they are not known.
    """
    refuse_stray_key(dataset, key)
    if not dataset.is_stored:
        message = f"'{dataset.name}' has the type '{dataset.type}', so there is nowhere to save it"
        raise error("not-stored", message, dataset=dataset.name, place=dataset.place)
    if library_of(dataset) == "kedro" and not (kind_of(value) == "query" and holds_tables(dataset)):
        with _through_kedro(dataset, root, convert(value, None), key) as pending:
            yield pending
        return
    storage = open_storage(dataset, root)
    with storage.stage(key) as staged:
        with about(dataset), _writing(storage.location(key)):
            schema = _write(storage, staged, value, key, inputs)
        after = as_written(storage.format, schema) if schema else None
        yield Pending(dataset, root, key, staged, schema, after, staged.commit)


@contextmanager
def _through_kedro(dataset: Dataset, root: Path, value: Any, key: str | None) -> Iterator[Pending]:
    """A class that makes one file is staged like any other. The rest write when they are committed."""
    direct = Pending(dataset, root, key, None, None, None, lambda: kedro.save(dataset, root, value, key))
    if stands_alone(dataset) or "spark" in kedro.class_of(dataset).lower():
        yield direct
        return
    storage = open_storage(dataset, root)
    with storage.stage(key) as staged:
        with about(dataset):
            is_file = kedro.stage(storage, value, key, staged.path)
        schema = _unknown_schema() if holds_tables(dataset) and is_frame(value) else None
        yield Pending(dataset, root, key, staged, schema, None, staged.commit) if is_file else direct


def _write(storage: Storage, staged: Staged, value: Any, key: str | None, inputs: Inputs) -> pa.Schema | None:
    """Write the staged file. Returns a table's schema."""
    dataset, format = storage.dataset, staged.format
    if library_of(dataset) in ("pandas", "polars"):
        from catalog_core.access import libraries

        libraries.save(storage, value, staged.path, key, inputs)
        return _unknown_schema() if holds_tables(dataset) else None
    options = save_options(storage.format, dataset, key)
    holds_objects = type(format).dump is not Format.dump
    if format.holds_tables and (is_frame(value) or not holds_objects):
        with value.turn() if kind_of(value) == "query" else nullcontext():
            return _write_table(dataset, staged, value, options, inputs)
    value = convert(value, None) if kind_of(value) == "query" else value
    with handling(dataset, storage.root, "save"):
        format.dump(value, staged.path, options)
    return None


def _write_table(dataset: Dataset, staged: Staged, value: Any, options: Options, inputs: Inputs) -> pa.Schema:
    from catalog_core.access.declared import typed_batches

    if kind_of(value) == "query" and not options and _suits_duckdb(dataset, value):
        import pyarrow.parquet as pq

        value.to_parquet(staged.path)
        return pq.read_schema(staged.path)
    batches = typed_batches(dataset, value, inputs)
    if not batches.schema.names:
        raise error("not-a-table", f"the table for '{dataset.name}' has no columns")
    staged.format.write(batches, staged.path, options)
    return batches.schema


def _suits_duckdb(dataset: Dataset, query: Query) -> bool:
    """Whether DuckDB should write the file by itself: a large result that needs no converting."""
    from catalog_core.access.declared import declared_schema

    if dataset.format != "parquet" or query.is_small:
        return False
    if not any(column.type for column in dataset.columns):
        return True
    schema = query.schema()
    return bool(declared_schema(dataset, schema) == schema)


def _unknown_schema() -> pa.Schema:
    """What another library wrote has the types that a scan finds in it."""
    import pyarrow as pa

    return pa.schema([])


@contextmanager
def _writing(location: str) -> Iterator[None]:
    try:
        yield
    except OSError as failure:
        raise error("io-error", f"cannot write '{location}': {failure.strerror or failure}") from failure

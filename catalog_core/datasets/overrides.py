"""`override`: frames, paths and entries in place of datasets."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalog_core.config.lookup import find
from catalog_core.datasets.frames import convert, from_arrow
from catalog_core.datasets.handle import DatasetHandle, HandleContext, Listing
from catalog_core.datasets.index_columns import with_index, without_index
from catalog_core.datasets.keys import label_of
from catalog_core.datasets.partitions import Partitions
from catalog_core.datasets.registry import Datasets
from catalog_core.formats.library import own_entry
from catalog_core.formats.registry import format_for, holds_tables
from catalog_core.model.dataset import Dataset, about
from catalog_core.model.findings import error
from catalog_core.model.input_partitions import PartitionMapping
from catalog_core.model.partitioning import ALL, Key, Where, label
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.state.directory import StateDirectory
from catalog_core.util.extras import is_frame, kind_of
from catalog_core.util.text import did_you_mean

if TYPE_CHECKING:
    import pyarrow as pa

    from catalog_core.datasets.fixtures import TableType
    from catalog_core.datasets.reader import Reader
    from catalog_core.datasets.schema import InferredTable

_DOCUMENTATION = ("description", "owner", "layer", "tags", "columns", "primary_key", "checks", "ignore")
_WRITING = ("write", "cursor", "track")


class OverriddenDatasets(Datasets):
    def __init__(
        self, project: Project, state: StateDirectory, overrides: Mapping[str, Any], **more: Any
    ) -> None:
        moved, self._values = {}, {}
        for name, given in overrides.items():
            dataset = find(project, name)
            if isinstance(given, str | os.PathLike) and dataset.format != "memory":
                moved[name] = moved_to(project, dataset, os.fspath(given))
            elif _is_entry(dataset, given):
                moved[name] = _overridden(project, dataset, given)
            elif hasattr(given, "read_next_batch"):
                message = f"a stream can be read only once, so it cannot override '{name}'"
                raise error("bad-argument", message, dataset=name, hint="give what its `read_all()` returns")
            else:
                self._values[name] = given
        if moved:
            # No cache of the real project may answer for this one, or be filled from it.
            fingerprint = f"{project.fingerprint} {[(name, each.location) for name, each in moved.items()]}"
            project = replace(project, datasets={**project.datasets, **moved}, fingerprint=fingerprint)
        super().__init__(project, state, **more)
        self.overridden, self.values = overrides.keys(), self._values.keys()

    def _open(self, dataset: Dataset) -> DatasetHandle:
        if dataset.name in self._values:
            return ValueHandle(dataset, self, self._completed(dataset, self._values[dataset.name]))
        return super()._open(dataset)

    def _completed(self, dataset: Dataset, value: Any) -> Any:
        """A frame gets the dataset's types, and nulls for the columns that it omits."""
        is_by_key = dataset.partitioning and isinstance(value, Mapping)
        if not holds_tables(dataset) or (not _is_table(dataset, value) and not is_by_key):
            return value
        from catalog_core.datasets.fixtures import TableType
        from catalog_core.lineage.schemas import Schemas

        producers = filter(None, [self.project.producer(dataset.name)])
        schemas = Schemas(self.project, self.index, self.state, producers, trusted=True)
        complete = partial(
            _completed, dataset, TableType.of(schemas, dataset.name, self.index.get(dataset.name))
        )
        with about(dataset):
            return {key: complete(each) for key, each in value.items()} if is_by_key else complete(value)

    def indexed(self, name: str) -> Profile | None:
        """Of other data than was scanned, the index gives only the types."""
        if (profile := super().indexed(name)) is None or name in self.values:
            return None
        return replace(profile, written=False, saved=(), decimal=None) if name in self.overridden else profile

    def expected_keys(self, handle: DatasetHandle) -> list[Key] | None:
        is_free = handle.dataset.name in self.overridden and handle.dataset.keys is None
        return None if is_free else super().expected_keys(handle)

    def _final_keys(self, dataset: Dataset) -> Collection[Key] | None:
        """What was built from a dataset was built from its files, and not from a frame given in its place."""
        if dataset.name in self.values:
            return DatasetHandle(dataset, self).final_keys
        return super()._final_keys(dataset)


class ValueHandle(DatasetHandle):
    """A frame or an object in place of a dataset. It loads as the dataset would if it held the value."""

    is_readable = True

    def __init__(self, dataset: Dataset, datasets: HandleContext, value: Any) -> None:
        super().__init__(dataset, datasets)
        self._value = value

    @property
    def is_table(self) -> bool:
        return _is_table(self.dataset, self._value)

    @property
    def is_keyless(self) -> bool:
        """Whether it is a collection's frame that names no partition."""
        return bool(self.dataset.partitioning) and is_frame(self._value) and not self._with_keys

    @property
    def expected_keys(self) -> None:
        return None

    def list_now(self, keys: Sequence[Key] | None) -> Listing:
        return {key: [] for key in self._by_key if keys is None or key in keys}

    def exists(self, where: Where = ALL) -> bool:
        return not where or bool(self.select(where))

    def for_step(self, mapping: PartitionMapping, step: Key) -> DatasetHandle:
        """A frame without the partition columns, or without rows, serves every step."""
        if not mapping.shared:
            return self
        if self.is_keyless:
            key = self.dataset.partitioning.key(mapping.where(step))
            return (
                self
                if key is None
                else ValueHandle(self.dataset, self._datasets, {key: self._partition(key)})
            )
        keys = self.taken_by(mapping, step) or [tuple(mapping._replace(window=None).where(step).values())]
        return ValueHandle(self.dataset, self._datasets, {key: self._partition(key) for key in keys})

    def infer(self, **options: Any) -> InferredTable:
        return self._copy().infer(**options)

    def described(self) -> tuple[Dataset, Profile]:
        return replace(
            self.dataset, filepath=None, location=None
        ), self.table().profile if self.is_table else Profile()

    def reader(self, where: Where = ALL, columns: Collection[str] | None = None) -> Reader:
        return self._copy().reader(where, columns)

    def load(self, where: Where = ALL, as_: str | None = None) -> Any:
        if as_ == "path":
            return self._copy(self.dataset.format).load(where, as_)
        if (key := self.dataset.partitioning.key(where)) is None:
            keys = self.require(where) if self._by_key else {}
            return Partitions(self.dataset, keys, lambda each: self._loaded(self._by_key[each], as_), where)
        return self._loaded(self._partition(key), as_)

    def query_input(self, where: Where = ALL) -> pa.Table:
        import pyarrow as pa

        from catalog_core.inference.arrow_types import USUAL

        partitioning = self.dataset.partitioning
        if (key := partitioning.key(where)) is not None:
            return self._typed(self._partition(key))
        if self.is_keyless:
            table = self._typed(self._value)
            for name in (each for each in partitioning.columns if each not in (*table.column_names, *where)):
                kind = USUAL[self.dataset.key_types.get(name, "text")]
                table = table.append_column(name, pa.nulls(len(table), kind))
            return table
        if is_frame(self._value) and not where:
            return self._typed(self._value)
        tables = []
        for key in partitioning.select(where, self._by_key):
            table = self._typed(self._by_key[key])
            for name, each in self.dataset.key_values(partitioning.where(key)).items():
                if name not in table.column_names and name not in where:
                    table = table.append_column(name, pa.repeat(each, len(table)))
            tables.append(table)
        return pa.concat_tables(tables, promote_options="permissive")

    @cached_property
    def _by_key(self) -> Mapping[Key, Any]:
        """A mapping as it is; a frame is split by its partition column."""
        from catalog_core.datasets.to_arrow import as_table

        dataset, value = self.dataset, self._value
        if not dataset.partitioning:
            return {(): value}
        if isinstance(value, Mapping) and value:
            return {
                dataset.partitioning.parse(label_of(key, dataset.partitioning)): each
                for key, each in value.items()
            }
        if is_frame(value) and not len(as_table(value)):
            return {}
        if (whole := self._with_keys) is None:
            message = f"'{dataset.name}' is a collection, and what overrides it has no keys"
            hint = f"give a mapping from key to partition, or a frame with a column '{dataset.partitioning}'"
            raise error("bad-key", message, dataset=dataset.name, hint=hint)
        from catalog_core.datasets.split import split

        with about(dataset):
            return dict(split(dataset, whole, dataset.partitioning))

    @cached_property
    def _with_keys(self) -> pa.Table | None:
        """The value, if it is a frame that has the partition columns."""
        from catalog_core.datasets.to_arrow import as_table

        whole = as_table(self._value) if is_frame(self._value) else None
        has_keys = whole is not None and set(self.dataset.partitioning.columns) <= set(whole.column_names)
        return whole if has_keys else None

    def _partition(self, key: Key) -> Any:
        if not key or self.is_keyless:
            whole = self._with_keys if key else None
            return (
                self._value if whole is None else whole.drop_columns(list(self.dataset.partitioning.columns))
            )
        if key not in self._by_key:
            name, hint = self.dataset.name, did_you_mean(label(key), map(label, self._by_key))
            raise error(
                "missing-data",
                f"what overrides '{name}' has no partition '{label(key)}'",
                dataset=name,
                hint=hint,
                redacted=f"'{name}' lacks a partition",
            )
        return self._by_key[key]

    def _loaded(self, value: Any, as_: str | None) -> Any:
        dataset = self.dataset
        if not holds_tables(dataset) or not _is_table(dataset, value):
            return convert(value, as_) if dataset.format == "memory" else value
        value = without_index(value, dataset, ())
        if kind_of(value) == "pandas" and as_ in (None, "pandas") and not dataset.declared_types:
            return with_index(value.copy(), dataset, ())  # A transform may change what it is given.
        table = (
            _as_library_reads(dataset, self._typed(value))
            if kind_of(value) == "arrow"
            else self._typed(value)
        )
        frame = from_arrow(table, as_ or ("polars" if dataset.loader == "polars" else None))
        return with_index(frame, dataset, ())

    def _typed(self, value: Any) -> pa.Table:
        from catalog_core.datasets.to_arrow import typed_batches

        with about(self.dataset):
            return typed_batches(self.dataset, value).read_all()

    def _copy(self, format: str | None = None) -> DatasetHandle:
        """The value in a temporary folder, for what reads only files."""
        return self._derived.get(("copy", format), lambda: self._stored(format))

    def _stored(self, format: str | None) -> DatasetHandle:
        """In a `format`, it is for a caller that takes its path."""
        from catalog_core.util.temporary import lasting, temporary_folder

        (folder := temporary_folder(self._datasets) / "copy").mkdir()
        handle = self._copy_at(folder, format)
        for key, value in self._by_key.items():
            with handle.stage(value, key) as write:
                write.commit()
        return self._copy_at(lasting(folder), format) if format else handle

    def _copy_at(self, folder: Path, format: str | None) -> DatasetHandle:
        dataset = self.dataset
        name = Path(dataset.location or "data").name if format else "data.parquet"
        if folders := "".join(f"{{{column}}}/" for column in dataset.partitioning.columns):
            name = f"{folders}data{Path(name).suffix}"
        format = format or ("parquet" if self.is_table else "pickle")
        location = (folder / name).as_posix()
        kept = {
            key: getattr(dataset, key)
            for key in ("partitioning", "columns", "primary_key", "checks", "ignore")
        }
        copy = Dataset(
            dataset.name, format, format, filepath=location, location=location, private=True, **kept
        )
        if format == dataset.format and not dataset.loader:
            copy = replace(copy, load_args=dataset.load_args, save_args=dataset.save_args)
        return DatasetHandle(replace(copy, place=dataset.place), self._datasets)


def _completed(dataset: Dataset, wanted: TableType, value: Any) -> Any:
    """A frame may bring a new column, unless that looks like a slip for one that it omits."""
    from catalog_core.datasets.to_arrow import as_table

    if not _is_table(dataset, value):
        return value
    is_empty = isinstance(value, list) and not value
    table = wanted.from_rows([]) if is_empty else as_table(value)
    omitted, new = wanted.omitted(table), set(table.column_names) - wanted.columns.keys()
    wanted = wanted._replace(open=wanted.open or not any(did_you_mean(each, omitted) for each in new))
    if dataset.library and kind_of(value) == dataset.library:  # That library decides the types of its files.
        wanted.typed(table.slice(0, 0))
        return _with_nulls(value, omitted)
    complete = wanted.filled(wanted.typed(table))
    return value if complete is table and not is_empty else complete


def _as_library_reads(dataset: Dataset, table: pa.Table) -> pa.Table:
    """pandas and polars leave the dates of a CSV file as text, unless they are told to parse them."""
    if not dataset.library or dataset.format != "csv" or dataset.load_args.get("try_parse_dates"):
        return table
    import pyarrow as pa

    parsed = dataset.load_args.get("parse_dates")
    kept = parsed if isinstance(parsed, list) else ()
    fields = (
        each.with_type(pa.string())
        if pa.types.is_temporal(each.type) and each.name not in kept and at not in kept
        else each
        for at, each in enumerate(table.schema)
    )
    return table.cast(pa.schema(fields))


def _with_nulls(frame: Any, names: Sequence[str]) -> Any:
    if kind_of(frame) == "pandas":
        return frame.assign(**dict.fromkeys(names)) if names else frame
    return frame.with_columns(**dict.fromkeys(names))


def _is_table(dataset: Dataset, value: Any) -> bool:
    return is_frame(value) or (holds_tables(dataset) and dataset.format != "json")


def _is_entry(dataset: Dataset, given: Any) -> bool:
    """An object can be a mapping too, even one with a `type`, so for those it takes a `filepath` as well."""
    if not isinstance(given, dict):
        return False
    typed, placed = (isinstance(given.get(key), str) for key in ("type", "filepath"))
    if holds_tables(dataset) and dataset.format != "json":
        return typed or placed or isinstance(given.get("load_args"), Mapping)
    return placed and (typed or len(given) == 1)


def moved_to(project: Project, dataset: Dataset, path: str) -> Dataset:
    return _overridden(project, dataset, _entry_at(dataset, path))


def _entry_at(dataset: Dataset, path: str) -> dict[str, Any]:
    """A file of the same kind is read with the same options, and any other by its extension."""
    format = format_for(path)
    differs = format not in (None, "text", dataset.format) and dataset.format != "file"
    if differs or dataset.is_in_table_store or not dataset.is_stored:
        return {"type": format or dataset.format, "filepath": path}
    return {"filepath": path}


def _overridden(project: Project, dataset: Dataset, entry: Mapping[str, Any]) -> Dataset:
    """As in an environment: a `type` replaces how it is stored, and all else stays unless it is restated."""
    from catalog_core.config.compile import from_entry

    if "type" not in entry:
        own = own_entry(dataset)
        kept: dict[str, Any] = {"filepath": dataset.location, "load_args": dict(dataset.load_args)}
        if "filepath" not in entry:
            kept |= {"credentials": dict(dataset.credentials), "fs_args": dict(dataset.fs_args)}
            kept |= {"versioned": dataset.versioned}
        entry = {**own, **{key: each for key, each in kept.items() if each}, **entry}
    other = from_entry(project, dataset.name, entry)
    documented = {key: getattr(dataset, key) for key in (*_DOCUMENTATION, *_WRITING) if key not in entry}
    return replace(other, **documented, private=True)

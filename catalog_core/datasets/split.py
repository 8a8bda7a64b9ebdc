"""Splitting a value into partitions: a table by its columns, and a mapping by its keys."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, Any

from catalog_core.datasets.keys import label_of
from catalog_core.datasets.partitions import KeySource
from catalog_core.formats.registry import holds_tables
from catalog_core.model.dataset import Dataset, about
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.keys import key_text
from catalog_core.model.partitioning import Key, Partitioning, Where, label
from catalog_core.storage.base import scratch_file
from catalog_core.storage.overlap import folded
from catalog_core.util.extras import is_frame, kind_of
from catalog_core.util.text import did_you_mean, listed

if TYPE_CHECKING:
    import pyarrow as pa

MOST_PARTITIONS = 100_000
_TABLE_BYTES = 48 << 20


def partitions_of(
    dataset: Dataset, value: Any, where: Where, made_from: Iterable[KeySource] = ()
) -> Iterator[tuple[Key, Any]]:
    """The value gives the placeholders that `where` leaves open. A table may come as a function."""
    if not (by := dataset.partitioning.without(where)):
        yield dataset.partitioning.key(where) or (), value
        return
    with about(dataset):
        if isinstance(value, Mapping):
            parts = _items(dataset, value, by)
        elif is_frame(value):
            parts = split(dataset, value, by, made_from)
        else:
            message = f"'{dataset.name}' is a collection, and a {type(value).__name__} has no keys"
            raise error("bad-key", message, hint=f"give a mapping by {by}, or a table with that as a column")
        seen: dict[str, Key] = {}
        for values, part in parts:
            if (other := seen.setdefault(folded(label(values)), values)) is not values:
                message = f"the keys '{label(other)}' and '{label(values)}' of '{dataset.name}' are one file"
                raise error(
                    "bad-key",
                    message + " on some disks" * (other != values),
                    hint="make them differ by more than letter case",
                )
            found = {**where, **by.where(values)}
            dataset.key_values(found)
            yield tuple(found[column] for column in dataset.partitioning.columns), part


def _items(dataset: Dataset, value: Mapping[Any, Any], by: Partitioning) -> Iterator[tuple[Key, Any]]:
    for name, each in value.items():
        if name is None or len(key := by.parse(label_of(name, by))) < len(by.columns):
            raise error("bad-key", f"the key {name!r} of '{dataset.name}' needs a value for each of {by}")
        yield key, each() if _is_deferred(dataset, each) else each


def _is_deferred(dataset: Dataset, value: Any) -> bool:
    """Kedro's `PartitionedDataset` calls any partition that it can, whatever it holds."""
    is_lazy = "dataset" in dataset.options and dataset.options.get("save_lazily", True)
    return callable(value) and bool(holds_tables(dataset) or is_lazy)


def split(
    dataset: Dataset, value: Any, by: Partitioning, made_from: Iterable[KeySource] = ()
) -> Iterator[tuple[Key, pa.Table]]:
    """In order of key, without those columns. A partition's rows keep their order.

    A large query's result waits on disk, so that only one partition is in memory at a time.
    """
    import pyarrow as pa

    from catalog_core.datasets.to_arrow import as_table

    with ExitStack() as stack:
        if kind_of(value) != "query" or value.is_small:
            tables = iter([as_table(value, made_from)])
        else:
            stack.enter_context(value.turn())
            tables = _in_tables(value.batches())
        first = list(islice(tables, 2))
        if len(first) == 1:
            yield from sorted(_groups(dataset, first.pop(), by), key=lambda each: each[0])
            return
        path = stack.enter_context(scratch_file("split.arrow"))
        positions: dict[Key, list[int]] = {}
        with pa.ipc.new_file(str(path), _without_keys(dataset, first[0], by).schema) as writer:
            tables = chain((first.pop(0) for _ in range(2)), tables)
            pieces = (each for table in tables for each in _groups(dataset, table, by))
            for position, (key, rows) in enumerate(pieces):
                writer.write_batch(rows.to_batches()[0])
                positions.setdefault(key, []).append(position)
                _refuse_too_many(dataset, len(positions))
        spilled = pa.ipc.open_file(stack.enter_context(pa.OSFile(str(path))))
        for key in sorted(positions):
            yield key, pa.Table.from_batches(map(spilled.get_batch, positions[key])).combine_chunks()


def _in_tables(batches: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """At least one. Each gives every partition a piece, so they are large."""
    import pyarrow as pa

    from catalog_core.sql.engine.memory import is_memory_tight

    most, held, size = _TABLE_BYTES // (8 if is_memory_tight() else 1), list[pa.RecordBatch](), 0
    for batch in batches:
        if size > most:
            yield pa.Table.from_batches(held)
            held, size = [], 0
        held.append(batch)
        size += batch.get_total_buffer_size()
    yield pa.Table.from_batches(held, batches.schema)


def _groups(dataset: Dataset, table: pa.Table, by: Partitioning) -> Iterator[tuple[Key, pa.Table]]:
    """Not by Arrow's own grouping, which imports pandas."""
    import numpy as np

    from catalog_core.formats import arrays

    rest = _without_keys(dataset, table, by)
    columns = [_key_column(dataset, table, name) for name in by.columns]
    if not len(table):
        return
    coded = [each.combine_chunks().dictionary_encode() for each in columns]
    codes = np.stack([arrays.numbers(each.indices, np.int32) for each in coded])
    order = np.lexsort(codes)
    codes = codes[:, order]
    starts = np.flatnonzero(np.r_[True, (codes[:, 1:] != codes[:, :-1]).any(axis=0)])
    _refuse_too_many(dataset, len(starts))
    ordered = rest.take(arrays.to_arrow(order))
    values = (
        each.dictionary.take(arrays.to_arrow(own[starts])) for each, own in zip(coded, codes, strict=True)
    )
    keys = zip(*(each.to_pylist() for each in values), strict=True)
    for key, (start, end) in zip(keys, pairwise([*starts.tolist(), len(table)]), strict=True):
        yield tuple(map(key_text, key)), ordered.slice(start, end - start).combine_chunks()


def _key_column(dataset: Dataset, table: pa.Table, name: str) -> pa.ChunkedArray:
    import pyarrow as pa

    column = table[name]
    column = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    column = column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        raise _bad_column(dataset, name, f"has the type {column.type}", "cast it to text")
    if column.null_count:
        raise _bad_column(
            dataset, name, "is null in some rows", f"fill them, as with coalesce({name}, 'unknown')"
        )
    return column


def _without_keys(dataset: Dataset, table: pa.Table, by: Partitioning) -> pa.Table:
    for name in by.columns:
        if name not in table.column_names:
            hint = did_you_mean(name, table.column_names) or "add it, or give the key"
            raise _bad_column(dataset, name, "is not in the result", hint)
    if len(table.column_names) == len(by.columns):
        message = (
            f"the table for '{dataset.name}' has no columns but {listed(by.columns)}, which its path holds"
        )
        raise error("not-a-table", message)
    return table.drop_columns(list(by.columns))


def _bad_column(dataset: Dataset, name: str, fault: str, hint: str) -> CatalogError:
    message = f"'{dataset.name}' is split by the column '{name}', which {fault}"
    return error("bad-key", message, hint=hint, redacted=message)


def _refuse_too_many(dataset: Dataset, count: int) -> None:
    if count > MOST_PARTITIONS:
        message = f"the data gives '{dataset.name}' more than the limit of {MOST_PARTITIONS:,} partitions"
        raise error("bad-key", message, hint="split it by a column with fewer values")

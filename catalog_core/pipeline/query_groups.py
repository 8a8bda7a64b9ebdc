"""Running a group of small SQL steps stage by stage: all read, then all run, and then all are written.

Reading, DuckDB and writing push each other out of the processor's caches, so that each takes twice as long
when they alternate. And a file that several steps get, as with a window, is read once.
Whatever is large or fails is left as it was, and happens again when its step is written.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from catalog_core.datasets.reader import Reader
from catalog_core.model.partitioning import Key
from catalog_core.sql.engine.query import Query

_MOST_BYTES = 32 << 20


def run_ahead(
    queries: Mapping[Key, Query], timed: Callable[[Key], AbstractContextManager[None]]
) -> dict[Key, Query]:
    """The same queries, of which the small ones have their results at hand."""
    held, found = _Held(), dict(queries)
    small = {key: held.reading(each) for key, each in queries.items() if each.is_small}
    for at, (key, query) in enumerate(small.items()):
        with timed(key), suppress(Exception):
            found[key] = held.run(query) or found[key]
        if at == 0:  # It has shown which columns they need.
            for other, each in list(small.items())[1:]:
                with timed(other), suppress(Exception):
                    held.read(each)
    return found


@dataclass
class _Held:
    """Inputs and results, up to a limit."""

    batches: dict[Hashable, list[pa.RecordBatch]] = field(default_factory=dict)
    asked: dict[str, set[tuple[str, ...] | None]] = field(default_factory=dict)
    size: int = 0

    def reading(self, query: Query) -> Query:
        tables: dict[str, Any] = {
            name: _HeldReader(each, name, self) if isinstance(each, Reader) else each
            for name, each in query.tables.items()
        }
        return replace(query, tables=tables)

    def read(self, query: Query) -> None:
        for name, table in query.pruned().tables.items():
            for columns in list(self.asked.get(name, ())) if self.size < _MOST_BYTES else ():
                assert isinstance(table, _HeldReader)
                list((table if columns is None else table.select(columns)).batches())

    def run(self, query: Query) -> Query | None:
        if self.size > _MOST_BYTES:
            return None
        batches, result = query.batches(), []
        for batch in batches:
            result.append(batch)
            self.size += batch.get_total_buffer_size()
            if self.size > _MOST_BYTES:
                return None
        return _Finished(**vars(query), result=pa.Table.from_batches(result, batches.schema))


@dataclass(frozen=True)
class _HeldReader:
    reader: Reader
    name: str
    held: _Held

    def __getattr__(self, name: str) -> Any:
        return getattr(self.reader, name)

    def select(self, columns: Sequence[str]) -> _HeldReader:
        is_all = list(columns) == self.reader.schema.names
        return self if is_all else _HeldReader(self.reader.select(columns), self.name, self.held)

    def only(self, positions: Sequence[int]) -> _HeldReader:
        return _HeldReader(self.reader.only(positions), self.name, self.held)

    def batches(self) -> Iterator[pa.RecordBatch]:
        reader, held = self.reader, self.held
        held.asked.setdefault(self.name, set()).add(reader.chosen)
        for at, file in enumerate(reader.files):
            slot = (self.name, file.location, reader.key_columns, reader.chosen)
            if (batches := held.batches.get(slot)) is None:
                batches = list((reader.only([at]) if reader.files[1:] else reader).batches())
                if held.size < _MOST_BYTES:
                    held.batches[slot] = batches
                    held.size += sum(each.get_total_buffer_size() for each in batches)
            yield from batches


@dataclass(frozen=True)
class _Finished(Query):
    result: pa.Table = None

    def schema(self) -> pa.Schema:
        return self.result.schema

    def table(self) -> pa.Table:
        return self.result

    def batches(self) -> pa.RecordBatchReader:
        return self.result.to_reader()

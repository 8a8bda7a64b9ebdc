"""Rows that are set aside on disk, so that they can be read many times and are never all in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from catalog_core.storage.base import scratch_file

_BATCH_ROWS = 1 << 16


@dataclass(frozen=True, eq=False)
class Spool:
    """In Arrow's own format, which keeps every type as it is."""

    path: Path
    schema: pa.Schema
    rows: int

    def batches(self, names: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """With those of the named columns that it has."""
        fields = [at for at, name in enumerate(self.schema.names) if names is None or name in names]
        with pa.OSFile(str(self.path)) as file:
            yield from pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(included_fields=fields))

    def column(self, name: str) -> Iterator[pa.Array]:
        return (batch[name] for batch in self.batches([name]))

    def has_values(self, name: str) -> bool:
        return any(each.null_count < len(each) for each in self.column(name))


@contextmanager
def spooled(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[Spool]:
    rows, options = 0, pa.ipc.IpcWriteOptions(compression="lz4")
    with scratch_file("rows.arrows") as path:
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, schema, options=options) as writer:
            for batch in batches:
                rows += batch.num_rows
                for start in range(0, batch.num_rows, _BATCH_ROWS):
                    writer.write_batch(batch.slice(start, _BATCH_ROWS))
        yield Spool(path, schema, rows)

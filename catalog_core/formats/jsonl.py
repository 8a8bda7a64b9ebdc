"""JSON Lines: a record on each line."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from catalog_core.formats import streams
from catalog_core.formats.options import TEXT, VALUES
from catalog_core.formats.seam import Format, Options, Source

if TYPE_CHECKING:
    import pyarrow as pa


class Jsonl(Format):
    extensions = (".jsonl", ".ndjson")
    keeps_types = False
    load_options = {**TEXT, **VALUES}
    save_options = TEXT

    def read(self, source: Source, options: Options) -> Iterator[pa.RecordBatch]:
        from catalog_core.formats.records.lines import LinesReader

        return LinesReader(source, options).batches()

    def write(self, batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
        from catalog_core.formats.records.writer import encoded_records

        with streams.writing_text(path, options) as file:
            file.writelines(f"{record}\n" for record in encoded_records(batches, "jsonl", {}))

"""JSON, which is a table when it is an array of records, and JSON Lines."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalog_core.formats import limits, streams
from catalog_core.formats.objects import is_too_deep, plain
from catalog_core.formats.options import TEXT, VALUES, option
from catalog_core.formats.seam import Format, NotATable, Options, Source

if TYPE_CHECKING:
    import pyarrow as pa


class Json(Format):
    extensions = (".json",)
    keeps_types = False
    load_options = {**TEXT, **VALUES}
    save_options = {**TEXT, "indent": option(["integer", "null"], "Spaces to indent by.", minimum=0)}

    def read(self, source: Source, options: Options) -> Iterator[pa.RecordBatch]:
        from catalog_core.formats.json.reader import ArrayReader

        try:
            yield from ArrayReader(source, options).batches()
        except NotATable:
            sizes = accumulate(map(len, streams.text_pieces(source, options)))
            if all(size <= limits.RECORD_BYTES for size in sizes):
                self.load(source, options)  # It may not be JSON at all.
            raise

    def write(self, batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
        from catalog_core.formats.json.writer import encoded_records

        with streams.writing_text(path, options) as file:
            file.write("[")
            for number, record in enumerate(encoded_records(batches, "json", options)):
                file.write(f"{',' if number else ''}\n{record}")
            file.write("\n]\n")

    def load(self, source: Source, options: Options) -> Any:
        from catalog_core.formats.json.reader import json_faults

        if not (text := streams.read_text(source, options)).strip():
            raise source.error("empty-file", "the file is empty")
        with json_faults(source):
            value = json.loads(text)
        if is_too_deep(value):
            raise limits.nested_too_deep(source)
        return value

    def dump(self, value: Any, path: Path, options: Options) -> None:
        with streams.writing_text(path, options) as file:
            indent = options.get("indent", 2)
            json.dump(plain(value, "json"), file, ensure_ascii=False, indent=indent)
            file.write("\n")


class Jsonl(Format):
    extensions = (".jsonl", ".ndjson")
    keeps_types = False
    load_options = {**TEXT, **VALUES}
    save_options = TEXT

    def read(self, source: Source, options: Options) -> Iterator[pa.RecordBatch]:
        from catalog_core.formats.json.reader import LinesReader

        return LinesReader(source, options).batches()

    def write(self, batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
        from catalog_core.formats.json.writer import encoded_records

        with streams.writing_text(path, options) as file:
            file.writelines(f"{record}\n" for record in encoded_records(batches, "jsonl", {}))

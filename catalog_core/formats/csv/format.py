"""Delimited text."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from catalog_core.formats.options import LAYOUT, TEXT, VALUES, character, option
from catalog_core.formats.registry import extension_of
from catalog_core.formats.seam import Format, Options, Source

if TYPE_CHECKING:
    import pyarrow as pa


_QUOTE = character("The quote character.")
_COLUMN = {"type": ["string", "integer"], "minimum": 0}


class Csv(Format):
    extensions = (".csv", ".tsv", ".tab", ".psv")
    keeps_types = False
    load_options = {
        "sep": option("string", "The separator: any text, \\t or \\s+. Default: inferred.", minLength=1),
        "quotechar": _QUOTE,
        "quoting": {
            "enum": ["minimal", "none", 0, 1, 3],
            "description": "With none or 3, quotes are text. Otherwise they may enclose anything.",
        },
        "escapechar": character("The character that escapes the next."),
        "comment": character("The character that starts a comment."),
        "pad_short_rows": option("boolean", "Fill short rows with nulls."),
        "usecols": option(
            "array", "The columns to read, by name or position from 0.", items=_COLUMN, minItems=1
        ),
        "nrows": option("integer", "How many rows to read from each file.", minimum=0),
        "index_col": option(
            ["string", "integer", "array", "boolean", "null"],
            "The columns that become a pandas frame's index.",
            items=_COLUMN,
            minimum=0,
        ),
        **TEXT,
        **LAYOUT,
        **VALUES,
    }
    save_options = {
        "sep": option("string", "The separator. Default: a comma, or a tab for .tsv.", pattern=r"^(.|\\t)$"),
        "quotechar": _QUOTE,
        "decimal": VALUES["decimal"],
        "header": option("boolean", "Whether to write the column names."),
        "lineterminator": {"enum": ["\n", "\r\n"], "description": "The line end."},
        **TEXT,
    }

    def read(self, source: Source, options: Options) -> Iterator[pa.RecordBatch]:
        from catalog_core.formats.csv.reader import DelimitedReader

        return DelimitedReader(
            source, _as_written(source.name, options) if source.verbatim else options
        ).batches()

    def write(self, batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
        from catalog_core.formats.csv.writer import write_delimited

        write_delimited(batches, path, _as_written(path.name, options))


def _as_written(name: str, options: Options) -> Options:
    usual = {".tsv": "\t", ".tab": "\t", ".psv": "|"}.get(extension_of(name), ",")
    sep = options.get("sep", usual).replace(r"\t", "\t")
    return {**options, "sep": sep if len(sep) == 1 else usual}

"""One sheet of a workbook."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from catalog_core.formats.options import LAYOUT, VALUES, option
from catalog_core.formats.seam import Format, Options, Source

if TYPE_CHECKING:
    import pyarrow as pa


class Excel(Format):
    extensions = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    keeps_types = False
    load_options = {
        "sheet_name": option(["string", "integer"], "The sheet's name, or its position from 0."),
        **LAYOUT,
        **VALUES,
    }
    save_options = {"sheet_name": option("string", "The sheet's name.", minLength=1, maxLength=31)}

    def read(self, source: Source, options: Options) -> Iterator[pa.RecordBatch]:
        from catalog_core.formats.excel.reader import read_sheet

        return read_sheet(source, options)

    def write(self, batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
        from catalog_core.formats.excel.writer import write_sheet

        write_sheet(batches, path, options)

"""Reading a whole table at once, which for Parquet and a clean CSV is quicker than batch by batch."""

import mmap
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import PurePosixPath

import pyarrow as pa
from pyarrow import csv

from catalog_core.formats.registry import COMPRESSIONS
from catalog_core.scan.reader import Reader

_LEAST_BYTES = 1 << 18
_TOP_BYTES = 1 << 17
_BLOCK_BYTES = 4 << 20


def read_whole(reader: Reader, *, for_pandas: bool) -> pa.Table:
    """What `reader.table()` gives. The quick way must find the rows and nulls that the scan did."""
    with suppress(pa.ArrowException, OSError):
        if for_pandas and (table := _parquet_at_once(reader)) is not None:
            return table
        if _is_plain_csv(reader):
            table = _parsed_into_types(reader)
            nulls = [column.nulls for column in reader.plan.columns]
            if table and len(table) == reader.rows and [each.null_count for each in table.columns] == nulls:
                return table
    return reader.table()


def _parquet_at_once(reader: Reader) -> pa.Table | None:
    """Row groups side by side, and not one after another. This part of Arrow imports pandas."""
    if sum(part.size for part in reader.parts) < _LEAST_BYTES or not (files := reader.parquet_files()):
        return None
    import pyarrow.dataset as ds

    table = ds.dataset([str(file) for file in files], format="parquet").to_table().replace_schema_metadata()
    return table if table.schema == reader.schema and len(table) == reader.rows else None


def _is_plain_csv(reader: Reader) -> bool:
    """One local file, in which the scan met no spelling that Arrow could take for another value."""
    dataset, plan, part = reader.storage.dataset, reader.plan, reader.parts[0]
    return (
        dataset.format == "csv"
        and dataset.placeholder is None
        and part.size >= _LEAST_BYTES
        and PurePosixPath(part.location).suffix.lower() not in COMPRESSIONS
        and {*dataset.load_args, *dataset.save_args} <= {"sep"}
        and plan.decimal is None
        and all(each.type == "text" or (each.plain and each.dayfirst is None) for each in plan.columns)
    )


def _separator(top: bytes, names: list[str]) -> str | None:
    """The one that makes the first line the header, unless spaces after it may have been skipped."""
    header = top.removeprefix(BOM_UTF8).splitlines()[0].decode(errors="replace").replace('"', "")
    fitting = (each for each in ",;\t|" if len(names) > 1 and header == each.join(names))
    return next((each for each in fitting if f"{each} ".encode() not in top), None)


def _parsed_into_types(reader: Reader) -> pa.Table | None:
    if (path := reader.storage.source(reader.parts[0]).path) is None:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if (separator := _separator(content[:_TOP_BYTES], reader.schema.names)) is None:
            return None
        has_quotes = content.find(b'"') >= 0
    with pa.OSFile(str(path)) as file:
        return csv.read_csv(
            file,
            csv.ReadOptions(skip_rows=1, column_names=reader.schema.names, block_size=_BLOCK_BYTES),
            csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
            csv.ConvertOptions(
                column_types=reader.schema,
                check_utf8=False,  # The scan did.
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=not reader.plan.written,
            ),
        )

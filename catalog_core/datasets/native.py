"""When a library may read a dataset's files by itself: only if it must give the values that we give."""

from __future__ import annotations

import csv
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from catalog_core.formats.seam import Source
from catalog_core.inference.options import ReadSchema
from catalog_core.sql.engine.memory import is_memory_tight
from catalog_core.sql.engine.sources import FILE_NUMBER, InFiles, NativeFiles
from catalog_core.sql.parser import are_sql_names, fold, literal
from catalog_core.state.hashes import stable_signature
from catalog_core.storage.base import DataFile, Storage

if TYPE_CHECKING:
    import pyarrow as pa

_JSON_FORMATS = {"json": "array", "jsonl": "newline_delimited"}
_HEADER_BYTES = 1 << 16
_BLOCK_BYTES = 2 << 20


class _FileReader(InFiles, Protocol):
    @property
    def storage(self) -> Storage: ...
    @property
    def files(self) -> Sequence[DataFile]: ...
    @property
    def inferred(self) -> ReadSchema: ...
    @property
    def key_columns(self) -> tuple[str, ...]: ...


def native_files(reader: _FileReader, used: Callable[[list[str]], list[str]]) -> NativeFiles | None:
    """`used` tells which of some columns the query may look at."""
    schema, stored = reader.inferred, [each.name for each in reader.inferred.columns]
    if not (schema.layout or _is_plain_parquet(reader)) or not reader.names:
        return None
    added = {*reader.key_columns, *schema.from_folders}.intersection(reader.names)
    if added - {each.name for each in reader.key_values} or (added and FILE_NUMBER in map(fold, stored)):
        return None
    sources = list(map(reader.storage.source, reader.files))
    paths = [each.path for each in sources if each.path]
    if not paths or len(paths) < len(sources) or not are_sql_names([*stored, *reader.key_columns]):
        return None
    files = _text_files(reader, sources, paths, used) if schema.layout else NativeFiles(paths, reader)
    return files if files and files.can_be_named else None


def _text_files(
    reader: _FileReader, sources: Sequence[Source], paths: list[Path], used: Callable[[list[str]], list[str]]
) -> NativeFiles | None:
    schema = reader.inferred
    if (arguments := _text_arguments(reader, used)) is None:
        return None
    for source, path, file in zip(sources, paths, reader.files, strict=True):
        if not (_is_as_examined(path, file.size, schema.as_of) and _has_plain_ends(source, reader)):
            return None
    function = "read_csv" if schema.layout[0] == "csv" else "read_json"
    check = partial(_require_unchanged, reader, sources, paths)
    return NativeFiles(paths, reader, function, arguments, check)


def native_table(reader: _FileReader) -> pa.Table | None:
    """One CSV file that DuckDB could read. Arrow then parses its cells straight into their types."""
    schema = reader.inferred
    is_one_csv = schema.layout and schema.layout[0] == "csv" and len(reader.files) == 1
    if not is_one_csv or reader.key_columns or (files := native_files(reader, list)) is None:
        return None
    import pyarrow as pa
    from pyarrow import csv

    names = [each.name for each in schema.columns]
    read = csv.ReadOptions(column_names=names, skip_rows=1, block_size=_BLOCK_BYTES)
    convert = csv.ConvertOptions(
        column_types=reader.schema,
        include_columns=reader.names,
        check_utf8=False,  # The scan did.
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=not schema.written,
    )
    try:
        with pa.OSFile(str(files.paths[0])) as file:
            table = csv.read_csv(file, read, csv.ParseOptions(delimiter=schema.layout[1]), convert)
    except (pa.ArrowInvalid, OSError):  # It knows fewer spellings than a cast does, such as no `tRue`.
        return None
    files.require_unchanged()
    return table


def _is_plain_parquet(reader: _FileReader) -> bool:
    storage = reader.storage
    if not (storage.dataset.format == "parquet" and storage.format.keeps_types and reader.inferred.uniform):
        return False
    if all(each.type not in ("other", "list", "struct") for each in reader.inferred.columns):
        return True
    import pyarrow as pa

    # Only Arrow's notes in a file tell a duration from an integer.
    kinds = reader.schema.types
    return not any("duration" in str(kind) or isinstance(kind, pa.BaseExtensionType) for kind in kinds)


def _text_arguments(reader: _FileReader, used: Callable[[list[str]], list[str]]) -> list[str] | None:
    """They leave DuckDB nothing to guess. A column that the query does not use is never cast."""
    schema, dataset = reader.inferred, reader.storage.dataset
    is_alike = not dataset.members and (schema.written or not schema.saved)
    if dataset.format != schema.layout[0] or dataset.loader or not is_alike or is_memory_tight():
        return None
    doubtful = [each.name for each in schema.columns if not each.sql_type and each.name in reader.names]
    if doubtful and used(doubtful):
        return None
    columns = (f"{literal(each.name)}: {literal(each.sql_type or 'varchar')}" for each in schema.columns)
    arguments = [f"columns = {{{', '.join(columns)}}}", "auto_detect = false", "compression = 'uncompressed'"]
    if dataset.format != "csv":
        as_records = ["records = true", "geojson = false"]  # It would reshape a file named `.geojson`.
        return [*arguments, f"format = '{_JSON_FORMATS[schema.layout[0]]}'", *as_records]
    quoting = ["quote = '\"'", "escape = '\"'", f"allow_quoted_nulls = {not schema.written}"]
    return [*arguments, "header = true", f"delim = {literal(schema.layout[1])}", *quoting]


def _is_as_examined(path: Path, size: int, as_of: int) -> bool:
    signature = stable_signature(str(path), as_of)
    return signature is not None and signature[0] == size


def _has_plain_ends(source: Source, reader: _FileReader) -> bool:
    """What a layout does not cover: compression, DOS's end mark, and a CSV's header."""
    from catalog_core.formats.streams import compression_of

    if compression_of(source.name, {}):
        return False
    with source.open() as file:
        first = file.readline(_HEADER_BYTES).decode("utf-8-sig", "replace")
        file.seek(-1, os.SEEK_END)
        if file.read() == b"\x1a":
            return False
    kind, *dialect = reader.inferred.layout
    return kind != "csv" or _is_header(first, [each.name for each in reader.inferred.columns], *dialect)


def _is_header(line: str, names: Sequence[str], sep: str, ending: str) -> bool:
    """Whether it is just these names in this order, and ends as the rows do."""
    text = line.removesuffix(ending)
    if text == line or "\r" in text or any('"' in name for name in names):
        return False
    try:
        return next(csv.reader([text], delimiter=sep, strict=True)) == names
    except csv.Error:
        return False


def _require_unchanged(reader: _FileReader, sources: Sequence[Source], paths: Sequence[Path]) -> None:
    for source, path, file in zip(sources, paths, reader.files, strict=True):
        if not _is_as_examined(path, file.size, reader.inferred.as_of):
            raise source.changed()

"""The columns that a file's path gives: a collection's placeholders, and hive folders."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from catalog_core.inference.options import ReadColumn, ReadSchema, read_options
from catalog_core.model.findings import CatalogError
from catalog_core.model.keys import key_value
from catalog_core.sql.engine.keys import SQL_TYPES, KeyColumn
from catalog_core.sql.parser import fold
from catalog_core.storage.base import DataFile, Storage

_PLAIN = {
    "integer": re.compile(r"0|-?[1-9][0-9]{0,17}"),
    "date": re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}"),
    "boolean": re.compile("true|false"),
}


def key_columns(
    storage: Storage, files: Sequence[DataFile], schema: ReadSchema, placeholders: Collection[str]
) -> list[KeyColumn]:
    """These placeholders, and what only folders give. One whose values are not certain is left out."""
    names = [*map(fold, placeholders), *(fold(each.name) for each in schema.columns)]
    found = [*_of_folders(storage, files, schema), *_of_placeholders(storage, files, placeholders)]
    return [each for each in found if names.count(fold(each.name)) == 1]  # DuckDB would rename one.


def is_plain(kind: str, texts: Iterable[str | None]) -> bool:
    """Whether these folders' values mean the same to every reader."""
    plain = _PLAIN.get(kind)
    return kind == "text" or bool(plain and all(each is None or plain.fullmatch(each) for each in texts))


def _of_placeholders(
    storage: Storage, files: Sequence[DataFile], placeholders: Collection[str]
) -> Iterator[KeyColumn]:
    dataset = storage.dataset
    for name in placeholders:
        at, kind = dataset.partitioning.columns.index(name), dataset.key_types.get(name, "text")
        try:
            values = [file.key[at] for file in files]
            values = values if kind == "text" else [str(key_value(each, kind, name)) for each in values]
        except CatalogError:  # Reading that file says what is wrong.
            continue
        yield KeyColumn(name, kind, values)


def _of_folders(storage: Storage, files: Sequence[DataFile], schema: ReadSchema) -> Iterator[KeyColumn]:
    for column in schema.columns:
        if column.name in schema.from_folders and column.type in SQL_TYPES and not column.detail:
            texts = [folder_value(file, column.name) for file in files]
            if (values := _read(storage, schema, column, texts)) is not None:
                yield KeyColumn(column.name, column.type, values)


def folder_value(file: DataFile, column: str) -> str | None:
    for name, value in file.hive:
        if name == column:
            return value
    return None


def _read(
    storage: Storage, schema: ReadSchema, column: ReadColumn, texts: list[str | None]
) -> list[str | None] | None:
    """As the reader converts them."""
    options = read_options(storage.dataset, storage.format, (), None)
    if options.args or storage.dataset.members:
        return None
    if is_plain(column.type, texts):
        return texts
    import pyarrow as pa

    from catalog_core.formats import arrays, cells
    from catalog_core.inference.arrow_types import arrow_type
    from catalog_core.inference.cast import converted, prepared

    raw, flavour, *_ = prepared(cells.cell_field(column.name), arrays.texts(texts), options, typed=True)
    try:
        values = converted(raw, flavour, column, arrow_type(column), options, schema.decimal)
    except pa.ArrowInvalid:
        return None
    return list(values.cast(pa.string()).to_pylist())

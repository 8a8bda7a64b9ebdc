"""Finding a format by its name or by a file's extension."""

from functools import cache
from importlib import import_module
from os.path import splitext
from typing import Any

from catalog_core.formats.seam import Format
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import error

# The module of each built-in format. Its class has the format's name.
BUILT_IN = {
    "csv": "csv.format",
    "parquet": "parquet",
    **dict.fromkeys(("json", "jsonl"), "json.format"),
    "excel": "excel.format",
    **dict.fromkeys(("yaml", "pickle", "text", "file", "folder"), "objects"),
    "numpy": "numpy",
}
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zip": "zip"}
_GROUP = "catalog_core.formats"


@cache
def format_names() -> tuple[str, ...]:
    """Built-in and installed formats. Looking for plug-ins is slow, so try `BUILT_IN` first."""
    from importlib.metadata import entry_points

    return tuple(dict.fromkeys([*BUILT_IN, *sorted(entry_points(group=_GROUP).names)]))


@cache
def get_format(name: str) -> Format:
    try:
        found: Format = _class_of(name)()
    except Exception as failure:
        raise error("bad-plugin", f"the format '{name}' cannot be loaded: {failure!r}") from failure
    return found


def _class_of(name: str) -> Any:
    if name in BUILT_IN:
        return getattr(import_module(f"catalog_core.formats.{BUILT_IN[name]}"), name.title())
    from importlib.metadata import entry_points

    return entry_points(group=_GROUP)[name].load()


def format_for(path: str) -> str | None:
    """The format that a file's extension stands for."""
    suffix = extension_of(path)
    for names in (lambda: BUILT_IN, format_names):
        if found := next((name for name in names() if suffix in get_format(name).extensions), None):
            return found
    return None


def extension_of(path: str) -> str:
    """In lower case, beneath any compression."""
    stem, suffix = splitext(path.lower())
    return splitext(stem)[1] if suffix in COMPRESSIONS else suffix


def is_plain_local(dataset: Dataset) -> bool:
    """Whether it is files on this machine that take neither a connection nor a plug-in to read."""
    return dataset.format in BUILT_IN and "://" not in (dataset.location or "://")


def holds_tables(dataset: Dataset) -> bool:
    if dataset.format is None or not dataset.is_stored:
        return dataset.is_view
    return dataset.is_in_table_store or get_format(dataset.format).holds_tables


def may_hold_rows(dataset: Dataset) -> bool:
    """An object of numbers can be read as one."""
    return holds_tables(dataset) or dataset.format == "yaml"


def keeps_types(dataset: Dataset) -> bool:
    """Whether its columns are stored with their types, and not as text."""
    return (
        dataset.is_in_table_store
        or dataset.is_view
        or not holds_tables(dataset)
        or get_format(str(dataset.format)).keeps_types
    )

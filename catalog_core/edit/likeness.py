"""Whether the files in a folder are one dataset: the parts of a Parquet table, or a collection's members."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.formats.registry import COMPRESSIONS, extension_of, format_for, get_format
from catalog_core.formats.seam import LINE, Source
from catalog_core.formats.storage.layout import Entry, data_files, partition_of

_SAMPLED = 20
_MONTH = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", re.I)
_ANY_DATA = re.compile(r"(\d+_\w+|(data|dataset|file|input|output|source|table)s?|raw|clean|processed)", re.I)
"""A folder with such a name says nothing of its files: train.csv and test.csv in data/ stay apart."""


class Found(NamedTuple):
    path: Path
    format: str
    members: str | None = None
    """For a collection, whose path is its folder: what the names of its members end with."""
    sample: Path | None = None
    """One of a folder's files."""

    @property
    def stem(self) -> str:
        name = self.path.name
        is_named_as_file = self.path.is_file() or format_for(name) == self.format
        return name.removesuffix(suffix_of(name)) if is_named_as_file else name


def suffix_of(name: str) -> str:
    """The extension as it is written, with that of any compression."""
    stem, suffix = os.path.splitext(name)
    return os.path.splitext(stem)[1] + suffix if suffix.lower() in COMPRESSIONS else suffix


def as_one(folder: Path, names: list[str], *, named: bool) -> Found | None:
    """`names` are the files beneath the folder. `named` says that the user has a name for them all."""
    parts = [each.name for each in data_files(map(Entry, names), parquet=True)]
    if parts and all(extension_of(each) in get_format("parquet").extensions for each in parts):
        return Found(folder, "parquet") if _is_table(folder, parts, named) else None
    for suffix, count in Counter(map(suffix_of, names)).most_common(1):
        members = [name for name in names if name.endswith(suffix)]
        if count * 2 > len(names) and _is_series(folder, members, named):
            return Found(folder, format_for(members[0]) or "file", suffix, folder / members[0])
    return None


def _is_table(folder: Path, parts: list[str], named: bool) -> bool:
    """Whether Parquet files are the parts of one table."""
    if all(len(partition_of(part)) == part.count("/") > 0 for part in parts):
        return True
    if any("/" in part for part in parts) or not (
        format_for(folder.name) == "parquet" or parts[0].startswith("part")
    ):
        return _is_series(folder, parts, named)
    return len(parts) == 1 or _are_alike(folder, parts, loosely=True)


def _is_series(folder: Path, names: list[str], named: bool) -> bool:
    """Files with the same columns are one series. If only numbers tell them apart, most columns will do."""
    tops = {name.partition("/")[0] for name in names}
    if len(names) < 2 or (len(tops) == 1 and not named and not re.search(r"^\d+$|=", min(tops))):
        return False  # The series is that of the one folder inside.
    shapes = {re.sub(r"\d+|=[^/]*", "0", _MONTH.sub("0", name)) for name in names}
    numbered = len(shapes) == 1
    if not (numbered or named) and (any("/" in name for name in names) or _ANY_DATA.fullmatch(folder.name)):
        return False
    sample = names[:: len(names) // _SAMPLED + 1] if numbered else names
    return _are_alike(folder, sample, loosely=numbered)


def _are_alike(folder: Path, names: list[str], *, loosely: bool) -> bool:
    first = _columns(folder / names[0])
    others = (_columns(folder / name) for name in names[1:])
    if loosely:
        return all(not (each and first) or len(each & first) * 2 > len(each | first) for each in others)
    return bool(first) and all(each == first for each in others)


def _columns(path: Path) -> frozenset[str]:
    schema = top_of(path)
    return frozenset(schema.names if schema else ()) - {LINE}


def top_of(path: Path) -> Any:
    """The Arrow schema of a file's first rows, or None if it holds no table that can be read."""
    source = Source(path.name, lambda: path.open("rb"), path)
    try:
        return next(get_format(format_for(path.name) or "file").read(source, {})).schema
    except Exception:  # Each format's library has its own. The scan that follows says what is wrong.
        return None

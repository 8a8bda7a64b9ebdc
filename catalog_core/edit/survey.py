"""Which datasets a file or folder holds."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.formats.registry import COMPRESSIONS, format_for, get_format
from catalog_core.formats.seam import LINE, Source
from catalog_core.formats.storage.layout import Entry, data_files, partition_of
from catalog_core.formats.storage.pattern import is_clutter
from catalog_core.model.finding import Finding
from catalog_core.model.wording import counted, listed

_SAMPLED = 20
_NOT_DATA = re.compile(
    r"(readme|license|licence|changelog|notice|requirements|dvc|mkdocs|package|package-lock)(\..*)?", re.I
)
_MONTH = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", re.I)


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


class Survey:
    """`is_declared` tells the files that a dataset has already; they are never offered again."""

    def __init__(self, root: Path, is_declared: Callable[[Path], bool]) -> None:
        self._root = root
        self._is_declared = is_declared
        self._visited: set[Path] = set()
        self.skipped: list[Path] = []

    def at(self, path: Path) -> Iterator[Found]:
        if path.is_dir():
            yield from self._in_folder(path)
        elif not self._is_declared(path):
            yield Found(path, format_for(path.name) or "file")

    def notes(self) -> list[Finding]:
        names = [os.path.relpath(path, self._root) for path in self.skipped]
        message = f"left out {counted(len(names), 'file')} of no data format: {listed(names)}"
        return [Finding("not-added", message, "note", hint="name a file to add it anyway")] if names else []

    def _in_folder(self, folder: Path) -> Iterator[Found]:
        if folder.resolve() in self._visited or self._is_declared(folder):
            return
        self._visited.add(folder.resolve())
        if not self._root.is_relative_to(folder) and (whole := self._as_one(folder)):
            yield whole
            return
        for path in self._children(folder):
            if path.is_dir():
                yield from self._in_folder(path)
            elif self._is_declared(path):
                continue
            elif (format := format_for(path.name)) and not _NOT_DATA.fullmatch(path.name):
                yield Found(path, format)
            else:
                self.skipped.append(path)

    def _as_one(self, folder: Path) -> Found | None:
        if (folder / "_delta_log").is_dir():
            return Found(folder, "delta")
        names = [each for each in self._below(folder) if not _NOT_DATA.fullmatch(each.rpartition("/")[2])]
        parts = [each.name for each in data_files(map(Entry, names), parquet=True)]
        if parts and {format_for(each) for each in parts} == {"parquet"} and _is_table(folder, parts):
            found, names = Found(folder, "parquet"), parts
        elif len(suffixes := set(map(suffix_of, names))) == 1 and _is_series(folder, names):
            found = Found(folder, format_for(names[0]) or "file", suffixes.pop(), folder / names[0])
        else:
            return None
        return None if any(self._is_declared(folder / each) for each in names) else found

    def _below(self, folder: Path, above: tuple[Path, ...] = ()) -> Iterator[str]:
        above = (*above, folder.resolve())
        for path in self._children(folder):
            if not path.is_dir():
                yield path.name
            elif path.resolve() not in above:
                yield from (f"{path.name}/{each}" for each in self._below(path, above))

    def _children(self, folder: Path) -> list[Path]:
        if (folder / "pyvenv.cfg").exists() or folder.name == "node_modules" or folder == self._root / "conf":
            return []
        with os.scandir(folder) as listing:
            names = [each.name for each in listing if each.is_file() or each.is_dir()]
        return [folder / name for name in sorted(names) if not is_clutter(name)]


def _is_table(folder: Path, parts: list[str]) -> bool:
    """Whether Parquet files are the parts of one table."""
    if all(len(partition_of(part)) == part.count("/") > 0 for part in parts):
        return True
    if any("/" in part for part in parts) or not (
        format_for(folder.name) == "parquet" or parts[0].startswith("part")
    ):
        return _is_series(folder, parts)
    return len(parts) == 1 or _are_alike(folder, parts, loosely=True)


def _is_series(folder: Path, names: list[str]) -> bool:
    """Files with the same columns are one series. If only numbers tell them apart, most columns will do."""
    tops = {name.partition("/")[0] for name in names}
    if len(names) < 2 or (len(tops) == 1 and not re.search(r"^\d+$|=", min(tops))):
        return False  # The series is that of the one folder inside.
    shapes = {re.sub(r"\d+|=[^/]*", "0", _MONTH.sub("0", name)) for name in names}
    if len(shapes) > 1 and any("/" in name for name in names):
        return False
    numbered = len(shapes) == 1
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

"""Which datasets a file or folder holds, and whether they are declared already."""

from __future__ import annotations

import glob
import os
import re
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.formats.registry import COMPRESSIONS, extension_of, format_for, get_format
from catalog_core.formats.seam import LINE, Source
from catalog_core.model.findings import Finding, error
from catalog_core.model.path_template import PathTemplate, is_clutter
from catalog_core.model.project import Project
from catalog_core.storage.files import PathInfo, data_files, hive_columns
from catalog_core.util.disks import relative_path
from catalog_core.util.text import counted, listed

_NOT_DATA = re.compile(
    r"(readme|license|licence|changelog|notice|requirements|dvc|mkdocs|package|package-lock)(\..*)?", re.I
)

_CODE = (".py", ".ipynb", ".sql", ".r", ".sh", ".toml")
_SAMPLED = 20
_MONTH = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", re.I)
_DATED = re.compile(r"(\D.*?[ _.-])(?:19|20)\d\d(?:[ _.-]?(?:\d\d|[Qq][1-4])){0,2}(\D*\.\w+)")
"""A name with a year, quarter, month or day in it, by what stands before and after that."""
_PATTERN = re.compile(r"([^*{}]*)(?:\*|\{(\w+)\})([^*{}]*)")
_ANY_DATA = re.compile(r"(\d+_\w+|(data|dataset|file|input|output|source|table)s?|raw|clean|processed)", re.I)
"""A folder with such a name says nothing of its files: train.csv and test.csv in data/ stay apart."""


class Discovery:
    """`is_declared` tells the files that a dataset has already; they are never offered again."""

    def __init__(self, root: Path, is_declared: Callable[[Path], bool], *, named: bool) -> None:
        self._root = root
        self._named = named
        self._is_declared = is_declared
        self._visited: set[Path] = set()
        self._asked: set[Path] = set()
        self.skipped: list[Path] = []

    def at(self, path: Path) -> Iterator[Found]:
        if path.is_dir():
            self._asked.add(path)
            yield from self._in_folder(path)
        elif not path.exists():
            series, files = matching(path)
            if sum(map(self._is_declared, files)) < len(files):
                yield series
        elif not self._is_declared(path):
            yield Found(path, format_for(path.name) or "file")

    def notes(self) -> list[Finding]:
        names = [relative_path(path, self._root) for path in self.skipped]
        message = f"left out {counted(len(names), 'file')} in no known format: {listed(names)}"
        return [Finding("not-added", message, "note", hint="name a file to add it anyway")] if names else []

    def _in_folder(self, folder: Path) -> Iterator[Found]:
        if folder.resolve() in self._visited or self._is_declared(folder):
            return
        self._visited.add(folder.resolve())
        if (folder / "_delta_log").is_dir():
            yield Found(folder, "delta")
            return
        names = [] if self._root.is_relative_to(folder) else list(self._below(folder))
        if self._is_folder_dataset(folder, names):
            yield Found(folder, "folder")
            return
        if whole := self._as_one(folder, names):
            yield whole
            rest = [
                folder / name for name in names if whole.partitions and not name.endswith(whole.partitions)
            ]
        else:
            rest = self._children(folder)
            dated = list(self._dated(rest))
            yield from (series for series, _ in dated)
            taken = {file for _, files in dated for file in files}
            rest = [each for each in rest if each not in taken]
        for path in rest:
            yield from self._in_folder(path) if path.is_dir() else self._file_in_folder(path)

    def _dated(self, paths: list[Path]) -> Iterator[tuple[Found, list[Path]]]:
        """Tables whose names differ only in a date, unless their pattern would fit something else too."""
        groups: dict[tuple[str, ...], list[Path]] = {}
        for path in paths:
            if (parts := _DATED.fullmatch(path.name)) and path.is_file():
                groups.setdefault(parts.groups(), []).append(path)
        names = [each.name for each in paths]
        for (prefix, ending), files in groups.items():
            format = format_for(files[0].name)
            if len(files) < 2 or not (format and get_format(format).holds_tables):
                continue
            folder, own = files[0].parent, [each.name for each in files]
            similar = names[bisect_left(names, prefix) : bisect_left(names, prefix + chr(sys.maxunicode))]
            if sum(each.endswith(ending) or (folder / each).is_dir() for each in similar) > len(files):
                continue
            if any(map(self._is_declared, files)) or (format == "json" and top_of(files[0]) is None):
                continue
            if _are_alike(folder, own[:: len(own) // _SAMPLED + 1], loosely=True):
                yield Found(folder, format, ending, files[0], prefix=prefix), files

    def _is_folder_dataset(self, folder: Path, names: list[str]) -> bool:
        """No tables, and files that only the user's code can read: images, or a saved model."""
        formats = {
            name: format_for(name) for name in names if not _NOT_DATA.fullmatch(name.rpartition("/")[2])
        }
        unknown = [name for name, format in formats.items() if format is None]
        has_one_name = self._named and len(formats) > 1 and as_one(folder, names, named=True) is None
        if all(extension_of(name) in _CODE for name in unknown) and not has_one_name:
            return False
        if folder not in self._asked and len(formats) < 2:
            return False
        is_mixed = len(unknown) < len(formats) or any("/" in name for name in formats)
        if is_mixed and not self._named and _ANY_DATA.fullmatch(folder.name):
            return False
        tables = (name for name, format in formats.items() if format and get_format(format).holds_tables)
        if any(formats[name] != "json" or top_of(folder / name) for name in tables):
            return False
        return not any(self._is_declared(folder / name) for name in names)

    def _file_in_folder(self, file: Path) -> Iterator[Found]:
        if self._is_declared(file):
            return
        if (format := format_for(file.name)) and not _NOT_DATA.fullmatch(file.name):
            yield Found(file, format)
        else:
            self.skipped.append(file)

    def _as_one(self, folder: Path, names: list[str]) -> Found | None:
        found = as_one(folder, names, named=self._named)
        return None if found is None or any(self._is_declared(folder / each) for each in names) else found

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


class Found(NamedTuple):
    path: Path
    format: str
    partitions: str | None = None
    """For a collection, whose path is its folder: what the names of its partitions end with."""
    sample: Path | None = None
    """One of a folder's files."""
    sheet: str | None = None
    prefix: str = ""
    """What the names of a collection's partitions start with."""
    placeholder: str = "key"

    @property
    def stem(self) -> str:
        if self.prefix and self.partitions:
            ending = self.partitions.removesuffix(suffix_of(f"x{self.partitions}"))
            return (self.prefix.rstrip(" _.-") + ending).rstrip(" _.-") or self.path.name
        name = self.path.name
        is_named_as_file = self.path.is_file() or format_for(name) == self.format
        return name.removesuffix(suffix_of(name)) if is_named_as_file else name


def is_pattern(path: Path) -> bool:
    """Whether its name has a `*` or a `{placeholder}`."""
    return _PATTERN.fullmatch(path.name) is not None and path.parent.is_dir()


def matching(pattern: Path) -> tuple[Found, list[Path]]:
    """The collection that a pattern stands for, and its files."""
    prefix, placeholder, ending = _PATTERN.findall(pattern.name)[0]
    paths = pattern.parent.glob(f"{glob.escape(prefix)}?*{glob.escape(ending)}")
    files = sorted(each for each in paths if each.is_file() and not is_clutter(each.name))
    if not files:
        raise error("missing-data", f"no file in '{pattern.parent}' matches '{pattern.name}'")
    for each in pattern.parent.glob(f"{glob.escape(prefix)}*/**/*{glob.escape(ending)}"):
        below = each.relative_to(pattern.parent)
        if not any(map(is_clutter, below.parts)):
            message = f"'{pattern.name}' would also match '{below.as_posix()}', in a folder below"
            hint = "move that file, or write the pattern into the catalog as a `filepath` if it belongs"
            raise error("not-added", message, hint=hint)
    format = format_for(files[0].name) or "file"
    return Found(pattern.parent, format, ending, files[0], None, prefix, placeholder or "key"), files


def suffix_of(name: str) -> str:
    """The extension as it is written, with that of any compression."""
    stem, suffix = os.path.splitext(name)
    return os.path.splitext(stem)[1] + suffix if suffix.lower() in COMPRESSIONS else suffix


def as_one(folder: Path, names: list[str], *, named: bool) -> Found | None:
    """`names` are the files beneath the folder. `named` says that the user has a name for them all."""
    parts = [each.name for each in data_files(map(PathInfo, names), parquet=True)]
    if parts and all(extension_of(each) in get_format("parquet").extensions for each in parts):
        return Found(folder, "parquet") if _is_table(folder, parts, named) else None
    for suffix, count in Counter(map(suffix_of, names)).most_common(1):
        partitions = [name for name in names if name.endswith(suffix)]
        if count * 2 > len(names) and _is_series(folder, partitions, named):
            return Found(folder, format_for(partitions[0]) or "file", suffix, folder / partitions[0])
    return None


def _is_table(folder: Path, parts: list[str], named: bool) -> bool:
    """Whether Parquet files are the parts of one table."""
    if all(len(hive_columns(part)) == part.count("/") > 0 for part in parts):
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


def by_sheet(found: Found) -> list[Found]:
    """A dataset for each sheet that holds a table. In a series of workbooks, for each that they all have."""
    if found.format != "excel":
        return [found]
    from catalog_core.formats.excel.reader import sheet_names
    from catalog_core.formats.excel.sheets import table_sheets

    try:
        sheets = table_sheets(_source(found.sample or found.path))
        pattern = f"{glob.escape(found.prefix)}*{glob.escape(found.partitions or '')}"
        for path in found.path.rglob(pattern) if sheets and found.partitions else ():
            if not is_clutter(path.name):
                names = sheet_names(_source(path))
                sheets = [each for each in sheets if each in names]
    except Exception:  # As in `top_of`.
        return [found]
    return [found._replace(sheet=each) for each in sheets] or [found]


def _source(path: Path) -> Source:
    return Source(path.name, lambda: path.open("rb"), path)


def top_of(path: Path, options: Mapping[str, Any] | None = None) -> Any:
    """The Arrow schema of a file's first rows, or None if it holds no table that can be read."""
    try:
        return next(get_format(format_for(path.name) or "file").read(_source(path), options or {})).schema
    except Exception:  # Each format's library has its own. The scan that follows says what is wrong.
        return None


class DeclaredPaths:
    def __init__(self, project: Project) -> None:
        self._whole: dict[str, str] = {}
        self._partitions: dict[str, list[tuple[PathTemplate, str]]] = {}
        for name, dataset in project.datasets.items():
            if not dataset.location or not dataset.is_stored:
                continue
            location = dataset.location.removeprefix("file://")
            if dataset.partitioning:
                pattern = PathTemplate(location, dataset.partitioning, dataset.key_types)
                folder = os.path.realpath(project.root / pattern.folder)
                self._partitions.setdefault(folder, []).append((pattern, name))
            else:
                self._whole.setdefault(os.path.realpath(project.root / location), name)

    def exactly(self, path: Path) -> str | None:
        """The dataset that is declared with this very path."""
        return self._whole.get(os.path.realpath(path))

    def of(self, path: Path) -> str | None:
        """The dataset that has the path as its own, as a part or version, or as a partition."""
        if name := self.exactly(path):
            return name
        # A partition may be a link to a file elsewhere, so only its folder is resolved.
        folder, below = os.path.realpath(path.parent), path.name
        while True:
            if folder in self._whole:
                return self._whole[folder]
            for pattern, name in self._partitions.get(folder, []):
                if pattern.key_of(below) is not None:
                    return name
            folder, step = os.path.split(folder)
            if not step:
                return None
            below = f"{step}/{below}"

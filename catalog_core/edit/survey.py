"""Which datasets a file or folder holds."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from catalog_core.edit.likeness import Found, as_one
from catalog_core.formats.registry import format_for
from catalog_core.formats.storage.pattern import is_clutter
from catalog_core.model.finding import Finding
from catalog_core.model.wording import counted, listed

_NOT_DATA = re.compile(
    r"(readme|license|licence|changelog|notice|requirements|dvc|mkdocs|package|package-lock)(\..*)?", re.I
)


class Survey:
    """`is_declared` tells the files that a dataset has already; they are never offered again."""

    def __init__(self, root: Path, is_declared: Callable[[Path], bool], *, named: bool) -> None:
        self._root = root
        self._named = named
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
        if whole := self._as_one(folder, names):
            yield whole
            rest = [folder / name for name in names if whole.members and not name.endswith(whole.members)]
        else:
            rest = self._children(folder)
        for path in rest:
            yield from self._in_folder(path) if path.is_dir() else self._unasked(path)

    def _unasked(self, file: Path) -> Iterator[Found]:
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

"""The files that a step's strings name. Compiled code and other programs open them unseen."""

import glob
import os
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from catalog_core.python.literals import COMPUTED, Literals
from catalog_core.python.observer import Observer
from catalog_core.state.hashes import file_signature
from catalog_core.util.disks import relative_path

Stamps = dict[str, list[int] | None]
FILE_NAME = re.compile(r"[\w./-]*\w\.[A-Za-z]\w{0,7}")
_MOST_FOLDERS = 64


class NamedFiles:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._files: Stamps = {}
        self._matches: dict[str, Stamps] = {}

    def look_for(self, literals: Literals, modules: Iterable[Path]) -> None:
        """A string may continue a path that another string, or a module's own folder, begins."""
        observer = self._observer
        parents = {Path(each) for each in set(map(os.path.dirname, modules))}
        places = {folder for each in parents for folder in (each, *each.parents)}
        folders = [
            observer.root,
            *sorted(str(each) for each in places if Path(observer.root) in each.parents),
        ]
        for folder in folders:  # It grows.
            for word in literals.words:
                if not os.path.exists(full := os.path.normpath(os.path.join(folder, word))):
                    if folder == observer.root and FILE_NAME.fullmatch(word):
                        self._add(full, self._files)
                elif not os.path.isdir(full):
                    self._add(full, self._files)
                elif word.strip("./") and full not in folders and len(folders) < _MOST_FOLDERS:
                    folders += [full] if observer.data_path(full) else []
            escaped = glob.escape(relative_path(folder, observer.root))
            for each in literals.patterns:
                if not each.endswith("/**") or os.path.isdir(os.path.join(folder, each[:-3])):
                    self.match(observer.data_path(os.path.join(observer.root, escaped, each)))

    def match(self, pattern: str | None) -> None:
        if pattern and pattern not in self._matches:
            self._matches[pattern] = matches = Stamps()
            for path in self._observer.folder(pattern):
                self._add(self._observer.absolute(path), matches)

    def found(self, opened: Collection[str], known: Collection[str]) -> tuple[Stamps, dict[str, list[str]]]:
        """The files as they were at first, and what each pattern matched.

        A pattern is left out if Python `opened` one of its files, since it then opened all that matter.
        One with a computed part is also explained by a file that is `known` to be an input or written.
        """
        unseen = {
            pattern: matches
            for pattern, matches in self._matches.items()
            if not any(
                fnmatchcase(path, pattern) for path in (*opened, *(known if COMPUTED in pattern else ()))
            )
        }
        files = {
            path: before
            for matches in unseen.values()
            for path, before in matches.items()
            if path[-3:] != ".py"
        }
        return files | self._files, {pattern: list(matches) for pattern, matches in unseen.items()}

    def _add(self, full: str, among: Stamps) -> None:
        if (path := self._observer.data_path(full)) and path not in among:
            among[path] = file_signature(full)

"""The present state of what a step may use: a file, a folder, a variable or a library."""

import glob
import os
import re
import stat
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from catalog_core.python.isolation import outer_variables
from catalog_core.python.libraries import Distributions, is_installed
from catalog_core.state.cache import value_digest
from catalog_core.state.hashes import file_digest, stable_signature
from catalog_core.util.atomic import is_temporary
from catalog_core.util.disks import relative_path

MISSING, FOLDER = "missing", "folder"
_SYSTEM = ("/proc/", "/sys/", "/dev/")
# Outside the project, these hold the settings and caches of programs and libraries.
_NOT_DATA = re.compile(r"/(etc|usr|lib\w*|s?bin|run|var/(lib|cache|run)|System|Library)/")
_digests: dict[str, tuple[list[int], str]] = {}


class Observer:
    """Paths are relative to the project's root, with `/` between their parts."""

    def __init__(self, root: Path, content: Callable[[str], str] | None = None) -> None:
        self.root, self._content = str(root), content or _content
        self._roots = {os.path.join(each, "") for each in (self.root, os.path.realpath(root))}
        self._search_path = list(sys.path)
        self._installed = Distributions(self._search_path)
        environments = (os.path.join(each, "") for each in (sys.prefix, sys.base_prefix))
        self._environments = tuple(each for each in environments if not f"{root}{os.sep}".startswith(each))

    def state(self, kind: str, name: str) -> Any:
        """As JSON. `kind` is the name of one of the methods."""
        return getattr(self, kind)(name)

    def file(self, path: str) -> str:
        try:
            mode = os.stat(full := self.absolute(path)).st_mode
            return self._content(full) if stat.S_ISREG(mode) else FOLDER if stat.S_ISDIR(mode) else "special"
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return MISSING
        except OSError:
            return "unreadable"

    def folder(self, pattern: str) -> list[str]:
        """The paths that a glob matches."""
        found = glob.glob(pattern, root_dir=self.root, recursive=True, include_hidden=True)
        return sorted(set(filter(None, (self.relative(os.path.join(self.root, each)) for each in found))))

    def variable(self, name: str) -> str:
        """A name that ends in `*` stands for all that start so."""
        variables = outer_variables()
        if name.endswith("*"):
            return value_digest(sorted(each for each in variables.items() if each[0].startswith(name[:-1])))
        return value_digest(variables.get(name))

    def library(self, distribution: str) -> str:
        return self._installed.version(distribution) or MISSING

    def distributions(self, module: str) -> list[str]:
        return self._installed.providing(module)

    def module(self, name: str) -> str:
        return "found" if PathFinder.find_spec(name, self._search_path) else MISSING

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.root, path))

    def relative(self, path: str) -> str | None:
        """None for what belongs to Python, to the system or to this package, and so is never an input."""
        path = os.path.abspath(path)
        if is_installed(path) or f"{path}{os.sep}".startswith((*_SYSTEM, *self._environments)):
            return None
        base = next((each for each in self._roots if f"{path}{os.sep}".startswith(each)), self.root)
        parts = relative_path(path, base).split(os.sep)
        is_index = parts[:-1] == ["conf"] and parts[-1].startswith("index.") and path.endswith(".json")
        if is_index or any(is_temporary(each) or each.startswith("__pycache__") for each in parts):
            return None
        return None if ".catalog" in parts else "/".join(parts)

    def data_path(self, full: str) -> str | None:
        """As `relative`, where it is only a guess that the path is used for its data."""
        path = self.relative(full)
        is_foreign = path and path.startswith("../") and (_NOT_DATA.match(full) or re.search(r"/\.\w", path))
        return None if is_foreign else path


def observe(root: Path, kind: str, name: str) -> Any:
    """For a cluster's worker, which has files, variables and libraries of its own."""
    return Observer(root).state(kind, name)


def _content(path: str) -> str:
    """Many steps may read one large file."""
    now = stable_signature(path)
    if path in _digests and _digests[path][0] == now:
        return _digests[path][1]
    content = file_digest(path)
    if now:
        _digests[path] = now, content
    return content

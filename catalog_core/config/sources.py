"""The files and variables that a model is made from, each read once so that all steps see the same."""

import errno
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from xxhash import xxh3_128

from catalog_core.config.discover import BASE, LOCAL, ConfFile, classified, walk
from catalog_core.config.limits import MOST_BYTES
from catalog_core.model.version import VERSION

Used = dict[str, list[str]]
"""The `layers`, `files` of SQL, `variables` and `plugins` that were asked for."""


class Sources:
    """The project on disk or, if `given`, those files in its place."""

    def __init__(self, root: Path, given: Mapping[str, bytes] | None = None) -> None:
        self.root = root
        self._given = given
        self._contents: dict[str, bytes] = {}
        self._used = {kind: set[str]() for kind in ("layers", "files", "variables", "plugins")}

    @cached_property
    def conf(self) -> list[ConfFile]:
        return classified(walk(self.root) if self._given is None else self._given)

    def environments(self) -> list[str]:
        return sorted({each.layer for each in self.conf} - {BASE, LOCAL})

    def paths(self, layer: str, role: str) -> list[str]:
        self._used["layers"].add(layer)
        return [each.path for each in self.conf if (each.layer, each.role) == (layer, role)]

    def variable(self, name: str) -> str | None:
        self._used["variables"].add(name)
        return os.environ.get(name)

    def note_plugin(self, name: str) -> None:
        self._used["plugins"].add(name)

    def read(self, path: str) -> bytes:
        """At most one byte more than the limit. Raises OSError."""
        if path not in self._contents:
            self._contents[path] = self._fetch(path)
        return self._contents[path]

    def read_inside(self, path: str) -> bytes:
        """As `read`, for a path that the catalog names: it may not lead out of the project."""
        self._used["files"].add(path)
        outside = os.path.isabs(path) or path.split("/")[0] == ".."
        if not outside and self._given is None:
            outside = not os.path.realpath(os.path.join(self.root, path)).startswith(self._real_root)
        if outside:
            raise OSError(errno.EACCES, "It lies outside the project")
        return self.read(path)

    def used(self) -> Used:
        return {kind: sorted(names) for kind, names in self._used.items()}

    def fingerprint(self, used: Used, *more: object) -> str:
        """Changes with the code, with `more`, and with what those sources now hold."""
        variables = [(name, os.environ.get(name)) for name in used["variables"]]
        plugins = _installed_formats() if used["plugins"] else None
        digest = xxh3_128(ascii([code_version(), variables, plugins, more]).encode())
        conf = [(each.path, self.read) for each in self.conf if each.layer in used["layers"]]
        for path, read in [*conf, *((path, self.read_inside) for path in used["files"])]:
            digest.update(ascii(path).encode())
            with suppress(OSError):
                content = read(path)
                digest.update(b"%d:" % len(content))
                digest.update(content)
        return digest.hexdigest()

    @cached_property
    def _real_root(self) -> str:
        return os.path.join(os.path.realpath(self.root), "")

    def _fetch(self, path: str) -> bytes:
        if self._given is not None:
            with suppress(KeyError):
                return self._given[path]
        elif os.path.isfile(full := os.path.join(self.root, path)):
            with open(full, "rb") as file:
                return file.read(min(os.fstat(file.fileno()).st_size, MOST_BYTES) + 1)
        raise OSError(errno.ENOENT, "There is no such file")


def _installed_formats() -> tuple[str, ...]:
    from catalog_core.formats.registry import format_names

    return format_names()


@cache
def code_version() -> str:
    """An install from git changes the code without changing its version number."""
    package = os.path.dirname(os.path.dirname(__file__))
    files = (
        each for name in ("config", "formats", "model", "sql") for each in os.scandir(f"{package}/{name}")
    )
    times = sorted(each.stat().st_mtime_ns for each in files if each.name.endswith(".py"))
    return xxh3_128(ascii([VERSION, times]).encode()).hexdigest()

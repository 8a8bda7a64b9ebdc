"""Finding a project's files, and reading each once so that every step of loading sees the same bytes."""

import errno
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from catalog_core.config.yaml.limits import MOST_BYTES
from catalog_core.state.cache import code_version

BASE = "base"
LOCAL = "local"
_YAML = (".yml", ".yaml")

Used = dict[str, list[str]]
"""The `layers`, `files` of SQL, `variables` and `plugins` that were asked for."""


class ConfFile(NamedTuple):
    path: str
    layer: str
    role: str
    """`catalog`, `globals` or `credentials`."""


def find_root(start: Path) -> Path | None:
    """The nearest folder, from `start` upward, whose conf/ holds a catalog."""
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        if any(each.role == "catalog" and each.layer in (BASE, LOCAL) for each in classified(walk(folder))):
            return folder
    return None


def walk(root: Path) -> Iterator[str]:
    """The files under conf/, as POSIX paths from the root."""
    above: dict[str, frozenset[str]] = {}
    for folder, folders, files in os.walk(root / "conf", followlinks=True):
        target, parents = os.path.realpath(folder), above.get(os.path.dirname(folder), frozenset())
        above[folder] = parents | {target}
        # A link that leads back up would never end.
        looped = any(f"{parent}{os.sep}".startswith(os.path.join(target, "")) for parent in parents)
        folders[:] = [] if looped else [name for name in folders if not name.startswith((".", "__"))]
        prefix = os.path.relpath(folder, root).replace(os.sep, "/")
        yield from () if looped else (f"{prefix}/{name}" for name in files)


def classified(paths: Iterable[str]) -> list[ConfFile]:
    """Those that are configuration, in the order in which they are read."""
    found = filter(None, map(_classify, paths))
    return sorted(found, key=lambda each: (each.path.count("/"), each.path))


def _classify(path: str) -> ConfFile | None:
    top, *parts = path.split("/")
    if top != "conf" or not parts or any(part.startswith(".") for part in parts):
        return None
    # JSON is Kedro's: directly under conf/ lie the index and the editor's schema.
    is_read = path.endswith(_YAML) or (path.endswith(".json") and len(parts) > 1)
    layer = parts.pop(0) if len(parts) > 1 else BASE
    role = _role(parts) if is_read and layer != "transforms" else None
    return ConfFile(path, layer, role) if role else None


def _role(parts: list[str]) -> str | None:
    for role in ("catalog", "credentials"):
        if parts[0].startswith(role) or parts[-1].startswith(role):
            return role
    if not parts[-1].endswith(_YAML):
        return None
    if len(parts) == 1 and parts[0].startswith("transforms"):
        return "catalog"
    return "globals" if "globals" in parts[-1] else None


class ProjectFiles:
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

"""Finding a project's files, and reading each once so that every step of loading sees the same bytes."""

import errno
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from catalog_core.config.yaml.limits import MOST_BYTES
from catalog_core.model.findings import Place, error
from catalog_core.state.cache import code_version
from catalog_core.state.directory import StateDirectory
from catalog_core.state.hashes import is_stable
from catalog_core.util.disks import changed_ns

BASE = "base"
LOCAL = "local"
_FEW_FILES = 100
_YAML = (".yml", ".yaml")

Used = dict[str, list[str]]
"""The `layers`, `files` of SQL, `globs`, `variables` and `plugins` that were asked for."""


class ConfFile(NamedTuple):
    path: str
    layer: str
    role: str
    """`catalog`, `globals`, `parameters` or `credentials`."""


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
        return _parameters(parts)
    if len(parts) == 1 and parts[0].startswith("transforms"):
        return "catalog"
    return "globals" if "globals" in parts[-1] else _parameters(parts)


def _parameters(parts: list[str]) -> str | None:
    return "parameters" if parts[0].startswith("parameters") or parts[-1].startswith("parameters") else None


class ProjectFiles:
    """The project on disk or, if `given`, those files in its place."""

    def __init__(
        self, root: Path, given: Mapping[str, bytes] | None = None, *, on_disk: bool = False
    ) -> None:
        """With `on_disk`, what is given lies over the files on disk, and does not list them all."""
        self.root, self._is_on_disk = root, on_disk or given is None
        self._given = given
        self._contents: dict[str, bytes] = {}
        self._matches: dict[str, list[str]] = {}
        self._inside: set[str] = set()
        self._used = {kind: set[str]() for kind in ("layers", "files", "globs", "variables", "plugins")}

    @cached_property
    def conf(self) -> list[ConfFile]:
        return classified(walk(self.root) if self._given is None else self._given)

    def environments(self) -> list[str]:
        return sorted({each.layer for each in self.conf} - {BASE, LOCAL})

    def paths(self, layer: str, role: str) -> list[str]:
        self._used["layers"].add(layer)
        found = [each.path for each in self.conf if (each.layer, each.role) == (layer, role)]
        # Kedro reads only globals.yml today, so that one has the last word.
        return sorted(found, key=lambda path: path.endswith("/globals.yml"))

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
        if not outside and self._given is None and path not in self._inside:
            outside = not os.path.realpath(os.path.join(self.root, path)).startswith(self._real_root)
        if outside:
            raise OSError(errno.EACCES, "It lies outside the project")
        return self.read(path)

    def read_sql(self, path: str) -> str:
        try:
            if len(content := self.read_inside(path)) <= MOST_BYTES:
                return content.decode("utf-8-sig").replace("\r\n", "\n")
            reason = "it is larger than the limit of 64 MB"
        except OSError as failure:
            reason = str(failure.strerror).lower()
        except UnicodeDecodeError:
            reason = "it is not UTF-8"
        hint = "the path starts at the project's root" if "no such" in reason else None
        raise error("bad-sql-file", f"cannot read '{path}': {reason}", place=Place(path), hint=hint)

    def matching(self, pattern: str) -> list[str]:
        """The files that a glob matches, but for hidden ones. `**/` is any folders."""
        self._used["globs"].add(pattern)
        if pattern not in self._matches:
            folder = pattern.partition("*")[0].rpartition("/")[0]
            is_inside = not (os.path.isabs(pattern) or pattern.startswith("../"))
            paths = {*(self._given or ()), *(self._below(folder) if self._is_on_disk and is_inside else ())}
            parts = {r"\*\*/": "(?:[^./][^/]*/)*", r"\*": "(?!\\.)[^/]*"}
            fits = re.compile(re.sub(r"\\\*\\\*/|\\\*", lambda star: parts[star[0]], re.escape(pattern)))
            self._matches[pattern] = sorted(filter(fits.fullmatch, paths))
        return self._matches[pattern]

    def _below(self, folder: str) -> Iterator[str]:
        """Links to folders are not followed, so a plain file that is found lies where its folder does."""
        top = os.path.join(self.root, folder, "")
        pending = (
            [f"{folder}/" if folder else ""]
            if os.path.join(os.path.realpath(top), "").startswith(self._real_root)
            else []
        )
        while pending:
            with suppress(OSError), os.scandir(os.path.join(self.root, prefix := pending.pop())) as found:
                for each in (each for each in found if not each.name.startswith(".")):
                    if each.is_dir(follow_symlinks=False):
                        pending.append(f"{prefix}{each.name}/")
                    elif each.is_file():
                        self._inside.update([] if each.is_symlink() else [prefix + each.name])
                        yield prefix + each.name

    def used(self) -> Used:
        return {kind: sorted(names) for kind, names in self._used.items()}

    def note_used(self, used: Used) -> None:
        for kind, names in used.items():
            self._used[kind].update(names)

    def fingerprint(
        self, used: Used, *more: object, state: StateDirectory | None = None, without: Container[str] = ()
    ) -> str:
        """Changes with the code, with `more`, and with what those sources now hold, `without` some files.

        With a `state`, many files of SQL are not read again while their sizes and times stay the same.
        """
        variables = [(name, os.environ.get(name)) for name in used["variables"]]
        matches = list(map(self.matching, used["globs"]))
        plugins = _installed_formats() if used["plugins"] else None
        paths = [each.path for each in self.conf if each.layer in used["layers"] and each.path not in without]
        conf = _digest_of(paths, self.read)
        files = [each for each in used["files"] if each not in without]
        find = partial(_digest_of, files, self.read_inside)
        if state and len(files) > _FEW_FILES:
            named = state.hashes.derived("files that the catalog names", self._stamp(files), find)
            state.flush()
        else:
            named = find()
        return xxh3_128(
            ascii([code_version(), variables, plugins, matches, more, conf, named]).encode()
        ).hexdigest()

    def _stamp(self, paths: list[str]) -> str | None:
        """None while one is too young for its times to prove anything."""
        found, root = [], os.path.join(self.root, "")
        for path in paths:
            with suppress(OSError, ValueError):
                status = os.stat(root + path)
                found.append(
                    (
                        max(status.st_mtime_ns, changed_ns(root + path, status)),
                        status.st_size,
                        status.st_ino,
                        path,
                    )
                )
        is_young = found and not is_stable(max(found)[0])
        return None if is_young else xxh3_128(ascii([found, paths]).encode()).hexdigest()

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


def _digest_of(paths: list[str], read: Callable[[str], bytes]) -> str:
    hasher = xxh3_128()
    for path in paths:
        hasher.update(ascii(path).encode())
        with suppress(OSError):
            content = read(path)
            hasher.update(b"%d:" % len(content))
            hasher.update(content)
    return hasher.hexdigest()


def _installed_formats() -> tuple[str, ...]:
    from catalog_core.formats.registry import format_names

    return format_names()

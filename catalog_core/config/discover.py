"""Finding the project, and which of its files belong to which environment."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

BASE = "base"
LOCAL = "local"
_YAML = (".yml", ".yaml")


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

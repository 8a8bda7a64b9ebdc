"""The project's Python files, each read once, so that what runs is what was fingerprinted."""

import os
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

# Replacing one of these in a running process would break the process.
RESERVED = frozenset({*sys.stdlib_module_names, "catalog_core", "__main__"})


class Module(NamedTuple):
    name: str
    file: Path | None
    """None for a folder with no `__init__.py`."""
    folders: tuple[Path, ...] = ()
    """Where its submodules are, if it is a package."""
    source: bytes = b""

    @property
    def package(self) -> tuple[str, ...]:
        """Where its relative imports start."""
        parts = tuple(self.name.split("."))
        return parts if self.folders else parts[:-1]


class Sources:
    """The modules under a project's root and its `src/`. A pickled copy holds only those read so far."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders = (root, root / "src")
        self.identity = os.urandom(8).hex()
        """Shared with its copies, so that a worker imports the modules once for a whole build."""
        self._modules: dict[str, Module | None] = {}
        self._aliased: dict[str, list[str]] = {}
        self._on_disk = True

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_modules": dict(self._modules), "_on_disk": False}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sources) and other.identity == self.identity

    def __hash__(self) -> int:
        return hash(self.identity)

    def read_on(self) -> None:
        """For a copy on the same machine: read what the original had not."""
        self._on_disk = True

    def find(self, name: str) -> Module | None:
        """The module, if it is the project's."""
        if name not in self._modules and self._on_disk:
            self._modules.setdefault(name, self._read(name))
        return self._modules.get(name)

    def aliased(self, name: str) -> list[str]:
        """The project's modules that this name may stand for, once `sys.path` has a folder of the project."""
        top, dot, rest = name.partition(".")
        if not top or top in RESERVED or self.find(top):
            return []
        if top not in self._aliased:
            origin = installed_at(top)
            known = self.name_of(origin)
            is_library = origin and not known
            alike = [] if is_library else [each for each in self.names if each.endswith(f".{top}")]
            self._aliased[top] = sorted({*alike, *filter(None, [known])})
        return [each + dot + rest for each in self._aliased[top]]

    def name_of(self, file: object) -> str | None:
        """The name, from the root, of a Python file that is the project's own."""
        if not (isinstance(file, str) and file.startswith(f"{self.root}{os.sep}") and file.endswith(".py")):
            return None
        parts = Path(os.path.normpath(file)).with_suffix("").parts[len(self.root.parts) :]
        is_installed = not all(map(_may_hold_modules, parts))
        return None if is_installed or parts[0] in RESERVED else ".".join(parts).removesuffix(".__init__")

    @cached_property
    def names(self) -> list[str]:
        """Every module that could be imported."""
        return sorted({name for folder in self.folders for name in _names_under(folder) if self.find(name)})

    @property
    def is_listed(self) -> bool:
        """Whether `names` was asked for, so that a new file anywhere may matter."""
        return "names" in vars(self)

    def looked_up(self) -> list[str]:
        """The names that `find` was asked for, the project's or not."""
        return list(self._modules)

    def is_current(self) -> bool:
        """Whether the files are still as they were read."""
        now = Sources(self.root)
        return all(now.find(name) == module for name, module in list(self._modules.items()) if module)

    def _read(self, name: str) -> Module | None:
        package, _, last = name.rpartition(".")
        if not last or name in RESERVED:
            return None
        parent = self.find(package) if package else Module("", None, self.folders)
        places = [folder / last for folder in parent.folders] if parent else []
        for place in places:
            if (file := place / "__init__.py").is_file():
                return Module(name, file, (place,), file.read_bytes())
            if (file := place.with_name(f"{last}.py")).is_file():
                return Module(name, file, (), file.read_bytes())
        folders = tuple(place for place in places if place.is_dir())
        # As in Python itself, a plain folder gives way to a real package of its name.
        return Module(name, None, folders) if folders and (package or not installed_at(name)) else None


def installed_at(name: str) -> str | None:
    """Where Python by itself would import a top-level module from."""
    specs = (finder.find_spec(name, None) for finder in sys.meta_path if not hasattr(finder, "sources"))
    return next((spec.origin for spec in specs if spec and spec.origin), None)


def _may_hold_modules(folder: str) -> bool:
    """`import` cannot spell `2024` or `01_utils`, but a computed name or `sys.path` can reach them."""
    return "." not in folder and folder not in ("site-packages", "dist-packages", "node_modules")


def _names_under(top: Path) -> Iterator[str]:
    for folder, inner, files in os.walk(top):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in inner
        inner[:] = [] if is_environment else [name for name in inner if _may_hold_modules(name)]
        package = Path(folder).relative_to(top).parts
        for stem in (name.removesuffix(".py") for name in files if name.endswith(".py")):
            yield ".".join(package if stem == "__init__" else (*package, stem))

"""Code from outside the project: installed libraries, known by their versions, and loose modules.

A loose module is one that Python finds outside any environment, as through `PYTHONPATH` or an editable
install. It can change while no version does, so it is known by its content.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from importlib.util import cache_from_source
from pathlib import Path

from catalog_core.util.disks import changed_ns

OWN_CODE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
_INSTALLED = re.compile(r"[\\/](site|dist)-packages([\\/]|$)")


@lru_cache(maxsize=4096)
def is_installed(file: str) -> bool:
    """Whether it is part of Python, of a library in an environment, or of this package."""
    return file.startswith((STANDARD_LIBRARY, OWN_CODE, "<")) or bool(_INSTALLED.search(file))


def file_of(module: str) -> str | None:
    """Of a module that is imported. Asking a lazy module for an attribute would load it."""
    with suppress(AttributeError):
        file = object.__getattribute__(sys.modules.get(module), "__dict__").get("__file__")
        return file if isinstance(file, str) else None
    return None


def imported_under(tops: Iterable[str]) -> list[str]:
    """The imported modules that are, or are inside, one of these top-level modules."""
    wanted = {each for each in tops if "." not in each}
    starts = tuple(wanted)
    names = [name for name in list(sys.modules) if name.startswith(starts)] if wanted else []
    return [name for name in names if name.partition(".")[0] in wanted]


def loose_modules(names: Iterable[str], is_own: Callable[[str], object]) -> tuple[dict[str, str], set[str]]:
    """The files of the imported loose modules that these names lead to, and all the names on the way."""
    files: dict[str, str] = {}
    seen: set[str] = set()
    pending = set(names)
    while pending := pending - seen:
        seen |= pending
        tops = {name.partition(".")[0] for name in pending} - {"__main__", *sys.stdlib_module_names}
        pending = set()
        for name in imported_under(
            top for top in tops if top in sys.modules and not is_installed(file_of(top) or "")
        ):
            if name not in files and (file := file_of(name)) and not (is_installed(file) or is_own(file)):
                files[name] = file
                with suppress(OSError):
                    pending |= _imports_in(file, changed_ns(file, os.stat(file)))
    return files, seen


@cache
def _imports_in(file: str, changed: int) -> set[str]:
    import ast

    from catalog_core.python.syntax_tree import imports_of, parse

    tree = parse(Path(file).read_bytes()) if file.endswith(".py") else None
    nodes = (each for each in (ast.walk(tree) if tree else ()) if not getattr(each, "level", 0))
    return {each.loads for node in nodes for each in imports_of(node, ())}


def drop_stale_bytecode(source: str | Path) -> None:
    """Python trusts a `.pyc` if the source has the same size and was written in the same second."""
    with suppress(OSError, NotImplementedError):
        compiled, status = cache_from_source(os.fspath(source)), os.stat(source)
        if max(changed_ns(source, status), status.st_mtime_ns) >= os.stat(compiled).st_mtime_ns:
            os.unlink(compiled)


class Distributions:
    """What is installed in some folders. Importing `importlib.metadata` takes longer than this does."""

    def __init__(self, path: Sequence[str]) -> None:
        self._path = list(path)

    def version(self, name: str) -> str | None:
        folder = self._folders.get(name)
        about = folder and (_text(folder, "METADATA") or _text(folder, "PKG-INFO"))
        found = re.search(r"^Version:(.*)", about or "", re.MULTILINE)
        return found[1].strip() if found else None

    def providing(self, module: str) -> list[str]:
        """The distributions that a top-level module comes from."""
        if _normalized(module) in self._folders:
            return [_normalized(module)]
        return [name for name, tops in self._modules.items() if module in tops]

    @cached_property
    def _folders(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for place in self._path:
            with suppress(OSError):
                for name in os.listdir(place or os.curdir):
                    if name.endswith((".dist-info", ".egg-info")):
                        project = _normalized(name.rpartition(".")[0].partition("-")[0])
                        found.setdefault(project, os.path.join(place, name))
        return found

    @cached_property
    def _modules(self) -> dict[str, set[str]]:
        return {
            name: set(
                re.findall(r"^\w+", _text(each, "top_level.txt") or _text(each, "RECORD"), re.MULTILINE)
            )
            for name, each in self._folders.items()
        }


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _text(folder: str, name: str) -> str:
    with suppress(OSError):
        return Path(folder, name).read_text("utf-8", "replace")
    return ""

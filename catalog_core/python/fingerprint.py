"""Digests of the project's functions, taken without importing them."""

import pickle
import sys
import threading
from contextlib import suppress
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

from catalog_core.python.dependencies import Outline, Reach, Statement
from catalog_core.python.importer import module_of, no_such_function
from catalog_core.python.sources import Sources
from catalog_core.state.cache import Cache, digest
from catalog_core.util.text import did_you_mean

# What the whole process shares. Two threads that used one of these at once would spoil each other's results.
_PROCESS_WIDE = (
    *("matplotlib.pyplot", "pylab", "seaborn", "os.chdir", "contextlib.chdir"),
    *("random.seed", "numpy.random.seed", "torch.manual_seed"),
)
_PANDAS_PLOTS = {"plot", "hist", "boxplot"}
_PROSE = {"__doc__", "getdoc", "getsource"}


class Code(NamedTuple):
    fingerprint: str
    alone: bool
    """It uses state that the process shares, so no other Python step may run beside it."""


class CodeFingerprints:
    """Safe to share between threads."""

    def __init__(self, sources: Sources, kept: Cache | None = None) -> None:
        """Those that are `kept` hold while every name that was looked up leads to the same source."""
        self.sources, self._kept = sources, kept
        self._outline = cache(self._read_outline)
        self._lock = threading.Lock()
        looked_up = kept and kept.recall("modules", None)
        codes = kept and looked_up and kept.recall("fingerprints", self._basis(*looked_up))
        self._known = {reference: Code(*code) for reference, code in (codes or {}).items()}
        self._recalled = len(self._known)

    def remember(self) -> None:
        """Reading a project's files is far quicker than analysing them."""
        with self._lock:
            if self._kept and len(self._known) > self._recalled:
                looked_up = self.sources.looked_up(), self.sources.is_listed
                self._kept.remember("modules", None, looked_up)
                self._kept.remember("fingerprints", self._basis(*looked_up), dict(self._known))

    def _basis(self, names: list[str], is_listed: bool) -> list[Any]:
        modules = [
            each and (digest(each.source), bool(each.folders)) for each in map(self.sources.find, names)
        ]
        return [sys.version, modules, self.sources.names if is_listed else None]

    def of(self, reference: str) -> Code:
        """For `module:function`. Raises if it is certain that there is no such function."""
        with self._lock:
            if reference not in self._known:
                self._known[reference] = self._read_code(reference)
            return self._known[reference]

    def _read_outline(self, name: str) -> Outline | None:
        module = self.sources.find(name)
        return Outline(module) if module else None

    def _read_code(self, reference: str) -> Code:
        module, path = module_of(self.sources, reference).name, tuple(reference.partition(":")[2].split("."))
        reach = Reach(self.sources, self._outline)
        reach.follow(module, path)
        _require(reference, reach.loaded[module], path[0])
        mentioned = {name for each in reach.statements for path in each.uses.names for name in path}
        attributes = {name for each in reach.statements for name in each.uses.attributes}
        alone = any(name.startswith(_PROCESS_WIDE) for name in reach.libraries) or attributes & _PANDAS_PLOTS
        reads_prose = (mentioned | attributes) & _PROSE
        verbatim = [each.module for _, each in sorted(reach.loaded.items()) if reads_prose or not each.parses]
        statements = sorted(reach.statements, key=lambda each: _order(each, reach))
        parts = [[each.module, each.fingerprint] for each in statements]
        return Code(digest([reference, parts, [digest(each.source) for each in verbatim]]), bool(alone))


def _order(statement: Statement, reach: Reach) -> tuple[str, int, str]:
    """Moving a function or an import changes nothing, unless something else binds its name too."""
    binders = reach.loaded[statement.module].binders
    only_binder = all(len(binders[name]) == 1 for name in statement.binds) and "*" not in binders
    movable = only_binder and (statement.is_plain_function or statement.is_import)
    return statement.module, -1 if movable else statement.position, statement.fingerprint


def _require(reference: str, outline: Outline, name: str) -> None:
    is_open = not outline.parses or outline.actions
    if not is_open and not outline.binders.keys() & {name, "*", "__getattr__"}:
        raise no_such_function(reference, did_you_mean(name, outline.binders))


def code_inside(value: Any, sources: Sources) -> set[str]:
    """The project's classes and functions that a value refers to, as `module:name`."""
    found = set()

    class Watcher(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, type | FunctionType) and (module := _own(part.__module__ or "", sources)):
                found.add(f"{module}:{part.__qualname__}")
            return NotImplemented

    with suppress(Exception):  # It came out of a pickle, and what is found before a failure still counts.
        Watcher(SimpleNamespace(write=id), protocol=5, buffer_callback=lambda _: None).dump(value)
    return found


def _own(module: str, sources: Sources) -> str | None:
    return (
        module
        if sources.find(module)
        else sources.name_of(getattr(sys.modules.get(module), "__file__", None))
    )

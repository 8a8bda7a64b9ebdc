"""Digests of the project's functions, taken without importing them."""

import ast
import re
import sys
import threading
from collections.abc import Iterable
from functools import cache
from typing import Any

from catalog_core.python.dependencies import Dependencies
from catalog_core.python.literals import Literals
from catalog_core.python.outline import Outline, Statement
from catalog_core.python.references import Reference, module_of, no_such_function
from catalog_core.python.sources import RESERVED, Sources
from catalog_core.python.usage import Mentions
from catalog_core.state.cache import Cache, digest
from catalog_core.util.text import did_you_mean

# What the whole process shares. Two threads that used one of these at once would spoil each other's results.
_PROCESS_WIDE = re.compile(
    r"(matplotlib|pylab|seaborn|dotenv|(os|contextlib)\.chdir|os\.(putenv|environ\.(update|setdefault|pop)))\b"
)
_SEEDS = re.compile(r".*(seed\w*|set_?state)$")
_OTHER_PROCESSES = ("joblib", "multiprocess", "concurrent.futures", "loky", "dask", "distributed", "ray")
_PANDAS_PLOTS = {"plot", "hist", "boxplot"}
_CLOCKS = {"now", "utcnow", "today", "time_ns", "localtime", "gmtime"}
_READS_DOCSTRINGS = {"__doc__", "getdoc", "getsource"}


class CodeFingerprints:
    """Safe to share between threads."""

    def __init__(self, sources: Sources, kept: Cache | None = None, *, watched: bool = False) -> None:
        """Those in the cache `kept` hold while every name that was looked up leads to the same source.

        For code that is `watched` when it runs, they leave out the modules that it imports by computed names.
        """
        self.sources, self._cache, self._watched = sources, kept, watched
        self._dependencies = cache(self._read_dependencies)
        self._mentions = cache(self._read_mentions)
        self._outline = cache(self._read_outline)
        self._lock = threading.Lock()
        looked_up = kept and kept.recall("modules", None)
        stored = kept and looked_up and kept.recall("fingerprints", self._basis(*looked_up))
        self._known: dict[str, str] = dict(stored or {})
        self._recalled = len(self._known)

    def remember(self) -> None:
        """Reading a project's files is far quicker than analysing them."""
        with self._lock:
            if self._cache and len(self._known) > self._recalled:
                looked_up = self.sources.looked_up(), self.sources.is_listed
                self._cache.remember("modules", None, looked_up)
                self._cache.remember("fingerprints", self._basis(*looked_up), dict(self._known))

    def _basis(self, names: list[str], is_listed: bool) -> list[Any]:
        modules = [
            each and (digest(each.source), bool(each.folders)) for each in map(self.sources.find, names)
        ]
        return [sys.version, modules, self.sources.names if is_listed else None]

    def of(self, reference: str) -> str:
        """For `module:function`, or `module:` for all of it. Raises if there is surely no such function."""
        with self._lock:
            if reference not in self._known:
                self._known[reference] = self._read_fingerprint(reference)
            return self._known[reference]

    def mentions(self, reference: str) -> Mentions:
        """They are never kept on disk, since a string in the code may be a secret."""
        with self._lock:
            return self._mentions(reference)

    def reads_clock(self, reference: str) -> bool:
        """Whether code that it reaches calls anything that is named like a clock."""
        with self._lock:
            uses = [each.uses for each in self._dependencies(reference).statements]
        paths = [path for each in uses for path in (*each.names, *each.imported)]
        named = {name for each in uses for name in each.attributes}.union(*paths)
        return not named.isdisjoint(_CLOCKS) or any(path[-1] == "time" for path in paths)

    def _read_outline(self, name: str) -> Outline | None:
        module = self.sources.find(name)
        return Outline(module) if module else None

    def _read_dependencies(self, reference: str) -> Dependencies:
        module, path = module_of(self.sources, reference).name, Reference.parse(reference).path
        used = Dependencies(self.sources, self._outline, watched=self._watched)
        used.follow(module, path)
        if used.has_unknown_imports and any(each.startswith(_OTHER_PROCESSES) for each in used.libraries):
            used = Dependencies(self.sources, self._outline)  # What another process imports is not seen.
            used.follow(module, path)
        if path:
            _require(reference, used.loaded[module], path[0])
        return used

    def _read_fingerprint(self, reference: str) -> str:
        used = self._dependencies(reference)
        mentioned = {name for each in used.statements for path in each.uses.names for name in path}
        reads_docstrings = (mentioned | _attributes(used)) & _READS_DOCSTRINGS
        verbatim = [
            each.module for _, each in sorted(used.loaded.items()) if reads_docstrings or not each.parses
        ]
        statements = sorted(used.statements, key=lambda each: _order(each, used))
        parts = [[each.module, each.fingerprint] for each in statements]
        return digest([reference, parts, [digest(each.source) for each in verbatim]])

    def _read_mentions(self, reference: str) -> Mentions:
        used, literals = self._dependencies(reference), Literals(set(), set(), set())
        for statement in used.statements:
            literals.update(statement.literals)
        if used.has_unknown_imports:
            self.sources.names  # noqa: B018  A worker elsewhere gets only the modules that were read.

        def foreign(names: Iterable[str]) -> set[str]:
            tops = {name.partition(".")[0] for name in names} - RESERVED
            return {top for top in tops if top and not self.sources.find(top)}

        named = foreign([*used.libraries, *(name for each in used.statements for name in each.uses.loads)])
        imported = foreign({top for each in used.loaded.values() for top in each.top_level_imports})
        seeds = any(map(_SEEDS.match, used.libraries))
        sets_variable = any("environ" in name for each in used.statements for name in each.uses.assigned)
        shares = any(map(_PROCESS_WIDE.match, used.libraries)) or _attributes(used) & _PANDAS_PLOTS
        alone = bool(seeds or sets_variable or shares)
        return Mentions(set(used.loaded), _caches(used), literals, named, named | imported, seeds, alone)


def _attributes(used: Dependencies) -> set[str]:
    return {name for each in used.statements for name in each.uses.attributes}


def _caches(used: Dependencies) -> set[tuple[str, str]]:
    """What caches by itself, and what is passed to a call or instantiated while a module is imported."""
    values = (each for each in used.statements if not isinstance(each.node, ast.FunctionDef | ast.ClassDef))
    held = {part for each in values for name in each.calls.names for part in name}
    return {
        (each.module, name)
        for each in used.statements
        for name in each.binds
        if not each.is_import and (name in held or each.may_cache)
    }


def _order(statement: Statement, used: Dependencies) -> tuple[str, int, str]:
    """Moving a function or an import changes nothing, unless something else binds its name too."""
    binders = used.loaded[statement.module].binders
    only_binder = all(len(binders[name]) == 1 for name in statement.binds) and "*" not in binders
    movable = only_binder and (statement.is_plain_function or statement.is_import)
    return statement.module, -1 if movable else statement.position, statement.fingerprint


def _require(reference: str, outline: Outline, name: str) -> None:
    is_open = not outline.parses or outline.actions
    if not is_open and not outline.binders.keys() & {name, "*", "__getattr__"}:
        raise no_such_function(reference, did_you_mean(name, outline.binders))

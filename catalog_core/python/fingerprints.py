"""Digests of the project's functions, taken without importing them."""

import threading
from functools import cache
from typing import NamedTuple

from catalog_core.model.wording import did_you_mean
from catalog_core.python.functions import module_of, no_such_function
from catalog_core.python.reach import Reach
from catalog_core.python.sources import Sources
from catalog_core.python.statements import Outline, Statement
from catalog_core.store.digests import digest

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


class Fingerprints:
    """Safe to share between threads."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._outline = cache(self._read_outline)
        self.known: dict[str, Code] = {}
        self._lock = threading.Lock()

    def of(self, reference: str) -> Code:
        """For `module:function`. Raises if it is certain that there is no such function."""
        with self._lock:
            if reference not in self.known:
                self.known[reference] = self._read_code(reference)
            return self.known[reference]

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

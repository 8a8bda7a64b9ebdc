"""A module as its top-level statements, each with what it binds, uses and does when it is imported."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from catalog_core.python.literals import Literals, literals_in
from catalog_core.python.sources import Module
from catalog_core.python.syntax_tree import (
    FUNCTIONS,
    Dotted,
    Uses,
    bound_by,
    canonical,
    dotted,
    is_docstring,
    looked_up_by_text,
    parse,
    same_scope,
    uses_of,
)
from catalog_core.state.cache import digest

_IMPORTS = (ast.Import, ast.ImportFrom)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign)
_DEFINITIONS = (*_IMPORTS, *_ASSIGNMENTS, *FUNCTIONS, ast.ClassDef, ast.If, ast.Try, ast.Pass)
_MUTABLE = (ast.Call, ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
# What these make cannot be changed, or not in a way that shows in a result.
_STATELESS = {"getLogger", "get_logger", "compile", "Path", "Decimal", "date", "datetime", "timedelta"}
_CACHING = re.compile(r"cache|memo|lazy|once|singleton", re.IGNORECASE)
_MUTATORS = {"setdefault", "update", "append", "extend", "add"}


class Statement:
    def __init__(self, module: str, package: Dotted, position: int, node: ast.stmt) -> None:
        self.module, self.position, self.node = module, position, node
        self._package = package
        self.touches: set[Statement] | None = None
        """What it may change when it is imported, once `Dependencies` has worked that out."""
        self.changes_library: bool | None = None
        self._globals = {
            name for each in ast.walk(node) if isinstance(each, ast.Global) for name in each.names
        }
        self.binds = bound_by([node], package)
        if self._globals:
            self.binds |= {n: p for n, p in bound_by(ast.walk(node), package).items() if n in self._globals}

    @cached_property
    def uses(self) -> Uses:
        return uses_of([self.node], self._package)

    @cached_property
    def uses_as_decorator(self) -> Uses:
        """Without its wrapper, which runs when the decorated function is called and not before."""
        wrappers = {each for each in ast.walk(self.node) if each is not self.node and _is_wrapper(each)}
        return uses_of([self.node], self._package, without=wrappers)

    @cached_property
    def calls(self) -> Uses:
        """What it calls, passes to a call, is decorated with or inherits from, while it is imported."""
        return uses_of(_run_on_import(self.node), self._package)

    @cached_property
    def literals(self) -> Literals:
        return literals_in(self.node)

    @cached_property
    def looked_up_by_text(self) -> tuple[set[str], bool]:
        return looked_up_by_text(self.node)

    @cached_property
    def may_cache(self) -> bool:
        """Whether a call of what it defines may keep what it read for later calls."""
        inside = list(ast.walk(self.node))
        decorators = (ast.unparse(one) for each in inside for one in getattr(each, "decorator_list", ()))
        defaults = (one for each in inside if isinstance(each, ast.arguments) for one in each.defaults)
        return bool(
            self._globals
            or self.uses.assigned
            or any(name[1:] and name[-1] in _MUTATORS for name in self.uses.names)
            or any(isinstance(each, ast.Nonlocal) or getattr(each, "arg", None) == "cls" for each in inside)
            or any(map(_CACHING.search, decorators))
            or any(map(_is_mutable, defaults))
        )

    @cached_property
    def loads(self) -> set[str]:
        imports = (each for each in same_scope([self.node]) if isinstance(each, _IMPORTS))
        return uses_of(imports, self._package).loads

    @cached_property
    def is_definition(self) -> bool:
        """Whether it only gives names their values. Any other statement may affect anything."""
        return set(self.binds) != {"_"} and not any(map(_has_effect, same_scope([self.node])))

    @cached_property
    def holds_state(self) -> bool:
        """Whether other code could change what it defines, as a decorator fills a registry."""
        if isinstance(self.node, ast.FunctionDef | ast.AsyncFunctionDef):
            keeps_attributes = any(name[0] == self.node.name and name[1:] for name in self.uses.names)
            return bool(self._globals or self.node.decorator_list or keeps_attributes)
        hooks = {getattr(each, "name", None) or getattr(each, "arg", None) for each in ast.walk(self.node)}
        if hooks & {"__init_subclass__", "metaclass", "cls"}:
            return True
        inside = self.node.body if isinstance(self.node, ast.ClassDef) else [self.node]
        return any(map(_is_mutable, same_scope(inside)))

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, _IMPORTS)

    @property
    def is_plain_function(self) -> bool:
        """Whether it means the same wherever in its module it stands."""
        return isinstance(self.node, ast.FunctionDef) and not uses_of(_header(self.node), self._package).names

    @cached_property
    def fingerprint(self) -> str:
        return digest(canonical(self.node))


class Outline:
    def __init__(self, module: Module) -> None:
        self.module = module
        tree = parse(module.source)
        self.parses = tree is not None
        self.statements = [
            Statement(module.name, module.package, position, node)
            for position, node in enumerate(_split(tree.body if tree else []))
        ]
        self.binders: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for name in statement.binds:
                self.binders.setdefault(name, []).append(statement)
        self.values = {
            name
            for each in self.statements
            if not isinstance(each.node, (*FUNCTIONS, ast.ClassDef, ast.Import))
            for name in each.binds
        }
        """The names that a query could take for a table."""
        self.actions = [each for each in self.statements if not each.is_definition]
        self.loads = {path for each in self.statements for path in each.loads}
        self.top_level_imports = {name.partition(".")[0] for name in self.loads}
        self.callers = [each for each in self.statements if each.calls.names]


def _split(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """One statement for each imported name, and none for what an import never runs."""
    for node in body:
        if isinstance(node, ast.Import):
            yield from (ast.Import([alias]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [alias], node.level) for alias in node.names)
        elif isinstance(node, ast.If) and _is_main_guard(node.test):
            yield from _split(node.orelse)
        elif not is_docstring(node):
            yield node


def _is_main_guard(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and ast.unparse(test) == "__name__ == '__main__'"


def _is_mutable(node: ast.AST) -> bool:
    is_stateless = isinstance(node, ast.Call) and _STATELESS.intersection(dotted(node.func)[-1:])
    return isinstance(node, _MUTABLE) and not is_stateless


def _is_wrapper(node: ast.AST) -> bool:
    if not isinstance(node, ast.FunctionDef) or any(isinstance(each, FUNCTIONS) for each in node.body):
        return False
    called = [dotted(each.func) for each in node.decorator_list if isinstance(each, ast.Call)]
    return bool(node.args.vararg and node.args.kwarg) or any(each[-1:] == ("wraps",) for each in called)


def _has_effect(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute | ast.Subscript):
        return not isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.stmt) and not isinstance(node, _DEFINITIONS) and not is_docstring(node)


def _header(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.expr]:
    return [*function.decorator_list, *function.args.defaults, *filter(None, function.args.kw_defaults)]


def _run_on_import(top: ast.AST) -> Iterator[ast.AST]:
    for node in same_scope([top]):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from node.decorator_list
            yield from (each for each in _header(node) if not dotted(each))
        elif isinstance(node, ast.ClassDef):
            yield from (*node.decorator_list, *node.bases, *node.keywords)
            yield from (each for inner in node.body for each in _run_on_import(inner))
        elif isinstance(node, ast.Call | ast.ListComp | ast.DictComp | ast.SetComp):
            yield node

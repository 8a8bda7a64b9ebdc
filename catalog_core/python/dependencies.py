"""The statements that a function can reach, told from the source alone. Where in doubt, more count."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase

from catalog_core.python.literals import IMPORTERS, imported_by_name
from catalog_core.python.outline import Outline, Statement
from catalog_core.python.sources import Sources
from catalog_core.python.syntax_tree import (
    FUNCTIONS,
    Dotted,
    Uses,
    dotted,
)

_OPEN_NAMESPACE = {"globals", "eval", "exec"}
_OPEN_ATTRIBUTES = {"__globals__", "f_globals", "f_locals", "__subclasses__"}
# These evaluate a text with their caller's variables.
_EVALUATORS = ("pandas.eval", "numexpr", "patsy", "formulaic", "statsmodels.formula")
_LOADERS = ("sys.modules", "runpy", "pkgutil", "pydoc.locate", "importlib.util", "importlib.machinery")

# Calls that only give a value. Any other call of a library may change what the library does later.
_HARMLESS = re.compile(
    r"""(abc|collections|contextlib|copy|dataclasses|datetime|enum|fractions|functools|itertools|json|math
        |operator|pathlib|re|string|textwrap|time|tomllib|types|typing|typing_extensions|yaml|zoneinfo)\b
    | os\.(path|getenv|getcwd|cpu_count|environ\.get)\b | logging\.getLogger\b
    | (numpy|pandas|polars|pyarrow|scipy)\b (?!.*(set|seed|regist|option|[Cc]onfig|enable|install))
    | (?!polars).*\.[A-Z][a-z]\w*$""",
    re.VERBOSE,
)


class Dependencies:
    """Add to it with `follow`; `statements` is then all that may be run or read.

    A path is a module's full name and then the attributes taken from it. With none, the module is used
    as a value, and so any of its names may be.
    """

    def __init__(
        self, sources: Sources, outline: Callable[[str], Outline | None], *, watched: bool = False
    ) -> None:
        """If the code is `watched` when it runs, what `import_module` imports need not be guessed."""
        self._sources, self._outline, self._watched = sources, outline, watched
        self.has_unknown_imports = False
        self.statements: set[Statement] = set()
        self.loaded: dict[str, Outline] = {}
        self.libraries: set[str] = set()
        """The dotted names that it uses from outside the project."""
        self._imported = {""}
        self._seen: set[Dotted] = set()
        self._pending: list[Statement] = []

    def follow(self, module: str, attributes: Dotted) -> None:
        """Import a module, with all that this sets off, and use one of its names."""
        self._load(module)
        self._resolve([(module, *attributes)])
        self._follow_pending()
        while more := self._with_side_effects():
            self._add(more)
            self._follow_pending()

    def _follow_pending(self) -> None:
        while self._pending:
            statement = self._pending.pop()
            self._resolve(self._paths_in(statement, statement.uses))
            for module in (statement.module, *statement.uses.loads):
                self._load(module)

    def _with_side_effects(self) -> list[Statement]:
        """Those left out so far whose import may change a library, or something that is reached."""
        callers = (each for outline in self.loaded.values() for each in outline.callers)
        left_out = (each for each in callers if each not in self.statements)
        return [
            each
            for each in left_out
            if not self._touched_by(each).isdisjoint(self.statements) or self._changes_library(each)
        ]

    def _touched_by(self, statement: Statement) -> set[Statement]:
        """What its calls can reach that holds state, and whatever they assign to."""
        if statement.touches is None:
            called, assigned = self._running(statement, statement.calls.names)
            statement.touches = {each for each in called.statements if each.holds_state} | assigned.statements
        return statement.touches

    def _changes_library(self, statement: Statement) -> bool:
        """As a decorator that registers an accessor does, or a call that defines a macro."""
        if statement.changes_library is None:
            bases = {dotted(each) for each in getattr(statement.node, "bases", ())}
            called, assigned = self._running(statement, names := statement.calls.names - bases)
            bare = {name[0] for each in called.statements for name in each.uses.names}
            statement.changes_library = bool(
                assigned.libraries
                or {"setattr", "exec"} & bare.union(name[0] for name in names)
                or not all(map(_HARMLESS.match, called.libraries))
            )
        return statement.changes_library

    def _running(self, statement: Statement, names: Iterable[Dotted]) -> tuple[Dependencies, Dependencies]:
        """What calling these can reach while the statement is imported, and what that assigns to."""
        called, assigned = (
            Dependencies(self._sources, self._outline),
            Dependencies(self._sources, self._outline),
        )
        called._resolve((statement.module, *name) for name in names)
        decorators = set(called.statements) if isinstance(statement.node, ast.FunctionDef) else set()
        while called._pending:
            each = called._pending.pop()
            uses = each.uses_as_decorator if each in decorators else each.uses
            called._resolve(self._paths_in(each, uses))
            assigned._resolve((each.module, *name) for name in uses.assigned)
        return called, assigned

    def _add(self, statements: list[Statement]) -> None:
        self._pending += (each for each in statements if each not in self.statements)
        self.statements.update(statements)

    def _load(self, module: str) -> None:
        """Importing a module runs its packages, its own imports, and whatever is not a definition."""
        names = {module}
        while names := names - self._imported:
            self._imported |= names
            found, names = names, {name.rpartition(".")[0] for name in names}
            for name in found:
                if outline := self._outline(name):
                    self.loaded[name] = outline
                    self._add(outline.actions)
                    names |= outline.loads
                else:
                    names.update(self._sources.aliased(name))

    def _paths_in(self, statement: Statement, uses: Uses) -> Iterator[Dotted]:
        yield from ((statement.module, *name) for name in uses.names)
        yield from uses.imported
        bare = {name[0] for name in uses.names}
        reads_module = bare & {"locals", "vars"} and not isinstance(
            statement.node, (*FUNCTIONS, ast.ClassDef)
        )
        outline = self._outline(statement.module)
        imported = {*uses.imported, *_imported_as(outline, uses.names)}
        evaluates = any(".".join(path).startswith(_EVALUATORS) for path in imported)
        if bare & _OPEN_NAMESPACE or uses.attributes & _OPEN_ATTRIBUTES or reads_module or evaluates:
            yield (statement.module,)
        words, is_computed = statement.looked_up_by_text
        for name in outline.values if outline and (words or is_computed) else ():
            if name in words or (is_computed and self._may_be_frame(statement.module, name)):
                yield (statement.module, name)
        if "exec" in bare:  # The text may import anything.
            yield from ((name,) for name in self._sources.names)
        if IMPORTERS & (bare | uses.attributes | {path[-1] for path in imported}):
            yield from ((name,) for name in self._imported_by_call(statement))

    def _may_be_frame(self, module: str, name: str, depth: int = 8) -> bool:
        outline = self._outline(module)
        for each in outline.binders.get(name, ()) if outline and name in outline.values else ():
            if each.is_import:
                targets = (path for path in each.binds[name] if len(path) == 2)
                if any(not depth or self._may_be_frame(*path, depth - 1) for path in targets):
                    return True
            elif not isinstance(getattr(each.node, "value", None), ast.Constant | ast.JoinedStr):
                return True
        return False

    def _imported_by_call(self, statement: Statement) -> Iterator[str]:
        for function, name in list(imported_by_name(statement.node)) or [("", "*")]:
            if "*" not in name:
                yield name
            elif self._watched and function == "import_module":
                self.has_unknown_imports = True
            else:
                yield from (each for each in self._sources.names if _may_be(each, name))

    def _resolve(self, paths: Iterable[Dotted]) -> None:
        pending = list(paths)
        while pending:
            if (path := pending.pop()) in self._seen:
                continue
            self._seen.add(path)
            if (outline := self._outline(path[0])) is None:
                pending += self._library(".".join(path))
                pending += ((name, *path[1:]) for name in self._sources.aliased(path[0]))
            elif path[1:2] in ((), ("__dict__",)):
                pending += self._whole(outline)
            else:
                pending += self._name(outline, path[1:])

    def _library(self, name: str) -> list[Dotted]:
        self.libraries.add(name)
        return [(each,) for each in self._sources.names] if name.startswith(_LOADERS) else []

    def _name(self, outline: Outline, path: Dotted) -> Iterator[Dotted]:
        """Adds what binds the name, and gives the paths that it stands for in other modules."""
        if outline.module.folders and self._outline(submodule := f"{outline.module.name}.{path[0]}"):
            yield (submodule, *path[1:])
        for name, rest in ((path[0], path[1:]), ("*", path), ("__getattr__", ())):
            self._add(binders := outline.binders.get(name, []))
            for target in (target for each in binders for target in each.binds[name]):
                yield (*target, *rest)
                if name == "*":
                    yield (*target, "__all__")

    def _whole(self, outline: Outline) -> Iterator[Dotted]:
        self._add(outline.statements)
        yield from (
            target for each in outline.statements for paths in each.binds.values() for target in paths
        )
        if outline.module.folders:
            yield from ((name,) for name in self._sources.names if name.startswith(f"{outline.module.name}."))


def _may_be(module: str, pattern: str) -> bool:
    """With one of its folders on `sys.path`, a module has a shorter name."""
    return fnmatchcase(module, pattern) or fnmatchcase(module, f"*.{pattern}")


def _imported_as(outline: Outline | None, names: Iterable[Dotted]) -> Iterator[Dotted]:
    """What those of a module's names that are imports stand for."""
    for first, *rest in names:
        for statement in outline.binders.get(first, ()) if outline else ():
            yield from ((*target, *rest) for target in statement.binds[first])

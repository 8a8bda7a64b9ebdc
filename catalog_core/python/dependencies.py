"""The statements that a function can reach, told from the source alone. Where in doubt, more count."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from catalog_core.python.literals import IMPORTERS, Literals, imported_by_name, literals_in
from catalog_core.python.sources import Module, Sources
from catalog_core.python.syntax_tree import (
    FUNCTIONS,
    Dotted,
    Uses,
    bound_by,
    canonical,
    dotted,
    is_prose,
    looked_up_by_text,
    parse,
    same_scope,
    uses_of,
)
from catalog_core.state.cache import digest

_OPEN_NAMESPACE = {"globals", "eval", "exec"}
_OPEN_ATTRIBUTES = {"__globals__", "f_globals", "f_locals", "__subclasses__"}
# These evaluate a text with their caller's variables.
_EVALUATORS = ("pandas.eval", "numexpr", "patsy", "formulaic", "statsmodels.formula")
_LOADERS = ("sys.modules", "runpy", "pkgutil", "pydoc.locate", "importlib.util", "importlib.machinery")

_IMPORTS = (ast.Import, ast.ImportFrom)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign)
_DEFINITIONS = (*_IMPORTS, *_ASSIGNMENTS, *FUNCTIONS, ast.ClassDef, ast.If, ast.Try, ast.Pass)
_CHANGEABLE = (ast.Call, ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
# What these make cannot be changed, or not in a way that shows in a result.
_STATELESS = {"getLogger", "get_logger", "compile", "Path", "Decimal", "date", "datetime", "timedelta"}
# Calls that only give a value. Any other call of a library may change what the library does later.
_HARMLESS = re.compile(
    r"""(abc|collections|contextlib|copy|dataclasses|datetime|enum|fractions|functools|itertools|json|math
        |operator|pathlib|re|string|textwrap|time|tomllib|types|typing|typing_extensions|yaml|zoneinfo)\b
    | os\.(path|getenv|getcwd|cpu_count|environ\.get)\b | logging\.getLogger\b
    | (numpy|pandas|polars|pyarrow|scipy)\b (?!.*(set|seed|regist|option|[Cc]onfig|enable|install))
    | (?!polars).*\.[A-Z][a-z]\w*$""",
    re.VERBOSE,
)
_CACHING = re.compile(r"cache|memo|lazy|once|singleton", re.IGNORECASE)
_FILLING = {"setdefault", "update", "append", "extend", "add"}


class Reach:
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
        self._seen: set[Dotted] = set()
        self._pending: list[Statement] = []

    def follow(self, module: str, attributes: Dotted) -> None:
        """Import a module, with all that this sets off, and use one of its names."""
        self._load(module)
        self._resolve([(module, *attributes)])
        self._settle()
        while changers := self._changers():
            self._add(changers)
            self._settle()

    def _settle(self) -> None:
        while self._pending:
            statement = self._pending.pop()
            self._resolve(self._paths_in(statement, statement.uses))
            for module in (statement.module, *statement.uses.loads):
                self._load(module)

    def _changers(self) -> list[Statement]:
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

    def _running(self, statement: Statement, names: Iterable[Dotted]) -> tuple[Reach, Reach]:
        """What calling these can reach while the statement is imported, and what that assigns to."""
        called, assigned = Reach(self._sources, self._outline), Reach(self._sources, self._outline)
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
        names = [module]
        while names:
            if (name := names.pop()) and name not in self.loaded:
                names.append(name.rpartition(".")[0])
                if outline := self._outline(name):
                    self.loaded[name] = outline
                    self._add(outline.actions)
                    names += outline.loads
                else:
                    names += self._sources.aliased(name)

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


class Statement:
    def __init__(self, module: str, package: Dotted, position: int, node: ast.stmt) -> None:
        self.module, self.position, self.node = module, position, node
        self._package = package
        self.touches: set[Statement] | None = None
        """What it may change when it is imported, once `Reach` has worked that out."""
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
    def remembers(self) -> bool:
        """Whether a call of what it defines may keep what it read for later calls."""
        inside = list(ast.walk(self.node))
        decorators = (ast.unparse(one) for each in inside for one in getattr(each, "decorator_list", ()))
        defaults = (one for each in inside if isinstance(each, ast.arguments) for one in each.defaults)
        return bool(
            self._globals
            or self.uses.assigned
            or any(name[1:] and name[-1] in _FILLING for name in self.uses.names)
            or any(isinstance(each, ast.Nonlocal) or getattr(each, "arg", None) == "cls" for each in inside)
            or any(map(_CACHING.search, decorators))
            or any(map(_is_changeable, defaults))
        )

    @cached_property
    def loads(self) -> set[str]:
        imports = (each for each in same_scope([self.node]) if isinstance(each, _IMPORTS))
        return uses_of(imports, self._package).loads

    @cached_property
    def is_definition(self) -> bool:
        """Whether it only gives names their values. Any other statement may affect anything."""
        return set(self.binds) != {"_"} and not any(map(_acts, same_scope([self.node])))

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
        return any(map(_is_changeable, same_scope(inside)))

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
        path = tuple(module.name.split("."))
        tree = parse(module.source)
        self.parses = tree is not None
        self.statements = [
            Statement(module.name, path if module.folders else path[:-1], position, node)
            for position, node in enumerate(_split(tree.body if tree else []))
        ]
        self.binders: dict[str, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            for name in statement.binds:
                self.binders[name].append(statement)
        self.binders = dict(self.binders)
        self.values = {
            name
            for each in self.statements
            if not isinstance(each.node, (*FUNCTIONS, ast.ClassDef, ast.Import))
            for name in each.binds
        }
        """The names that a query could take for a table."""
        self.actions = [each for each in self.statements if not each.is_definition]
        self.loads = {path for each in self.statements for path in each.loads}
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
        elif not is_prose(node):
            yield node


def _is_main_guard(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and ast.unparse(test) == "__name__ == '__main__'"


def _is_changeable(node: ast.AST) -> bool:
    is_stateless = isinstance(node, ast.Call) and _STATELESS.intersection(dotted(node.func)[-1:])
    return isinstance(node, _CHANGEABLE) and not is_stateless


def _is_wrapper(node: ast.AST) -> bool:
    if not isinstance(node, ast.FunctionDef) or any(isinstance(each, FUNCTIONS) for each in node.body):
        return False
    called = [dotted(each.func) for each in node.decorator_list if isinstance(each, ast.Call)]
    return bool(node.args.vararg and node.args.kwarg) or any(each[-1:] == ("wraps",) for each in called)


def _acts(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute | ast.Subscript):
        return not isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.stmt) and not isinstance(node, _DEFINITIONS) and not is_prose(node)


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

"""The statements that a function can reach, told from the source alone. Where in doubt, more count."""

import ast
from collections.abc import Callable, Iterable, Iterator

from catalog_core.python.names import Dotted, Uses, dotted
from catalog_core.python.sources import Sources
from catalog_core.python.statements import Outline, Statement

_OPEN_NAMESPACE = {"globals", "eval", "exec"}
_OPEN_ATTRIBUTES = {"__globals__", "f_globals", "__subclasses__"}
_IMPORTERS = {"import_module", "__import__"}
_LOADERS = ("sys.modules", "runpy", "pkgutil", "pydoc.locate", "importlib.util", "importlib.machinery")


class Reach:
    """Add to it with `follow`; `statements` is then all that may be run or read.

    A path is a module's full name and then the attributes taken from it. With none, the module is used
    as a value, and so any of its names may be.
    """

    def __init__(self, sources: Sources, outline: Callable[[str], Outline | None]) -> None:
        self._sources, self._outline = sources, outline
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
        """Those left out so far whose import touches something changeable that is reached."""
        callers = (each for outline in self.loaded.values() for each in outline.callers)
        left_out = (each for each in callers if each not in self.statements)
        return [each for each in left_out if not self._touched_by(each).isdisjoint(self.statements)]

    def _touched_by(self, statement: Statement) -> set[Statement]:
        """What its calls can reach that holds state, and whatever they assign to."""
        if statement.touches is None:
            called, assigned = Reach(self._sources, self._outline), Reach(self._sources, self._outline)
            called._resolve((statement.module, *name) for name in statement.calls.names)
            decorators = set(called.statements) if isinstance(statement.node, ast.FunctionDef) else set()
            while called._pending:
                each = called._pending.pop()
                uses = each.uses_as_decorator if each in decorators else each.uses
                called._resolve(self._paths_in(each, uses))
                assigned._resolve((each.module, *name) for name in uses.assigned)
            statement.touches = {each for each in called.statements if each.holds_state} | assigned.statements
        return statement.touches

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
        if bare & _OPEN_NAMESPACE or uses.attributes & _OPEN_ATTRIBUTES:
            yield (statement.module,)
        if _IMPORTERS & (bare | uses.attributes | {path[-1] for path in uses.imported}):
            yield from ((name,) for name in _imported_by_call(statement) or self._sources.names)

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


def _imported_by_call(statement: Statement) -> list[str]:
    """The modules that it imports by name, if every such name is spelt out."""
    calls = [each for each in ast.walk(statement.node) if isinstance(each, ast.Call)]
    given = [call.args[:1] for call in calls if set(dotted(call.func)[-1:]) & _IMPORTERS]
    names = [str(first[0].value) if first and isinstance(first[0], ast.Constant) else "." for first in given]
    return [] if any(name.startswith(".") for name in names) else names

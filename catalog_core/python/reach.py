"""The statements that a function can reach, told from the source alone. Where in doubt, more count."""

import ast
from collections.abc import Callable, Iterator

from catalog_core.python.names import Dotted, Uses, dotted
from catalog_core.python.sources import Sources
from catalog_core.python.statements import Outline, Statement

_OPEN_NAMESPACE = {"globals", "eval", "exec"}
_OPEN_ATTRIBUTES = {"__globals__", "f_globals", "__subclasses__"}
_IMPORTERS = {"import_module", "__import__"}
_LOADERS = ("sys.modules", "runpy", "pkgutil", "pydoc.locate", "importlib.util", "importlib.machinery")


class Reach:
    """Add to it with `follow`; `statements` is then all that may be run or read."""

    def __init__(self, sources: Sources, outline: Callable[[str], Outline | None]) -> None:
        self._sources, self._outline = sources, outline
        self.statements: set[Statement] = set()
        self.loaded: dict[str, Outline] = {}
        self.libraries: set[str] = set()
        """The dotted names that it uses from outside the project."""
        self._seen: set[Dotted] = set()
        self._pending: list[Statement] = []

    def follow(self, module: str, path: Dotted) -> None:
        """Import a module, with all that this sets off, and use one of its names."""
        self._load(tuple(module.split(".")))
        self._name(module, path)
        self._settle(imports=True)
        while changers := list(self._changers()):
            self._add(changers)
            self._settle(imports=True)

    def _changers(self) -> Iterator[Statement]:
        """Those left out so far whose import touches something changeable that is reached."""
        for statement in (each for outline in self.loaded.values() for each in outline.callers):
            if statement not in self.statements and not self._touched_by(statement).isdisjoint(
                self.statements
            ):
                yield statement

    def _touched_by(self, statement: Statement) -> set[Statement]:
        if statement.touches is None:
            touched = Reach(self._sources, self._outline)
            touched._use(statement, statement.calls)
            touched._settle(imports=False)
            statement.touches = {each for each in touched.statements if each.holds_state}
        return statement.touches

    def _settle(self, *, imports: bool) -> None:
        while self._pending:
            statement = self._pending.pop()
            self._use(statement, statement.uses)
            for path in statement.uses.loads if imports else ():
                self._load(path)
            if imports and statement.module not in self.loaded:
                self._load(tuple(statement.module.split(".")))

    def _add(self, statements: list[Statement]) -> None:
        self._pending += (each for each in statements if each not in self.statements)
        self.statements.update(statements)

    def _load(self, path: Dotted) -> None:
        """Importing a module runs its packages, its own imports, and whatever is not a definition."""
        paths = [path]
        while paths:
            path = paths.pop()
            for name in (".".join(path[: end + 1]) for end in range(len(path))):
                if name not in self.loaded and (outline := self._outline(name)):
                    self.loaded[name] = outline
                    self._add(outline.actions)
                    paths += outline.loads

    def _use(self, statement: Statement, uses: Uses) -> None:
        for path in uses.names:
            self._name(statement.module, path)
        for path in uses.imported:
            self._absolute(path)
        called = {path[0] for path in uses.names}
        if called & _OPEN_NAMESPACE or uses.attributes & _OPEN_ATTRIBUTES:
            self._whole(statement.module)
        if (called | uses.attributes) & _IMPORTERS or any(path[-1] in _IMPORTERS for path in uses.imported):
            for name in _imported_by_call(statement) or self._sources.names():
                self._load(tuple(name.split(".")))
                self._whole(name)

    def _absolute(self, path: Dotted) -> None:
        if path and self._outline(path[0]):
            self._name(path[0], path[1:])
        elif (name := ".".join(path)) not in self.libraries:
            self.libraries.add(name)
            if name.startswith(_LOADERS):
                for module in self._sources.names():
                    self._whole(module)

    def _name(self, module: str, path: Dotted) -> None:
        outline = self._outline(module)
        if outline is None or (module, *path) in self._seen or len(path) > 64:
            return
        self._seen.add((module, *path))
        if not path or path[0] == "__dict__":
            self._whole(module)
            return
        if outline.module.folders:
            self._name(f"{module}.{path[0]}", path[1:])
        for name, rest in ((path[0], path[1:]), ("*", path), ("__getattr__", ())):
            self._add(binders := outline.binders.get(name, []))
            for target in (target for each in binders for target in each.binds[name]):
                self._absolute((*target, *rest))
                if name == "*":
                    self._absolute((*target, "__all__"))

    def _whole(self, module: str) -> None:
        """The module is used as a value, so any of its names may be, and any submodule."""
        outline = self._outline(module)
        if outline is None or (module, "*") in self._seen:
            return
        self._seen.add((module, "*"))
        self._add(outline.statements)
        for statement in outline.statements:
            for target in (target for targets in statement.binds.values() for target in targets):
                self._absolute(target)
        for name in self._sources.names() if outline.module.folders else ():
            if name.startswith(f"{module}."):
                self._whole(name)


def _imported_by_call(statement: Statement) -> list[str]:
    """The modules that it imports by name, if every such name is spelt out."""
    calls = [each for each in ast.walk(statement.node) if isinstance(each, ast.Call)]
    given = [call.args[:1] for call in calls if set(dotted(call.func)[-1:]) & _IMPORTERS]
    names = [str(first[0].value) if first and isinstance(first[0], ast.Constant) else "." for first in given]
    return [] if any(name.startswith(".") for name in names) else names

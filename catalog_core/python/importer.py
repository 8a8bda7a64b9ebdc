"""Importing a project's modules from their sources, never from an earlier import or a `.pyc`.

A process has one `sys.modules`, so threads that want different sources take turns.
"""

import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from catalog_core.model.findings import error
from catalog_core.python.errors import as_catalog_error
from catalog_core.python.isolation import Settings, end_reused_workers
from catalog_core.python.libraries import (
    drop_stale_bytecode,
    file_of,
    imported_under,
    is_installed,
    loose_modules,
)
from catalog_core.python.references import Reference, module_of, no_such_function, node_function
from catalog_core.python.sources import RESERVED, Module, Sources, installed_at
from catalog_core.python.usage import Mentions, ModuleNotes, Watch, is_watched, report, watching
from catalog_core.util.shutdown import note_user_code
from catalog_core.util.text import did_you_mean


class _Importer:
    """Finder and loader for one reading of a project's sources."""

    def __init__(self, sources: Sources) -> None:
        note_user_code()
        self.sources = sources
        self.modules: dict[str, ModuleType] = {}
        self.notes: ModuleNotes = {}
        self._effects: dict[str, Settings] = {}
        """What importing each module did to the process."""
        self._loose: set[str] = set()
        self._hidden: dict[str, ModuleType] = {}
        self._owned: tuple[list[str], list[str]] = [], []
        """The modules that were imported when it last looked, and the project's among them."""
        self._added: list[str] = []
        self._aliases: dict[str, str] = {}
        """The full names of modules that were found through another of the project's folders."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        is_new = path is None and name not in RESERVED and not self.sources.find(name)
        origin = installed_at(name) if is_new else None
        if full := self.sources.name_of(origin):
            self._aliases[name] = full
        elif is_new and not is_installed(origin or "") and is_watched():
            self._loose.add(name)
        if (found := self._find(name)) is None:
            return None
        spec = ModuleSpec(name, self, origin=found.file and str(found.file))  # type: ignore[arg-type]
        spec.has_location = found.file is not None
        spec.submodule_search_locations = [str(folder) for folder in found.folders] or None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if not (found := self._find(module.__name__)):
            return
        drop_stale_bytecode(found.file or "")  # A process that the step starts would use it.
        with nullcontext() if is_watched() else watching(Watch(self.sources, self.notes)):
            report("load", found.name)
            before = Settings.now()
            exec(compile(found.source, found.file or "", "exec", dont_inherit=True), vars(module))
            self._effects[found.name] = Settings.now().since(before)
        self.modules[module.__name__] = module

    def prepare(self, mentions: Mentions) -> None:
        """Make the process as it would be if this code were the first to be imported in it."""
        loose, _ = loose_modules(mentions.imports, self.sources.name_of)
        self._hide(imported_under(_reloadable(set(map(_top, loose)) - self._loose)))
        for name, effects in list(self._effects.items()):
            if name in mentions.modules and any(effects):
                effects.apply(generators=mentions.seeds)

    def get_source(self, name: str) -> str | None:
        found = self._find(name)
        return decode_source(found.source) if found else None

    def get_resource_reader(self, name: str) -> object:
        from importlib.resources.readers import FileReader

        found = self._find(name)
        return FileReader(SimpleNamespace(path=found.file)) if found and found.file else None  # type: ignore[arg-type]

    def install(self, *, hide: bool) -> None:
        """With `hide`, set aside what the process had imported under the project's names."""
        if hide:
            if (names := list(sys.modules)) != self._owned[0]:
                tops = (top for top in set(map(_top, names)) if top in self.modules or self._owns(top))
                self._owned = names, imported_under(tops)
            self._hide(self._owned[1])
        sys.modules.update({name: each for name, each in self.modules.items() if name not in sys.modules})
        sys.meta_path.insert(0, self)
        # For compiled modules, and for the processes that a step starts.
        self._added = [str(folder) for folder in self.sources.folders if str(folder) not in sys.path]
        sys.path += self._added

    def uninstall(self) -> None:
        """Give the process its modules back. The rest stay, so that their objects can be pickled."""
        sys.meta_path[:] = [finder for finder in sys.meta_path if id(finder) != id(self)]
        sys.path[:] = [folder for folder in sys.path if folder not in self._added]
        self.modules |= {name: sys.modules[name] for name in imported_under(_reloadable(self._loose))}
        for name in imported_under(self._hidden):
            del sys.modules[name]
        sys.modules.update(self._hidden)
        self._hidden = {}

    def withdraw(self) -> None:
        for name, module in self.modules.items():
            if sys.modules.get(name) is module:
                del sys.modules[name]

    def _hide(self, names: list[str]) -> None:
        for name in names:
            self._hidden.setdefault(name, sys.modules.pop(name))

    def _find(self, name: str) -> Module | None:
        top, dot, rest = name.partition(".")
        return self.sources.find(self._aliases.get(top, top) + dot + rest)

    def _owns(self, name: str) -> bool:
        with suppress(OSError):
            is_aliased = name not in RESERVED and self.sources.name_of(file_of(name))
            return bool(self.sources.find(name) or is_aliased)
        return False


def _top(name: str) -> str:
    return name.partition(".")[0]


def _reloadable(tops: set[str]) -> set[str]:
    """Those that are all loose source. Python cannot import a compiled module twice."""
    files = ((name, file_of(name)) for name in imported_under(tops))
    return tops - {_top(name) for name, file in files if file and (is_installed(file) or file[-3:] != ".py")}


class _ImporterLock:
    """Any number of threads may use one importer at a time."""

    def __init__(self) -> None:
        self.importer: _Importer | None = None
        self.threads: set[int] = set()
        self._alone = False
        self._changed = threading.Condition()

    @contextmanager
    def held(self, sources: Sources, *, hide: bool, alone: bool) -> Iterator[None]:
        def may_join() -> bool:
            return not (alone or (hide and self._alone))

        if (me := threading.get_ident()) in self.threads:
            yield
            return
        with self._changed:
            self._changed.wait_for(lambda: not self.threads or (self._has(sources) and may_join()))
            if not self.threads:
                self._importer_of(sources).install(hide=hide)
                self._alone = alone
            self.threads.add(me)
        try:
            yield
        finally:
            self._leave(me)

    def _leave(self, thread: int) -> None:
        with self._changed:
            if self.threads == {thread} and self.importer:
                self.importer.uninstall()
            self.threads.discard(thread)
            self._changed.notify_all()

    def _has(self, sources: Sources) -> bool:
        return bool(self.importer and self.importer.sources.identity == sources.identity)

    def _importer_of(self, sources: Sources) -> _Importer:
        if self.importer is None or self.importer.sources.identity != sources.identity:
            if self.importer:
                self.importer.withdraw()
            end_reused_workers()
            self.importer = _Importer(sources)
        return self.importer


_lock = _ImporterLock()


@contextmanager
def importing(sources: Sources, *, alone: bool = False) -> Iterator[None]:
    """In this block the project's modules are these sources. With `alone`, no other thread is in one."""
    with _lock.held(sources, hide=True, alone=alone):
        yield


@contextmanager
def watched(
    sources: Sources, mentions: Mentions, mentions_of: Callable[[str], Mentions], declared: Collection[str]
) -> Iterator[Watch]:
    """Run a step's code in this block, while `importing` its sources. `declared` are its inputs' files."""
    importer = _lock.importer
    assert importer
    importer.prepare(mentions)
    with watching(watch := Watch(sources, importer.notes, mentions_of, declared)):
        yield watch


@contextmanager
def importable(root: Path) -> Iterator[None]:
    """In this block a pickle finds the project's classes: those the process has imported, or else today's."""
    last = _lock.importer and _lock.importer.sources
    usable = last and last.root == root and (_lock.threads or last.is_current())
    with _lock.held(last if last and usable else Sources(root), hide=False, alone=False):
        yield


def sources_in_use(root: Path) -> Sources | None:
    """Those of a step that is running now. Code that it starts on other threads must not wait for it."""
    last = _lock.importer and _lock.importer.sources
    return last if last and last.root == root and _lock.threads else None


def load_function(root: Path, reference: str) -> Callable[..., Any]:
    """The function as its source is now. Whatever a call of it raises comes as a `CatalogError`."""
    sources = sources_in_use(root) or Sources(root)
    with importing(sources):
        function = import_function(sources, reference)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        with importing(sources), as_catalog_error(root, f"'{reference}'"):
            result = function(*arguments, **keywords)
            return list(result) if hasattr(result, "__next__") else result  # A generator runs when read.

    return call


def import_function(sources: Sources, reference: str) -> Callable[..., Any]:
    """Call this, and the function, while `importing` these sources."""
    name, (_, path, selectors) = module_of(sources, reference).name, Reference.parse(reference)
    with as_catalog_error(sources.root, f"importing '{name}'"):
        found: Any = import_module(name)
        for attribute in path:
            if not hasattr(found, attribute):
                raise no_such_function(reference, did_you_mean(attribute, dir(found)))
            found = getattr(found, attribute)
        if selectors:
            found = node_function(found, reference)
    if not callable(found):
        raise error("unknown-function", f"'{reference}' is a {type(found).__name__}, not a function")
    return found  # type: ignore[no-any-return]

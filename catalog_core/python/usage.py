"""Watching what a step uses while it runs: files, folders, variables, modules and datasets."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import source_from_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from catalog_core.model.findings import CatalogError
from catalog_core.python.callers import IMPORT, Caller, find_caller
from catalog_core.python.hooks import reporting
from catalog_core.python.libraries import drop_stale_bytecode, file_of, is_installed, loose_modules
from catalog_core.python.literals import Literals, literals_of
from catalog_core.python.named_files import FILE_NAME, NamedFiles
from catalog_core.python.observer import FOLDER, MISSING, Observer
from catalog_core.python.sources import RESERVED, Sources
from catalog_core.state.cache import digest
from catalog_core.state.hashes import file_signature
from catalog_core.util.threads import SharedContext

Notes = dict[tuple[str, str], Any]
"""By a kind of use and its subject, the state that the subject had when it was first used."""
ModuleNotes = dict[str, dict[str, Notes]]
"""By module and top-level name, what was used during calls of that name. They outlast a step."""
_Note = tuple[str, str, Callable[[], Any]]

# Other modules read variables for their own ends, as `subprocess` reads `PATH`.
_PASS_VARIABLES_ON = {"os", "collections", "collections.abc", "string", "posixpath", "ntpath"}
_VARIABLE_PREFIX = re.compile(r"[A-Z][A-Z0-9_]+")
_THROUGH_US = {"dataset", "conf", "setting", "load", "class"}
_logs: set[str] = set()
"""`logging` opens a file once, and writes to it for as long as the process lives."""


class Mentions(NamedTuple):
    """What the source of a function says about the things that it may use."""

    modules: set[str]
    caches: set[tuple[str, str]]
    """By module, the names that may hand this step what they read for an earlier one."""
    literals: Literals
    libraries: set[str]
    """The top-level modules from outside the project that it names."""
    imports: set[str]
    """The same, with all that its modules import."""
    seeds: bool
    alone: bool
    """It changes what the process shares, so no other Python step may run beside it."""


class StepUsage(NamedTuple):
    """What a step used. Paths are relative to the project's root."""

    files: dict[str, str]
    """Each with its state when it was read."""
    changed: dict[str, str]
    """Files that changed meanwhile, perhaps through its compiled code or programs. With their state after."""
    rewritten: dict[str, str]
    """The same, for files that it used and then wrote itself."""
    written: set[str]
    folders: dict[str, list[str]]
    """By glob, the paths that matched."""
    variables: dict[str, str]
    libraries: set[str]
    absent: set[str]
    """Those of the `libraries` that were not imported."""
    code: dict[str, str]
    """References to code that its source does not lead to, each with a digest of the module that ran."""
    datasets: dict[str, str | None]


class Watch:
    """Collects what is reported for one step."""

    def __init__(
        self,
        sources: Sources,
        module_notes: ModuleNotes,
        mentions_of: Callable[[str], Mentions] | None = None,
        declared: Collection[str] = (),
    ) -> None:
        """The files of `declared` inputs are compared anyway, and are left out."""
        self._sources, self._module_notes, self._mentions_of = sources, module_notes, mentions_of
        self._observer = Observer(sources.root)
        self._declared = set(filter(None, map(self._observer.relative, declared)))
        self._named = NamedFiles(self._observer)
        self._notes: Notes = {}
        self._mentions: list[Mentions] = []
        self._modules: set[str] = set()
        self._literals = Literals(set(), set(), set())
        self._code: dict[str, str] = {}

    def expect(self, mentions: Mentions, params: Any = None) -> None:
        """Call it before that code runs."""
        self._mentions.append(mentions)
        self._modules = self._modules | mentions.modules  # Another thread may be reading it.
        self._literals.update(mentions.literals)
        self._literals.update(literals_of(params))
        modules = filter(None, map(self._sources.find, self._modules))
        self._named.look_for(self._literals, filter(None, (each.file for each in modules)))

    def note(self, action: str, subject: Any, caller: Caller) -> None:
        for kind, name, state in self._notes_for(action, subject, caller):
            if (kind, name) not in self._notes:
                self._notes[kind, name] = state()
            for module, owner in caller.owners:
                notes = self._module_notes.setdefault(module, {}).setdefault(owner, {})
                notes.setdefault((kind, name), self._notes[kind, name])

    def is_on_stack(self) -> bool:
        """Whether this thread is in one of the step's modules."""
        caller = find_caller(through_us=True, globbing=False)
        return bool(caller and not self._modules.isdisjoint(module for module, _ in caller.owners))

    def result(self) -> StepUsage:
        has_loose_modules = self._inherit()
        made = tuple(f"{each}/" for each in self._used("make"))
        written = {
            *self._used("write"),
            *self._used("make"),
            *filter(None, map(self._observer.relative, list(_logs))),
        }
        if self._used("child") or any(each.libraries for each in self._mentions):
            for pattern in self._used("list"):  # It may have handed on the files that it listed.
                self._named.match(pattern)
        named, matched = self._named.found(self._used("open"), {*written, *self._declared})
        listed = {
            each: found for each, found in (matched | self._used("list")).items() if not each.startswith(made)
        }
        libraries = {name for each in self._mentions for name in each.libraries}
        tops = {name.partition(".")[0] for name in self._used("import")} - RESERVED
        libraries |= {top for top in tops if not self._sources.find(top)}
        variables, absent = self._variables(has_loose_modules), libraries - sys.modules.keys()
        usage = StepUsage(
            {}, {}, {}, written, listed, variables, libraries, absent, self._code, self._used("dataset")
        )
        read, named = self._used("read"), self._used("named") | named
        for path in {*read, *named} - self._declared - self._used("make").keys():
            if not path.startswith(made):
                self._classify(path, read, named, usage)
        return usage

    def _notes_for(self, action: str, subject: Any, caller: Caller) -> Iterator[_Note]:
        if action == "dataset":
            yield action, subject[0], subject[1]
        elif action in ("variable", "variables", "setting"):
            if action == "setting" or caller.between <= _PASS_VARIABLES_ON:
                yield action.replace("setting", "variable"), subject, bool
        elif action in ("import", "load", "class"):
            if self._add_code(action, subject) or caller.is_direct or action == "class":
                yield action, subject, bool
        elif action == "child":
            yield action, "", bool
        elif (full := _full_path(action, subject)) and (path := self._observer.relative(full)):
            if caller.is_importing:
                self._note_source(action, full, path)
            elif path not in self._declared and self._counts(action, full, caller):
                yield from self._notes_for_path(action, full, path, caller)

    def _counts(self, action: str, full: str, caller: Caller) -> bool:
        if action in ("write", "make", "conf"):
            return True
        if caller.is_incidental or (action == "pass" and not _may_be_file(full)):
            return False
        if action == "probe" and any(name.startswith("logging") for name in caller.between):
            return False
        if action == "probe" and full.endswith(".py") and os.path.exists(full):
            return False  # What counts of a module is told from its source.
        if caller.is_direct and action == "read":
            return True
        path = self._observer.data_path(full)
        return bool(path and (caller.is_direct or not path.startswith("../") or os.path.isfile(full)))

    def _notes_for_path(self, action: str, full: str, path: str, caller: Caller) -> Iterator[_Note]:
        if action in ("list", "glob") or (action == "conf" and "*" in path):
            if any(each.libraries for each in self._mentions):
                self._named.match(path)
            yield "list", path, partial(self._observer.folder, path)
        elif action == "write" or (action == "make" and not os.path.lexists(full)):
            if "logging" in caller.between:
                _logs.add(full)
            yield action, path, bool
        elif action == "pass" or (action == "probe" and not caller.is_direct):
            yield "named", path, partial(file_signature, full)
        elif action != "make" and ("write", path) not in self._notes:
            yield "read", path, partial(self._observer.file, path)
            if action == "read":
                yield "open", path, bool

    def _note_source(self, action: str, full: str, path: str) -> None:
        """A loose module counts as it was when it was imported."""
        if action == "read" and full.endswith(".py"):
            self._module_notes.setdefault("", {})[path] = {("read", path): self._observer.file(path)}

    def _add_code(self, action: str, subject: str) -> bool:
        """Count code that was imported by name or found in a pickle, if it is the project's."""
        name, _, inner = subject.partition(":")
        found = self._sources.find(name)
        module = name if found else self._sources.name_of(file_of(name))
        if not (module and (found := found or self._sources.find(module))):
            return False
        reference = f"{module}:{inner}"
        is_known = reference in self._code or (action == "load" and module in self._modules)
        if self._mentions_of and not is_known:
            with suppress(CatalogError):  # A class that is made at run time has no source of its own.
                self.expect(self._mentions_of(reference))
                self._code[reference] = digest(found.source)
        return True

    def _inherit(self) -> bool:
        """Add what its modules used while they were imported, and what their caches hold."""
        size, loose = (0, 0), dict[str, str]()
        while size != (size := (len(self._notes), len(self._mentions))):
            asked = [(kind, name) for kind, name in list(self._notes) if kind in ("import", "class")]
            outside = {name.partition(":")[0] for kind, name in asked if not self._add_code(kind, name)}
            outside.update(name for each in self._mentions for name in each.imports)
            loose, names = loose_modules(outside, self._sources.name_of)
            for name in names - outside:
                self._add_code("import", name)
            modules, caches = self._modules, {pair for each in self._mentions for pair in each.caches}
            for name, by_owner in list(self._module_notes.items()):
                module = name if name in modules else self._sources.name_of(file_of(name))
                for owner, notes in list(by_owner.items()) if module in modules or name in loose else ():
                    if name in loose or owner == IMPORT or (module, owner) in caches:
                        self._notes |= notes
        for path in filter(None, map(self._observer.relative, loose.values())):
            self._notes |= self._module_notes.get("", {}).get(path) or {
                ("read", path): self._observer.file(path)
            }
        self._note_missing_modules()
        return bool(loose)

    def _note_missing_modules(self) -> None:
        for name in self._used("import").keys() - sys.modules.keys():
            for folder in self._sources.folders if not self._sources.find(name) else ():
                for ending in (".py", "/__init__.py"):
                    if path := self._observer.relative(f"{folder}/{name.replace('.', '/')}{ending}"):
                        self._notes.setdefault(("read", path), MISSING)

    def _classify(self, path: str, read: dict[str, str], named: dict[str, Any], usage: StepUsage) -> None:
        if path in usage.written and path not in read:
            return
        now = self._observer.file(path)
        if path in usage.written:
            usage.rewritten[path] = now
        elif path in named and now != FOLDER and named[path] != file_signature(self._observer.absolute(path)):
            (usage.changed if named[path] else usage.rewritten)[path] = now
        elif read.get(path, now) != now and self._used("child"):
            usage.changed[path] = now
        elif path in read or now != FOLDER:
            usage.files[path] = read.get(path, now)

    def _variables(self, has_loose_modules: bool) -> dict[str, str]:
        names = {*self._used("variable"), *self._literals.variables}
        if self._used("variables"):  # It went through them all, and picks some by its strings.
            names |= {f"{word}*" for word in self._literals.words if _VARIABLE_PREFIX.fullmatch(word)}
            names |= self._literals.words.intersection(os.environ)
        if has_loose_modules:
            names.add("PYTHONPATH")
        return {name: self._observer.variable(name) for name in sorted(names)}

    def _used(self, kind: str) -> dict[str, Any]:
        return {name: state for (each, name), state in list(self._notes.items()) if each == kind}


def _full_path(action: str, subject: Any) -> str | None:
    """Python reads a module's bytecode in place of its source."""
    if isinstance(subject, int):
        return None
    path = os.path.abspath(os.fsdecode(subject))
    if action == "read" and path.endswith(".pyc") and not is_installed(path):
        drop_stale_bytecode(path := source_from_cache(path))
    return path


def _may_be_file(full: str) -> bool:
    return os.path.isfile(full) or bool(FILE_NAME.fullmatch(os.path.basename(full)))


_active: list[Watch] = []
_by_thread: WeakKeyDictionary[threading.Thread, tuple[Watch, ...]] = WeakKeyDictionary()
"""The watches of each thread, or of the thread that started it."""
_noting = threading.local()
_reports = SharedContext(reporting)


@contextmanager
def watching(watch: Watch) -> Iterator[None]:
    """For this thread, and for those that it starts."""
    thread = threading.current_thread()
    outer = _by_thread.get(thread)
    with _reports.held(report):
        _by_thread[thread] = (*(outer or ()), watch)
        _active.append(watch)
        try:
            yield
        finally:
            _active.remove(watch)
            if outer:
                _by_thread[thread] = outer
            else:
                del _by_thread[thread]


def is_watched() -> bool:
    """Whether this thread works for a step."""
    return bool(_watches())


def report(action: str, subject: Any) -> None:
    """Note a use for the step that this thread works for, if there is one."""
    if getattr(_noting, "is_busy", False) or not (watches := _watches()):
        return
    _noting.is_busy = True
    try:
        caller = find_caller(through_us=action in _THROUGH_US, globbing=action == "glob")
        if caller and action == "thread":
            _by_thread[subject] = tuple(watches)
        elif caller:
            for watch in watches:
                watch.note(action, subject, caller)
    finally:
        _noting.is_busy = False


def _watches() -> list[Watch]:
    """A pool's thread may be older than the step that it works for."""
    if not _active:
        return []
    started = _by_thread.get(threading.current_thread())
    if own := [each for each in started or () if each in _active]:
        return own
    return [each for each in list(_active) if started or each.is_on_stack()]

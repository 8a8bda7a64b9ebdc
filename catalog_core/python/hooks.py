"""Python's reports of the files, folders, variables and modules that code asks for.

Most come from audit events. `stat`, `os.environ`, `import_module` and `Thread.start` raise none, so they are
wrapped while anyone listens.
"""

import glob
import importlib
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, wraps
from importlib.util import resolve_name
from typing import Any

from catalog_core.python.isolation import STEP_VARIABLE
from catalog_core.util.disks import relative_path

Listener = Callable[[str, Any], None]
"""Gets what is done, such as `read` or `variable`, and to what."""
_listeners: list[Listener] = []
_listed_names: dict[int, str] = {}


@contextmanager
def reporting(listener: Listener) -> Iterator[None]:
    _add_audit_hook()
    with ExitStack() as stack:
        for name in ("stat", "lstat", "access"):
            stack.enter_context(_replaced(os, name, _probing(getattr(os, name))))
        for name in ("exists", "lexists", "isfile", "isdir"):
            if inspect.isbuiltin(function := getattr(os.path, name)):  # On Windows they bypass `stat`.
                stack.enter_context(_replaced(os.path, name, _probing(function)))
        stack.enter_context(_replaced(importlib, "import_module", _importing(importlib.import_module)))
        stack.enter_context(_replaced(threading.Thread, "start", _starting(threading.Thread.start)))
        if isinstance(os.environ, os._Environ):
            stack.enter_context(_replaced(os.environ, "__class__", _watched(type(os.environ))))
        stack.callback(_listed_names.clear)
        stack.callback(_listeners.remove, listener)
        _listeners.append(listener)
        yield


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def _report(action: str, subject: Any) -> None:
    for listener in _listeners:
        with suppress(Exception):  # A bad argument is for the real call to refuse.
            listener(action, subject)


def _like(function: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """Pickle finds a function by its name, and `shutil` asks these sets what `os.stat` can do."""
    for name in ("dir_fd", "fd", "follow_symlinks", "effective_ids"):
        abilities = getattr(os, f"supports_{name}")
        if function in abilities:
            abilities.add(wrapper)
    return wraps(function)(wrapper)


@cache
def _probing(function: Callable[..., Any]) -> Callable[..., Any]:
    def probe(path: Any, *more: Any, **options: Any) -> Any:
        if options.get("dir_fd") is None:
            _report("probe", path)
        return function(path, *more, **options)

    return _like(function, probe)


@cache
def _importing(function: Callable[..., Any]) -> Callable[..., Any]:
    def import_module(name: str, package: str | None = None) -> Any:
        with suppress(ImportError, AttributeError):
            _report("import", resolve_name(name, package))
        return function(name, package)

    return _like(function, import_module)


@cache
def _starting(function: Callable[..., Any]) -> Callable[..., Any]:
    def start(thread: threading.Thread) -> Any:
        _report("thread", thread)
        return function(thread)

    return _like(function, start)


@cache
def _watched(environ: Any) -> Any:
    """It uses no `super()`, since the class may be changed back while another thread is in a method."""

    class Watched(environ):  # type: ignore[misc]
        def __getitem__(self, name: str) -> Any:
            if id(name) not in _listed_names:  # A copy of all, as for a child process, reads none by name.
                _report("variable", name)
            return environ.__getitem__(self, name)

        def __iter__(self) -> Iterator[str]:
            _report("variables", "")
            names = list(environ.__iter__(self))
            if len(_listed_names) > 100 * len(names):
                _listed_names.clear()
            _listed_names.update({id(name): name for name in names if len(name) > 1 or name == "_"})
            return iter(names)

    return Watched


@cache
def _add_audit_hook() -> None:
    """Python cannot remove one."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _listeners and event in _EVENTS:
            with suppress(Exception):
                _EVENTS[event](*arguments)

    sys.addaudithook(hook)


def _opened(path: Any, mode: Any, flags: int) -> None:
    if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        _report("read", path)
    if flags & (os.O_WRONLY | os.O_RDWR):
        _report("write", path)


def _changed(*paths: Any) -> None:
    for path in paths:
        _report("write", path)


def _globbed(folder: Any, pattern: Any, action: str = "glob") -> None:
    _report(
        action, os.path.join(glob.escape(relative_path(os.fsdecode(folder or "."))), os.fsdecode(pattern))
    )


def _started(program: Any, arguments: Any, folder: Any, variables: Any) -> None:
    """A child that is given its own variables must still know that a step started it."""
    if isinstance(variables, dict) and STEP_VARIABLE in os.environ:
        variables.setdefault(STEP_VARIABLE, os.environ[STEP_VARIABLE])
    _report("child", program)
    for word in arguments if isinstance(arguments, list | tuple) else [arguments]:
        for part in {word := os.fsdecode(word), *word.split(), word.rpartition("=")[2]}:
            _report("pass", os.path.join(os.fsdecode(folder or ""), part))


_EVENTS: dict[str, Callable[..., None]] = {
    "open": _opened,
    "os.listdir": lambda path: _globbed(path, "*", "list"),
    "os.scandir": lambda path: _globbed(path, "*", "list"),
    "glob.glob/2": lambda pattern, recursive, folder, _: _globbed(folder, pattern),
    "pathlib.Path.glob": _globbed,
    "pathlib.Path.rglob": lambda folder, pattern: _globbed(folder, f"**/{pattern}"),
    "os.mkdir": lambda path, *_: _report("make", path),
    "os.remove": lambda path, *_: _changed(path),
    "os.rmdir": lambda path, *_: _changed(path),
    "os.utime": lambda path, *_: _changed(path),
    "os.symlink": lambda source, link, *_: _changed(link),
    "os.truncate": lambda path, *_: _changed(path),
    "os.rename": lambda source, target, *_: _changed(source, target),
    "sqlite3.connect": lambda path: _report(
        "pass", os.fsdecode(path).removeprefix("file:").partition("?")[0]
    ),
    "pickle.find_class": lambda module, name: _report("class", f"{module}:{name}"),
    "os.fork": lambda: _report("child", None),
    "subprocess.Popen": _started,
    "os.system": lambda command: _started(None, command, None, None),
}

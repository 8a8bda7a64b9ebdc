"""Whose call it is, told from the stack: the user's, a library's on the user's behalf, or ours."""

import os
import sys
from types import FrameType
from typing import NamedTuple

from catalog_core.python.libraries import OWN_CODE, is_installed

IMPORT = "<module>"
_WATCHERS = tuple(os.path.join(OWN_CODE, "python", name) for name in ("hooks.py", "usage.py"))
# What these look at is their own business: sources for a traceback, the parts of a path, a glob's folders.
_INCIDENTAL_MODULES = {"linecache", "inspect", "tempfile", "zipimport", "importlib.metadata"}
_INCIDENTAL_CALLS = {"realpath", "resolve", "rmtree", "_iglob", "_select_from"}


class Caller(NamedTuple):
    owners: set[tuple[str, str]]
    """The user's modules on the stack, each with its top-level name that is running, or `IMPORT`."""
    between: set[str]
    """The modules that lie between the user's code and the call."""
    is_incidental: bool = False
    is_importing: bool = False

    @property
    def is_direct(self) -> bool:
        """No library but Python's own lies between."""
        return all(name.partition(".")[0] in sys.stdlib_module_names for name in self.between)


def find_caller(*, through_us: bool, globbing: bool) -> Caller | None:
    """None if this package makes the call for itself, as when it loads a step's input."""
    owners: set[tuple[str, str]] = set()
    between: set[str] = set()
    is_incidental = is_importing = False
    frame: FrameType | None = sys._getframe(1)
    while frame:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        file, frame = code.co_filename, frame.f_back
        if not is_installed(file):
            owners.add((module, code.co_qualname.partition(".")[0]))
        elif owners or file in _WATCHERS:
            continue
        elif file.startswith(OWN_CODE):
            if not through_us:
                return None
        elif not file.startswith("<") or file.startswith("<frozen"):  # Others are `exec` and `eval`.
            between.add(module)
            if module.partition(".")[0] in sys.stdlib_module_names:
                is_incidental |= module in _INCIDENTAL_MODULES or code.co_name in _INCIDENTAL_CALLS
                is_incidental |= module == "glob" and not globbing
                is_importing |= code.co_name == "_find_and_load"
    return Caller(owners, between, is_incidental, is_importing)

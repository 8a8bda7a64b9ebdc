"""Keeping one step's changes to its process from the next: variables, folder, seeds and pyplot's settings."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.util.threads import SharedContext

STEP_VARIABLE = "_CATALOG_STEP"
"""Holds a process's id and a project's root, while that process runs one of the project's steps."""


class _Generator(NamedTuple):
    """The names of the functions of a module that has a global random generator."""

    get: str
    set: str
    seed: str


_GENERATORS = {
    "random": _Generator("getstate", "setstate", "seed"),
    "numpy.random": _Generator("get_state", "set_state", "seed"),
    "torch.random": _Generator("get_rng_state", "set_rng_state", "seed"),
}


class Settings(NamedTuple):
    """What a whole process shares, or the part of it that changed. None stands for an unset variable."""

    variables: Mapping[str, str | None]
    folder: str | None
    plotting: Mapping[str, Any]
    generators: Mapping[str, Any]

    @classmethod
    def now(cls) -> "Settings":
        folder = None
        with suppress(OSError):  # It may have been deleted.
            folder = os.getcwd()
        generators = {name: get() for name, get in _functions(lambda each: each.get)}
        return cls(dict(os.environ), folder, _plotting("rcParams"), generators)

    def since(self, old: "Settings") -> "Settings":
        import pickle  # Every `Catalog` imports this module, to ask whether it is in a step.

        variables = {name for name, _ in self.variables.items() ^ old.variables.items()}
        before = old.plotting or _plotting("rcParamsOrig")
        now = self.plotting or _plotting("rcParamsOrig")
        return Settings(
            {name: self.variables.get(name) for name in variables},
            None if self.folder == old.folder else self.folder,
            {name: value for name, value in now.items() if before.get(name) != value},
            {
                name: state
                for name, state in self.generators.items()
                if pickle.dumps(state) != pickle.dumps(old.generators.get(name))
            },
        )

    def apply(self, *, generators: bool) -> None:
        for name, value in self.variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if self.folder:
            with suppress(OSError):
                os.chdir(self.folder)
        if self.plotting:
            sys.modules["matplotlib"].rcParams.update(self.plotting)
        for name, put in _functions(lambda each: each.set) if generators else ():
            if name in self.generators:
                put(self.generators[name])


def _functions(pick: Callable[[_Generator], str]) -> Iterator[tuple[str, Any]]:
    """Of the modules that are imported. Another thread may be halfway through importing one."""
    found = ((name, getattr(sys.modules.get(name), pick(each), None)) for name, each in _GENERATORS.items())
    return ((name, function) for name, function in found if function)


def _plotting(which: str) -> dict[str, Any]:
    """Reading `backend` would choose one."""
    settings = getattr(sys.modules.get("matplotlib"), which, {})
    return {name: settings[name] for name in settings if name != "backend"}


def _open_figures() -> list[int]:
    return list(getattr(sys.modules.get("matplotlib.pyplot"), "get_fignums", list)())


_outer_settings: list[Settings] = []


@contextmanager
def _isolating(root: Path, reseed: bool) -> Iterator[None]:
    os.environ.setdefault(
        STEP_VARIABLE, ""
    )  # Removing it later would fail a thread that is copying them all.
    _outer_settings.append(before := Settings.now())
    figures = set(_open_figures())
    try:
        os.environ[STEP_VARIABLE] = _step_mark(root)
        if os.path.isdir(root):  # A cluster's worker needs no checkout.
            os.chdir(root)
        for _, seed in _functions(lambda each: each.seed) if reseed else ():
            seed()
        yield
    finally:
        for number in set(_open_figures()) - figures:
            sys.modules["matplotlib.pyplot"].close(number)
        before.since(Settings.now()).apply(generators=reseed)
        _outer_settings.pop()


_isolation = SharedContext(_isolating)


def isolated(root: Path, *, reseed: bool = True) -> AbstractContextManager[None]:
    """The block starts in the project's root, with unseeded generators, and what it changes is undone."""
    return _isolation.held(root, reseed)


def outer_variables() -> Mapping[str, str | None]:
    """The environment, without what a step that is running has changed."""
    return next((each.variables for each in _outer_settings), os.environ)


def step_variables(root: Path) -> dict[str, str]:
    """The environment for a program that a step starts."""
    variables = {name: value for name, value in dict(outer_variables()).items() if value is not None}
    return {**variables, STEP_VARIABLE: _step_mark(root)}


def _step_mark(root: Path) -> str:
    return f"{os.getpid()} {os.path.realpath(root)}"


def step_process(root: Path | None = None) -> int | None:
    """This process or an ancestor, if it is running a step: of that project, or else of any."""
    process, _, project = os.environ.get(STEP_VARIABLE, "").partition(" ")
    return int(process) if process.isdigit() and (root is None or project == os.path.realpath(root)) else None


def end_reused_workers() -> None:
    """joblib keeps its processes for later calls, and they keep the modules that they have imported."""
    if (loky := sys.modules.get("joblib.externals.loky")) and any(
        each.name.startswith("Loky") for each in sys.modules["multiprocessing"].active_children()
    ):
        loky.get_reusable_executor(reuse=True).shutdown(wait=True)

"""A `Catalog` that is used inside a step: what it reads counts for the step, and it may not write."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.config.files import ProjectFiles
from catalog_core.config.loader import Loader
from catalog_core.model.dataset import KeyArgument
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.secrets import scrub
from catalog_core.python.isolation import step_process
from catalog_core.state.cache import digest, value_digest

if TYPE_CHECKING:
    from catalog_core.datasets.registry import Datasets

_under_test: list[Path] = []


class Loaded(NamedTuple):
    """A dataset that a step read through a catalog of its own, and how to open that catalog again."""

    name: str
    key: str | dict[str, str] | None
    root: str
    env: str | None
    options: dict[str, Any] | None
    """None if they cannot be kept."""

    def __str__(self) -> str:
        return json.dumps(self, sort_keys=True)

    @classmethod
    def parse(cls, text: str) -> Loaded:
        return cls(*json.loads(text))


def dataset_state(datasets: Datasets, name: str, key: KeyArgument) -> str | None:
    """A digest of all that decides what loading it gives. None if its store cannot say."""
    try:
        handle = datasets[name]
        if not (dataset := handle.dataset).is_stored:
            return value_digest(dataset.options.get("data"))
        where = dataset.where(key)
        settings = dataset.read_settings(dataset.partitioning.key(where) or ())
        version = handle.version(sorted(handle.select(where)) if where else None)
        return version and digest([version, value_digest(settings), handle.types_digest()])
    except CatalogError as failure:
        return failure.findings[0].rule


def refuse_if_in_step(root: Path, action: str) -> None:
    """It would wait for ever for the lock, which the build that runs the step holds."""
    process = step_process(root)
    if process and (process != os.getpid() or _is_watched()):
        message = f"a transform's function cannot call `{action}` on its own project"
        raise error("read-only", message, hint="declare the dataset as one of its outputs, and return it")


@contextmanager
def under_test(root: Path) -> Iterator[None]:
    _under_test.append(root)
    try:
        yield
    finally:
        _under_test.remove(root)


def refuse_if_under_test(root: Path) -> None:
    if root in _under_test and step_process(root):
        message = "a test reads no real data, so its function cannot load any through a catalog"
        raise error("bad-test", message, hint="list the dataset under the transform's `inputs`, and give it")


def note_datasets(loader: Loader, datasets: Datasets, names: Iterable[str], key: KeyArgument = None) -> None:
    for name in names if _is_watched() else ():
        part: str | dict[str, str] | None = key if isinstance(key, str) else None
        with suppress(CatalogError):  # It may be declared later.
            name = datasets[name].dataset.name
            part = dict(datasets[name].dataset.where(key)) or None
        if name in datasets.overridden:
            continue
        loaded = Loaded(name, part, str(loader.root), loader.env, _options(loader))
        _report("dataset", (str(loaded), partial(dataset_state, datasets, name, part)))


def note_declarations(loader: Loader) -> None:
    """For calls that give what the catalog's files say, such as its names or descriptions."""
    if _is_watched():
        _report("conf", loader.root / "conf/**/*.y*ml")
        for each in ProjectFiles(loader.root).conf:
            if each.role != "credentials":
                _report("conf", loader.root / each.path)


def note(action: str, subject: Any) -> None:
    if _is_watched():
        _report(action, subject)


def _options(loader: Loader) -> dict[str, Any] | None:
    """They are kept in `.catalog/`, which holds no secrets."""
    options = {"data_root": loader.data_root, "params": loader.params}
    text = json.dumps(options, default=lambda _: None, skipkeys=True)
    return options if json.loads(text) == options and scrub(text) == text else None


def _is_watched() -> bool:
    if step_process() != os.getpid():
        return False
    from catalog_core.python.usage import is_watched

    return is_watched()


def _report(action: str, subject: Any) -> None:
    from catalog_core.python.usage import report

    report(action, subject)

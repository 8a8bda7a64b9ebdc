"""Starting a project."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from catalog_core.config.editor_schema import json_schema
from catalog_core.config.files import find_root
from catalog_core.state.directory import StateDirectory
from catalog_core.util import atomic

CATALOG = "conf/catalog.yml"
SCHEMA = "conf/schema.json"
"""Not named catalog*, which both Kedro and we would read as a catalog."""

_STARTER = """\
# yaml-language-server: $schema=schema.json
#
# Every top-level key is a dataset. Declare one with `catalog add PATH`, or type it and run `catalog scan`.
"""


def is_project(folder: Path) -> bool:
    root = find_root(folder) if folder.is_dir() else None
    return root is not None and root.samefile(folder)


def init(folder: Path) -> Path:
    """Make the folder a project, unless it is one. No file that is there is touched."""
    if not is_project(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with StateDirectory(folder).lock():
            for file, text in [(SCHEMA, json.dumps(json_schema(), indent=2) + "\n"), (CATALOG, _STARTER)]:
                if not (folder / file).exists():
                    atomic.write_bytes(folder / file, text.encode())
    return folder


@contextmanager
def project_at(folder: Path) -> Iterator[None]:
    """Start a project if there is none at or above the folder, and take it back if the block fails."""
    if find_root(folder) is not None or not folder.is_dir():
        yield
        return
    had_home = (folder / ".catalog").exists()
    try:
        with StateDirectory(folder).lock(), _on_trial(folder):
            yield
    finally:
        if not had_home and not is_project(folder):
            shutil.rmtree(folder / ".catalog", ignore_errors=True)


@contextmanager
def _on_trial(folder: Path) -> Iterator[None]:
    made = [folder / each for each in (CATALOG, SCHEMA, "conf") if not (folder / each).exists()]
    init(folder)
    try:
        yield
    except BaseException:
        for path in made:
            with suppress(OSError):
                (Path.rmdir if path.is_dir() else Path.unlink)(path)
        raise

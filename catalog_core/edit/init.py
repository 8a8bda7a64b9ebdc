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

# In conf/ itself, so that it holds whatever becomes of the repository's own .gitignore.
IGNORE = "conf/.gitignore"
_PRIVATE = """\
# Credentials, and what holds only on one machine.
/local
credentials*.yml
credentials*.yaml
credentials*.json
credentials*/
!/transforms/**/credentials*/
"""


def is_project(folder: Path) -> bool:
    root = find_root(folder) if folder.is_dir() else None
    return root is not None and root.samefile(folder)


def init(folder: Path) -> Path:
    """Make the folder a project, unless it is one. Nothing that is there is lost."""
    if not is_project(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with StateDirectory(folder).lock():
            _keep_out_of_git(folder / IGNORE)
            for file, text in [(SCHEMA, json.dumps(json_schema(), indent=2) + "\n"), (CATALOG, _STARTER)]:
                if not (folder / file).exists():
                    atomic.write_bytes(folder / file, text.encode())
    return folder


def _keep_out_of_git(file: Path) -> None:
    old = file.read_bytes() if file.exists() else b""
    end = b"\r\n" if b"\r\n" in old else b"\n"
    lines = _PRIVATE.encode().splitlines()
    if not set(lines) <= set(old.splitlines()):
        gap = b"" if not old else end if old.endswith(b"\n") else end * 2
        atomic.write_bytes(file, old + gap + end.join(lines) + end)


@contextmanager
def project_at(folder: Path) -> Iterator[None]:
    """Start a project if there is none at or above the folder, and take it back if the block fails."""
    if find_root(folder) is not None or not folder.is_dir():
        yield
        return
    had_home = (folder / ".catalog").exists()
    try:
        with StateDirectory(folder).lock(), _undone_on_failure(folder):
            yield
    finally:
        if not had_home and not is_project(folder):
            shutil.rmtree(folder / ".catalog", ignore_errors=True)


@contextmanager
def _undone_on_failure(folder: Path) -> Iterator[None]:
    made = [folder / each for each in (CATALOG, SCHEMA, IGNORE, "conf") if not (folder / each).exists()]
    ignored = None if folder / IGNORE in made else (folder / IGNORE).read_bytes()
    init(folder)
    try:
        yield
    except BaseException:
        if ignored is not None:
            atomic.write_bytes(folder / IGNORE, ignored)
        for path in made:
            with suppress(OSError):
                (Path.rmdir if path.is_dir() else Path.unlink)(path)
        raise

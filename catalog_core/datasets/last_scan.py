"""What the last scan of a whole project found, so that an untouched file costs the next only a `stat`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from catalog_core.model.findings import Finding
from catalog_core.model.project import Project
from catalog_core.state.directory import StateDirectory
from catalog_core.state.hashes import stable_signature


class ScannedFile(NamedTuple):
    """Of a dataset that is one local file."""

    path: str
    signature: list[int]
    """From before it was read."""
    notes: Sequence[dict[str, Any]]

    @property
    def findings(self) -> list[Finding]:
        return [Finding.from_json(each, in_data=True) for each in self.notes]


def untouched(project: Project, state: StateDirectory) -> dict[str, ScannedFile]:
    """The datasets whose files are as they were then. None is, if the catalog or the index has changed."""
    kept = state.cache("scan").recall(f"last scan {state.env}", _basis(project, state)) or {}
    files = zip(kept, map(ScannedFile._make, kept.values()), strict=True)
    return {name: each for name, each in files if stable_signature(each.path) == each.signature}


def remember(project: Project, state: StateDirectory, files: Mapping[str, ScannedFile]) -> None:
    """Call it once the index is written, while still holding the lock."""
    if project.fingerprint:
        state.cache("scan").remember(f"last scan {state.env}", _basis(project, state), files)


def _basis(project: Project, state: StateDirectory) -> list[str]:
    return [project.fingerprint, state.index.fingerprint(), str(project.root)]

"""Which dataset a file on this machine belongs to."""

import os
from pathlib import Path

from catalog_core.formats.storage.pattern import Pattern
from catalog_core.model.project import Project


class Owners:
    def __init__(self, project: Project) -> None:
        self._whole: dict[str, str] = {}
        self._members: dict[str, list[tuple[Pattern, str]]] = {}
        for name, dataset in project.datasets.items():
            if not dataset.location or not dataset.is_stored:
                continue
            location = dataset.location.removeprefix("file://")
            if dataset.placeholder:
                pattern = Pattern.of(location, dataset.placeholder)
                folder = os.path.realpath(project.root / pattern.folder)
                self._members.setdefault(folder, []).append((pattern, name))
            else:
                self._whole.setdefault(os.path.realpath(project.root / location), name)

    def exactly(self, path: Path) -> str | None:
        """The dataset that is declared with this very path."""
        return self._whole.get(os.path.realpath(path))

    def of(self, path: Path) -> str | None:
        """The dataset that has the path as its own, as a part or version, or as a member."""
        if name := self.exactly(path):
            return name
        # A member may be a link to a file elsewhere, so only its folder is resolved.
        folder, below = os.path.realpath(path.parent), path.name
        while True:
            if folder in self._whole:
                return self._whole[folder]
            for pattern, name in self._members.get(folder, []):
                if pattern.key_of(below) is not None:
                    return name
            folder, step = os.path.split(folder)
            if not step:
                return None
            below = f"{step}/{below}"

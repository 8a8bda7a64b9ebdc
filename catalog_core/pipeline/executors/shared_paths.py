"""Proving that a cluster's workers see the same local files as the coordinator."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from catalog_core.model.findings import error
from catalog_core.model.path_template import PathTemplate
from catalog_core.storage.base import Storage
from catalog_core.util import atomic
from catalog_core.util.threads import Once


class SharedPathProbe(NamedTuple):
    """A path as the coordinator saw it."""

    dataset: str
    location: str
    path: str
    modified: int

    def verify(self) -> None:
        with suppress(OSError):
            if os.stat(self.path).st_mtime_ns == self.modified:
                return
        message = f"the workers cannot reach '{self.dataset}', which is on this machine at {self.location}"
        hint = "keep it in an object store, or mount it on every worker at the same path"
        raise error("unreachable-path", message, dataset=self.dataset, hint=hint)


class SharedPathProbes:
    """Leaves a temporary file in each local folder that is used, until `clear`."""

    def __init__(self) -> None:
        self._once = Once()
        self._left: list[Path] = []

    def of(self, storage: Storage) -> SharedPathProbe | None:
        if (location := storage.local_location()) is None:
            return None
        dataset = storage.dataset
        folder = (
            storage.root
            / (
                PathTemplate(location, dataset.partitioning).folder + "_"
                if dataset.partitioning
                else location
            )
        ).parent
        return SharedPathProbe(dataset.name, location, *self._once.get(folder, partial(self._mark, folder)))

    def clear(self) -> None:
        for path in self._left:
            path.unlink(missing_ok=True)
        self._left, self._once = [], Once()

    def _mark(self, folder: Path) -> tuple[str, int]:
        """A folder that we cannot write to stands for itself."""
        existing = next(each for each in (folder, *folder.parents) if each.is_dir())
        mark = atomic.temporary_beside(existing / "probe")
        try:
            mark.touch()
        except OSError:
            return str(existing), existing.stat().st_mtime_ns
        self._left.append(mark)
        return str(mark), mark.stat().st_mtime_ns

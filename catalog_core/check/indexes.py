"""An environment's index, and where its entries stand in the file."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from catalog_core.model.finding import CatalogError, Finding, Place
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.store.store import Store

_STRING = r'"(?:[^"\\]|\\.)*"'
_ENTRY = re.compile(rf'\s*(?:({_STRING}): \{{|\{{?"name": ({_STRING}))')


class Scanned:
    """An index that cannot be read counts as empty, and `findings` says why."""

    def __init__(self, project: Project, store: Store) -> None:
        self.file = store.index.file
        self.scan = "`catalog scan`" if project.env in (None, "local") else f"`catalog scan -e {project.env}`"
        self._path = project.root / self.file
        self.findings: list[Finding] = []
        self.committed: Mapping[str, Profile] = {}
        self.profiles: Mapping[str, Profile] = {}
        try:
            self.committed, self.profiles = store.index.committed(), store.index.profiles(project)
        except CatalogError as unreadable:
            self.findings = unreadable.findings

    def place(self, dataset: str, column: str | None = None) -> Place:
        line = self._lines.get((dataset, column)) or self._lines.get((dataset, None))
        return Place(self.file, line)

    @cached_property
    def _lines(self) -> dict[tuple[str, str | None], int]:
        lines: dict[tuple[str, str | None], int] = {}
        dataset = ""
        with suppress(OSError, ValueError):
            for number, line in enumerate(self._path.read_text("utf-8-sig").split("\n"), 1):
                if found := _ENTRY.match(line):
                    dataset = json.loads(found[1]) if found[1] else dataset
                    lines[dataset, json.loads(found[2]) if found[2] else None] = number
        return lines

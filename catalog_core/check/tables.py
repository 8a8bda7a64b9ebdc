"""The rows that contracts are tested on, and the way back from a row to its line."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from catalog_core.model.finding import Finding

if TYPE_CHECKING:
    from catalog_core.access.data import Data
    from catalog_core.scan.observation import Observation
    from catalog_core.scan.reader import Reader


class Tables:
    """Each dataset is observed once, however many contracts name it."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.observed: dict[str, Observation | None] = {}
        """None for data that is not to be used."""

    def get(self, name: str, wanted: Collection[str] | None = None) -> Reader | None:
        """None if there are no rows to read. A collection's key slows reading, so it comes only if wanted."""
        if name not in self.observed:
            self.observed[name] = self.data.observe(name) if self.is_readable(name) else None
        if (found := self.observed[name]) is None or found.profile.rows is None:
            return None
        key = found.dataset.placeholder
        return found.reader(key_column=key is not None and (wanted is None or key in wanted))

    def is_readable(self, name: str) -> bool:
        dataset = self.data.dataset(name)
        return name in self.data.values or (dataset.is_stored and dataset.format is not None)


def at_row(finding: Finding, table: Reader, row: int) -> Finding:
    """Move a finding from the contract's declaration to a row, which counts from 0."""
    place = table.select(table.schema.names[:1]).locate(row)
    hint = f"mend the data, or the contract at {finding.place}" if finding.place else None
    message = finding.message if place.line else f"{finding.message}; the first is row {row + 1:,}"
    return replace(finding, message=message, place=place, in_data=True, hint=hint)

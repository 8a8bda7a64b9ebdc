"""What a dataset's data was found to hold, and the way to its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from catalog_core.formats.storage.base import Part, Storage
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import Finding, error
from catalog_core.model.profile import Profile
from catalog_core.model.wording import did_you_mean
from catalog_core.scan.plan import Plan

if TYPE_CHECKING:
    from catalog_core.scan.reader import Reader


@dataclass(frozen=True)
class Observation:
    storage: Storage
    parts: Sequence[Part]
    plan: Plan = Plan()  # noqa: RUF009
    findings: Sequence[Finding] = ()
    cached: bool = False
    """No part had to be read."""

    @property
    def dataset(self) -> Dataset:
        return self.storage.dataset

    @property
    def missing(self) -> bool:
        return not self.parts

    @property
    def keys(self) -> list[str]:
        return [key for key in self._positions if key is not None]

    @cached_property
    def profile(self) -> Profile:
        return self.plan.profile(len(self.keys) if self.dataset.placeholder else None)

    def member(self, key: str) -> Observation:
        """One member, with the types and null counts of the whole collection."""
        if key not in self._positions:
            message = f"'{self.dataset.name}' has no member '{key}'"
            raise error("missing-data", message, dataset=self.dataset.name, hint=did_you_mean(key, self.keys))
        positions, rows = self._positions[key], self.plan.rows
        plan = self.plan._replace(rows=rows and tuple(rows[each] for each in positions))
        return replace(self, parts=[self.parts[each] for each in positions], plan=plan, findings=())

    def reader(
        self, key: str | None = None, *, key_column: bool = False, columns: Sequence[str] | None = None
    ) -> Reader:
        """The rows of one member or of all. A column that has the key's name stands for the key."""
        from catalog_core.scan.reader import Reader

        if key is not None:
            return self.member(key).reader(key_column=key_column, columns=columns)
        name, placeholder = self.dataset.name, self.dataset.placeholder
        if self.missing:
            raise error("missing-data", f"'{name}' has no data at {self.storage.location()}", dataset=name)
        if self.plan.rows is None:
            raise error(
                "not-a-table", f"'{name}' does not hold a table", dataset=name, place=self.dataset.place
            )
        is_new = key_column and all(column.name != placeholder for column in self.plan.columns)
        chosen = None if columns is None else tuple(columns)
        return Reader(self.storage, self.parts, self.plan, placeholder if is_new else None, chosen)

    @cached_property
    def _positions(self) -> dict[str | None, list[int]]:
        positions: dict[str | None, list[int]] = {}
        for position, part in enumerate(self.parts):
            positions.setdefault(part.key, []).append(position)
        return positions

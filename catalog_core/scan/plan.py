"""How a dataset is to be read, once its types are settled."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from catalog_core.model.profile import ColumnProfile, Profile


class ColumnPlan(NamedTuple):
    name: str
    type: str
    nulls: int
    dayfirst: bool | None = None
    detail: str | None = None
    stored: Sequence[str] = ()
    """The Arrow types that it comes in, serialized."""
    plain: bool = True
    """No cell is a null word, or a number that a cast would misread."""


class Plan(NamedTuple):
    columns: tuple[ColumnPlan, ...] = ()
    rows: tuple[int, ...] | None = None
    """Of each part; None unless the dataset is a table."""
    decimal: str | None = None
    written: bool = False
    uniform: bool = False
    """Every part stores just these columns, in this order and with these types."""

    def profile(self, members: int | None) -> Profile:
        columns = tuple(
            ColumnProfile(*each[:4], each.detail if self.written else None) for each in self.columns
        )
        rows = None if self.rows is None else sum(self.rows)
        return Profile(rows, columns, members, self.decimal, self.written)

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Plan":
        columns, rows, *rest = stored
        return cls(tuple(map(ColumnPlan._make, columns)), None if rows is None else tuple(rows), *rest)

"""A dataset as it was observed. Nothing here holds a cell's value, because the index is committed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

TYPES = (
    *("boolean", "integer", "float", "decimal", "date", "time", "datetime"),
    *("text", "binary", "list", "struct", "other", "empty"),
)


class ColumnProfile(NamedTuple):
    name: str
    type: str
    nulls: int = 0
    dayfirst: bool | None = None
    """The order of day and month, where the column's dates could have been read both ways."""
    detail: str | None = None
    """What `type` leaves open in a text format: a decimal's precision and scale, or a time zone."""


@dataclass(frozen=True, slots=True)
class Profile:
    rows: int | None = None
    """None for an object, such as a pickled model."""
    columns: tuple[ColumnProfile, ...] = ()
    members: int | None = None
    decimal: str | None = None
    """The decimal mark, where numbers are not written plainly."""
    written: bool = False
    """Written as text by `build` or `save`, and so read back with these types."""

    def column(self, name: str) -> ColumnProfile | None:
        return next((column for column in self.columns if column.name == name), None)

    def to_json(self) -> dict[str, Any]:
        head = {"rows": self.rows, "members": self.members, "decimal": self.decimal}
        entry = _known({**head, "written": self.written or None})
        if self.rows is not None:
            entry["columns"] = [_known(column._asdict()) for column in self.columns]
        return entry

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "Profile":
        columns = tuple(ColumnProfile(**column) for column in entry.get("columns", ()))
        return cls(**{**entry, "columns": columns})


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}

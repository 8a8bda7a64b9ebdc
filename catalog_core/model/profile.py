"""What a scan found in a dataset, and its drift. It holds no cell values, since the index is committed."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Any, Literal, NamedTuple

from catalog_core.model.frozen import frozen
from catalog_core.model.types import common_type, widest_decimal


class ColumnProfile(NamedTuple):
    name: str
    type: str
    nulls: int | None = 0
    dayfirst: bool | None = None
    """The order of day and month, where the column's dates could have been read both ways."""
    detail: str | None = None
    """What `type` leaves open in a text format: a decimal's precision and scale, or a time zone."""
    absent: int | None = None
    """How many of a collection's partitions lack it, if any does."""


class ProfileCounts(NamedTuple):
    """The part of a profile that changes with every load of new data."""

    rows: int | None = None
    members: int | None = None
    nulls: Mapping[str, int | None] = {}


@frozen
class Profile:
    """A dataset's entry in the index."""

    rows: int | None = None
    """None for an object, such as a pickled model, and where the index keeps no counts."""
    columns: tuple[ColumnProfile, ...] = ()
    members: int | None = None
    decimal: str | None = None
    """The decimal mark, where numbers are not written plainly."""
    written: bool = False
    """Written as text by `build` or `save`, and so read back with these types."""
    saved: tuple[tuple[str, str], ...] = ()
    """Of a source, the partitions that `save` wrote as text, each with a hash of what it wrote."""
    built: str | bool = field(default=False, compare=False)
    """A mark of the location where a build wrote it. True where that is not known."""
    rows_unknown: bool = False
    """It is a table, though `rows` is None."""
    counted_elsewhere: bool = field(default=False, compare=False)
    """The index keeps no counts, and this checkout has none of its own yet."""

    @property
    def is_table(self) -> bool:
        return self.rows is not None or self.rows_unknown

    @property
    def counts(self) -> ProfileCounts:
        return ProfileCounts(self.rows, self.members, {each.name: each.nulls for each in self.columns})

    def with_counts(self, counts: ProfileCounts) -> "Profile":
        rows = counts.rows if self.is_table else None
        columns = tuple(each._replace(nulls=counts.nulls.get(each.name)) for each in self.columns)
        is_unknown = self.is_table and rows is None
        return replace(self, rows=rows, columns=columns, members=counts.members, rows_unknown=is_unknown)

    @property
    def types(self) -> list[Any]:
        """All of it that steers reading, and none of its counts."""
        columns = [(each.name, each.type, each.dayfirst, each.detail) for each in self.columns]
        return [columns, self.decimal, self.written]

    def column(self, name: str) -> ColumnProfile | None:
        return next((column for column in self.columns if column.name == name), None)

    def to_json(self) -> dict[str, Any]:
        head = {"rows": self.rows, "members": self.members, "decimal": self.decimal}
        entry = _known(
            {
                **head,
                "written": self.written or None,
                "saved": dict(self.saved) or None,
                "built": self.built or None,
            }
        )
        if self.is_table:
            entry["columns"] = [_known(column._asdict()) for column in self.columns]
        return entry

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "Profile":
        columns = tuple(ColumnProfile(**column) for column in entry.get("columns", ()))
        profile = cls(**{**entry, "columns": columns, "saved": tuple(entry.get("saved", {}).items())})
        if "columns" in entry and profile.rows is None:
            return replace(profile, rows_unknown=True).with_counts(ProfileCounts(members=profile.members))
        return profile


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


class Drift(NamedTuple):
    column: str
    change: Literal["added", "removed", "retyped"]
    before: str | None
    after: str | None

    def __str__(self) -> str:
        if self.change == "retyped":
            return f"column '{self.column}' went from {self.before} to {self.after}"
        return f"column '{self.column}' ({self.before or self.after}) was {self.change}"


def drift(before: Profile, after: Profile) -> list[Drift]:
    """Rows, nulls and the order of columns are no drift, and `empty` fits any type."""
    old, new = ({column.name: column.type for column in side.columns} for side in (before, after))
    return [
        *(Drift(name, "removed", kind, None) for name, kind in old.items() if name not in new),
        *(Drift(name, "added", None, kind) for name, kind in new.items() if name not in old),
        *(
            Drift(name, "retyped", old[name], kind)
            for name, kind in new.items()
            if old.get(name, kind) != kind and "empty" not in (old[name], kind)
        ),
    ]


def merge_profiles(profiles: Sequence[Profile]) -> Profile:
    """The types of a collection whose partitions were written one by one."""
    columns: dict[str, dict[ColumnProfile, None]] = {}
    for profile in profiles:
        for column in profile.columns:
            columns.setdefault(column.name, {})[column._replace(absent=None)] = None
    return replace(profiles[0], columns=tuple(_widest(list(each)) for each in columns.values()))


def _widest(variants: list[ColumnProfile]) -> ColumnProfile:
    kind = common_type({each.type for each in variants})
    if not (widest := [each for each in variants if each.type == kind]):
        return ColumnProfile(variants[0].name, "text")
    if kind == "decimal" and all(each.detail for each in widest):
        sizes = [_decimal_size(each) for each in variants if each.type != "empty"]
        return widest[0]._replace(detail=",".join(map(str, widest_decimal(sizes))))
    return next((each for each in widest if (each.detail or "").startswith("ns")), widest[0])


def _decimal_size(column: ColumnProfile) -> tuple[int, int]:
    precision, _, scale = (column.detail or "19,0").partition(",")  # An integer has up to 19 digits.
    return int(precision), int(scale)


def newly_uneven(before: Profile | None, after: Profile) -> set[str]:
    """The columns that more partitions lack than when `before` was recorded."""
    found = set()
    for column in (each for each in after.columns if each.absent):
        old = before and before.column(column.name)
        # An index of version 1 does not count them, but it has the nulls that they give.
        is_as_it_was = old and before and (old.nulls, before.members) == (column.nulls, after.members)
        if not is_as_it_was and (column.absent or 0) > ((old and old.absent) or 0):
            found.add(column.name)
    return found

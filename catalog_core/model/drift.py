"""How two profiles of one dataset differ in their columns."""

from typing import Literal, NamedTuple

from catalog_core.model.profile import Profile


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

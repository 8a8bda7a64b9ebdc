"""One difference between two states of a project."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Kind = Literal["added", "removed", "retyped", "edited"]


class Affected(NamedTuple):
    dataset: str
    column: str | None
    """None for the columns that nobody knows."""
    via: str
    owner: str | None


@dataclass(frozen=True)
class Change:
    dataset: str | None
    """None for a transform that has no output."""
    column: str | None
    change: Kind
    detail: str = ""
    """The types, or the names of the keys that differ. Never a declared value, which may be secret."""
    transform: str | None = None
    owner: str | None = None
    used_by: tuple[str, ...] = ()
    """What still uses, or may use, something that was removed or retyped."""
    affects: tuple[Affected, ...] = ()
    cause: str | None = None
    """The change upstream from which this one follows, as `dataset.column`."""
    allowed: bool = False

    @property
    def breaking(self) -> bool:
        return bool(self.used_by) and not self.allowed

    @property
    def subject(self) -> str:
        """As `--allow` names it."""
        return ".".join(filter(None, [self.dataset or self.transform, self.column]))

    def to_json(self) -> dict[str, Any]:
        keys = ("dataset", "column", "change", "breaking", "allowed", "detail", "transform", "owner", "cause")
        lists = {"used_by": list(self.used_by), "affects": [each._asdict() for each in self.affects]}
        return {key: getattr(self, key) for key in keys} | lists

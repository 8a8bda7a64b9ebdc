"""What a load notes about its entries, so that the next can keep some of them. See `edits.py`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from catalog_core.model.dataset import Dataset
from catalog_core.model.project import Transform


@dataclass
class Ties:
    """How entries depend on more than their own text."""

    referred: set[str] = field(default_factory=set)
    """The top-level keys that variables looked for."""
    claimed: set[str] = field(default_factory=set)
    """Names that another entry has a say in, such as the outputs of a transform."""
    declared: set[str] = field(default_factory=set)
    """The names under `transforms:`."""
    tied: set[str] = field(default_factory=set)
    """Entries that depend on what others declare, or that leave more behind than their own values."""
    linked: set[str] = field(default_factory=set)
    """Entries that depend on the others' names, and on no more of them."""
    credentials: dict[str, list[str]] = field(default_factory=dict)
    """By entry, those that it names."""
    fullness: float = 0
    """The greatest share that was used of any limit on a whole file."""

    def note_fullness(self, share: float) -> None:
        self.fullness = max(self.fullness, share)


class Kept(NamedTuple):
    """The entries that a load takes as they were, and does not read."""

    names: Collection[str] = ()
    datasets: Mapping[str, Dataset] = {}
    transforms: Mapping[str, Transform] = {}
    credentials: Sequence[str] = ()
    """Those that they name."""
    order: Mapping[str, Sequence[str]] = {}
    """By layer, the names of all entries, theirs included."""
    remainders: Mapping[str, bytes] = {}
    """By path, the files without them."""

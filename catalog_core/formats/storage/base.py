"""What every kind of storage offers: files here, files elsewhere, and tables in databases and lakes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.formats.seam import Format, Source
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, error

if TYPE_CHECKING:
    from catalog_core.store.digests import Digests


class Part(NamedTuple):
    """One file or table. A Parquet folder is several parts with the same key."""

    location: str
    key: str | None = None
    partition: tuple[tuple[str, str | None], ...] = ()
    """The columns that hive folders above the file give, as text."""
    size: int = 0
    version: str | None = None
    """What a listing said of it, such as its ETag."""


class Staged(NamedTuple):
    """A local file to write with `format`. Nothing is replaced until `commit` is called."""

    path: Path
    format: Format
    commit: Callable[[], None]


@dataclass(frozen=True)
class Storage(ABC):
    """Where one dataset's data is. It can be pickled, and connects only when it is used.

    A failure is a `CatalogError`. A store that cannot be reached is never taken for an empty one.
    """

    dataset: Dataset
    root: Path

    @property
    @abstractmethod
    def format(self) -> Format:
        """What reads this storage's sources."""

    @abstractmethod
    def parts(self, keys: Sequence[str] | None = None) -> list[Part]:
        """What exists, in order of key; only those members if `keys` is given. Empty if it is missing."""

    @abstractmethod
    def source(self, part: Part) -> Source: ...

    @abstractmethod
    def version(self, part: Part, digests: Digests, *, exact: bool = True) -> str | None:
        """Changes when the content does, or None if that cannot be told. See `Digests` for `exact`."""

    @abstractmethod
    def location(self, key: str | None = None) -> str:
        """Names the place of the data or of one member, without any secret. Equal places are equal."""

    def local_location(self) -> str | None:
        """The path on this machine that it needs, if any, which a worker elsewhere may not see."""
        return None

    @abstractmethod
    def stage(self, key: str | None = None) -> AbstractContextManager[Staged]:
        """Start replacing the data or one member. The staged file is gone when the block ends."""

    @abstractmethod
    def remove(self, key: str) -> None:
        """Delete one member of a collection."""

    def clear_leftovers(self) -> None:  # noqa: B027
        """Delete what killed writers left behind. Call it only while holding the lock."""

    @property
    def _about(self) -> dict[str, Any]:
        """The fields that tie a finding to this dataset."""
        return {"dataset": self.dataset.name, "place": self.dataset.place}

    def _store_error(self, message: str, *, denied: bool, cells: tuple[str, ...] = ()) -> CatalogError:
        if denied:
            hint = "check the dataset's `credentials`, and what they allow"
            return error("access-denied", message, hint=hint, **self._about)
        return error("store-error", message, cells=cells, **self._about)

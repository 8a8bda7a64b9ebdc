"""The ways in which an input reaches a step. All but `Named` can be sent to a worker."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from catalog_core.access.frames import convert, is_frame
from catalog_core.access.located import Found, needs_scan
from catalog_core.access.values import load_value
from catalog_core.model.finding import CatalogError, Finding, error

if TYPE_CHECKING:
    from catalog_core.access.data import Data
    from catalog_core.access.members import Members
    from catalog_core.scan.observation import Observation


class Feed(Protocol):
    def value(self, as_: str | None) -> Any:
        """For a Python function."""

    def table(self) -> Any:
        """For a query."""


class Stored(NamedTuple):
    found: Found
    """An observation, for a table that could be read."""
    key: str | None
    unreadable: tuple[Finding, ...] = ()
    """Why there is none. A function that takes the path may still make sense of the file."""

    def value(self, as_: str | None) -> Any:
        if self.unreadable and needs_scan(self.found.dataset, as_):
            raise CatalogError(*self.unreadable)
        return load_value(self.found, key=self.key, as_=as_)

    def table(self) -> Any:
        dataset = self.found.dataset
        if self.unreadable:
            raise CatalogError(*self.unreadable)
        observation = cast("Observation", self.found)
        if not hasattr(observation, "profile") or observation.profile.rows is None:
            raise _not_a_table(dataset.name)
        return observation.reader(self.key, key_column=self.key is None and bool(dataset.placeholder))


class Held(NamedTuple):
    """A `memory` value."""

    name: str
    held: Any
    from_sql: bool = False
    """Then it is a table of no library yet."""
    shared: bool = False
    """Several steps take it, and one that changes it in place must not change what the others see."""
    made_from: tuple[Members, ...] = ()
    """The keys of the collections behind it, which `pandas.concat` may have left in its index."""

    def value(self, as_: str | None) -> Any:
        if self.from_sql:
            return convert(self.held, as_ or "pandas")
        return _copy(self.held) if self.shared else self.held

    def table(self) -> Any:
        from catalog_core.access.arrow import as_table

        if not is_frame(self.held):
            raise _not_a_table(self.name)
        return as_table(self.held, self.made_from or None)


class Named(NamedTuple):
    """A dataset as `load` and `query` would give it, overrides included."""

    data: Data
    name: str
    key: str | None

    def value(self, as_: str | None) -> Any:
        return self.data.load(self.name, key=self.key, as_=as_)

    def table(self) -> Any:
        return self.data.table(self.name, key=self.key)


def inline(name: str, options: Mapping[str, Any]) -> Held:
    """Kedro's `MemoryDataset` may have its value in the catalog."""
    return Held(name, options.get("data"), shared=True)


def _copy(value: Any) -> Any:
    if hasattr(value, "num_rows") and is_frame(value):
        return value  # Arrow cannot be changed.
    try:
        return deepcopy(value)
    except Exception:
        return value  # A connection or a lock is meant to be shared.


def _not_a_table(name: str) -> CatalogError:
    return error("not-a-table", f"'{name}' holds an object, not a table that SQL can read", dataset=name)

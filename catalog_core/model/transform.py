"""A transform as people declare it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from catalog_core.model.finding import Place


@dataclass(frozen=True, slots=True)
class Transform:
    name: str
    inputs: tuple[str, ...] = ()
    """Declared dataset names. Those of SQL are read off the query."""
    outputs: tuple[str, ...] = ()
    sql: str | None = None
    """The query, from `sql` or from `sql_file`."""
    sql_file: str | None = None
    sql_place: Place | None = None
    """Where the query's first character stands, so that a position in it can be found in its file."""
    python: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    refresh: float | None = None
    """Seconds after which it is due again; 0 for `always`."""
    credentials_name: str | None = None
    credentials: Mapping[str, Any] = field(default_factory=dict, repr=False)
    description: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()
    """Why it cannot run, as one clause for each variable or credential that has no value."""
    place: Place | None = None

    @property
    def has_code(self) -> bool:
        return self.sql is not None or self.python is not None

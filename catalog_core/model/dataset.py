"""A dataset as people declare it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from catalog_core.model.finding import Place, Severity


@dataclass(frozen=True, slots=True)
class Column:
    """What is said of a column, and what must hold for it."""

    name: str
    type: str | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()
    required: bool = False
    unique: bool = False
    min: Any = None
    max: Any = None
    values: tuple[str, ...] | None = None
    """As typed; they are compared in the column's type."""
    references: tuple[str, str] | None = None
    """A dataset and its column."""
    derived_from: tuple[tuple[str, str], ...] | None = None
    """The datasets and columns under `from:`."""
    place: Place | None = None


@dataclass(frozen=True, slots=True)
class Check:
    """A query that fails for each row it returns."""

    name: str
    sql: str
    inputs: tuple[str, ...] = ()
    severity: Severity = "error"
    place: Place | None = None


@dataclass(frozen=True, slots=True)
class Dataset:
    name: str
    type: str
    """As typed: `csv`, `pandas.CSVDataSet`."""
    format: str | None = None
    """Our name for how it is stored (`csv`, `table`, `memory`), or None if we cannot read it."""
    loader: str | None = None
    """`pandas` or `polars` for a class that loads through that library, `kedro` for one only Kedro knows."""
    filepath: str | None = None
    """As declared or defaulted, with its variables filled in."""
    location: str | None = None
    """The filepath under its data root: a URL, an absolute path, or a POSIX path from the project root."""
    placeholder: str | None = None
    """Set for a collection, whose location then holds `{placeholder}` once."""
    keys: tuple[str, ...] | str | None = None
    """A collection's declared keys, or the `module:function` that gives them."""
    members: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    versioned: bool = False
    load_args: Mapping[str, Any] = field(default_factory=dict)
    save_args: Mapping[str, Any] = field(default_factory=dict)
    fs_args: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    """The entry's other keys: `table_name`, or what goes to a Kedro class's constructor."""
    credentials_name: str | None = None
    credentials: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Empty unless the project was loaded with its secrets."""
    description: str | None = None
    owner: str | None = None
    layer: str | None = None
    tags: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    primary_key: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    ignore: tuple[str, ...] = ()
    private: bool = False
    """Moved by `local`, a param or a data root, or built from such data: it stays out of the shared index."""
    unresolved: tuple[str, ...] = ()
    """Why its data cannot be used, as one clause for each variable or credential that has no value."""
    place: Place | None = None
    origins: Mapping[str, Place] = field(default_factory=dict)
    """Where each key of the entry was written."""

    @property
    def is_stored(self) -> bool:
        return self.format not in ("memory", "external")

    def options_for(self, key: str | None, kind: str = "load_args") -> dict[str, Any]:
        """The `load_args` or `save_args` of one member."""
        own = self.members.get(key, {}).get(kind, {}) if key is not None else {}
        return {**getattr(self, kind), **own}


def node_of(name: str) -> str:
    """A dataset's node in lineage: Kedro's `x@pandas` and `x@spark` are both `x`."""
    return name.partition("@")[0] or name

"""A dataset as people declare it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field, replace
from typing import Any, NamedTuple

from catalog_core.model.findings import CatalogError, Place, Severity, error
from catalog_core.model.frozen import frozen
from catalog_core.model.partitioning import ALL, Grid, Key, Partitioning, Where, label

KeyArgument = str | Mapping[str, Any] | None
"""A key as callers give it: its label, or values for some or all of the placeholders."""

VALIDITY = VALID_FROM, VALID_TO = ("valid_from", "valid_to")
"""The columns that a history adds: when each version began and ended, in UTC."""


@frozen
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
    severity: Severity = "error"
    """Of its rules. A wrong type or a missing column is always an error."""
    place: Place | None = None


@frozen
class Check:
    """A query that fails for each row it returns."""

    name: str
    sql: str
    inputs: tuple[str, ...] = ()
    severity: Severity = "error"
    place: Place | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    now: float | None = None
    """What its clock shows, if not the real time."""


class Freshness(NamedTuple):
    """How long a dataset may go without new data. The limits are as typed, such as `12h`."""

    column: str | None = None
    warn_after: str | None = None
    error_after: str | None = None


@frozen
class FixtureRow:
    """One row of a fixture."""

    cells: Mapping[str, Any] = field(default_factory=dict)
    """As typed: text, None, or lists and mappings of those. Each is read in its column's type."""
    guessed: Mapping[str, Any] = field(default_factory=dict)
    """The cells that YAML reads as numbers or booleans, for a column whose type nothing gives."""
    place: Place | None = field(default=None, compare=False)


@frozen
class Fixture:
    """What a dataset holds in a unit test: rows, or else the file at `path`."""

    dataset: str
    rows: tuple[FixtureRow, ...] = ()
    path: str | None = None
    place: Place | None = field(default=None, compare=False)


@frozen
class UnitTest:
    """What a dataset must hold when it is made from the given data."""

    name: str
    expect: Fixture
    given: tuple[Fixture, ...] = ()
    description: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    now: float | None = None
    key: KeyArgument = None
    tolerance: float = 0
    ordered: bool = False
    unresolved: tuple[str, ...] = ()
    """Why it cannot run, as one clause for each variable that has no value."""
    place: Place | None = None


@frozen
class Dataset:
    """An entry of the catalog, with its variables and defaults filled in."""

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
    partitioning: Partitioning = Partitioning()
    """Of a collection, whose location holds each partition column as `{column}`."""
    keys: tuple[str, ...] | Grid | str | None = None
    """A collection's declared keys, the values of its placeholders, or a `module:function` for keys."""
    members: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The options of single partitions, by their labels."""
    retain: bool | None = None
    """Whether a built partition stays when its source is gone. None until the user has chosen."""
    versioned: bool = False
    write: str = "replace"
    """What a write does with the old rows: `replace`, `merge`, `append` or `history`."""
    cursor: str | None = None
    """The column whose greatest value the next step gets."""
    track: tuple[str, ...] = ()
    """The columns that make a new version in a history. Empty for all."""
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
    tests: tuple[UnitTest, ...] = ()
    freshness: Freshness | None = None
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
        return self.format not in ("memory", "external", "view")

    @property
    def is_view(self) -> bool:
        return self.format == "view"

    @property
    def has_data(self) -> bool:
        """Whether it can be read at any time."""
        return self.is_stored or self.is_view

    @property
    def is_stateful(self) -> bool:
        """Whether a write builds on the old rows, so that they cannot be made again."""
        return self.write != "replace"

    @property
    def added_columns(self) -> tuple[str, ...]:
        """Those that its write mode adds to a result."""
        return VALIDITY if self.write == "history" else ()

    @property
    def is_in_table_store(self) -> bool:
        return self.format in ("table", "delta", "iceberg")

    @property
    def library(self) -> str | None:
        """What loads and saves its files in our place: pandas, polars or kedro."""
        return None if self.is_in_table_store else self.loader

    @property
    def is_kedro_managed(self) -> bool:
        """Whether only its Kedro class knows where the data is."""
        return self.loader == "kedro" and self.location is None

    @property
    def declared_types(self) -> list[tuple[str, str]]:
        return sorted((column.name, column.type) for column in self.columns if column.type)

    @property
    def has_contract(self) -> bool:
        """Whether the data could break anything that is declared. To name a column says that it exists."""
        return bool(self.columns or self.primary_key or self.checks)

    @property
    def key_types(self) -> dict[str, str]:
        """Of the partition columns that are not text."""
        if not (self.columns and self.partitioning):
            return {}
        from catalog_core.model.keys import KEY_TYPES

        keyed = (each for each in self.columns if each.name in self.partitioning.columns)
        return {each.name: each.type for each in keyed if each.type and each.type in KEY_TYPES}

    def key_values(self, where: Where) -> dict[str, Any]:
        """In their columns' declared types."""
        from catalog_core.model.keys import key_value

        types = self.key_types
        return {column: key_value(text, types.get(column), column) for column, text in where.items()}

    @property
    def declared_key_columns(self) -> tuple[str, ...]:
        """The partition columns that its `keys` give."""
        if isinstance(self.keys, Mapping):
            return tuple(self.keys)
        return () if self.keys is None else self.partitioning.columns

    @property
    def declares_all_keys(self) -> bool:
        return self.keys is not None and len(self.declared_key_columns) == len(self.partitioning.columns)

    @property
    def contract_inputs(self) -> list[str]:
        """The datasets that its `references` and `checks` read."""
        referenced = (column.references[0] for column in self.columns if column.references)
        return list(dict.fromkeys([*referenced, *(name for check in self.checks for name in check.inputs)]))

    def where(self, key: KeyArgument) -> Where:
        """The partitions that a caller's `key` selects."""
        if key is None:
            return ALL
        if not self.partitioning:
            raise error(
                "bad-key", f"'{self.name}' is not a collection, so it takes no key", dataset=self.name
            )
        if isinstance(key, str):
            return self.partitioning.where(self.partitioning.parse(key))
        if not isinstance(key, Mapping):
            message = f"a key is text, or a mapping by placeholder, and {key!r} is neither"
            raise error("bad-key", message, dataset=self.name)
        if unknown := [each for each in key if each not in self.partitioning.columns]:
            message = f"'{self.name}' has no placeholder '{unknown[0]}': it is split by {self.partitioning}"
            raise error("bad-key", message, dataset=self.name)
        from catalog_core.model.keys import key_text

        return {column: key_text(key[column]) for column in self.partitioning.columns if column in key}

    def options_for(self, key: Key = (), kind: str = "load_args") -> dict[str, Any]:
        """The `load_args` or `save_args` of one partition."""
        own = self.members.get(label(key), {}).get(kind, {}) if key else {}
        return {**getattr(self, kind), **own}

    def read_settings(self, key: Key = ()) -> list[Any]:
        """All that the entry says of how to read one partition, or everything, in a fixed order."""
        own = {name: _sorted(each.get("load_args", {})) for name, each in self.members.items() if not key}
        kind = self.type if self.loader == "kedro" else (self.format, self.loader)
        return [
            kind,
            self.partitioning.columns + tuple(self.key_types.items()),
            *map(_sorted, (self.options_for(key), self.options, self.fs_args, own)),
        ]

    def only(self, keys: Iterable[Key]) -> "Dataset":
        """Without what it says of other keys, which would make each task's size grow with their number."""
        if not (self.members or isinstance(self.keys, tuple)):
            return self
        labels = tuple(map(label, keys))
        members = {each: self.members[each] for each in labels if each in self.members}
        return replace(self, keys=labels if isinstance(self.keys, tuple) else self.keys, members=members)


def node_of(name: str) -> str:
    """A dataset's node in lineage: Kedro's `x@pandas` and `x@spark` are both `x`."""
    return name.partition("@")[0] or name


@contextmanager
def about(dataset: Dataset) -> Iterator[None]:
    """Findings raised in the block get this dataset and its place, unless they have their own."""
    try:
        yield
    except CatalogError as failure:
        named = (
            replace(each, dataset=each.dataset or dataset.name, place=each.place or dataset.place)
            for each in failure.findings
        )
        raise CatalogError(*named) from failure.__cause__


def _sorted(options: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return sorted(options.items(), key=lambda each: str(each[0]))

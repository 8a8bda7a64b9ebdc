"""All that is known of one dataset, from the YAML and the index alone."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.config.credentials import SECRET_KEY
from catalog_core.describe.columns import Columns, EntryColumn, columns_of
from catalog_core.lineage.tags import InheritedTag
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import Place
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, Transform
from catalog_core.model.secrets import MASK, scrub
from catalog_core.state.directory import StateDirectory
from catalog_core.util.text import counted

_LOGINS = ("credentials", "con", "auth", "key")
_SETTINGS = ("load_args", "save_args", "fs_args", "options", "members")

_AS_DECLARED = (
    "type",
    "filepath",
    "owner",
    "layer",
    "tags",
    "primary_key",
    "write",
    "cursor",
    "track",
    "keys",
    "retain",
    "versioned",
    "credentials",
)


class Neighbour(NamedTuple):
    name: str
    transform: str


@dataclass(frozen=True, repr=False)
class Entry:
    """What `catalog[name]` gives and `catalog show` prints."""

    declared: Dataset
    profile: Profile | None
    """None until it is scanned or built."""
    _project: Project = field(compare=False)
    _columns: Callable[[], Columns] = field(compare=False)

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def type(self) -> str:
        return self.declared.type

    @property
    def description(self) -> str | None:
        return self.declared.description

    @property
    def owner(self) -> str | None:
        return self.declared.owner

    @property
    def layer(self) -> str | None:
        return self.declared.layer

    @property
    def tags(self) -> list[str]:
        return list(self.declared.tags)

    @property
    def filepath(self) -> str | None:
        """As declared."""
        return self.declared.filepath and scrub(self.declared.filepath)

    @property
    def path(self) -> Path | str | None:
        """An absolute path, or a URL. A collection's holds its placeholder."""
        location = self.declared.location
        if location is None or "://" in location:
            return location and scrub(location)
        return self._project.root / location

    @property
    def rows(self) -> int | None:
        return self.profile.rows if self.profile else None

    @property
    def members(self) -> int | None:
        return self.profile.members if self.profile else None

    @cached_property
    def columns(self) -> Columns:
        return self._columns()

    @property
    def producer(self) -> Transform | None:
        return self._project.producer(self.name)

    @property
    def upstream(self) -> list[Neighbour]:
        """The datasets that it is made from directly."""
        producer = self.producer
        return [Neighbour(name, producer.name) for name in producer.inputs] if producer else []

    @property
    def downstream(self) -> list[Neighbour]:
        """The datasets that are made from it directly."""
        return [Neighbour(name, each.name) for each in self.consumers for name in each.outputs]

    @property
    def consumers(self) -> list[Transform]:
        return list(self._project.consumers(self.name))

    @property
    def size(self) -> str | None:
        """Its rows and partitions in words."""
        counts = [(self.rows, "row"), (self.members, "partition")]
        if known := [counted(number, noun) for number, noun in counts if number is not None]:
            return " in ".join(known)
        if self.profile or not self.declared.is_stored:
            return None
        return "not built yet" if self._project.is_built(self.name) else "not scanned yet"

    def to_json(self) -> dict[str, Any]:
        declared = self.declared
        plain = ("name", "type", "filepath", "description", "owner", "layer", "tags", "rows", "members")
        known = {
            **{key: getattr(self, key) for key in plain},
            **{key: getattr(declared, key) for key in ("location", "keys", "retain", "versioned")},
            "placeholder": str(declared.partitioning) or None,
            "freshness": declared.freshness and declared.freshness._asdict(),
            "placeholders": declared.partitioning.columns,
            **{
                key: getattr(declared, key)
                for key in ("primary_key", "write", "cursor", "track", "ignore", "unresolved")
            },
            **{key.replace("members", "member_args"): _masked(getattr(declared, key)) for key in _SETTINGS},
            "credentials": declared.credentials_name,
            "environment": self._project.env,
            "scanned": self.profile is not None,
            "columns": [column.to_json() for column in self.columns],
            "checks": [
                {"name": each.name, "sql": each.sql, "severity": each.severity} for each in declared.checks
            ],
            "transform": self.producer and _transform_json(self.producer),
            "upstream": [each.name for each in self.upstream],
            "downstream": list(dict.fromkeys(each.name for each in self.downstream)),
            "consumers": [each.name for each in self.consumers],
            "declared_at": declared.place and str(declared.place),
            "origins": {key: str(place) for key, place in declared.origins.items()},
        }
        return {key: _scrubbed(value) for key, value in known.items()}

    def __repr__(self) -> str:
        return f"<dataset {self.name!r}: {', '.join(filter(None, [self.type, self.filepath, self.size]))}>"

    def _repr_html_(self) -> str:
        from catalog_core.describe.notebook import entry_html

        producer = self.producer
        code = producer.shown_sql or producer.python or producer.shown_cmd if producer else None
        return entry_html(
            self.name, self.description, [each[:2] for each in facts(self)], column_table(self), code
        )


def describe(
    project: Project, state: StateDirectory, dataset: Dataset, instead: Profile | None = None
) -> Entry:
    """By the index, unless the dataset's profile is given `instead`."""
    is_source = not project.producer(dataset.name) and not any(each.derived_from for each in dataset.columns)
    profiles = state.index.profiles(project, [dataset.name] if is_source else None)
    if instead is not None:
        profiles = {**profiles, dataset.name: instead}
    return Entry(
        dataset, profiles.get(dataset.name), project, lambda: columns_of(project, state, profiles, dataset)
    )


def _transform_json(transform: Transform) -> dict[str, Any]:
    keys = ("name", "description", "inputs", "outputs", "sql", "sql_file", "python", "refresh")
    return {
        **{key: getattr(transform, key) for key in keys},
        "sql": transform.shown_sql,
        "cmd": transform.shown_cmd,
        "deps": transform.deps,
        "params": transform.params,
        "window": transform.window,
        "credentials": transform.credentials_name,
        "declared_at": transform.place and str(transform.place),
    }


def _masked(value: Any) -> Any:
    """Masks the secrets that were typed among the options."""
    if isinstance(value, Mapping):
        secret = {key for key in value if key in _LOGINS or SECRET_KEY.search(str(key))}
        return {key: MASK if key in secret else _masked(each) for key, each in value.items()}
    return [_masked(each) for each in value] if isinstance(value, list | tuple) else value


def _scrubbed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _scrubbed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_scrubbed(each) for each in value]
    return value if isinstance(value, int | float | None) else scrub(str(value))


class Fact(NamedTuple):
    label: str
    text: str
    origin: Place | None = None


def facts(entry: Entry) -> list[Fact]:
    """What is declared, each value with its place, and then what follows from it."""
    known, origins = entry.to_json(), entry.declared.origins
    declared = {
        **{key: known[key] for key in _AS_DECLARED},
        "write": known["write"] if entry.declared.is_stateful else None,
        **known["options"],
        **{key: known[key] for key in ("load_args", "save_args", "fs_args", "ignore")},
        "members": known["member_args"],
        "freshness": {key: each for key, each in (known["freshness"] or {}).items() if each},
    }
    derived = {
        "location": known["location"] if known["location"] != known["filepath"] else None,
        "unresolved": "; ".join(known["unresolved"]),
        "holds": entry.size,
        "made from": _neighbours(entry.upstream),
        "feeds": _neighbours(entry.downstream),
        "read by": [each.name for each in entry.consumers if not each.outputs],
    }
    return [
        *(Fact(key, in_words(value), origins.get(key)) for key, value in declared.items() if value),
        *(Fact(label, in_words(value)) for label, value in derived.items() if value),
    ]


def in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {json.dumps(each, ensure_ascii=False)}" for key, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(in_words, value))
    return scrub(value) if isinstance(value, str) else json.dumps(value)


def column_table(entry: Entry) -> tuple[list[str], list[list[str]]]:
    """A header and rows, without the columns that are empty throughout."""
    rows = [_cells(column, scanned=entry.profile is not None) for column in entry.columns]
    header = [key for key in (rows[0] if rows else ()) if any(row[key] for row in rows)]
    return header, [[scrub(row[key]) for key in header] for row in rows]


def _cells(column: EntryColumn, *, scanned: bool) -> dict[str, str]:
    absent = scanned and column.known_from == "declaration"
    return {
        "column": column.name,
        "type": "(not in the data)" if absent else column.type or "",
        "nulls": "" if column.nulls is None else f"{column.nulls:,}",
        "rules": "; ".join(column.rules),
        "tags": ", ".join([*column.tags, *map(_inherited_tag, column.inherited_tags)]),
        "description": (column.description or "")
        + (f" (from {column.description_from})" if column.description_from else ""),
    }


def _inherited_tag(tag: InheritedTag) -> str:
    return f"{tag.tag} ({'possibly ' if tag.possible else ''}from {tag.dataset}.{tag.column})"


def _neighbours(neighbours: list[Neighbour]) -> list[str]:
    return list(dict.fromkeys(each.name for each in neighbours))

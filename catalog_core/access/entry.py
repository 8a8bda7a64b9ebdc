"""All that is known of one dataset, from the YAML and the index alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.access.entry_columns import Columns, columns_of
from catalog_core.config.secrecy import SECRET_KEY
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.secrets import MASK, scrub
from catalog_core.model.transform import Transform
from catalog_core.model.wording import counted
from catalog_core.store.store import Store

_LOGINS = ("credentials", "con", "auth", "key")
_SETTINGS = ("load_args", "save_args", "fs_args", "options", "members")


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

    @cached_property
    def consumers(self) -> list[Transform]:
        node = node_of(self.name)
        return [each for each in self._project.transforms.values() if node in map(node_of, each.inputs)]

    @property
    def size(self) -> str | None:
        """Its rows and members in words."""
        counts = [(self.rows, "row"), (self.members, "member")]
        if known := [counted(number, noun) for number, noun in counts if number is not None]:
            return " in ".join(known)
        if self.profile or not self.declared.is_stored:
            return None
        return "not built yet" if self._project.is_built(self.name) else "not scanned yet"

    def to_json(self) -> dict[str, Any]:
        said = self.declared
        plain = ("name", "type", "filepath", "description", "owner", "layer", "tags", "rows", "members")
        known = {
            **{key: getattr(self, key) for key in plain},
            **{key: getattr(said, key) for key in ("location", "placeholder", "keys", "versioned")},
            **{key: getattr(said, key) for key in ("primary_key", "ignore", "unresolved")},
            **{key.replace("members", "member_args"): _masked(getattr(said, key)) for key in _SETTINGS},
            "credentials": said.credentials_name,
            "environment": self._project.env,
            "scanned": self.profile is not None,
            "columns": [column.to_json() for column in self.columns],
            "checks": [
                {"name": each.name, "sql": each.sql, "severity": each.severity} for each in said.checks
            ],
            "transform": self.producer and _transform_json(self.producer),
            "upstream": [each.name for each in self.upstream],
            "downstream": list(dict.fromkeys(each.name for each in self.downstream)),
            "consumers": [each.name for each in self.consumers],
            "declared_at": said.place and str(said.place),
            "origins": {key: str(place) for key, place in said.origins.items()},
        }
        return {key: _scrubbed(value) for key, value in known.items()}

    def __repr__(self) -> str:
        return f"<dataset {self.name!r}: {', '.join(filter(None, [self.type, self.filepath, self.size]))}>"

    def _repr_html_(self) -> str:
        from catalog_core.access.display import entry_html

        return entry_html(self)


def describe(project: Project, store: Store, dataset: Dataset, instead: Profile | None = None) -> Entry:
    """By the index, unless the dataset's profile is given `instead`."""
    profiles = store.index.profiles(project)
    if instead is not None:
        profiles = {**profiles, dataset.name: instead}
    return Entry(
        dataset, profiles.get(dataset.name), project, lambda: columns_of(project, store, profiles, dataset)
    )


def _transform_json(transform: Transform) -> dict[str, Any]:
    keys = ("name", "description", "inputs", "outputs", "sql", "sql_file", "python", "refresh")
    return {
        **{key: getattr(transform, key) for key in keys},
        "params": transform.params,
        "credentials": transform.credentials_name,
        "declared_at": transform.place and str(transform.place),
    }


def _masked(value: Any) -> Any:
    """A secret that was typed among the options is one all the same."""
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

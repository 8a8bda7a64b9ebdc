"""All that is known of each dataset, gathered once for the site and the export."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from catalog_core.lineage.columns import ColumnLineage
from catalog_core.lineage.tags import InheritedTag
from catalog_core.model.dataset import Column, Dataset, node_of
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.secrets import MASK, URL_PASSWORD
from catalog_core.store.store import Store


class ColumnRecord(NamedTuple):
    name: str
    type: str | None
    nulls: int | None
    declared: Column
    inherited: Sequence[InheritedTag]
    is_key: bool
    """It is in no file: a collection that is read whole has its members' keys as a column."""


class Record(NamedTuple):
    dataset: Dataset
    profile: Profile
    columns: list[ColumnRecord]


def gather(project: Project, store: Store) -> tuple[dict[str, Record], ColumnLineage]:
    """The records by node, in declared order, and the lineage between their columns."""
    profiles = store.index.profiles(project)
    lineage = ColumnLineage(project, profiles, store)
    records = {}
    for node, dataset in _by_node(project, profiles).items():
        profile = profiles.get(dataset.name, Profile())
        records[node] = Record(dataset, profile, _columns(node, dataset, profile, lineage))
    return records, lineage


def _by_node(project: Project, profiles: Mapping[str, Profile]) -> dict[str, Dataset]:
    """Of transcoded names, the first that was scanned stands for all."""
    chosen: dict[str, Dataset] = {}
    for name, dataset in project.datasets.items():
        first = chosen.setdefault(node_of(name), dataset)
        if name in profiles and first.name not in profiles:
            chosen[node_of(name)] = dataset
    return chosen


def _columns(node: str, dataset: Dataset, profile: Profile, lineage: ColumnLineage) -> list[ColumnRecord]:
    declared = {lineage.links.spelling(node, column.name): column for column in dataset.columns}
    nulls = {column.name: column.nulls for column in profile.columns}
    types = dict(lineage.columns(node) or ())
    key = dataset.placeholder if types and dataset.placeholder not in types else None
    types |= {key: "text"} if key else {}
    types |= {name: column.type for name, column in declared.items() if not types.get(name)}
    tags = lineage.tags(node)
    return [
        ColumnRecord(
            name, kind, nulls.get(name), declared.get(name) or Column(name), tags.get(name, ()), name == key
        )
        for name, kind in types.items()
    ]


def published(value: Any) -> Any:
    """JSON without passwords in URLs, and without keys whose value is None.

    The project came with its secrets masked. `scrub` would also garble any name that resembles one.
    """
    if isinstance(value, str):
        return URL_PASSWORD.sub(rf"\1{MASK}", value) if "@" in value else value
    if isinstance(value, dict):
        return {key: published(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [published(each) for each in value]
    return value

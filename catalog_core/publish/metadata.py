"""All that is known of each dataset, gathered once for the site and the export."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from catalog_core.lineage.columns import ColumnLineage
from catalog_core.lineage.descriptions import Descriptions, InheritedDescription
from catalog_core.lineage.tags import InheritedTag, spread_tags
from catalog_core.model.dataset import Column, Dataset, node_of
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.secrets import mask_urls
from catalog_core.state.directory import StateDirectory

Json = dict[str, Any]


class ColumnMetadata(NamedTuple):
    name: str
    type: str | None
    nulls: int | None
    declared: Column
    inherited: Sequence[InheritedTag]
    is_key: bool
    """It is in no file: a collection that is read whole has its partitions' keys as a column."""
    inherited_description: InheritedDescription | None


class DatasetMetadata(NamedTuple):
    dataset: Dataset
    profile: Profile
    columns: list[ColumnMetadata]


def gather(project: Project, state: StateDirectory) -> tuple[dict[str, DatasetMetadata], ColumnLineage]:
    """The records by node, in declared order, and the lineage between their columns."""
    profiles = state.index.profiles(project)
    lineage = ColumnLineage(project, profiles, state)
    records, tags, descriptions = {}, spread_tags(lineage), Descriptions(lineage)
    for node, dataset in _by_node(project, profiles).items():
        profile = profiles.get(dataset.name, Profile())
        columns = _columns(dataset, profile, lineage, tags.get(node, {}), descriptions)
        if (producer := project.producer(node)) and producer.tags:
            dataset = replace(dataset, tags=tuple(dict.fromkeys([*dataset.tags, *producer.tags])))
        records[node] = DatasetMetadata(dataset, profile, columns)
    return records, lineage


def _by_node(project: Project, profiles: Mapping[str, Profile]) -> dict[str, Dataset]:
    """Of transcoded names, the first that was scanned stands for all."""
    chosen: dict[str, Dataset] = {}
    for name, dataset in project.datasets.items():
        first = chosen.setdefault(node_of(name), dataset)
        if name in profiles and first.name not in profiles:
            chosen[node_of(name)] = dataset
    return chosen


def _columns(
    dataset: Dataset,
    profile: Profile,
    lineage: ColumnLineage,
    tags: Mapping[str, list[InheritedTag]],
    descriptions: Descriptions,
) -> list[ColumnMetadata]:
    node = node_of(dataset.name)
    declared = {lineage.links.spelling(node, column.name): column for column in dataset.columns}
    nulls = {column.name: column.nulls for column in profile.columns}
    types = dict(lineage.columns(node) or ())
    keys = [name for name in dataset.partitioning.columns if types and name not in types]
    types |= {name: dataset.key_types.get(name, "text") for name in keys}
    types |= {name: column.type for name, column in declared.items() if not types.get(name)}
    return [
        ColumnMetadata(
            name,
            kind,
            nulls.get(name),
            declared.get(name) or Column(name),
            tags.get(name, ()),
            name in keys,
            None if name in declared and declared[name].description else descriptions.inherited(node, name),
        )
        for name, kind in types.items()
    ]


def published(value: Any) -> Any:
    """JSON without the secrets of URLs, and without keys whose value is None.

    The project came with its secrets masked. `scrub` would also garble any name that resembles one.
    """
    if isinstance(value, str):
        return mask_urls(value)
    if isinstance(value, dict):
        return {key: published(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [published(each) for each in value]
    return value

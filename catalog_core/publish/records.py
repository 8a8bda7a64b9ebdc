"""All that is known of each dataset, gathered once for the site and the export."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from catalog_core.lineage.columns import ColumnLineage
from catalog_core.lineage.tags import InheritedTag
from catalog_core.model.dataset import Column, Dataset, node_of
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.secrets import scrub
from catalog_core.store.store import Store


class Origin(NamedTuple):
    """A column that another depends on, and how. The column is None where the dataset's are not known."""

    dataset: str
    column: str | None
    via: str


class ColumnRecord(NamedTuple):
    name: str
    type: str | None
    nulls: int | None
    declared: Column
    inherited: Sequence[InheritedTag]
    origins: list[Origin]


class Record(NamedTuple):
    dataset: Dataset
    profile: Profile
    columns: list[ColumnRecord]
    origins: list[Origin]
    """What bears on the dataset as a whole, such as a filter. Its columns do not repeat these."""


def records(project: Project, store: Store) -> dict[str, Record]:
    """By node, in declared order. Of transcoded names, the first that was scanned stands for all."""
    profiles = store.index.profiles(project)
    lineage = ColumnLineage(project, profiles, store)
    origins: dict[str, dict[str | None, list[Origin]]] = defaultdict(lambda: defaultdict(list))
    for edge in lineage.edges:
        origins[edge.dataset][edge.column].append(Origin(edge.source_dataset, edge.source_column, edge.via))
    chosen: dict[str, Dataset] = {}
    for name, dataset in project.datasets.items():
        first = chosen.setdefault(node_of(name), dataset)
        if name in profiles and first.name not in profiles:
            chosen[node_of(name)] = dataset
    return {
        node: _record(dataset, profiles.get(dataset.name, Profile()), lineage, origins[node])
        for node, dataset in chosen.items()
    }


def _record(
    dataset: Dataset, profile: Profile, lineage: ColumnLineage, origins: dict[str | None, list[Origin]]
) -> Record:
    declared = {column.name: column for column in dataset.columns}
    nulls = {column.name: column.nulls for column in profile.columns}
    types = dict(lineage.columns(dataset.name) or ())
    types |= {name: column.type for name, column in declared.items() if not types.get(name)}
    shared = _shared(types, origins)
    inherited = lineage.tags(dataset.name)
    columns = [
        ColumnRecord(
            name,
            kind,
            nulls.get(name),
            declared.get(name) or Column(name),
            inherited.get(name, ()),
            [origin for origin in origins.get(name, ()) if origin not in shared],
        )
        for name, kind in types.items()
    ]
    return Record(dataset, profile, columns, list(shared))


def _shared(columns: Iterable[str], origins: dict[str | None, list[Origin]]) -> dict[Origin, None]:
    each = [dict.fromkeys(origins.get(name, ())) for name in columns]
    counts = Counter(origin for found in each for origin in found if origin.via != "value")
    everywhere = [origin for origin, count in counts.items() if count == len(each)]
    return dict.fromkeys([*origins.get(None, ()), *everywhere])


def published(value: Any) -> Any:
    """JSON as it may leave the project: no secret in any text, and no key whose value is None."""
    if isinstance(value, str):
        return scrub(value)
    if isinstance(value, dict):
        return {key: published(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [published(each) for each in value]
    return value

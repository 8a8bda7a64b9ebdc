"""What a search sees of each dataset: its declaration, its index entry, and what its query gives it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from catalog_core.lineage.dag import in_order
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, Transform
from catalog_core.model.secrets import scrub
from catalog_core.search.index import Document
from catalog_core.state.directory import StateDirectory


class _Queried(NamedTuple):
    """By column."""

    types: Mapping[str, str] = {}
    descriptions: Mapping[str, str] = {}
    """Those that are inherited."""


def documents(project: Project, state: StateDirectory, names: Collection[str]) -> list[Document]:
    producers = {name: project.producer(name) for name in names} if project.transforms else {}
    queries = {name: each for name, each in producers.items() if each and each.sql is not None}
    part = _upstream(project, queries.values())
    is_all = len(names) == len(project.datasets)
    profiles = state.index.profiles(project, None if is_all else {*names, *part.datasets})
    queried, nothing = _queried(part, state, profiles, queries), _Queried()
    return [
        _document(project.datasets[name], profiles.get(name), queried.get(name, nothing)) for name in names
    ]


def _upstream(project: Project, queries: Iterable[Transform]) -> Project:
    """Just the queries and what feeds them. In a loop or behind one, columns depend on where one starts."""
    transforms: dict[str, Transform] = {}
    for each in in_order(project, queries):
        producers = filter(None, map(project.producer, each.inputs))
        if all(producer is each or producer.name in transforms for producer in producers):
            transforms[each.name] = each
    nodes = {node_of(name) for each in transforms.values() for name in (*each.inputs, *each.outputs)}
    names = [name for name in project.datasets if node_of(name) in nodes] if nodes else []
    return replace(project, transforms=transforms, datasets={name: project.datasets[name] for name in names})


def _queried(
    part: Project, state: StateDirectory, profiles: Mapping[str, Profile], queries: Mapping[str, Transform]
) -> dict[str, _Queried]:
    """SQL is analysed only for an output that the index lacks, or if there is a description to inherit."""
    is_described = any(column.description for each in part.datasets.values() for column in each.columns)
    wanted = {
        name: each
        for name, each in queries.items()
        if each.name in part.transforms and (is_described or name not in profiles)
    }
    if not wanted:
        return {}
    from catalog_core.lineage.columns import ColumnLineage
    from catalog_core.lineage.descriptions import Descriptions

    lineage = ColumnLineage(_upstream(part, wanted.values()), profiles, state)
    descriptions, found = Descriptions(lineage), {}
    for name in wanted:
        types = {column: kind or "" for column, kind in lineage.columns(name) or ()}
        columns = [each.name for each in profiles[name].columns] if name in profiles else types
        texts = {each: got.text for each in columns if (got := descriptions.inherited(node_of(name), each))}
        found[name] = _Queried(types, texts)
    return found


def _document(dataset: Dataset, profile: Profile | None, queried: _Queried) -> Document:
    types = {column.name: column.type for column in profile.columns} if profile else dict(queried.types)
    tags, notes = [], {}
    for column in dataset.columns:
        types[column.name] = column.type or types.get(column.name, "")
        tags += [(tag, column.name) for tag in column.tags]
        if column.description:
            notes[column.name] = column.description
    if queried.descriptions:
        notes |= {name: text for name, text in queried.descriptions.items() if name not in notes}
    path = dataset.filepath or dataset.options.get("table_name")
    values = {
        "name": [dataset.name],
        "column": list(types),
        "tag": [*dataset.tags, *(tag for tag, _ in tags)],
        "owner": [dataset.owner] if dataset.owner else [],
        "layer": [dataset.layer] if dataset.layer else [],
        "description": [scrub(text) for text in (dataset.description, *notes.values()) if text],
        "path": [scrub(str(path))] if path else [],
        "type": [dataset.type, dataset.format or "", *types.values()],
    }
    columns = {"tag": [name for _, name in tags], "description": list(notes), "type": list(types)}
    references = [each.references[0] for each in dataset.columns if each.references]
    return Document(dataset.name, profile.rows if profile else None, values, columns, references)

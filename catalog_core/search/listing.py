"""Choosing datasets by name, regex, tag, layer, owner and type."""

from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

from catalog_core.model.dataset import Dataset
from catalog_core.model.project import Project
from catalog_core.model.secrets import scrub
from catalog_core.model.selection import Selection
from catalog_core.search.memo import remembered
from catalog_core.search.regexes import matching
from catalog_core.search.tags import heirs
from catalog_core.search.words import squashed
from catalog_core.store.store import Store

_FEW = 20
"""Up to one dataset in so many, reading their declarations is quicker than reading the listing of all."""


class Listed(NamedTuple):
    name: str
    type: str
    filepath: str | None
    format: str | None
    layer: str | None
    owner: str | None
    tags: list[str]
    """Its own and its columns'."""

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "type": self.type, "filepath": self.filepath}


def listing(
    project: Project, store: Store, selections: Sequence[Selection], *, patterns: bool = False
) -> list[Listed]:
    """The datasets, or else the factories, for which every selection holds, in declared order."""
    declared = project.factories if patterns else project.datasets
    names = _named(selections, list(declared))
    if patterns or len(names) <= max(100, len(declared) // _FEW):
        found = [_listed(declared[name]) for name in names]
    else:
        rows = remembered(project, store, "listing", lambda: [_listed(each) for each in declared.values()])
        wanted = set(names)
        found = [Listed._make(row) for row in rows if row[0] in wanted]
    for selection in filter(_has_filters, selections):
        found = _filtered(found, selection, heirs(project, store, selection.tags))
    return found


def selected(project: Project, store: Store, selections: Sequence[Selection]) -> list[str]:
    """As `listing`, for the names alone."""
    if any(map(_has_filters, selections)):
        return [each.name for each in listing(project, store, selections)]
    return _named(selections, list(project.datasets))


def _has_filters(selection: Selection) -> bool:
    return any((selection.tags, selection.layers, selection.owners, selection.types))


def _named(selections: Sequence[Selection], names: list[str]) -> list[str]:
    for selection in selections:
        if wanted := set(selection.names):
            names = [name for name in names if name in wanted]
        if selection.matches:
            names = matching(selection.matches, names)
    return names


def _listed(dataset: Dataset) -> Listed:
    filepath = dataset.filepath and scrub(dataset.filepath)
    tags = [*dataset.tags, *(tag for column in dataset.columns for tag in column.tags)]
    return Listed(dataset.name, dataset.type, filepath, dataset.format, dataset.layer, dataset.owner, tags)


def _filtered(found: list[Listed], selection: Selection, inheriting: Container[str]) -> list[Listed]:
    if tags := set(map(squashed, selection.tags)):
        found = [each for each in found if each.name in inheriting or _has_any(tags, each.tags)]
    if layers := set(map(squashed, selection.layers)):
        found = [each for each in found if _has_any(layers, [each.layer])]
    if owners := set(map(squashed, selection.owners)):
        found = [each for each in found if _has_any(owners, [each.owner])]
    if types := set(map(squashed, selection.types)):
        found = [each for each in found if _has_any(types, [each.type, each.format])]
    return found


def _has_any(wanted: set[str], values: Iterable[str | None]) -> bool:
    return not wanted.isdisjoint(map(squashed, filter(None, values)))

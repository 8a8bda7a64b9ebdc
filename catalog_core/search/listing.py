"""Choosing datasets by name, regex, tag, layer, owner and type."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from catalog_core.model.dataset import Dataset
from catalog_core.model.project import Project
from catalog_core.model.secrets import scrub
from catalog_core.model.selection import Selection
from catalog_core.search.regexes import matching
from catalog_core.store.store import Store


class Listed(NamedTuple):
    name: str
    type: str
    filepath: str | None
    format: str | None
    layer: str | None
    owner: str | None
    tags: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "type": self.type, "filepath": self.filepath}


def listing(
    project: Project, store: Store, selections: Iterable[Selection], *, patterns: bool = False
) -> list[Listed]:
    """The datasets, or else the factories, for which every selection holds, in declared order."""
    declared = project.factories if patterns else project.datasets
    selections = list(selections)
    names = list(declared)
    for selection in selections:
        names = _named(selection, names)
    found = [_listed(declared[name]) for name in names]
    return [each for each in found if all(_holds(selection, each) for selection in selections)]


def _named(selection: Selection, names: list[str]) -> list[str]:
    if wanted := set(selection.names):
        names = [name for name in names if name in wanted]
    return matching(selection.matches, names) if selection.matches else names


def _listed(dataset: Dataset) -> Listed:
    filepath = dataset.filepath and scrub(dataset.filepath)
    return Listed(
        dataset.name, dataset.type, filepath, dataset.format, dataset.layer, dataset.owner, dataset.tags
    )


def _holds(selection: Selection, dataset: Listed) -> bool:
    return (
        _any_of(selection.tags, dataset.tags)
        and _any_of(selection.layers, [dataset.layer])
        and _any_of(selection.owners, [dataset.owner])
        and _any_of(selection.types, [dataset.type, dataset.format])
    )


def _any_of(wanted: tuple[str, ...], values: Iterable[str | None]) -> bool:
    return not wanted or any(
        each.casefold() == value.casefold() for value in values if value for each in wanted
    )

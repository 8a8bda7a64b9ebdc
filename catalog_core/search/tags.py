"""Tags that columns take from the columns that their values come from."""

from collections.abc import Iterable

from catalog_core.model.project import Project
from catalog_core.search.memo import remembered
from catalog_core.search.words import squashed
from catalog_core.store.store import Store


def heirs(project: Project, store: Store, tags: Iterable[str]) -> dict[str, list[str]]:
    """The datasets that inherit any of the tags, each with where from. SQL is read only if need be."""
    wanted = set(map(squashed, tags))
    if not wanted or not project.transforms:
        return {}
    if wanted.isdisjoint(remembered(project, store, "column tags", lambda: _on_columns(project))):
        return {}
    found: dict[str, list[str]] = {}
    traced = remembered(project, store, "heirs", lambda: _traced(project, store), store.index.fingerprint())
    for tag, dataset, how in traced:
        if tag in wanted:
            found.setdefault(dataset, []).append(how)
    return found


def _on_columns(project: Project) -> list[str]:
    columns = (column for dataset in project.datasets.values() for column in dataset.columns)
    return sorted({squashed(tag) for column in columns for tag in column.tags})


def _traced(project: Project, store: Store) -> list[tuple[str, str, str]]:
    from catalog_core.lineage.tags import inherited_tags

    return [
        (
            squashed(each.tag),
            dataset,
            f"{each.tag} ({column}, {'possibly ' if each.possible else ''}from {each.dataset}.{each.column})",
        )
        for dataset, columns in inherited_tags(project, store.index.profiles(project), store).items()
        for column, tags in columns.items()
        for each in tags
    ]

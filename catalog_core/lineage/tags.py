"""Tags follow values: a column computed from one that is tagged has the tag too."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.sql.analysis import ROWS, UNKNOWN
from catalog_core.store.store import Store

if TYPE_CHECKING:
    from catalog_core.lineage.links import Link, Point


class InheritedTag(NamedTuple):
    tag: str
    dataset: str
    """With `column`, where the tag is declared."""
    column: str
    possible: bool
    """Every path from there has a step that nobody can see into."""

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


def inherited_tags(
    project: Project, profiles: Mapping[str, Profile], store: Store | None
) -> dict[str, dict[str, list[InheritedTag]]]:
    """By dataset and column, for those that have any."""
    columns = [column for dataset in project.datasets.values() for column in dataset.columns]
    if not any(each.tags for each in columns):
        return {}
    if not (project.transforms or any(each.derived_from for each in columns)):
        return {}
    from catalog_core.lineage.columns import ColumnLineage

    lineage = ColumnLineage(project, profiles, store)
    return {name: tags for name in project.datasets if (tags := lineage.tags(name))}


def spread_tags(
    tagged: Mapping[Point, tuple[str, ...]], children: Mapping[Point, list[Link]], hidden: Collection[str]
) -> dict[str, dict[str, list[InheritedTag]]]:
    found: dict[str, dict[str, list[InheritedTag]]] = {}
    for origin, tags in tagged.items():
        for tag in dict.fromkeys(tags):
            for (dataset, column), possible in _heirs(origin, tag, tagged, children).items():
                if column is not None and column not in hidden:
                    inherited = InheritedTag(tag, origin[0], origin[1] or "", possible)
                    found.setdefault(dataset, {}).setdefault(column, []).append(inherited)
    return found


def _heirs(
    origin: Point, tag: str, tagged: Mapping[Point, tuple[str, ...]], children: Mapping[Point, list[Link]]
) -> dict[Point, bool]:
    """A column that declares the tag itself takes over as the origin for those below it."""
    possible: dict[Point, bool] = {}
    pending = deque([(origin, False)])
    while pending:
        point, doubt = pending.popleft()
        for child, via, _ in children.get(point, ()):
            unsure = doubt or via == UNKNOWN
            is_news = child not in possible or (possible[child] and not unsure)
            if via != ROWS and is_news and tag not in tagged.get(child, ()):
                possible[child] = unsure
                pending.append((child, unsure))
    return possible

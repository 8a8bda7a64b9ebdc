"""Tags follow values: a column computed from one that is tagged has the tag too."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.model.dataset import node_of
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.sql.analysis.result import ROWS, UNKNOWN
from catalog_core.state.directory import StateDirectory

if TYPE_CHECKING:
    from catalog_core.lineage.columns import ColumnLineage, Link, Point


class InheritedTag(NamedTuple):
    tag: str
    dataset: str
    """With `column`, where the tag is declared."""
    column: str
    possible: bool
    """Every path from there has a step whose lineage is unknown."""

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


def inherited_tags(
    project: Project, profiles: Mapping[str, Profile], state: StateDirectory | None
) -> dict[str, dict[str, list[InheritedTag]]]:
    """By dataset and column, for those that have any."""
    if not may_inherit_tags(project):
        return {}
    from catalog_core.lineage.columns import ColumnLineage

    by_node = spread_tags(ColumnLineage(project, profiles, state))
    return {name: tags for name in project.datasets if (tags := by_node.get(node_of(name)))}


def may_inherit_tags(project: Project) -> bool:
    """Told from the declarations, which is far quicker than working out lineage."""
    columns = [column for dataset in project.datasets.values() for column in dataset.columns]
    is_linked = bool(project.transforms) or any(each.derived_from for each in columns)
    return is_linked and any(each.tags for each in columns)


def spread_tags(lineage: ColumnLineage) -> dict[str, dict[str, list[InheritedTag]]]:
    """By node and column."""
    from catalog_core.lineage.columns import JUNCTIONS

    tagged: dict[Point, tuple[str, ...]] = {}
    for name, declared in lineage.project.datasets.items():
        for each in declared.columns:
            if each.tags:
                point = (node_of(name), lineage.links.spelling(node_of(name), each.name))
                tagged[point] = (*tagged.get(point, ()), *each.tags)
    found: dict[str, dict[str, list[InheritedTag]]] = {}
    for origin, tags in tagged.items():
        for tag in dict.fromkeys(tags):
            for (dataset, column), possible in _inheriting(origin, tag, tagged, lineage.children).items():
                if column is not None and column not in JUNCTIONS:
                    inherited = InheritedTag(tag, origin[0], origin[1] or "", possible)
                    found.setdefault(dataset, {}).setdefault(column, []).append(inherited)
    return found


def _inheriting(
    origin: Point, tag: str, tagged: Mapping[Point, tuple[str, ...]], children: Mapping[Point, list[Link]]
) -> dict[Point, bool]:
    """A column that declares the tag itself takes over as the origin for those below it."""
    possible: dict[Point, bool] = {}
    pending = deque([(origin, False)])
    while pending:
        point, was_uncertain = pending.popleft()
        for child, via, _ in children.get(point, ()):
            uncertain = was_uncertain or via == UNKNOWN
            is_new = child not in possible or (possible[child] and not uncertain)
            if via != ROWS and is_new and tag not in tagged.get(child, ()):
                possible[child] = uncertain
                pending.append((child, uncertain))
    return possible

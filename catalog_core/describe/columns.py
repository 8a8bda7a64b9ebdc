"""A dataset's columns for `show`: from the index or its query, with what they declare and inherit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from catalog_core.lineage.descriptions import Descriptions
from catalog_core.lineage.tags import InheritedTag, may_inherit_tags, spread_tags
from catalog_core.model.dataset import Column, Dataset, node_of
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.state.directory import StateDirectory

if TYPE_CHECKING:
    from catalog_core.lineage.columns import ColumnLineage

KnownFrom = Literal["index", "query", "declaration"]


@dataclass(frozen=True)
class EntryColumn:
    name: str
    type: str | None
    nulls: int | None
    known_from: KnownFrom
    declared: Column
    inherited_tags: tuple[InheritedTag, ...] = ()
    description: str | None = None
    description_from: str | None = None
    """The `dataset.column` that it is inherited from, if it is."""

    @property
    def tags(self) -> tuple[str, ...]:
        return self.declared.tags

    @property
    def rules(self) -> list[str]:
        """What must hold, in words."""
        declared = self.declared
        rules = [
            declared.type not in (None, self.type) and f"declared as {declared.type}",
            *constraints(declared),
            declared.references and f"references {'.'.join(declared.references)}",
            declared.derived_from and f"from {', '.join(map('.'.join, declared.derived_from))}",
        ]
        return [rule for rule in rules if isinstance(rule, str)]

    def to_json(self) -> dict[str, Any]:
        declared = self.declared
        return {
            **{key: getattr(self, key) for key in ("name", "type", "nulls", "known_from", "description")},
            "description_from": self.description_from,
            "tags": list(self.tags),
            "inherited_tags": [each.to_json() for each in self.inherited_tags],
            "declared_type": declared.type,
            **{key: getattr(declared, key) for key in ("required", "unique", "min", "max")},
            "values": declared.values and list(declared.values),
            "references": declared.references and ".".join(declared.references),
            "from": declared.derived_from and [".".join(each) for each in declared.derived_from],
            "declared_at": declared.place and str(declared.place),
        }

    def __repr__(self) -> str:
        return f"<column {self.name!r}: {self.type or 'unknown'}>"


class Columns(list[EntryColumn]):
    """A list that also answers by name: `"price" in columns`, `columns["price"]`."""

    def __contains__(self, wanted: object) -> bool:
        return any(wanted in (each.name, each) for each in self)

    def __getitem__(self, at: Any) -> Any:
        return {each.name: each for each in self}[at] if isinstance(at, str) else super().__getitem__(at)


def constraints(column: Column) -> list[str]:
    """The rules on its own values, in words."""
    rules = [
        column.required and "required",
        column.unique and "unique",
        column.min is not None and f"at least {column.min}",
        column.max is not None and f"at most {column.max}",
        column.values is not None and f"one of {', '.join(column.values)}",
    ]
    return [rule for rule in rules if rule]


def columns_of(
    project: Project, state: StateDirectory, profiles: Mapping[str, Profile], dataset: Dataset
) -> Columns:
    """In the data's order, followed by those that are only declared."""
    node, profile, producer = (
        node_of(dataset.name),
        profiles.get(dataset.name),
        project.producer(dataset.name),
    )
    is_query = bool(producer and producer.sql)
    lineage = _lineage_of(project, state, profiles, dataset)
    found: dict[str, tuple[str | None, int | None, KnownFrom]] = {}
    if profile:
        found = {each.name: (each.type, each.nulls, "index") for each in profile.columns}
    elif lineage and is_query:
        found = {name: (kind, None, "query") for name, kind in lineage.columns(node) or ()}
    declared = {column.name: column for column in dataset.columns}
    found |= {name: (None, None, "declaration") for name in declared if name not in found}
    tags = spread_tags(lineage).get(node, {}) if lineage and may_inherit_tags(lineage.project) else {}
    descriptions = lineage and Descriptions(lineage)
    columns = Columns()
    for name, (kind, nulls, known_from) in found.items():
        column = declared.get(name) or Column(name)
        kind = kind if known_from == "index" else column.type or kind
        inherited = descriptions.inherited(node, name) if descriptions and not column.description else None
        text, source = inherited or (column.description or None, None)
        columns.append(
            EntryColumn(name, kind, nulls, known_from, column, tuple(tags.get(name, ())), text, source)
        )
    return columns


def _lineage_of(
    project: Project, state: StateDirectory, profiles: Mapping[str, Profile], dataset: Dataset
) -> ColumnLineage | None:
    """Of what lies upstream. None where it could add nothing, so that no query is analysed in vain."""
    producer = project.producer(dataset.name)
    if producer is None and not any(each.derived_from for each in dataset.columns):
        return None
    from catalog_core.lineage.dag import upstream_part

    part = upstream_part(project, dataset.name)
    has_descriptions = any(column.description for each in part.datasets.values() for column in each.columns)
    is_query_needed = producer and producer.sql and (has_descriptions or dataset.name not in profiles)
    if not (is_query_needed or may_inherit_tags(part)):
        return None
    from catalog_core.lineage.columns import ColumnLineage

    return ColumnLineage(part, profiles, state)

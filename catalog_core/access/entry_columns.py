"""A dataset's columns, with what is declared, observed and inherited side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from catalog_core.lineage.tags import InheritedTag, inherited_tags
from catalog_core.model.dataset import Column, Dataset, node_of
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.store.store import Store


@dataclass(frozen=True)
class EntryColumn:
    name: str
    type: str | None
    nulls: int | None
    known_from: Literal["index", "query", "declaration"]
    declared: Column
    inherited_tags: tuple[InheritedTag, ...] = ()

    @property
    def description(self) -> str | None:
        return self.declared.description

    @property
    def tags(self) -> tuple[str, ...]:
        return self.declared.tags

    @property
    def rules(self) -> list[str]:
        """What must hold, in words."""
        said = self.declared
        rules = [
            said.type not in (None, self.type) and f"declared as {said.type}",
            said.required and "required",
            said.unique and "unique",
            said.min is not None and f"at least {said.min}",
            said.max is not None and f"at most {said.max}",
            said.values is not None and f"one of {', '.join(said.values)}",
            said.references and f"references {'.'.join(said.references)}",
            said.derived_from and f"from {', '.join(map('.'.join, said.derived_from))}",
        ]
        return [rule for rule in rules if isinstance(rule, str)]

    def to_json(self) -> dict[str, Any]:
        said = self.declared
        return {
            **{key: getattr(self, key) for key in ("name", "type", "nulls", "known_from", "description")},
            "tags": list(self.tags),
            "inherited_tags": [each.to_json() for each in self.inherited_tags],
            "declared_type": said.type,
            **{key: getattr(said, key) for key in ("required", "unique", "min", "max")},
            "values": said.values and list(said.values),
            "references": said.references and ".".join(said.references),
            "from": said.derived_from and [".".join(each) for each in said.derived_from],
            "declared_at": said.place and str(said.place),
        }

    def __repr__(self) -> str:
        return f"<column {self.name!r}: {self.type or 'unknown'}>"


class Columns(list[EntryColumn]):
    """A list that also answers by name: `"price" in columns`, `columns["price"]`."""

    def __contains__(self, wanted: object) -> bool:
        return any(wanted in (each.name, each) for each in self)

    def __getitem__(self, at: Any) -> Any:
        return {each.name: each for each in self}[at] if isinstance(at, str) else super().__getitem__(at)


def columns_of(project: Project, store: Store, profiles: Mapping[str, Profile], dataset: Dataset) -> Columns:
    """In the data's order, followed by those that are only declared."""
    declared = {column.name: column for column in dataset.columns}
    found = _found(project, store, profiles, dataset)
    found |= {name: (None, None, "declaration") for name in declared if name not in found}
    tags = _inherited(project, store, profiles, dataset)
    columns = Columns()
    for name, (kind, nulls, known_from) in found.items():
        said = declared.get(name) or Column(name)
        kind = kind if known_from == "index" else said.type or kind
        columns.append(EntryColumn(name, kind, nulls, known_from, said, tuple(tags.get(name, ()))))
    return columns


def _found(
    project: Project, store: Store, profiles: Mapping[str, Profile], dataset: Dataset
) -> dict[str, tuple[str | None, int | None, Any]]:
    if profile := profiles.get(dataset.name):
        return {each.name: (each.type, each.nulls, "index") for each in profile.columns}
    producer = project.producer(dataset.name)
    if producer is None or producer.sql is None:
        return {}
    from catalog_core.lineage.columns import ColumnLineage

    given = ColumnLineage(project, profiles, store).columns(dataset.name)
    return {name: (kind, None, "query") for name, kind in given or ()}


def _inherited(
    project: Project, store: Store, profiles: Mapping[str, Profile], dataset: Dataset
) -> Mapping[str, Sequence[InheritedTag]]:
    if project.producer(dataset.name) is None and not any(each.derived_from for each in dataset.columns):
        return {}
    tags = inherited_tags(project, profiles, store)
    return tags.get(dataset.name) or tags.get(node_of(dataset.name)) or {}

"""How two declarations of a dataset, or of a transform, differ."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from catalog_core.model.dataset import Dataset
from catalog_core.model.transform import Transform
from catalog_core.sql.syntax import same_query

_STORAGE = (
    "type",
    "location",
    "keys",
    "members",
    "versioned",
    "load_args",
    "save_args",
    "fs_args",
    "options",
)
_ABOUT_DATASETS = ("description", "owner", "layer", "tags", "primary_key", "ignore")
_ABOUT_TRANSFORMS = ("name", "refresh", "description", "owner", "tags")
_AS_TYPED = {"location": "filepath", "credentials_name": "credentials"}


class Edit(NamedTuple):
    material: list[str]
    """The keys whose change may change the data."""
    other: list[str]

    @property
    def keys(self) -> list[str]:
        return [*self.material, *self.other]


def dataset_edit(old: Sequence[Dataset], new: Sequence[Dataset]) -> Edit:
    """Each side holds one dataset, or the several transcodings of one."""
    edit = Edit(_differing(old, new, (*_STORAGE, "credentials_name")), _differing(old, new, _ABOUT_DATASETS))
    for key in ("columns", "checks"):
        before, after = ([getattr(each, key) for each in side] for side in (old, new))
        if before != after and _unplaced(before) != _unplaced(after):
            edit.other.append(key)
    return edit


def transform_edit(old: Transform | None, new: Transform | None, edited_functions: Collection[str]) -> Edit:
    if old is None or new is None:
        return Edit([] if old is new else ["transform added" if new else "transform removed"], [])
    material = ["sql"] if has_other_query(old, new) else []
    if old.python != new.python or new.python in edited_functions:
        material.append("python")
    # Those of SQL are read off the query.
    edges = () if old.sql is not None and new.sql is not None else ("inputs", "outputs")
    material += _differing([old], [new], (*edges, "params", "credentials_name"))
    return Edit(material, [f"transform's {key}" for key in _differing([old], [new], _ABOUT_TRANSFORMS)])


def has_other_query(old: Transform, new: Transform) -> bool:
    if old.sql is None or new.sql is None:
        return old.sql != new.sql
    return not same_query(old.sql, new.sql)


def _differing(old: Sequence[object], new: Sequence[object], keys: Sequence[str]) -> list[str]:
    def values(side: Sequence[object], key: str) -> list[object]:
        return [getattr(each, key) for each in side]

    return [_AS_TYPED.get(key, key) for key in keys if values(old, key) != values(new, key)]


def _unplaced(declarations: list[Sequence[Any]]) -> list[dict[str, Any]]:
    return [{each.name: replace(each, place=None) for each in one} for one in declarations]

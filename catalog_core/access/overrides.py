"""Frames, paths and entries in place of datasets."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from catalog_core.access.kedro import own_entry
from catalog_core.access.located import TABLE_STORES, holds_tables
from catalog_core.config.lookup import find, from_entry
from catalog_core.formats.registry import format_for
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import error
from catalog_core.model.project import Project

_DOCUMENTATION = ("description", "owner", "layer", "tags", "columns", "primary_key", "checks", "ignore")


def apply(project: Project, overrides: Mapping[str, Any]) -> tuple[Project, dict[str, Any]]:
    """The project with paths and entries in place, and the values that stand for the other datasets."""
    moved, values = {}, {}
    for name, given in overrides.items():
        dataset = find(project, name)
        if _is_path(dataset, given):
            moved[name] = _overlaid(project, dataset, _entry_at(dataset, os.fspath(given)))
        elif _is_entry(dataset, given):
            moved[name] = _overlaid(project, dataset, given)
        elif hasattr(given, "read_next_batch"):
            message = f"a stream can be read only once, so it cannot stand for '{name}'"
            raise error("bad-argument", message, dataset=name, hint="give what its `read_all()` returns")
        else:
            values[name] = given
    if moved:
        # No cache of the real project may answer for this one, or be filled from it.
        fingerprint = f"{project.fingerprint} {[(name, each.location) for name, each in moved.items()]}"
        project = replace(project, datasets={**project.datasets, **moved}, fingerprint=fingerprint)
    return project, values


def _is_path(dataset: Dataset, given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and dataset.format != "memory"


def _is_entry(dataset: Dataset, given: Any) -> bool:
    """An object can be a mapping too, even one with a `type`, so for those it takes a `filepath` as well."""
    if not isinstance(given, dict):
        return False
    typed, placed = (isinstance(given.get(key), str) for key in ("type", "filepath"))
    if holds_tables(dataset) and dataset.format != "json":
        return typed or placed or isinstance(given.get("load_args"), Mapping)
    return placed and (typed or len(given) == 1)


def _entry_at(dataset: Dataset, path: str) -> dict[str, Any]:
    """A file of the same kind is read with the same options, and any other by its extension."""
    format = format_for(path)
    differs = format not in (None, "text", dataset.format) and dataset.format != "file"
    if differs or dataset.format in (*TABLE_STORES, "external"):
        return {"type": format or dataset.format, "filepath": path}
    return {"filepath": path}


def _overlaid(project: Project, dataset: Dataset, entry: Mapping[str, Any]) -> Dataset:
    """As in an environment: a `type` replaces how it is stored, and all else stays unless it is restated."""
    if "type" not in entry:
        own = own_entry(dataset)
        kept: dict[str, Any] = {"filepath": dataset.location, "load_args": dict(dataset.load_args)}
        if "filepath" not in entry:
            kept |= {"credentials": dict(dataset.credentials), "fs_args": dict(dataset.fs_args)}
            kept |= {"versioned": dataset.versioned}
        entry = {**own, **{key: each for key, each in kept.items() if each}, **entry}
    other = from_entry(project, dataset.name, entry)
    documented = {key: getattr(dataset, key) for key in _DOCUMENTATION if key not in entry}
    return replace(other, **documented, private=True)

"""From what somebody typed to the dataset that they mean."""

import os
from collections.abc import Mapping
from typing import Any

from catalog_core.config.factories import fits, from_factories
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.finding import error
from catalog_core.model.project import Project
from catalog_core.model.wording import did_you_mean, listed


def find(project: Project, name: str, *, any_transcoding: bool = False) -> Dataset:
    """The dataset with that name or filepath. With `any_transcoding`, `x` finds `x@pandas`."""
    name = os.fspath(name)
    if name in project.datasets:
        return project.datasets[name]
    transcoded = [each for each in project.datasets if node_of(each) == name]
    if transcoded and any_transcoding:
        return project.datasets[transcoded[0]]
    found = _at_path(project, name) if {".", "/", "\\"} & set(name) else []
    if len({node_of(each.name) if any_transcoding else each.name for each in found}) > 1:
        message = f"'{name}' is the file of {listed(each.name for each in found)}"
        raise error("unknown-name", message, hint="give the dataset's name")
    if dataset := found[0] if found else from_factories(project.factories, name):
        return dataset
    hint = f"did you mean {listed(transcoded, 'or')}?" if transcoded else did_you_mean(name, project.datasets)
    raise error("unknown-name", f"there is no dataset '{name}'", hint=hint)


def provides(project: Project, name: str) -> bool:
    """Whether the name is declared or fits a factory."""
    return name in project.datasets or any(fits(pattern, name) for pattern in project.factories)


def from_entry(project: Project, name: str, entry: Mapping[str, Any]) -> Dataset:
    """A dataset as if an environment had this entry for it. Relative paths start at the project's root."""
    from catalog_core.config.override import overridden

    return overridden(project, find(project, name), entry)


def _at_path(project: Project, typed: str) -> list[Dataset]:
    """By the path as declared, from the root or from the working directory; failing that, by its end."""
    path = typed.replace("\\", "/")
    full = (os.path.join(project.root, path), os.path.abspath(path))
    spellings = {path, *full, *(os.path.relpath(each, project.root).replace(os.sep, "/") for each in full)}
    stored = [each for each in project.datasets.values() if each.location]
    exact = [each for each in stored if each.filepath in (typed, path) or each.location in spellings]
    return exact or [each for each in stored if f"/{each.location}".endswith(f"/{path}")]

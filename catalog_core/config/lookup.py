"""From a name or a path to its dataset, also through Kedro's dataset factories."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any

from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.findings import Place, error
from catalog_core.model.partitioning import Partitioning
from catalog_core.model.project import Project
from catalog_core.util.disks import relative_path
from catalog_core.util.text import did_you_mean, listed

FIELD = re.compile(r"(?<!\$)\{(\w+)(?::([^{}]*))?\}")
_FITS = {"d": r"[-+]?[0-9]{1,100}", "w": r"\w+?", "l": "[a-z]+?"}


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
    hint = f"did you mean {listed(transcoded, 'or')}?" if transcoded else _hint(project, name)
    raise error("unknown-name", f"there is no dataset '{name}'", hint=hint)


def _hint(project: Project, name: str) -> str | None:
    """The name may be that of something else, or a selector of another tool's."""
    for each in project.transforms.values():
        if each.outputs and name in (each.name, each.sql_file):
            return f"that is the code that makes {listed(each.outputs)}"
    dataset, _, column = name.rpartition(".")
    kind, _, value = name.partition(":")
    if dataset in project.datasets:
        return f"for one column, use `catalog lineage {dataset} --column {column}`"
    if name.strip("+") in project.datasets:
        return f"a plus does not work here; use `catalog lineage {name.strip('+')} --direction both`"
    if kind in ("tag", "layer", "owner", "type") and value:
        return f"to select by {kind}, use `--{kind} {value}`"
    if kind == "state" and value:
        return "to select what changed, use `--changed GIT_REF`"
    if "*" in name:
        return f"to select by a pattern, use a regex: `--match '^{name.replace('*', '.*')}$'`"
    if any(name == each.layer for each in project.datasets.values()):
        return f"that is a layer; to select its datasets, use `--layer {name}`"
    if len(names := re.split(r"[\s,]+", name)) > 1 and all(each in project.datasets for each in names):
        return "give each name as an argument of its own"
    return did_you_mean(name, project.datasets)


def provides(project: Project, name: str) -> bool:
    """Whether the name is declared or fits a factory."""
    return name in project.datasets or any(fits(pattern, name) for pattern in project.factories)


def _at_path(project: Project, typed: str) -> list[Dataset]:
    """By the path as declared, from the root or from the working directory; failing that, by its end."""
    path = typed.replace("\\", "/")
    full = (os.path.join(project.root, path), os.path.abspath(path))
    spellings = {path, *full, *(relative_path(each, project.root).replace(os.sep, "/") for each in full)}
    stored = [each for each in project.datasets.values() if each.location]
    exact = [each for each in stored if each.filepath in (typed, path) or each.location in spellings]
    return exact or [each for each in stored if f"/{each.location}".endswith(f"/{path}")]


def is_pattern(name: str) -> bool:
    return "{" in name and FIELD.search(name) is not None


def by_precedence(patterns: Iterable[str]) -> list[str]:
    """Most literal characters first, then most placeholders, then by alphabet."""
    return sorted(patterns, key=lambda each: (-len(FIELD.sub("", each)), -each.count("{"), each))


def fits(pattern: str, name: str) -> bool:
    return _compiled(pattern)[0].fullmatch(name) is not None


def from_factories(factories: Mapping[str, Dataset], name: str) -> Dataset | None:
    for pattern in factories:
        regex, names = _compiled(pattern)
        if found := regex.fullmatch(name):
            texts = zip(names.items(), found.groups(), strict=True)
            values = {field: int(text) if spec == "d" else text for (field, spec), text in texts}
            made: Dataset = _filled(factories[pattern], values)
            return replace(made, name=name)
    return None


@cache
def _compiled(pattern: str) -> tuple[re.Pattern[str], dict[str, str]]:
    """Its regex, and each placeholder's format in the order of the groups."""
    names: dict[str, str] = {}
    regex, at = "", 0
    for found in FIELD.finditer(pattern):
        name, spec = found[1], (found[2] or "")[-1:]
        regex += re.escape(pattern[at : found.start()])
        regex += f"(?:\\{list(names).index(name) + 1})" if name in names else f"({_FITS.get(spec, '.+?')})"
        names.setdefault(name, spec)
        at = found.end()
    return re.compile(regex + re.escape(pattern[at:]), re.I | re.S), names


def _filled(value: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(value, str):
        return FIELD.sub(lambda found: _formatted(found, values), value)
    if isinstance(value, Mapping):
        return {key: _filled(each, values) for key, each in value.items()}
    if isinstance(value, list | tuple) and not isinstance(value, Place | Partitioning):
        return type(value)(_filled(each, values) for each in value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _filled(getattr(value, f.name), values) for f in fields(value)})
    return value


def _formatted(found: re.Match[str], values: Mapping[str, Any]) -> str:
    """Braces that the name does not have are left alone: they may be a collection's, or SQL's."""
    if found[1] not in values:
        return found[0]
    value, spec = values[found[1]], found[2] or ""
    return format(value, spec) if isinstance(value, int) and re.fullmatch(r"\d{1,2}d", spec) else str(value)

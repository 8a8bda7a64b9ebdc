"""Kedro's factories: a name with `{placeholders}` stands for every name that fits it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any

from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import Place

FIELD = re.compile(r"(?<!\$)\{(\w+)(?::([^{}]*))?\}")
_FITS = {"d": r"[-+]?[0-9]{1,100}", "w": r"\w+?", "l": "[a-z]+?"}


def is_pattern(name: str) -> bool:
    return "{" in name and FIELD.search(name) is not None


def in_order(patterns: Iterable[str]) -> list[str]:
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
    if isinstance(value, list | tuple) and not isinstance(value, Place):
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

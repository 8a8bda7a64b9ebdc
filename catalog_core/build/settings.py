"""Digests of what an entry says about reading, writing and checking its data. Prose is left out."""

from collections.abc import Mapping
from typing import Any

from catalog_core.model.dataset import Dataset
from catalog_core.model.profile import Profile
from catalog_core.model.transform import Transform
from catalog_core.store.digests import digest


def value_digest(value: Any) -> str:
    """Tells `1` from `"1"` and `1.0`, and a date from its text."""
    return digest(ascii(value).encode())


def params_of(transform: Transform) -> dict[str, str]:
    return {str(name): value_digest(value) for name, value in transform.params.items()}


def alike(dataset: Dataset, key: str | None) -> str | None:
    """Equal for all the keys that have no options of their own, so that one digest serves them."""
    return key if key is None or key in dataset.members else ""


def read_with(dataset: Dataset, key: str | None) -> str:
    """For one member, or for everything."""
    members = {name: _sorted(each.get("load_args", {})) for name, each in dataset.members.items() if not key}
    kind = dataset.type if dataset.loader == "kedro" else (dataset.format, dataset.loader)
    options = map(_sorted, (dataset.options_for(key), dataset.options, dataset.fs_args, members))
    return value_digest([kind, dataset.placeholder, *options])


def written_with(dataset: Dataset, key: str | None) -> str:
    """Some `load_args` carry over to writing, so they count too."""
    saving = _sorted(dataset.options_for(key, "save_args"))
    return value_digest([read_with(dataset, key), saving, declared_types(dataset), dataset.versioned])


def declared_types(dataset: Dataset) -> list[tuple[str, str]]:
    return sorted((column.name, column.type) for column in dataset.columns if column.type)


def types_of(profile: Profile | None) -> str:
    """All of a profile that steers reading, and none of its counts."""
    if profile is None:
        return ""
    columns = [(each.name, each.type, each.dayfirst, each.detail) for each in profile.columns]
    return digest([columns, profile.decimal, profile.written])


def contract_of(dataset: Dataset) -> str:
    columns = [
        (each.name, each.type, each.required, each.unique, each.min, each.max, each.values, each.references)
        for each in dataset.columns
    ]
    checks = [(each.name, each.sql, each.severity) for each in dataset.checks]
    return value_digest([columns, dataset.primary_key, checks])


def _sorted(options: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return sorted(options.items(), key=lambda each: str(each[0]))

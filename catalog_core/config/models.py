"""What `_catalog` gives SQL projects: models by folder, macros, and params for every query."""

import posixpath
from collections.abc import Iterator
from typing import Any

from catalog_core.config.environments import RawEntry, deep_merged
from catalog_core.config.files import ProjectFiles
from catalog_core.config.validation import Validator
from catalog_core.config.yaml.nodes import Map, is_null, real
from catalog_core.model.findings import CatalogError, Place
from catalog_core.model.project import Macro

_NAMED = ("filepath", "table_name")


def models(settings: Map, files: ProjectFiles, validator: Validator) -> dict[str, RawEntry]:
    """An entry for each .sql file, with the defaults of its folders. The deeper one overrides."""
    if not isinstance(given := settings.get("models"), Map):
        return {}
    folders = {_normal(each): each for each in given if isinstance(given[each], Map) or is_null(given[each])}
    macros = {path for _, found in _macro_files(settings, files) for path in found}
    paths: set[str] = set()
    for folder, key in folders.items():
        paths.update(found := files.matching(posixpath.normpath(f"{folder}/**/*.sql")))
        if not found:
            hint = "the path starts at the project's root"
            validator.report(
                "bad-sql-file", f"there are no .sql files in '{key}'", given.key_place(key), hint, "warning"
            )
    entries: dict[str, RawEntry] = {}
    for path in sorted(paths - macros):
        name, keys = posixpath.basename(path).removesuffix(".sql"), Map.of()
        keys["type"] = "parquet"
        for folder in sorted(
            (each for each in folders if each == "." or path.startswith(f"{each}/")), key=len
        ):
            keys = deep_merged(keys, own if isinstance(own := given[folders[folder]], Map) else Map.of())
        keys.update({key: _with_name(keys[key], name) for key in _NAMED if key in keys}, sql_file=path)
        if (first := entries.setdefault(name, RawEntry(keys, Place(path, 1, 1)))).keys is not keys:
            message = f"two models are named '{name}': {first.keys['sql_file']} and {path}"
            validator.report("duplicate-key", message, Place(path, 1, 1), "rename one of the files")
    return entries


def macros(settings: Map, files: ProjectFiles, validator: Validator) -> tuple[Macro, ...]:
    found: dict[tuple[str, bool, int, str], Macro] = {}
    for pattern, paths in _macro_files(settings, files):
        if not paths:
            message = f"no file matches '{pattern}'"
            validator.report(
                "bad-sql-file", message, settings.value_place("macros", pattern), severity="warning"
            )
        for path in paths:
            for each in _read(path, files, validator):
                kinds = str([kind for _, kind, _ in each.parameters])
                if (
                    first := found.setdefault(
                        (each.name.lower(), each.is_table, len(each.parameters), kinds), each
                    )
                ) != each:
                    message = (
                        f"the macro '{each.name}' is defined twice; the first is in {first.spans[0].file}"
                    )
                    validator.report("duplicate-key", message, Place(path, each.spans[0].line))
    return tuple(found.values())


def _read(path: str, files: ProjectFiles, validator: Validator) -> list[Macro]:
    from catalog_core.sql.macros import read_macros
    from catalog_core.sql.text import SqlText

    try:
        return list(read_macros(SqlText.at(files.read_sql(path), Place(path, 1, 1))))
    except CatalogError as failure:
        validator.findings += failure.findings
        return []


def _macro_files(settings: Map, files: ProjectFiles) -> Iterator[tuple[str, list[str]]]:
    given = settings.get("macros")
    for each in given if isinstance(given, list) else [given]:
        if isinstance(each, str) and not is_null(each):
            pattern = _normal(each)
            yield each, files.matching(pattern) or files.matching(f"{pattern}/**/*.sql")


def _normal(path: str) -> str:
    return posixpath.normpath(real(path).replace("\\", "/"))


def _with_name(value: Any, name: str) -> Any:
    return value.replace("{name}", name) if isinstance(value, str) and "{name}" in value else value

"""The schema of a dataset of each type, and of the whole file as editors use it."""

from functools import cache
from typing import Any

from catalog_core.config import kedro
from catalog_core.config.definitions import (
    CODE,
    CREDENTIALS,
    DOCUMENTATION,
    FUNCTION,
    KEDRO,
    NAME,
    PATH,
    SETTINGS,
    TRANSFORM,
    Schema,
    flag,
    named,
    record,
    text,
    texts,
)
from catalog_core.formats.registry import format_names, get_format

_TYPE = text("How it is stored: one of our types, or a Kedro class.", format=NAME)
_FILEPATH = text("A path from the project's root, or a URL.", format=PATH, minLength=1)
_TABLE_NAME = text("The table, with its schema or namespace before a dot.", format=NAME, minLength=1)
_SCHEMA = text("The database schema.", format=NAME)
_LOAD, _SAVE = "Options for reading.", "Options for writing."
_REACH = {"credentials": CREDENTIALS, "fs_args": named("Options for the fsspec file system.")}
_COMMON = {
    "type": _TYPE,
    **DOCUMENTATION,
    **CODE,
    "metadata": named("Free notes. Our keys may stand here too, where Kedro ignores them."),
}


def _files(load: Schema, save: Schema) -> Schema:
    options = {"load_args": load, "save_args": save}
    keys = texts("A collection's keys, or the function that gives them.") | FUNCTION
    return {
        "filepath": _FILEPATH,
        **options,
        "keys": keys,
        "members": named(
            "What differs for one key of a collection.", record("One member's options.", options)
        ),
        "versioned": flag("Keep each version in a folder of its own, as Kedro does."),
        **_REACH,
    }


def _options(load: Schema, save: Schema) -> Schema:
    return {"load_args": record(_LOAD, load), "save_args": record(_SAVE, save)}


def _whole(description: str) -> Schema:
    return {"type": "integer", "description": description}


_NOT_FILES: dict[str, Schema] = {
    "memory": {},
    "external": {"filepath": text("Where it lives, for people to read.", format=PATH)},
    "table": {
        "table_name": _TABLE_NAME,
        "con": text("The database's URL, if it holds no secret."),
        "credentials": CREDENTIALS,
        **_options(
            {"schema": _SCHEMA, "columns": {**texts("The only columns to read."), "type": "array"}},
            {"schema": _SCHEMA, "if_exists": {"enum": ["replace", "fail"]}},
        ),
    },
    "delta": {
        "filepath": _FILEPATH,
        **_REACH,
        **_options(
            {"version": _whole("The version to read.")},
            {
                "partition_by": {**texts("The columns to partition by."), "type": "array"},
                "mode": {"enum": ["overwrite", "error"]},
            },
        ),
    },
    "iceberg": {
        "table_name": _TABLE_NAME,
        "catalog": {"type": ["string", "object"], "description": "The Iceberg catalog's name or properties."},
        "catalog_name": text("The Iceberg catalog's name.", format=NAME),
        "credentials": CREDENTIALS,
        **_options({"snapshot_id": _whole("The snapshot to read.")}, {}),
    },
}
NOT_FILES = tuple(_NOT_FILES)

_INNER = {
    "type": ["object", "string"],
    "description": "The dataset that this one wraps.",
    "properties": {"type": _TYPE, "filepath": _FILEPATH},
    "format": KEDRO,
}
CLASS: Schema = {
    "type": "object",
    "description": "A Kedro class. Keys that are not ours go to its constructor.",
    "format": KEDRO,
    "properties": {
        **_COMMON,
        **_files(named(_LOAD) | {"format": KEDRO}, named(_SAVE) | {"format": KEDRO}),
        "path": text("A partitioned dataset's folder.", format=PATH),
        "filename_suffix": text("How the names of a partitioned dataset's files end.", format=PATH),
        "file_format": text("The format of the files.", format=NAME),
        "table_name": _TABLE_NAME,
        "dataset": _INNER,
        "data_set": _INNER,
    },
}


@cache
def dataset_schema(type: str) -> Schema:
    """For one of our types or an installed format."""
    own = _NOT_FILES.get(type)
    if own is None:
        format = get_format(type)
        own = _files(record(_LOAD, dict(format.load_options)), record(_SAVE, dict(format.save_options)))
    required = ["table_name"] if "table_name" in own else []
    return record(f"A dataset of type {type}.", {**_COMMON, **own}, *required)


def json_schema() -> Schema:
    """For the whole file, with the installed formats. An override has no `type`, so none is required."""
    ours = [*format_names(), *NOT_FILES]
    shared = {key: {"$ref": f"#/$defs/{key}"} for key in _COMMON}
    types = [{"enum": [*ours, *kedro.CLASSES]}, {"type": "string", "pattern": "[A-Z.{]"}]

    def linked(schema: Schema) -> Schema:
        return {**_for_editors(schema), "properties": _for_editors(schema)["properties"] | shared}

    def when(name: str) -> Schema:
        chosen = {"properties": {"type": {"const": name}}, "required": ["type"]}
        return {"if": chosen, "then": linked(dataset_schema(name))}

    # A class may give one of our keys a meaning of its own, so only our own types are held to them.
    offered = {key: {"description": each["description"]} for key, each in CLASS["properties"].items()}
    dataset = {
        "type": "object",
        "properties": offered | {"type": shared["type"]},
        "allOf": [*map(when, ours)],
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "catalog-core catalog file",
        "type": ["object", "null"],
        "properties": {
            "transforms": _for_editors(named("The steps between datasets, by name.", TRANSFORM)),
            "_catalog": _for_editors(SETTINGS),
        },
        "patternProperties": {"^_": {"description": "A template or variable."}},
        "additionalProperties": {"if": _VARIABLE, "else": dataset},
        "$defs": {key: _for_editors(each) for key, each in _COMMON.items()}
        | {"type": {"description": _TYPE["description"], "anyOf": types}},
    }


_VARIABLE = {"type": "string", "pattern": r"\$\{"}


def _for_editors(schema: Any) -> Any:
    """Editors see `010` and `no` already typed and variables not filled in, and must accept both."""
    if not isinstance(schema, dict):
        return schema
    made = {key: each for key, each in schema.items() if key != "format"}
    for key in made.keys() & {"items", "additionalProperties", "then"}:
        made[key] = _for_editors(made[key])
    if "properties" in made:
        made["properties"] = {key: _for_editors(each) for key, each in made["properties"].items()}
    kinds = [made["type"]] if isinstance(made.get("type"), str) else made.get("type", [])
    if "enum" in made:
        made["anyOf"] = [{"enum": made.pop("enum")}, _VARIABLE]
    elif "string" in kinds:
        scalars = [] if "object" in kinds or "pattern" in made else ["number", "boolean"]
        made["type"] = list(dict.fromkeys([*kinds, *scalars, "null"]))
        if "pattern" in made:
            made["pattern"] += f"|{_VARIABLE['pattern']}"
    elif kinds:
        made |= {"type": list(dict.fromkeys([*kinds, "string", "null"])), "pattern": _VARIABLE["pattern"]}
    return made

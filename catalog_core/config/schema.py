"""The schema of a dataset of each type."""

from functools import cache

from catalog_core.config.definitions import (
    CODE,
    CREDENTIALS,
    DOCUMENTATION,
    FUNCTION,
    KEDRO,
    NAME,
    PATH,
    Schema,
    flag,
    named,
    record,
    text,
    texts,
)
from catalog_core.formats.registry import get_format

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

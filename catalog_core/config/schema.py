"""The keys that a catalog file may have, as JSON Schema."""

from functools import cache
from typing import Any

from catalog_core.formats.registry import get_format
from catalog_core.model.types import TYPES

Schema = dict[str, Any]
# Three formats of our own. A path or a name is never secret; in a `kedro` value YAML 1.1 decides types.
PATH, NAME, KEDRO = "path", "name", "kedro"
ROW = "row"
"""A fourth: the cells of a test's row stay as typed, until the types of their columns are known."""
FUNCTION = {"pattern": r"^[^\s:/\\]+:[^\s:()]+$", "examples": ["package.module:function"], "format": NAME}
_COLUMN_OF = {"pattern": r"^.+\..+$", "examples": ["dataset.column"], "format": NAME}
_COLUMN_TYPE = {"enum": [each for each in TYPES if each != "empty"], "description": "The column's type."}
_BOUND = {"type": ["number", "string"]}
CREDENTIALS = {"type": ["string", "object"], "description": "The name of an entry of credentials.yml."}
LANGUAGES = ("sql", "sql_file", "python", "cmd")
_LOAD, _SAVE = "Options for reading.", "Options for writing."


def text(description: str, **more: Any) -> Schema:
    return {"type": "string", "description": description, **more}


def texts(description: str, **each: Any) -> Schema:
    """A list, or its only item."""
    return {
        "type": ["array", "string"],
        "description": description,
        "items": {"type": "string", **each},
        **each,
    }


def _datasets(description: str) -> Schema:
    """One name, a list, or a mapping to names."""
    names = texts(description, format=NAME)
    return names | {"type": ["array", "string", "object"], "additionalProperties": names["items"]}


def flag(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def record(description: str, properties: Schema, *required: str) -> Schema:
    closed = {"type": "object", "description": description, "properties": properties}
    return closed | {"additionalProperties": False} | ({"required": list(required)} if required else {})


def named(description: str, each: Schema | bool = True) -> Schema:
    return {"type": "object", "description": description, "additionalProperties": each}


_SEVERITY = {"enum": ["error", "warning", "note"], "description": "How much a failure matters."}
_AGE = {"pattern": r"^[0-9]{1,9}(\.[0-9]+)? ?[smhdw]$", "examples": ["30m", "12h", "1d"]}
ABOUT = {
    "description": text("What it is, in a sentence or two."),
    "owner": text("Who answers for it."),
    "tags": texts("Words to find and select it by."),
}
COLUMN = record(
    "What is said of a column and what must hold for it, or just its type.",
    {
        "type": _COLUMN_TYPE,
        "description": text("What the column means."),
        "tags": texts("Words to find it by. Columns computed from it inherit them."),
        "required": flag("No value may be null."),
        "unique": flag("No value may occur twice."),
        "min": {**_BOUND, "description": "The least value allowed."},
        "max": {**_BOUND, "description": "The greatest value allowed."},
        "values": {"type": "array", "items": {"type": "string"}, "description": "The only values allowed."},
        "references": text("The column in which each value must be found.", **_COLUMN_OF),
        "severity": _SEVERITY,
        "from": texts("The columns that it is computed from, where Python makes it.", **_COLUMN_OF),
    },
) | {"type": ["object", "string"], "if": {"type": "string"}, "then": _COLUMN_TYPE}
CHECK = record(
    "A query that fails for each row it returns.",
    {
        "sql": text("The query, over datasets by name."),
        "severity": _SEVERITY,
        "description": text("What the check is for."),
    },
    "sql",
) | {"type": ["object", "string"]}
_FIXTURE = {
    "type": ["array", "string"],
    "description": "Rows, or the path of a file from the project's root.",
    "items": {"type": "object", "format": ROW},
    "format": PATH,
}
UNIT_TEST = record(
    "What the dataset must hold when it is made from the given rows.",
    {
        "description": text("What the test is for."),
        "given": named("What stands in for upstream datasets, by name.", _FIXTURE),
        "expect": _FIXTURE,
        "params": named("Values in place of the params of the steps that run."),
        "now": text("What the clock shows, such as 2026-01-31 or 2026-01-31T08:00:00Z."),
        "key": named("The partitions to make: a key, or values by placeholder.", {"type": "string"})
        | {"type": ["string", "object"]},
        "tolerance": {"type": "number", "minimum": 0, "description": "How far apart equal floats may be."},
        "ordered": flag("Whether the rows must come in the order of `expect`."),
    },
    "expect",
)
DOCUMENTATION = {
    **ABOUT,
    "layer": text("Its stage in the pipeline, such as raw or mart."),
    "columns": named("Documentation and contracts, by column.", COLUMN),
    "primary_key": texts("The columns that identify a row."),
    "checks": named("Queries that must return no rows, by name.", CHECK),
    "tests": named("Unit tests of the code that makes it, by name.", UNIT_TEST),
    "freshness": record(
        "How long it may go without new data.",
        {
            "column": text("A date or time in its rows. Without one, the time of its newest file counts."),
            "warn_after": text("The age at which `check` warns.", **_AGE),
            "error_after": text("The age at which `check` fails.", **_AGE),
        },
    ),
    "ignore": texts("Rules not to report for this dataset."),
}
CODE = {
    "sql": text("One DuckDB query, in which datasets are tables and params are $name."),
    "sql_file": text("A file in the project that holds the query.", format=PATH, minLength=1),
    "python": text("The function that computes it.", **FUNCTION),
    "cmd": texts("A command, as a line or a list of words. Braces name its datasets, params and keys."),
    "deps": texts("More files that count as its code: paths, folders or globs.", format=PATH, minLength=1),
    "inputs": _datasets("The datasets that it reads: in the order of the function's parameters, or by name."),
    "call": {"enum": ["kedro"], "description": "Give the function its data as Kedro would."},
    "params": named("Values for the query or the function, by name."),
    "window": named(
        "By input, how many keys a step gets: its own and those before it.",
        {"type": "integer", "minimum": 1, "maximum": 100_000},
    ),
    "refresh": text(
        "How often to run it even though nothing changed.",
        pattern=r"^(always|never|[0-9]{1,9}(\.[0-9]+)? ?[smhdw])$",
        examples=["always", "never", "30m", "6h", "1d"],
    ),
}
WRITING = {
    "write": {
        "enum": ["replace", "merge", "append", "history"],
        "description": "What a write does with the old rows.",
    },
    "cursor": text("The column whose greatest value the next step gets as $cursor.", minLength=1),
    "track": texts("The columns that make a new version in a history; all if not given."),
}
TRANSFORM = record(
    "A step from some datasets to others. With no code it only records lineage.",
    {
        **CODE,
        "outputs": _datasets("The datasets that it writes: in order, or by their keys in the result."),
        "credentials": CREDENTIALS,
        **ABOUT,
    },
)
SETTINGS = record(
    "Settings for the whole catalog.",
    {
        "data_root": text("Where relative filepaths start.", format=PATH),
        "output_root": text("Where the relative filepaths of built datasets start.", format=PATH),
        "cache": text("A folder or URL where builds share their outputs.", format=PATH),
        "models": named(
            "Folders in which each .sql file is a dataset, with the keys that those get.",
            {"type": ["object", "null"]},
        ),
        "macros": texts("Files of DuckDB's CREATE MACRO statements, or globs.", format=PATH),
        "params": named("Values for any query, by name."),
        "extends": text("The environment that this one inherits from.", format=NAME),
        "ignore": texts("Rules not to report."),
        "index_counts": flag("Whether the committed index has counts of rows, nulls and partitions."),
    },
)

_TYPE = text("How it is stored: one of our types, or a Kedro class.", format=NAME)
_FILEPATH = text("A path from the project's root, or a URL.", format=PATH, minLength=1)
_TABLE_NAME = text("The table, with its schema or namespace before a dot.", format=NAME, minLength=1)
_SCHEMA = text("The database schema.", format=NAME)
_REACH = {"credentials": CREDENTIALS, "fs_args": named("Options for the fsspec file system.")}
_COMMON = {
    "type": _TYPE,
    **DOCUMENTATION,
    **CODE,
    **WRITING,
    "metadata": named("Free notes. Our keys may stand here too, where Kedro ignores them."),
}

_KEY_VALUES = record(
    "A placeholder's values, or a range of days or months.",
    {
        end: text(
            f"The {which} day or month.",
            pattern=r"^([0-9]{4}-[0-9]{2}(-[0-9]{2})?|today|yesterday)$",
            examples=["2026-01-31", "2026-01", "today", "yesterday"],
        )
        for end, which in (("from", "first"), ("to", "last"))
    },
    "from",
    "to",
) | {"type": ["array", "object", "string"], "items": {"type": "string"}}


def _files(load: Schema, save: Schema) -> Schema:
    options = {"load_args": load, "save_args": save}
    keys = texts("A collection's keys, values by placeholder, or the function that gives keys.") | FUNCTION
    keys |= {"type": ["array", "string", "object"], "additionalProperties": _KEY_VALUES}
    return {
        "filepath": _FILEPATH,
        **options,
        "keys": keys,
        "members": named(
            "What differs for one key of a collection.", record("One partition's options.", options)
        ),
        "retain": flag("Whether a built partition is kept when its source is gone."),
        "versioned": flag("Keep each version in a folder of its own, as Kedro does."),
        **_REACH,
    }


def _options(load: Schema, save: Schema) -> Schema:
    return {"load_args": record(_LOAD, load), "save_args": record(_SAVE, save)}


def _whole(description: str) -> Schema:
    return {"type": "integer", "description": description}


_NOT_FILES: dict[str, Schema] = {
    "memory": {},
    "view": {},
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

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
_COLUMN_TYPE = {"enum": [each for each in TYPES if each != "empty"], "description": "The type to read it as."}
_BOUND = {"type": ["number", "string"]}
CREDENTIALS = {"type": ["string", "object"], "description": "An entry of credentials.yml, by name or inline."}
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


_SEVERITY = {"enum": ["error", "warning", "note"], "description": "Only an error, the default, fails."}
_AGE = {"pattern": r"^[0-9]{1,9}(\.[0-9]+)? ?[smhdw]$", "examples": ["30m", "12h", "1d"]}
ABOUT = {
    "description": text("What it is, in Markdown."),
    "owner": text("Whom to tell about changes."),
    "tags": texts("Labels for search and selection."),
}
COLUMN = record(
    "A column's description and rules, or just its type.",
    {
        "type": _COLUMN_TYPE,
        "description": text("What the column means."),
        "tags": texts("Labels, which derived columns inherit."),
        "required": flag("No value may be null."),
        "unique": flag("No value may occur twice."),
        "min": {**_BOUND, "description": "The smallest value allowed."},
        "max": {**_BOUND, "description": "The largest value allowed."},
        "values": {"type": "array", "items": {"type": "string"}, "description": "The only values allowed."},
        "references": text("The dataset.column in which each value must occur.", **_COLUMN_OF),
        "severity": _SEVERITY,
        "from": texts("Each dataset.column that Python computes it from.", **_COLUMN_OF),
    },
) | {"type": ["object", "string"], "if": {"type": "string"}, "then": _COLUMN_TYPE}
CHECK = record(
    "A query that must return no rows.",
    {
        "sql": text("The query."),
        "severity": _SEVERITY,
        "description": text("What the check is for."),
    },
    "sql",
) | {"type": ["object", "string"]}
_FIXTURE = {
    "type": ["array", "string"],
    "description": "A list of rows, or the path of a file.",
    "items": {"type": "object", "format": ROW},
    "format": PATH,
}
UNIT_TEST = record(
    "The result to expect from some given rows.",
    {
        "description": text("What the test is for."),
        "given": named("Rows or a file for each upstream dataset.", _FIXTURE),
        "expect": _FIXTURE,
        "params": named("Overrides for the steps' params."),
        "now": text("The time, as with --now."),
        "key": named("The partitions to make: a key, or values by placeholder.", {"type": "string"})
        | {"type": ["string", "object"]},
        "tolerance": {
            "type": "number",
            "minimum": 0,
            "description": "How far floats or decimals may differ.",
        },
        "ordered": flag("Whether row order counts."),
    },
    "expect",
)
DOCUMENTATION = {
    **ABOUT,
    "layer": text("Its stage in the pipeline, such as raw or mart."),
    "columns": named("Documentation and contracts, by column.", COLUMN),
    "primary_key": texts("The columns that identify a row."),
    "checks": named("Test queries, by name.", CHECK),
    "tests": named("Unit tests, by name.", UNIT_TEST),
    "freshness": record(
        "How long it may go without new data.",
        {
            "column": text("A date or time column. Default: the newest file's time."),
            "warn_after": text("The age at which `check` warns, such as 12h.", **_AGE),
            "error_after": text("The age at which `check` fails.", **_AGE),
        },
    ),
    "ignore": texts("Rules not to report for this dataset."),
}
CODE = {
    "sql": text("One DuckDB query. Its inputs are the datasets that it names."),
    "sql_file": text("A file in the project that holds the query.", format=PATH, minLength=1),
    "python": text("A function, as module:function.", **FUNCTION),
    "cmd": texts("A command, as a line or a list of words."),
    "deps": texts("More files that count as its code: paths, folders or globs.", format=PATH, minLength=1),
    "inputs": _datasets("A list of datasets, or a mapping by parameter, where $1 is the first."),
    "call": {"enum": ["kedro"], "description": "Pass data as Kedro does."},
    "params": named("Values for $name in SQL, or keywords in Python."),
    "window": named(
        "For each input, how many partitions a step reads, ending at its own.",
        {"type": "integer", "minimum": 1, "maximum": 100_000},
    ),
    "refresh": text(
        "When to rerun with no change: always, never, or an interval such as 6h.",
        pattern=r"^(always|never|[0-9]{1,9}(\.[0-9]+)? ?[smhdw])$",
        examples=["always", "never", "30m", "6h", "1d"],
    ),
}
WRITING = {
    "write": {
        "enum": ["replace", "merge", "append", "history"],
        "description": "What happens to the old rows.",
    },
    "cursor": text("The column whose largest value is the next run's $cursor.", minLength=1),
    "track": texts("The columns whose changes a history records. Default: all."),
}
TRANSFORM = record(
    "Makes datasets from others. Without code, it only records lineage.",
    {
        **CODE,
        "outputs": _datasets("A list of datasets, or a mapping by the keys of the returned dict."),
        "credentials": CREDENTIALS,
        **ABOUT,
    },
)
SETTINGS = record(
    "Settings for the whole catalog.",
    {
        "data_root": text("The folder or URL where relative filepaths start.", format=PATH),
        "output_root": text("The same as data_root, for built datasets only.", format=PATH),
        "cache": text("The folder or URL of the shared cache.", format=PATH),
        "models": named(
            "Folders of .sql files, each with default keys for its datasets.",
            {"type": ["object", "null"]},
        ),
        "macros": texts("Files or globs with CREATE MACRO statements.", format=PATH),
        "params": named("Values for any query, by name."),
        "extends": text("The environment that this one inherits from.", format=NAME),
        "ignore": texts("Rules not to report."),
        "index_counts": flag("Whether the committed index has counts of rows, nulls and partitions."),
    },
)

_TYPE = text("How it is stored: a built-in type, a plug-in or a Kedro class.", format=NAME)
_FILEPATH = text("A path from the project's root, or a URL.", format=PATH, minLength=1)
_TABLE_NAME = text("The table, with its schema or namespace before a dot.", format=NAME, minLength=1)
_SCHEMA = text("The database schema.", format=NAME)
_REACH = {"credentials": CREDENTIALS, "fs_args": named("Options for the fsspec file system.")}
_COMMON = {
    "type": _TYPE,
    **DOCUMENTATION,
    **CODE,
    **WRITING,
    "metadata": named("Free notes. In a Kedro project, put catalog-core's keys here."),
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
    keys = texts("The partitions: a list, values by placeholder, or a module:function.") | FUNCTION
    keys |= {"type": ["array", "string", "object"], "additionalProperties": _KEY_VALUES}
    return {
        "filepath": _FILEPATH,
        **options,
        "keys": keys,
        "members": named(
            "load_args and save_args for single partitions, by key.",
            record("One partition's options.", options),
        ),
        "retain": flag("Whether a built partition outlives its source."),
        "versioned": flag("Keep every write, in Kedro's layout."),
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
            {
                "schema": _SCHEMA,
                "if_exists": {"enum": ["replace", "fail"], "description": "Default: replace."},
            },
        ),
    },
    "delta": {
        "filepath": _FILEPATH,
        **_REACH,
        **_options(
            {"version": _whole("The version to read.")},
            {
                "partition_by": {**texts("The columns to partition by."), "type": "array"},
                "mode": {"enum": ["overwrite", "error"], "description": "Default: overwrite."},
            },
        ),
    },
    "iceberg": {
        "table_name": _TABLE_NAME,
        "catalog": {
            "type": ["string", "object"],
            "description": "pyiceberg's properties, or a name in .pyiceberg.yaml.",
        },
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

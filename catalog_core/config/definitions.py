"""The JSON Schema of each part of the catalog file, apart from how a dataset is stored."""

from typing import Any

from catalog_core.model.profile import TYPES

Schema = dict[str, Any]

# Three formats of our own. A path or a name is never secret; in a `kedro` value YAML 1.1 decides types.
PATH, NAME, KEDRO = "path", "name", "kedro"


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


def flag(description: str) -> Schema:
    return {"type": "boolean", "description": description}


def record(description: str, properties: Schema, *required: str) -> Schema:
    closed = {"type": "object", "description": description, "properties": properties}
    return closed | {"additionalProperties": False} | ({"required": list(required)} if required else {})


def named(description: str, each: Schema | bool = True) -> Schema:
    return {"type": "object", "description": description, "additionalProperties": each}


FUNCTION = {"pattern": r"^[^\s:/\\]+:[^\s:()]+$", "examples": ["package.module:function"], "format": NAME}
_COLUMN_OF = {"pattern": r"^.+\..+$", "examples": ["dataset.column"], "format": NAME}
_COLUMN_TYPE = {"enum": [each for each in TYPES if each != "empty"], "description": "The column's type."}
_BOUND = {"type": ["number", "string"]}

CREDENTIALS = {"type": ["string", "object"], "description": "The name of an entry of credentials.yml."}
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
        "from": texts("The columns that it is computed from, where Python makes it.", **_COLUMN_OF),
    },
) | {"type": ["object", "string"], "if": {"type": "string"}, "then": _COLUMN_TYPE}
CHECK = record(
    "A query that fails for each row it returns.",
    {
        "sql": text("The query, over datasets by name."),
        "severity": {"enum": ["error", "warning", "note"], "description": "How much a failure matters."},
        "description": text("What the check is for."),
    },
    "sql",
) | {"type": ["object", "string"]}
DOCUMENTATION = {
    **ABOUT,
    "layer": text("Its stage in the pipeline, such as raw or mart."),
    "columns": named("Documentation and contracts, by column.", COLUMN),
    "primary_key": texts("The columns that identify a row."),
    "checks": named("Queries that must return no rows, by name.", CHECK),
    "ignore": texts("Rules not to report for this dataset."),
}
LANGUAGES = ("sql", "sql_file", "python")
CODE = {
    "sql": text("One DuckDB query, in which datasets are tables and params are $name."),
    "sql_file": text("A file in the project that holds the query.", format=PATH, minLength=1),
    "python": text("The function that computes it.", **FUNCTION),
    "inputs": texts("The datasets that it reads, in the order of the function's parameters.", format=NAME),
    "params": named("Values for the query or the function, by name."),
    "refresh": text(
        "How often to run it even though nothing changed.",
        pattern=r"^(always|[0-9]{1,9}(\.[0-9]+)? ?[smhdw])$",
        examples=["always", "30m", "6h", "1d"],
    ),
}
TRANSFORM = record(
    "A step from some datasets to others. With no code it only records lineage.",
    {
        **CODE,
        "outputs": texts("The datasets that it writes.", format=NAME),
        "credentials": CREDENTIALS,
        **ABOUT,
    },
)
SETTINGS = record(
    "Settings for the whole catalog.",
    {
        "data_root": text("Where relative filepaths start.", format=PATH),
        "output_root": text("Where the relative filepaths of built datasets start.", format=PATH),
        "extends": text("The environment that this one lies over.", format=NAME),
        "ignore": texts("Rules not to report."),
    },
)

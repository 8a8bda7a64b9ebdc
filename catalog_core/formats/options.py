"""Schemas of the options that several formats share. They carry pandas' names."""

from typing import Any

from catalog_core.formats.registry import COMPRESSIONS


def option(kind: str | list[str], description: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": description, **more}


def character(description: str) -> dict[str, Any]:
    return option("string", description, minLength=1, maxLength=1)


TEXT = {
    "encoding": option("string", "Such as cp1252 or utf-16. Default: UTF-8."),
    "compression": {
        "enum": ["infer", *COMPRESSIONS.values(), None],
        "description": "Default: by the extension.",
    },
}
LAYOUT = {
    "header": option(
        ["integer", "null", "string", "array"],
        "The header's row from 0, a list of rows, or null for none.",
        items={"type": "integer", "minimum": 0},
        minItems=1,
        minimum=0,
        pattern="^infer$",
    ),
    "names": option(
        "array", "Column names. With `header: 0` they replace the file's.", items={"type": "string"}
    ),
    "skiprows": option("integer", "How many lines to skip at the top, or a list of lines from 0.", minimum=0)
    | {"type": ["integer", "array"], "items": {"type": "integer", "minimum": 0}},
    "skipfooter": option("integer", "How many lines to skip at the end.", minimum=0),
    "totals": {
        "enum": ["drop", "keep"],
        "description": "What to do with a last row of totals. Default: drop.",
    },
}
VALUES = {
    "dayfirst": option("boolean", "Whether 03/04/2024 is the 3rd of April."),
    "date_format": option(
        ["string", "object"],
        "A strptime format, or one for each column.",
        additionalProperties={"type": "string"},
    ),
    "decimal": {"enum": [".", ","], "description": "The decimal mark."},
    "thousands": {
        "enum": [",", ".", " ", "'", "\xa0", "\u202f"],
        "description": "The thousands separator.",
    },
    "na_values": option(
        ["array", "string", "object"],
        "More values that mean null, for all columns or by column.",
        items={"type": "string"},
        additionalProperties={"type": ["array", "string"], "items": {"type": "string"}},
    ),
}

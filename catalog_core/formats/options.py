"""Schemas of the options that several formats share. They carry pandas' names."""

from typing import Any

from catalog_core.formats.registry import COMPRESSIONS


def option(kind: str | list[str], description: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": description, **more}


def character(description: str) -> dict[str, Any]:
    return option("string", description, minLength=1, maxLength=1)


TEXT = {
    "encoding": option("string", "The file's encoding, such as cp1252 or utf-16. UTF-8 if not given."),
    "compression": {
        "enum": ["infer", *COMPRESSIONS.values(), None],
        "description": "How the file is compressed. By its extension if not given.",
    },
}
LAYOUT = {
    "header": option(
        ["integer", "null", "string", "array"],
        "The row of the names, from 0, or a list of such rows; null for none.",
        items={"type": "integer", "minimum": 0},
        minItems=1,
        minimum=0,
        pattern="^infer$",
    ),
    "names": option("array", "Column names, for a file with no header.", items={"type": "string"}),
    "skiprows": option("integer", "How many lines to skip at the top; or a list of lines, from 0.", minimum=0)
    | {"type": ["integer", "array"], "items": {"type": "integer", "minimum": 0}},
    "skipfooter": option("integer", "How many lines to skip at the end.", minimum=0),
    "totals": {
        "enum": ["drop", "keep"],
        "description": "Whether a last row that is the total of those above it is left out, as is usual.",
    },
}
VALUES = {
    "dayfirst": option("boolean", "Whether 03/04/2024 is the 3rd of April."),
    "date_format": option(
        ["string", "object"],
        "A strptime format for dates in another format; or one for each column.",
        additionalProperties={"type": "string"},
    ),
    "decimal": {"enum": [".", ","], "description": "The decimal mark."},
    "thousands": {
        "enum": [",", ".", " ", "'", "\xa0", "\u202f"],
        "description": "The mark between thousands.",
    },
    "na_values": option(
        ["array", "string", "object"],
        "More values that mean null; or those of each column.",
        items={"type": "string"},
        additionalProperties={"type": ["array", "string"], "items": {"type": "string"}},
    ),
}

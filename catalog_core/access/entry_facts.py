"""An entry as lines and cells of text, for a terminal and a notebook alike."""

import json
from typing import Any, NamedTuple

from catalog_core.access.entry import Entry, Neighbour
from catalog_core.access.entry_columns import EntryColumn
from catalog_core.lineage.tags import InheritedTag
from catalog_core.model.finding import Place
from catalog_core.model.secrets import scrub

_AS_DECLARED = (
    "type",
    "filepath",
    "owner",
    "layer",
    "tags",
    "primary_key",
    "keys",
    "versioned",
    "credentials",
)


class Fact(NamedTuple):
    label: str
    text: str
    origin: Place | None = None


def facts(entry: Entry) -> list[Fact]:
    """What is declared, each value with its place, and then what follows from it."""
    known, origins = entry.to_json(), entry.declared.origins
    declared = {
        **{key: known[key] for key in _AS_DECLARED},
        **known["options"],
        **{key: known[key] for key in ("load_args", "save_args", "fs_args", "ignore")},
        "members": known["member_args"],
    }
    derived = {
        "location": known["location"] if known["location"] != known["filepath"] else None,
        "unresolved": "; ".join(known["unresolved"]),
        "holds": entry.size,
        "made from": _neighbours(entry.upstream),
        "feeds": _neighbours(entry.downstream),
        "read by": [each.name for each in entry.consumers if not each.outputs],
    }
    return [
        *(Fact(key, in_words(value), origins.get(key)) for key, value in declared.items() if value),
        *(Fact(label, in_words(value)) for label, value in derived.items() if value),
    ]


def in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {json.dumps(each, ensure_ascii=False)}" for key, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(in_words, value))
    return scrub(value) if isinstance(value, str) else json.dumps(value)


def column_table(entry: Entry) -> tuple[list[str], list[list[str]]]:
    """A header and rows, without the headings under which nothing stands."""
    rows = [_cells(column, scanned=entry.profile is not None) for column in entry.columns]
    header = [key for key in (rows[0] if rows else ()) if any(row[key] for row in rows)]
    return header, [[scrub(row[key]) for key in header] for row in rows]


def _cells(column: EntryColumn, *, scanned: bool) -> dict[str, str]:
    absent = scanned and column.known_from == "declaration"
    return {
        "column": column.name,
        "type": "(not in the data)" if absent else column.type or "",
        "nulls": "" if column.nulls is None else f"{column.nulls:,}",
        "rules": "; ".join(column.rules),
        "tags": ", ".join([*column.tags, *map(_inherited, column.inherited_tags)]),
        "description": column.description or "",
    }


def _inherited(tag: InheritedTag) -> str:
    return f"{tag.tag} ({'possibly ' if tag.possible else ''}from {tag.dataset}.{tag.column})"


def _neighbours(neighbours: list[Neighbour]) -> list[str]:
    return list(dict.fromkeys(each.name for each in neighbours))

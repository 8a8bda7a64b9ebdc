"""Decoded records as batches."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from catalog_core.formats import cells, limits, values
from catalog_core.formats.seam import Source

DECODER = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else float(word))


def record_batches(
    records: list[dict[str, Any]], lines: list[int], source: Source
) -> Iterator[pa.RecordBatch]:
    """One batch, or several where the records share so few keys that one would be mostly nulls."""
    try:
        with json_faults(source):
            columns = [values.column_of(key, column) for key, column in values.by_key(records, few=0).items()]
    except values.TooSparse:
        if len(records) == 1:
            message = "a record holds a list of objects that share too few keys to make a table"
            raise source.error("limit", message, lines[0]) from None
        half = len(records) // 2
        yield from record_batches(records[:half], lines[:half], source)
        yield from record_batches(records[half:], lines[half:], source)
    else:
        yield cells.with_lines([field for field, _ in columns], [array for _, array in columns], lines)


@contextmanager
def json_faults(source: Source, first_line: int | None = None) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as fault:
        line = (first_line or 1) + fault.lineno - 1
        message = f"the JSON is not valid: {fault.msg[0].lower()}{fault.msg[1:].removesuffix(' at')}"
        raise source.error("unreadable-data", message, line, _hint(fault)) from None
    except (RecursionError, values.TooDeep):
        raise limits.nested_too_deep(source, first_line) from None
    except values.TooWide:
        raise limits.too_many_columns(source, first_line) from None


def _hint(fault: json.JSONDecodeError) -> str | None:
    before, after = fault.doc[: fault.pos].rstrip(), fault.doc[fault.pos :]
    if after.startswith("```"):
        return "remove the Markdown fence"
    if after.startswith(("//", "/*", "#")):
        return "remove the comment, since JSON has none"
    if (before[-1:] + after[:2].strip()).startswith((",]", ",}")) or after.rstrip() == ",":
        return "remove the comma after the last item"
    if before in ("[", "{") and not after:
        return "if the file is one JSON value over several lines, use `type: json`"
    return "if it holds a record on each line, use `type: jsonl`" if fault.msg == "Extra data" else None

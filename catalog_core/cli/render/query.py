"""The rows that a query gives."""

import sys
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import click

from catalog_core.cli.render.terminal import clipped, on_terminal, show_table
from catalog_core.sql.engine.query import Query
from catalog_core.sql.engine.text_output import delimited, preview, records
from catalog_core.util.text import counted

_ROWS = 200
_WIDTH = 80


def show_result(query: Query, format: str) -> None:
    """Text is a table on a terminal, and tab-separated anywhere else."""
    if format == "text" and on_terminal():
        _show_preview(query)
    else:
        _stream(records(query) if format == "json" else delimited(query, "," if format == "csv" else "\t"))


def _stream(pieces: Iterator[str]) -> None:
    # Not through click, which would take what looks like colour out of a value.
    with closing[Any](pieces):
        sys.stdout.writelines(pieces)
    sys.stdout.flush()


def _show_preview(query: Query) -> None:
    first = preview(query, _ROWS)
    rows = [[cell and clipped(cell, _WIDTH) for cell in row] for row in first.rows]
    show_table(first.names, rows, right=first.numbers)
    rest = f"the first {_ROWS} rows; `--format csv` gives them all"
    click.secho(rest if first.more else counted(len(rows), "row"), dim=True, err=True)

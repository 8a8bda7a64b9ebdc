"""An agent's query. Withheld columns leave its inputs first, so no filter, sum or error can reveal them."""

import json
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from catalog_core.agents.withheld import RedactedTables
from catalog_core.config.loader import Loader
from catalog_core.datasets.registry import Datasets
from catalog_core.model.findings import CatalogError, error
from catalog_core.sql.engine.query import Engine
from catalog_core.sql.engine.text_output import records
from catalog_core.sql.parser import SqlError, fold
from catalog_core.sql.tables import match_name, tables


def first_rows(loader: Loader, sql: str, limit: int, spill: Path) -> tuple[list[Any], list[str]]:
    """Not through `Catalog.select`, which runs `explain analyze` and prunes partitions on all columns."""
    datasets = Datasets(loader.project(secrets=True).without_errors(), loader.state)
    try:
        names = {fold(each.name): each.name for each in tables(sql)}.values()
    except SqlError as failure:
        raise error(failure.rule, failure.message) from None
    redacted = RedactedTables(loader, datasets)
    inputs = {name: redacted.table(match_name(name, datasets.project.datasets) or name) for name in names}
    notes = [f"Withheld as pii or confidential: {', '.join(redacted.withheld)}"] if redacted.withheld else []
    try:
        with closing[Any](records(Engine(spill).query(sql, inputs))) as pieces:
            first = next(pieces).rstrip()  # It holds more rows than any limit.
    except CatalogError as failure:
        raise CatalogError(
            *(replace(each, hint="; ".join(filter(None, [each.hint, *notes]))) for each in failure.findings)
        ) from None
    rows = json.loads(first if first == "[]" else first + "]", parse_float=_exact)
    if len(rows) > limit:
        notes.append(f"Cut to the first {limit:,} rows. Raise `limit`, filter or aggregate to see others.")
    return rows[:limit], notes


def _exact(number: str) -> float | str:
    """A decimal that a float would round stays text."""
    return float(number) if Decimal(repr(float(number))) == Decimal(number) else number

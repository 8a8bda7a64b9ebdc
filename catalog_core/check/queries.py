"""A dataset's `checks`: queries that fail for each row they return."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from catalog_core.check.tables import Tables, at_row
from catalog_core.model.dataset import Check, Dataset
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.model.wording import counted

if TYPE_CHECKING:
    from catalog_core.scan.reader import Reader
    from catalog_core.sql.engine import Query


def failed_checks(dataset: Dataset, tables: Tables) -> Iterator[Finding]:
    for check in dataset.checks:
        try:
            inputs = {name: table for name in check.inputs if (table := tables.get(name)) is not None}
            if len(inputs) == len(check.inputs):
                query = tables.data.engine.query(check.sql, inputs)
                yield from _run(dataset, check, query, inputs.get(dataset.name))
        except CatalogError as failure:
            yield from (each if each.dataset else _owned(each, dataset, check) for each in failure.findings)


def _run(dataset: Dataset, check: Check, query: Query, table: Reader | None) -> Iterator[Finding]:
    result = query.batches()
    if rows := sum(batch.num_rows for batch in result):
        message = f"the check '{check.name}' of '{dataset.name}' returns {counted(rows, 'row')}"
        finding = Finding("failed-check", message, check.severity, dataset.name, place=check.place)
        if table is not None and (identity := _identity(dataset, table, result.schema.names)):
            row = _first_row(query, table, identity)
            finding = finding if row is None else at_row(finding, table, row)
        yield finding


def _identity(dataset: Dataset, table: Reader, returned: list[str]) -> list[str]:
    """Columns of the result that tell which of the dataset's rows it means; none if it does not say."""
    unique = ([column.name] for column in dataset.columns if column.unique)
    known = set(returned).intersection(table.schema.names)
    keys = (table.schema.names, list(dataset.primary_key), *unique)
    return next((key for key in keys if key and known.issuperset(key)), [])


def _first_row(query: Query, table: Reader, identity: list[str]) -> int | None:
    returned = query.table().select(identity)
    if returned.schema.types != [table.schema.field(name).type for name in identity]:
        try:
            returned = returned.cast(table.select(identity).schema)
        except (ValueError, NotImplementedError):
            return None  # The query computed something else under the same name.
    ours = ", ".join(f"#{table.schema.names.index(name) + 1} as c{at}" for at, name in enumerate(identity))
    same = " and ".join(f"a.c{at} is not distinct from b.c{at}" for at in range(len(identity)))
    sql = f"select min(n) from (select row_number() over () - 1 as n, {ours} from t) a semi join b on {same}"
    tables = {"t": table, "b": returned.rename_columns([f"c{at}" for at in range(len(identity))])}
    first: int | None = next(query.engine.query(sql, tables).rows())[0]
    return first


def _owned(finding: Finding, dataset: Dataset, check: Check) -> Finding:
    message = f"the check '{check.name}' of '{dataset.name}' cannot run: {finding.message}"
    return replace(finding, message=message, dataset=dataset.name, place=finding.place or check.place)

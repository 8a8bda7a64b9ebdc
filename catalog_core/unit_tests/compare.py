"""How a test's result differs from what it expects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.datasets.to_arrow import as_table
from catalog_core.diff.objects import changed_values
from catalog_core.diff.samples import sample_text, value_text
from catalog_core.diff.tables import TableDiff, compare_tables
from catalog_core.formats.arrays import to_arrow, type_name
from catalog_core.model.dataset import Dataset, UnitTest
from catalog_core.model.partitioning import Key
from catalog_core.sql.engine.query import Engine
from catalog_core.unit_tests.fixtures import Rows
from catalog_core.util.text import counted

_MOST_SHOWN = 10


def one_table(dataset: Dataset, parts: Mapping[Key, Any]) -> pa.Table:
    """A collection's partition columns come last."""
    tables = []
    for key, part in parts.items():
        table = pa.Table.from_arrays([], []) if isinstance(part, list) and not part else as_table(part)
        for name, value in dataset.key_values(dataset.partitioning.where(key)).items():
            if name not in table.column_names:
                table = table.append_column(name, pa.repeat(value, len(table)))
        tables.append(table)
    return pa.concat_tables(tables, promote_options="permissive") if tables else pa.Table.from_arrays([], [])


def differing_rows(
    engine: Engine, dataset: Dataset, test: UnitTest, expected: Rows, found: pa.Table
) -> list[str]:
    """A summary and then the rows, or nothing if they are equal in the columns that are expected."""
    old, names = expected.table, expected.table.column_names
    if not names and expected.length == len(found):
        return []
    if not names and expected.length:
        return [f"it expects {counted(expected.length, 'row')} and gets {len(found):,}"]
    old = old if names else found.slice(0, 0)
    new = found.select(old.column_names) if found.num_columns else old.slice(0, 0)
    if old.equals(new) or (not test.ordered and _sort_alike(old, new)):
        return []
    if test.tolerance:
        old, new = _with_floats(old), _with_floats(new)
    key = dataset.primary_key if set(dataset.primary_key) < set(old.column_names) else ()
    if test.ordered:
        key = ("row" + "_" * max(len(each) for each in ("", *names) if not each or each.startswith("row")),)
        old, new = (each.add_column(0, key[0], to_arrow(np.arange(1, len(each) + 1))) for each in (old, new))
    diff = compare_tables(engine, old, new, key=key, tolerance=test.tolerance, samples=_MOST_SHOWN)
    return [_summary(diff), *map(sample_text, diff.samples)] if diff.rows_differ else []


def differing_values(test: UnitTest, expected: Any, found: Any) -> list[str]:
    changed = changed_values(expected, found, test.tolerance)
    lines = (
        f"~ {path or 'value'}={value_text(old)} to {value_text(new)}" for path, (old, new) in changed.items()
    )
    return [f"{counted(len(changed), 'value')} changed", *list(lines)[:_MOST_SHOWN]] if changed else []


def _sort_alike(old: pa.Table, new: pa.Table) -> bool:
    """Most tests pass, and this shows it in a fraction of the time of a query."""
    order = [(pc.field(at), "ascending") for at in range(old.num_columns)]
    with suppress(pa.ArrowException):  # Not every type has an order.
        return bool(old.sort_by(order).equals(new.sort_by(order)))
    return False


def _with_floats(table: pa.Table) -> pa.Table:
    """A tolerance is meant for decimals too."""
    fields = (
        each.with_type(pa.float64()) if type_name(each.type) == "decimal" else each for each in table.schema
    )
    return table.cast(pa.schema(fields))


def _summary(diff: TableDiff) -> str:
    def parts() -> Iterator[str]:
        for count, what in (
            (diff.removed, "missing (-)"),
            (diff.added, "not expected (+)"),
            (diff.changed, "changed (~, from expected to found)"),
        ):
            if count:
                yield f"{counted(count, 'row')} {what}"

    return ", ".join(parts())

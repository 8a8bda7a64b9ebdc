"""Which files a query needs. DuckDB evaluates its filters on a table that has a row for each file."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import duckdb

from catalog_core.model.findings import CatalogError
from catalog_core.sql.engine.keys import KeyColumn
from catalog_core.sql.engine.params import values_for
from catalog_core.sql.parser import sandbox
from catalog_core.sql.pruning import key_condition, key_name
from catalog_core.sql.volatility import stopped_clock, volatility


def needed_files(
    sql: str, table: str, keys: Sequence[KeyColumn], params: Mapping[str, Any], now: float
) -> list[int] | None:
    """Their positions, or None for all. It holds for a run of the query whose clock shows `now`."""
    condition = key_condition(sql, table, tuple(each.name for each in keys)) if keys else None
    if condition is None:
        return None
    count = len(keys[0].values)
    columns = ", ".join(f"unnest({each.as_list()}) as {key_name(at)}" for at, each in enumerate(keys))
    select = f"select file from (select unnest(range({count})) as file, {columns}) where {condition}"
    with sandbox() as db, closing(db.cursor()) as cursor:
        try:
            if volatility(sql) != "never":
                cursor.execute(stopped_clock(now))
            [statement] = cursor.extract_statements(select)
            values = values_for(statement.named_parameters, params, None)
            found = cursor.execute(statement, values or None).fetchall()
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except (duckdb.Error, CatalogError):  # The query itself will fail, unless it never meets that key.
            return None
    return sorted(at for (at,) in found) if len(found) < count else None

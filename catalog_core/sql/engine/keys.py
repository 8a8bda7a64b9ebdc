"""Partition columns as DuckDB sees them: a value for each file."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from catalog_core.sql.parser import literal

SQL_TYPES = {
    "text": "varchar",
    "integer": "bigint",
    "float": "double",
    "boolean": "boolean",
    "decimal": "decimal(38, 18)",
    "date": "date",
    "datetime": "timestamp",
}


class KeyColumn(NamedTuple):
    name: str
    type: str
    """One of `SQL_TYPES`."""
    values: Sequence[str | None]
    """For each file, text that DuckDB casts to its value."""

    def only(self, positions: Sequence[int]) -> "KeyColumn":
        return self._replace(values=[self.values[at] for at in positions])

    def as_list(self) -> str:
        """One JSON text parses far quicker than a constant for each value."""
        texts = f"""from_json({literal(json.dumps(self.values))}, '["varchar"]')"""
        return f"{texts}::{SQL_TYPES[self.type]}[]"

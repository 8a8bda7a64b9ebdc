"""Testing conditions on all rows: one pass counts, and only if some fail a second finds where."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from catalog_core.check.conditions import Condition
from catalog_core.scan.reader import Reader
from catalog_core.sql.engine import Engine

_TOP_ROWS = 50_000


class Offence(NamedTuple):
    condition: Condition
    rows: int
    first: int
    """Counts from 0."""
    cells: tuple[str, ...]


def offences(conditions: Sequence[Condition], table: Reader, engine: Engine) -> list[Offence]:
    if not conditions:
        return []
    counts = _Pass(conditions, table).counts(engine)
    broken = {each: count for each, count in zip(conditions, counts, strict=True) if count}
    firsts: dict[Condition, tuple[int, tuple[str, ...]]] = {}
    for rows in (_TOP_ROWS, table.rows):  # A common fault shows near the top, which spares reading it all.
        if unplaced := [each for each in broken if each not in firsts]:
            firsts |= _Pass(unplaced, table).firsts(engine, rows)
    return [Offence(each, count, *firsts[each]) for each, count in broken.items()]


class _Pass:
    """Columns go by position, since DuckDB cannot tell `id` from `ID` by name."""

    def __init__(self, conditions: Sequence[Condition], table: Reader) -> None:
        self._conditions = conditions
        self._positions = {name: at for at, name in enumerate(table.schema.names, 1)}
        used = sorted({self._positions[name] for each in conditions for name in each.columns})
        self._columns = ", ".join(f"#{at} as c{at}" for at in used)
        self._tables = {"t": table} | {f"t{at}": c.other[0] for at, c in enumerate(conditions) if c.other}
        self._params = {f"p{at}": each.value for at, each in enumerate(conditions)}

    def counts(self, engine: Engine) -> tuple[int, ...]:
        counts = ", ".join(map(self._count, range(len(self._conditions))))
        return self._run(engine, f"select {counts} from (select {self._columns} from t)")[0]

    def firsts(self, engine: Engine, rows: int) -> dict[Condition, tuple[int, tuple[str, ...]]]:
        numbered = f"select row_number() over () - 1 as n, {self._columns} from t limit {rows}"
        each = " union all ".join(f"({self._first(at)})" for at in range(len(self._conditions)))
        found = self._run(engine, f"with numbered as materialized ({numbered}) {each}")
        return {self._conditions[at]: (row, tuple(filter(None, cells))) for at, row, cells in found}

    def _count(self, at: int) -> str:
        if self._conditions[at].broken:
            return f"count(*) filter ({self._broken(at)})"
        names = self._names(at)
        if len(names) == 1:
            return f"count({names[0]}) - count(distinct {names[0]})"
        key = f"case when {self._filled(at)} then ({', '.join(names)}) end"
        return f"count(*) filter ({self._filled(at)}) - count(distinct {key})"

    def _first(self, at: int) -> str:
        key = ", ".join(self._names(at))
        cells = ", ".join(f"{name}::varchar" for name in self._names(at))
        if self._conditions[at].broken:
            offending = f"where {self._broken(at)}"
        else:
            repeated = f"select {key} from numbered group by all having count(*) > 1"
            offending = f"semi join ({repeated}) using ({key}) "
            offending += f"qualify row_number() over (partition by {key} order by n) = 2"
        return f"select {at}, n, [{cells}] from numbered {offending} order by n limit 1"

    def _broken(self, at: int) -> str:
        condition, other = self._conditions[at], None
        if condition.other:
            table, name = condition.other
            other = f"(select #{table.schema.names.index(name) + 1} as v from t{at})"
        return (condition.broken or "").format(*self._names(at), value=f"$p{at}", other=other)

    def _filled(self, at: int) -> str:
        return " and ".join(f"{name} is not null" for name in self._names(at))

    def _names(self, at: int) -> list[str]:
        return [f"c{self._positions[name]}" for name in self._conditions[at].columns]

    def _run(self, engine: Engine, sql: str) -> list[tuple[Any, ...]]:
        return list(engine.query(sql, self._tables, self._params).rows())

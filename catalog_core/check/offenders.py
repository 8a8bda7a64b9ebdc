"""Testing conditions on all rows, for the number of offenders and the first of them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

from catalog_core.check.conditions import Condition
from catalog_core.scan.reader import Reader
from catalog_core.sql.engine import SMALL_ROWS, Engine


class Offence(NamedTuple):
    condition: Condition
    rows: int
    first: int
    """Counts from 0."""
    cells: tuple[str, ...]


def offences(conditions: Sequence[Condition], table: Reader, engine: Engine) -> list[Offence]:
    """Counting alone is quicker, so it comes first where reading the rows again costs little."""
    if conditions and (table.rows <= SMALL_ROWS or table.parquet_files()):
        conditions = list(compress(conditions, _Pass(conditions, table).counts(engine)))
    return _Pass(conditions, table).offences(engine) if conditions else []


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

    def offences(self, engine: Engine) -> list[Offence]:
        each = " union all ".join(map(self._offence, range(len(self._conditions))))
        found = self._run(engine, f"with judged as materialized ({self._judged()}) {each} order by 1")
        return [
            Offence(self._conditions[at], rows, first, tuple(filter(None, cells)))
            for at, rows, first, cells in found
            if rows
        ]

    def _judged(self) -> str:
        """Each row's number, keys and verdicts, and the cells that offend. All else is left behind."""
        tested = [at for at, each in enumerate(self._conditions) if each.broken]
        keys = {
            name for at, each in enumerate(self._conditions) if not each.broken for name in self._names(at)
        }
        numbered = f"select row_number() over () - 1 as n, {self._columns} from t"
        verdicts = "".join(f", ({self._broken(at)}) as b{at}" for at in tested)
        kept = ["n", *sorted(keys), *(f"b{at}" for at in tested)]
        offends = " or ".join(f"b{at}" for at in tested)
        if tested:
            cells = ", ".join(
                f"if(b{at}, {self._cells(at)}, null)" if at in tested else "null"
                for at in range(len(self._conditions))
            )
            kept.append(f"if({offends}, [{cells}], null) as cells")
        where = "" if keys else f" where {offends}"
        return f"select {', '.join(kept)} from (select *{verdicts} from ({numbered})){where}"

    def _offence(self, at: int) -> str:
        if self._conditions[at].broken:
            return f"select {at}, count(*), min(n), arg_min(cells[{at + 1}], n) from judged where b{at}"
        key = ", ".join(self._names(at))
        repeated = f"select {key} from judged group by all having count(*) > 1"
        groups = f"select count(*) - 1 as repeats, min(n, 2)[2] as n, {self._cells(at)} as cells "
        groups += f"from judged semi join ({repeated}) using ({key}) group by {key}"
        return f"select {at}, sum(repeats)::bigint, min(n), arg_min(cells, n) from ({groups})"

    def _count(self, at: int) -> str:
        if self._conditions[at].broken:
            return f"count(*) filter ({self._broken(at)})"
        names = self._names(at)
        if len(names) == 1:
            return f"count({names[0]}) - count(distinct {names[0]})"
        key = f"case when {self._filled(at)} then ({', '.join(names)}) end"
        return f"count(*) filter ({self._filled(at)}) - count(distinct {key})"

    def _cells(self, at: int) -> str:
        return f"[{', '.join(f'{name}::varchar' for name in self._names(at))}]"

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

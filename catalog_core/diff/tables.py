"""Comparing two tables in DuckDB: exactly, in any row order, and without holding either in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from catalog_core.sql.engine.inputs import Input
    from catalog_core.sql.engine.query import Engine

Number = int | float | Decimal
Row = Mapping[str, str | None]
"""Cells as text, by column."""

_SLICES = 16
_FLOATS = {"float", "double"}
_INTEGERS = {sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")}
_RANGED = {*_INTEGERS, "varchar", "date", "timestamp"}
_RANGE_CELLS, _LEAST_RANGE, _MOST_DESCENTS = 4_000_000, 250_000, 2
_NUMBERS = {*_FLOATS, *_INTEGERS, "decimal", "hugeint", "uhugeint"}


class Sample(NamedTuple):
    """A changed row has its key and the cells that differ. Any other has all its cells, on one side."""

    change: Literal["added", "removed", "changed"]
    key: Row
    before: Row
    after: Row


@dataclass(frozen=True)
class TableDiff:
    """Rows are compared on the columns that both tables have."""

    rows_before: int
    rows_after: int
    added: int = 0
    removed: int = 0
    changed: int = 0
    columns: Mapping[str, int] = field(default_factory=dict)
    """In how many matched rows each column differs, for those that do."""
    key: tuple[str, ...] = ()
    """What rows were matched by. Without one they are multisets, and none counts as changed."""
    key_fault: str | None = None
    """Why the key that was asked for could not be used."""
    changed_columns: tuple[str, ...] = ()
    """Those of `columns`. Without a key, those that hold other values in as many rows as before."""
    sums: Mapping[str, tuple[Number, Number]] = field(default_factory=dict)
    """Before and after, of the numeric columns whose sum moved. NaN and infinities are left out."""
    added_columns: tuple[str, ...] = ()
    removed_columns: tuple[str, ...] = ()
    retyped_columns: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    is_reordered: bool = False
    """Whether the columns stand in another order, which alone is no difference."""
    samples: tuple[Sample, ...] = ()

    @property
    def rows_differ(self) -> bool:
        return bool(self.added or self.removed or self.changed)

    def __bool__(self) -> bool:
        return self.rows_differ or bool(self.added_columns or self.removed_columns or self.retyped_columns)

    def without(self, is_hidden: Callable[[str], bool]) -> TableDiff:
        """With no cell or sum of these columns. Their counts stay."""

        def shown(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: each for name, each in values.items() if not is_hidden(name)}

        samples = (Sample(each.change, *map(shown, each[1:])) for each in self.samples)
        return replace(self, sums=shown(self.sums), samples=tuple(each for each in samples if any(each[1:])))

    @property
    def column_names(self) -> list[str]:
        """All that it mentions."""
        named = (
            self.columns,
            self.changed_columns,
            self.added_columns,
            self.removed_columns,
            self.retyped_columns,
        )
        return [name for each in named for name in each]

    def renamed(self, names: Mapping[str, str]) -> TableDiff:
        """With other names for these columns, and none of their cells or sums."""

        def listing(columns: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(names.get(each, each) for each in columns)

        return replace(
            self.without(names.__contains__),
            columns={names.get(name, name): each for name, each in self.columns.items()},
            retyped_columns={names.get(name, name): each for name, each in self.retyped_columns.items()},
            changed_columns=listing(self.changed_columns),
            added_columns=listing(self.added_columns),
            removed_columns=listing(self.removed_columns),
        )

    def to_json(self) -> dict[str, Any]:
        counts = ("rows_before", "rows_after", "added", "removed", "changed")
        found = {key: getattr(self, key) for key in counts} | {"columns": dict(self.columns)}
        return found | ({"samples": [each._asdict() for each in self.samples]} if self.samples else {})


def compare_tables(
    engine: Engine,
    before: Input,
    after: Input,
    *,
    key: Sequence[str] = (),
    is_unique: bool = False,
    tolerance: float = 0,
    samples: int = 0,
) -> TableDiff:
    """Null equals null and NaN equals NaN. Floats that are at most `tolerance` apart are equal too.

    There are up to `samples` of each kind of row. `is_unique` vouches that neither repeats a key.
    """
    from catalog_core.sql.engine.inputs import natively

    # The query is never run. It tells the engine that every column is used, and that sizes do not matter.
    query = engine.query("from old_rows positional join new_rows", {"old_rows": before, "new_rows": after})
    can_skip = all(
        getattr(natively(each, query.sql, is_small=False), "function", None) == "read_parquet"
        for each in (before, after)
        if not query.is_small
    )
    with query.turn(), query.bound() as bound:
        return _TableComparison(bound.cursor, float(tolerance), samples, can_skip).run(tuple(key), is_unique)


class _SharedColumn(NamedTuple):
    """One that both tables have. In SQL it goes by its `alias`, so no name of a user's is in a query."""

    name: str
    alias: str
    old: Any
    new: Any
    """DuckDB's types."""

    @property
    def is_numeric(self) -> bool:
        return {self.old.id, self.new.id} <= _NUMBERS

    @property
    def is_float(self) -> bool:
        return self.is_numeric and not _FLOATS.isdisjoint((self.old.id, self.new.id))

    def comparable(self, value: str, kind: Any) -> str:
        """One side's value in a type that both share, and that rounds no two values into one."""
        kinds = {self.old.id, self.new.id}
        if self.old == self.new:
            return value
        if kinds <= _INTEGERS or kinds <= _FLOATS:
            return f"{value}::{'double' if self.is_float else 'hugeint'}"
        if self.is_float:
            whole = f"if({value} = trunc({value}), try_cast({value} as hugeint)::varchar, null)"
            return f"coalesce({whole}, {value}::double::varchar)"
        if self.is_numeric:
            return rf"regexp_replace({value}::varchar, '\.0*$|(\.\d*[1-9])0+$', '\1')"
        if kind.id == "date" and any(each.startswith("timestamp") for each in kinds):
            return f"{value}::timestamp::varchar"
        return f"{value}::varchar"


class _TableComparison:
    def __init__(self, cursor: DuckDBPyConnection, tolerance: float, samples: int, can_skip: bool) -> None:
        """With `can_skip`, reading a range of sorted rows costs only its share."""
        self._can_skip = can_skip
        self._cursor, self._tolerance, self._most = cursor, tolerance, samples
        self._old, self._new = old, new = self._types("old_rows"), self._types("new_rows")
        shared = (name for name in new if name in old)
        self._columns = [
            _SharedColumn(name, f"c{at}", old[name], new[name]) for at, name in enumerate(shared)
        ]
        self._sides = f"with a as ({self._side('old_rows', old)}), b as ({self._side('new_rows', new)})"

    def run(self, key: tuple[str, ...], is_unique: bool) -> TableDiff:
        old, new, by_name = self._old, self._new, {each.name: each for each in self._columns}
        fault = self._key_fault([by_name.get(name) for name in key], is_unique) if key else None
        found = self._by_key([by_name[name] for name in key]) if key and not fault else self._as_multisets()
        return replace(
            found,
            key_fault=fault,
            sums=dict(self._sums(found)),
            added_columns=tuple(name for name in new if name not in old),
            removed_columns=tuple(name for name in old if name not in new),
            retyped_columns={
                each.name: (str(each.old).lower(), str(each.new).lower())
                for each in self._columns
                if each.old != each.new
            },
            is_reordered=[name for name in old if name in new] != list(by_name),
        )

    def _types(self, table: str) -> dict[str, Any]:
        relation = self._cursor.sql(f"from {table}")
        return dict(zip(relation.columns, relation.types, strict=True))

    def _side(self, table: str, types: Mapping[str, Any]) -> str:
        """Each column as it is compared and, with `_raw`, as it is."""
        places = {name: f"#{at}" for at, name in enumerate(types, 1)}
        items = (
            f"{each.comparable(places[each.name], types[each.name])} as {each.alias}, "
            f"{places[each.name]} as {each.alias}_raw"
            for each in self._columns
        )
        return f"select {', '.join(['true as here', *items])} from {table}"

    def _rows(self, sql: str, params: Sequence[str] | None = None) -> list[tuple[Any, ...]]:
        return self._cursor.execute(f"{self._sides} {sql}", params or None).fetchall()

    def _differs(self, column: _SharedColumn) -> str:
        a, b = f"a.{column.alias}", f"b.{column.alias}"
        if not (self._tolerance and column.is_float):
            return f"({a} is distinct from {b})"
        is_near = f"abs({a}::double - {b}::double) <= '{self._tolerance!r}'::double"
        return f"({a} is distinct from {b} and ({is_near}) is not true)"

    def _key_fault(self, key: Sequence[_SharedColumn | None], is_unique: bool) -> str | None:
        aliases = [each.alias for each in key if each]
        if len(aliases) < len(key):
            return "is not on both sides"
        is_null, parts = " or ".join(f"{each} is null" for each in aliases), ", ".join(aliases)
        is_unique = is_unique and all(each and each.old == each.new for each in key)
        for side in "ab":
            if self._rows(f"select 1 from {side} where {is_null} limit 1"):
                return "has nulls"
            repeated = f"select 1 from {side} group by {parts} having count(*) > 1 limit 1"
            if not is_unique and self._rows(repeated):
                return "repeats"
        return None

    def _by_key(self, key: list[_SharedColumn]) -> TableDiff:
        others = [each for each in self._columns if each not in key]
        on = " and ".join(f"a.{each.alias} = b.{each.alias}" for each in key)
        is_changed = " or ".join(map(self._differs, others)) or "false"
        counts = "".join(f", count_if({each})" for each in (is_changed, *map(self._differs, others)))
        before, after = self._counts()
        totals = (
            self._rows(f"select count(*){counts} from a join b on {on} where {within}", ends)[0]
            for within, ends in self._ranges(key[0], min(before, after))
        )
        matched, changed, *by_column = (sum(filter(None, each)) for each in zip(*totals, strict=True))
        columns = {each.name: count for each, count in zip(others, by_column, strict=True) if count}
        found = TableDiff(before, after, after - matched, before - matched, changed, columns)
        samples: list[Sample] = []
        if changed and self._most:
            samples += self._changed_samples(key, f"a join b on {on} where {is_changed}")
        if found.removed:
            samples += self._samples("removed", f"a anti join b on {on}", "_raw", key)
        if found.added:
            samples += self._samples("added", f"b anti join a on {on}", "_raw", key)
        names = tuple(each.name for each in key)
        return replace(found, key=names, changed_columns=tuple(columns), samples=tuple(samples))

    def _ranges(self, column: _SharedColumn, rows: int) -> Iterator[tuple[str, list[str]]]:
        """Conditions that divide the matched rows, with their params. A join holds one side in memory."""
        alias, kind, ends = column.alias, column.old, list[str]()
        step = max(_LEAST_RANGE, _RANGE_CELLS // len(self._columns))
        if rows > step and self._can_skip and kind == column.new and kind.id in _RANGED:
            pairs = f"select {alias}, lag({alias}) over () as last, row_number() over () as n from"
            descents = (f"(select count_if({alias} < last) from ({pairs} {side}))" for side in "ab")
            if max(self._rows(f"select {', '.join(descents)}")[0]) <= _MOST_DESCENTS:
                marks = f"select {alias}::varchar from ({pairs} a) where n % {step:d} = 0 order by {alias}"
                ends = [each for (each,) in self._rows(marks)]
        for bounds in pairwise([None, *ends, None]):
            given = [(sign, end) for sign, end in zip((">=", "<"), bounds, strict=True) if end is not None]
            tests = (
                f"{side}.{alias} {sign} ${at}::{kind}"
                for at, (sign, _) in enumerate(given, 1)
                for side in "ab"
            )
            yield " and ".join(tests) or "true", [end for _, end in given]

    def _as_multisets(self) -> TableDiff:
        from duckdb import OutOfMemoryException

        try:
            return self._of_surplus(self._surplus())
        except OutOfMemoryException:
            # Grouping wide rows does not always spill in time. Equal rows fall in the same slice.
            start = "create or replace temporary table surplus as"
            for part in range(_SLICES):
                rows = self._surplus(f"hash({self._every}) % {_SLICES} = {part}")
                self._cursor.execute(f"{'insert into surplus' if part else start} {self._sides} {rows}")
            return self._of_surplus("from surplus")

    @property
    def _every(self) -> str:
        return ", ".join(["here", *(each.alias for each in self._columns)])

    def _surplus(self, where: str = "true") -> str:
        """A query for the rows that one side has more of, with the new side's `surplus`."""
        both = f"select {self._every}, -1 as n from a union all select {self._every}, 1 from b"
        rows = f"({both}) where {where}"
        return f"select {self._every}, sum(n)::bigint as surplus from {rows} group by all having surplus <> 0"

    def _of_surplus(self, exact: str) -> TableDiff:
        unmatched, (before, after) = self._unmatched(exact), self._counts()
        # A column's hashes cancel out if it holds the same values, in whichever rows.
        moved = "".join(f", sum(hash({each.alias})::hugeint * surplus) <> 0" for each in self._columns)
        counts = "sum(greatest(surplus, 0)), sum(greatest(-surplus, 0))"
        added, removed, *has_moved = self._rows(f"select {counts}{moved} from ({unmatched})")[0]
        samples: list[Sample] = []
        if removed:
            samples += self._samples("removed", f"({unmatched}) where surplus < 0")
        if added:
            samples += self._samples("added", f"({unmatched}) where surplus > 0")
        pairs = zip(self._columns, has_moved, strict=True)
        changed = tuple(each.name for each, differs in pairs if differs and before == after)
        return TableDiff(
            before, after, added or 0, removed or 0, changed_columns=changed, samples=tuple(samples)
        )

    def _unmatched(self, exact: str) -> str:
        """The surplus that the tolerance leaves."""
        every, floats = self._every, [each for each in self._columns if each.is_float]
        if not (self._tolerance and floats):
            return exact
        # What is left is paired in sorted order, among the rows that agree on all but their floats.
        rest = ["here", *(each.alias for each in self._columns if not each.is_float)]
        order = ", ".join(f"{each.alias}::double" for each in floats)
        ranked = (
            f"select {every}, sign(surplus) as n, "
            f"row_number() over (partition by surplus > 0, {', '.join(rest)} order by {order}) as place "
            f"from (select *, unnest(range(abs(surplus))) from ({exact}))"
        )
        on = " and ".join(f"a.{each} is not distinct from b.{each}" for each in (*rest, "place"))
        is_far = " or ".join(map(self._differs, floats))
        return (
            f"with ranked as materialized ({ranked}) select a.* exclude (n, place), a.n as surplus "
            f"from ranked a left join ranked b on a.n = -b.n and {on} where b.n is null or {is_far}"
        )

    def _counts(self) -> tuple[int, int]:
        ((before, after),) = self._rows("select (select count(*) from a), (select count(*) from b)")
        return before, after

    def _sums(self, found: TableDiff) -> Iterator[tuple[str, tuple[Number, Number]]]:
        is_any = found.rows_before != found.rows_after or (found.key and found.added)
        columns = [
            each
            for each in self._columns
            if each.is_numeric
            and each.name not in found.key
            and (is_any or each.name in found.changed_columns)
        ]
        if columns:
            (old,) = self._rows(f"select {', '.join(_sum(each.alias, each.old) for each in columns)} from a")
            (new,) = self._rows(f"select {', '.join(_sum(each.alias, each.new) for each in columns)} from b")
            for column, before, after in zip(columns, old, new, strict=True):
                # The last digits of a sum of floats depend on the order of its terms.
                if len({f"{each:.13g}" if isinstance(each, float) else each for each in (before, after)}) > 1:
                    yield column.name, (before, after)

    def _samples(
        self,
        change: Literal["added", "removed"],
        rows: str,
        suffix: str = "",
        key: Sequence[_SharedColumn] = (),
    ) -> Iterator[Sample]:
        if not (self._most and self._columns):
            return
        cells = ", ".join(f"{each.alias}{suffix}::varchar" for each in self._columns)
        order = ", ".join(each.alias for each in key or self._columns)
        for found in self._rows(f"select {cells} from {rows} order by {order} limit {self._most:d}"):
            row = {each.name: cell for each, cell in zip(self._columns, found, strict=True)}
            own = {each.name: row.pop(each.name) for each in key}
            yield Sample(change, own, *(({}, row) if change == "added" else (row, {})))

    def _changed_samples(self, key: list[_SharedColumn], rows: str) -> Iterator[Sample]:
        cells = ", ".join(
            f"a.{each.alias}_raw::varchar, b.{each.alias}_raw::varchar, {self._differs(each)}"
            for each in self._columns
        )
        order = ", ".join(f"a.{each.alias}" for each in key)
        for found in self._rows(f"select {cells} from {rows} order by {order} limit {self._most:d}"):
            row = {each.name: found[3 * at : 3 * at + 3] for at, each in enumerate(self._columns)}
            own = {each.name: row.pop(each.name)[1] for each in key}
            before, after = ({name: each[at] for name, each in row.items() if each[2]} for at in (0, 1))
            yield Sample("changed", own, before, after)


def _sum(alias: str, kind: Any) -> str:
    value = f"{alias}_raw"
    is_narrow = kind.id == "decimal" and dict(kind.children)["precision"] <= 28  # It cannot overflow.
    if kind.id in _INTEGERS or is_narrow:
        return f"coalesce(sum({value}), 0)"
    return f"coalesce(fsum({value}::double) filter (isfinite({value}::double)), 0)"

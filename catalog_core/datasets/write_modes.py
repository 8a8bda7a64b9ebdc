"""The write modes: from the old rows and a step's result, the change and the outcome.

DuckDB finds which rows differ, and may spill to do so. It gives only their positions: the rows themselves
stream past in Arrow, so no value takes a round trip through another type system.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.datasets.evolution import conformed, evolved
from catalog_core.datasets.old_rows import OldRows, cursor_in
from catalog_core.datasets.spool import Spool, spooled
from catalog_core.datasets.to_arrow import declared_schema
from catalog_core.formats import arrays
from catalog_core.inference.arrow_types import as_written
from catalog_core.model.dataset import VALID_FROM, VALID_TO, VALIDITY, Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.write_modes import unfit_columns
from catalog_core.sql.engine.query import Engine, shared_engine
from catalog_core.storage.tables import Table
from catalog_core.util.text import counted, listed

Batches = Callable[[], Iterable[pa.RecordBatch]]
_MOST_WANTED = 200_000
_MOMENT = pa.timestamp("us", "UTC")


class Sides(NamedTuple):
    """What a mode works on."""

    dataset: Dataset
    schema: pa.Schema
    """Of the outcome."""
    same_columns: bool
    """There are old rows, and that is their schema too."""
    old: Callable[[], Spool]
    """They are read only for a mode that asks."""
    result: Spool
    engine: Engine
    now: float | None
    matching: Callable[[Sequence[str]], Spool]
    """At least those old rows that agree with one of the result on these columns."""


class RowChanges(NamedTuple):
    """No mode drops a row: it replaces some, and adds others."""

    sides: Sides
    key: tuple[str, ...]
    """What a replacing row shares with the old one."""
    kept: Batches
    replacing: Batches
    added: Batches
    rows: int
    """How many are replaced or added."""

    def outcome(self) -> Iterator[pa.RecordBatch]:
        return chain(self.kept(), self.replacing(), self.added())


def change_of(
    old: OldRows, result: Spool, engine: Engine | None, now: float | None, end: ExitStack
) -> RowChanges:
    """It can be used until `end` is closed."""
    dataset, storage = old.dataset, old.storage
    if errors := list(unfit_columns(dataset, result.schema.names)):
        raise CatalogError(*errors)
    stored = storage.stored_schema if isinstance(storage, Table) else lambda schema: schema
    given = stored(pa.schema([*result.schema, *((name, _MOMENT) for name in dataset.added_columns)]))
    if old.exist:
        old.expect(as_written(storage.format, given))
    read_as = old.schema() if old.exist else given
    before = stored(read_as)

    @cache
    def spool() -> Spool:
        return end.enter_context(spooled(read_as, old.batches() if old.exist else ()))

    schema = declared_schema(dataset, evolved(dataset, before, spool, given, result))
    same_columns = old.exist and schema == before

    def matching(key: Sequence[str]) -> Spool:
        if same_columns and isinstance(storage, Table) and (wanted := _wanted(result, key, read_as)):
            with storage.failing("read"):
                return end.enter_context(spooled(read_as, storage.read_matching(*wanted)))
        return spool()

    sides = Sides(dataset, schema, same_columns, spool, result, engine or shared_engine(), now, matching)
    return {"append": _append, "merge": _merge, "history": _history}[dataset.write](sides)


def _wanted(result: Spool, key: Sequence[str], read_as: pa.Schema) -> tuple[str, pa.Array] | None:
    """The key's column by which a store can best find the old rows, and its values in the result."""
    found = []
    for field in map(read_as.field, key) if 0 < result.rows <= _MOST_WANTED else ():
        if pa.types.is_signed_integer(field.type) or pa.types.is_string(field.type):
            batches = (conformed(each, pa.schema([field])) for each in result.batches([field.name]))
            found.append((field.name, pc.unique(pa.chunked_array([each[0] for each in batches]))))
    return max(found, key=lambda each: len(each[1]), default=None)


def _append(sides: Sides) -> RowChanges:
    dataset, result = sides.dataset, sides.result
    cursor_in(dataset, result.batches([str(dataset.cursor)]))  # The next run must be able to read it.
    if gaps := sum(each.null_count for each in result.column(str(dataset.cursor))):
        message = f"the cursor '{dataset.cursor}' of '{dataset.name}' has no value in {counted(gaps, 'row')}"
        hint = "a later run could not tell whether it has such a row; fill it, or leave the row out"
        raise error("required", message, column=dataset.cursor, hint=hint)
    return RowChanges(
        sides, (), lambda: _rows(sides.old(), sides), tuple, lambda: _rows(result, sides), result.rows
    )


def _merge(sides: Sides) -> RowChanges:
    key, result = _checked_key(sides), sides.result
    differences = cache(lambda old: _differences(sides, old, key, result.schema.names, is_history=False))
    found = differences(sides.matching(key))
    return RowChanges(
        sides,
        key,
        lambda: _rows(sides.old(), sides, ~differences(sides.old()).outdated),
        lambda: _rows(result, sides, found.changed),
        lambda: _rows(result, sides, found.new),
        int(found.changed.sum() + found.new.sum()),
    )


def _history(sides: Sides) -> RowChanges:
    key, old, result = _checked_key(sides), sides.old(), sides.result
    tracked = [name for name in result.schema.names if name in (sides.dataset.track or result.schema.names)]
    found = _differences(sides, old, key, tracked, is_history=True)
    opened = found.changed | found.new
    now = datetime.fromtimestamp(time.time() if sides.now is None else sides.now, UTC)
    if rows := int(found.outdated.sum() + opened.sum()):
        _require_later(sides, now)
    return RowChanges(
        sides,
        (*key, VALID_FROM),
        lambda: _rows(old, sides, ~found.outdated),
        lambda: _stamped(_rows(old, sides, found.outdated), VALID_TO, now),
        lambda: _stamped(_rows(result, sides, opened), VALID_FROM, now),
        rows,
    )


def _rows(spool: Spool, sides: Sides, chosen: arrays.Mask | None = None) -> Iterator[pa.RecordBatch]:
    start = 0
    for batch in spool.batches() if chosen is None or chosen.any() else ():
        mask = None if chosen is None else chosen[start : start + len(batch)]
        start += len(batch)
        if mask is None or mask.all():
            yield conformed(batch, sides.schema)
        elif mask.any():
            yield conformed(batch.filter(arrays.to_arrow(mask)), sides.schema)


def _stamped(batches: Iterable[pa.RecordBatch], name: str, now: datetime) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        field = batch.schema.field(name)
        moments = pa.repeat(arrays.text(now.isoformat()).cast(_MOMENT).cast(field.type), len(batch))
        yield batch.set_column(batch.schema.get_field_index(name), field, moments)


def _require_later(sides: Sides, now: datetime) -> None:
    """Or a version would end before it began, or overlap an earlier one."""
    old = sides.old()
    for name in (each for each in VALIDITY if each in old.schema.names):
        latest = max(filter(None, map(_latest, old.column(name))), default=None)
        if latest and (now < latest or (now == latest and name == VALID_FROM)):
            message = f"'{sides.dataset.name}' cannot change at {now.isoformat(' ')}, "
            message += f"since its latest `{name}` is {latest.isoformat(' ')}"
            raise error("backdated-history", message, hint="a history only moves forward; give a later time")


def _latest(moments: pa.Array) -> datetime | None:
    """By way of a number, since Arrow imports pandas to give a time."""
    count = pc.max(moments.cast(_MOMENT, safe=False).cast(pa.int64())).as_py()
    return None if count is None else datetime.fromtimestamp(0, UTC) + timedelta(microseconds=count)


def _checked_key(sides: Sides) -> tuple[str, ...]:
    """Within one partition, the collection's own key is the same in every row."""
    dataset, result = sides.dataset, sides.result
    key = tuple(name for name in dataset.primary_key if name in result.schema.names)
    columns = [f"c{at}" for at in range(len(key))]
    gap = " or ".join(f"{each} is null" for each in columns) or "false"
    cells = ", ".join(f"{each}::varchar" for each in columns)
    groups = (
        f"select {gap} as gap, count(*) as size, min(n) as first, [{cells}]::varchar[] as cells from result"
    )
    groups += f" group by {', '.join(columns) or '()'} having gap or size > 1"
    sql = (
        f"select gap, sum(size - (not gap)::int), arg_min(cells, first) from ({groups}) group by 1 order by 1"
    )
    for is_gap, rows, shown in list(
        sides.engine.query(sql, {"result": _Compared.of(result, sides, key)}).rows()
    ):
        message = f"'{dataset.name}' was not written: its primary key ({listed(dataset.primary_key)}) "
        message += f"{'lacks a value' if is_gap else 'repeats'} in {counted(rows, 'row')} of the result"
        place, hint = dataset.origins.get("primary_key"), "give one row for each key"
        raise error("primary-key", message, place=place, hint=hint, cells=tuple(filter(None, shown)))
    return key


class _Differences(NamedTuple):
    outdated: arrays.Mask
    """Of the old rows."""
    changed: arrays.Mask
    """Of the result's rows, those whose key is there with other values."""
    new: arrays.Mask


def _differences(
    sides: Sides, old: Spool, key: Sequence[str], compared: Sequence[str], *, is_history: bool
) -> _Differences:
    """In a history only current rows count, and one whose key left the result is outdated too."""
    result = sides.result
    found = _Differences(
        np.zeros(old.rows, bool), np.zeros(result.rows, bool), np.full(result.rows, not old.rows)
    )
    if not old.rows:
        return found
    names = list(dict.fromkeys([*key, *compared]))
    same_key = " and ".join(f"a.c{at} = b.c{at}" for at in range(len(key))) or "true"
    differs = "".join(f" or a.c{at} is distinct from b.c{at}" for at in range(len(key), len(names)))
    joined = f"full join (from old where c{len(names)} is null)" if is_history else "left join old"
    sql = f"select coalesce(a.n, -1), coalesce(b.n, -1) from result a {joined} b on {same_key}"
    tables = {
        "result": _Compared.of(result, sides, names),
        "old": _Compared.of(old, sides, [*names, VALID_TO] if is_history else names),
    }
    query = sides.engine.query(f"{sql} where a.n is null or b.n is null{differs}", tables)
    with query.turn():
        for batch in query.batches():
            in_result, in_old = (arrays.numbers(each, np.int64) for each in batch.columns)
            found.outdated[in_old[in_old >= 0]] = True
            found.changed[in_result[(in_result >= 0) & (in_old >= 0)]] = True
            found.new[in_result[in_old < 0]] = True
    return found


@dataclass(frozen=True)
class _Compared:
    """An input of a query: each row's position as `n`, and some columns as `c0`, `c1` and so on.

    They go by position, since DuckDB cannot tell `id` from `ID` by name.
    """

    spool: Spool
    fields: dict[str, pa.Field]
    schema: pa.Schema

    @classmethod
    def of(cls, spool: Spool, sides: Sides, names: Sequence[str]) -> _Compared:
        fields = {f"c{at}": sides.schema.field(name) for at, name in enumerate(names)}
        kinds = ((name, _comparable(field.type)) for name, field in fields.items())
        return cls(spool, fields, pa.schema([("n", pa.int64()), *kinds]))

    @property
    def rows(self) -> int:
        return self.spool.rows

    def select(self, columns: Sequence[str]) -> _Compared:
        return replace(self, schema=pa.schema(map(self.schema.field, columns)))

    def batches(self) -> Iterator[pa.RecordBatch]:
        start, stored = 0, pa.schema(self.fields.values())
        for batch in self.spool.batches(stored.names):
            columns = dict(zip(self.fields, conformed(batch, stored).columns, strict=True))
            columns["n"] = arrays.to_arrow(np.arange(start, start + len(batch), dtype=np.int64))
            start += len(batch)
            yield pa.record_batch([columns[each.name].cast(each.type) for each in self.schema], self.schema)


def _comparable(kind: pa.DataType) -> pa.DataType:
    """A type in which DuckDB sees every difference. It would round these."""
    if pa.types.is_duration(kind) or pa.types.is_time64(kind):
        return pa.int64()
    if pa.types.is_float16(kind):
        return pa.float32()
    return pa.string() if pa.types.is_null(kind) else kind

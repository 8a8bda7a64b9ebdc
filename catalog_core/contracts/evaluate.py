"""The contracts on a table's rows, as findings with a count and the first offending line."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.contracts.conditions import Condition, kinds_in, own_conditions, reference, repeats
from catalog_core.contracts.contract import contradictions, dangling_reference
from catalog_core.contracts.outcome import check_subject
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.reader import Reader
from catalog_core.model.dataset import Check, Dataset
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.partitioning import ALL, Where
from catalog_core.sql.engine.query import SMALL_ROWS, Engine, shared_engine
from catalog_core.util.text import counted

if TYPE_CHECKING:
    from catalog_core.sql.engine.query import Query


Test = Condition | Finding


Handles = Mapping[str, DatasetHandle]
"""The datasets whose rows are at hand. A contract that names any other is passed over."""


def check_rows(handle: DatasetHandle, where: Where = ALL) -> list[Finding]:
    """The contracts that hold within one table or partition."""
    dataset = handle.dataset
    if not (dataset.columns or dataset.primary_key) or not handle.has_rows:
        return []
    table = handle.reader(where, columns=())
    return _tested(dataset, table, _own(dataset, table), shared_engine())


def check_across(
    dataset: Dataset, handles: Handles, engine: Engine | None = None, *, and_rows: bool = False
) -> list[Finding]:
    """The contracts that span datasets or partitions. With `and_rows`, the others go in the same pass."""
    engine, wanted = (
        engine or shared_engine(),
        [*dataset.primary_key, *(each.name for each in dataset.columns)],
    )
    if (table := _reader(handles, dataset.name, wanted)) is None:
        return list(_failed_checks(dataset, handles, engine))
    keyed = repeats(dataset, kinds_in(table.schema)) if dataset.partitioning else ()
    tests = [*(_own(dataset, table) if and_rows else keyed), *_references(dataset, table, handles)]
    return [*_tested(dataset, table, tests, engine), *_failed_checks(dataset, handles, engine)]


def _reader(handles: Handles, name: str, wanted: Collection[str] | None = None) -> Reader | None:
    """None if there are no rows to read. A partition column slows reading, so it comes only if wanted."""
    if (handle := handles.get(name)) is None or not handle.has_rows:
        return None
    return handle.reader(columns=wanted)


def _own(dataset: Dataset, table: Reader) -> Iterator[Test]:
    yield from contradictions(dataset, kinds_in(table.schema), "the data", "fix the data")
    yield from own_conditions(dataset, table.schema)


def _references(dataset: Dataset, table: Reader, handles: Handles) -> Iterator[Test]:
    kinds = kinds_in(table.schema)
    for column in dataset.columns:
        if column.references is None or kinds.get(column.name, "empty") == "empty":
            continue
        name, other = column.references
        try:
            target = _reader(handles, name, [other])
        except CatalogError as unreadable:
            yield from unreadable.findings
            continue
        if target is not None and other in target.schema.names:
            yield reference(dataset, column, kinds[column.name], target)
        elif target is not None:
            yield from dangling_reference(dataset, column, kinds_in(target.schema))


def _tested(dataset: Dataset, table: Reader, tests: Iterable[Test], engine: Engine) -> list[Finding]:
    tests = list(tests)
    broken = violations([each for each in tests if isinstance(each, Condition)], table, engine)
    untestable = [each for each in tests if isinstance(each, Finding)]
    return [*untestable, *(_finding(dataset, table, violation) for violation in broken)]


def _finding(dataset: Dataset, table: Reader, violation: Violation) -> Finding:
    condition = violation.condition
    own = (
        each
        for each in dataset.columns
        if each.name == condition.columns[0] and condition.rule != "primary-key"
    )
    finding = Finding(
        condition.rule,
        f"{condition.complaint} in {counted(violation.rows, 'row')}",
        next((each.severity for each in own), "error"),
        dataset=dataset.name,
        column=condition.columns[0] if len(condition.columns) == 1 else None,
        place=condition.declared or dataset.place,
        cells=violation.cells,
    )
    return at_row(finding, table, violation.first)


class Violation(NamedTuple):
    condition: Condition
    rows: int
    first: int
    """Counts from 0."""
    cells: tuple[str, ...]


def violations(conditions: Sequence[Condition], table: Reader, engine: Engine) -> list[Violation]:
    """Counting alone is quicker, so it comes first where reading the rows again costs little."""
    tested = {name for each in conditions for name in (*each.columns, each.while_null)}
    table = table.select([name for name in table.names if name in tested])
    if conditions and (table.rows <= SMALL_ROWS or table.native_files()):
        conditions = list(compress(conditions, _Pass(conditions, table).counts(engine)))
    return _Pass(conditions, table).violations(engine) if conditions else []


class _Pass:
    """Columns go by position, since DuckDB cannot tell `id` from `ID` by name."""

    def __init__(self, conditions: Sequence[Condition], table: Reader) -> None:
        self._conditions = conditions
        self._positions = {name: at for at, name in enumerate(table.schema.names, 1)}
        used = dict(self._column(each, name) for each in conditions for name in each.columns)
        self._columns = ", ".join(f"{value} as {name}" for name, value in sorted(used.items()))
        self._tables = {"t": table} | {f"t{at}": c.other[0] for at, c in enumerate(conditions) if c.other}
        self._params = {f"p{at}": each.value for at, each in enumerate(conditions)}

    def counts(self, engine: Engine) -> tuple[int, ...]:
        counts = ", ".join(map(self._count, range(len(self._conditions))))
        return self._run(engine, f"select {counts} from (select {self._columns} from t)")[0]

    def violations(self, engine: Engine) -> list[Violation]:
        each = " union all ".join(map(self._violation, range(len(self._conditions))))
        found = self._run(engine, f"with flagged as materialized ({self._flagged()}) {each} order by 1")
        return [
            Violation(self._conditions[at], rows, first, tuple(filter(None, cells)))
            for at, rows, first, cells in found
            if rows
        ]

    def _flagged(self) -> str:
        """Each row's number, keys and flags, and the cells that offend. All else is left behind."""
        tested = [at for at, each in enumerate(self._conditions) if each.broken]
        keys = {
            name for at, each in enumerate(self._conditions) if not each.broken for name in self._names(at)
        }
        numbered = f"select row_number() over () - 1 as n, {self._columns} from t"
        flags = "".join(f", ({self._broken(at)}) as b{at}" for at in tested)
        kept = ["n", *sorted(keys), *(f"b{at}" for at in tested)]
        offends = " or ".join(f"b{at}" for at in tested)
        if tested:
            cells = ", ".join(
                f"if(b{at}, {self._cells(at)}, null)" if at in tested else "null"
                for at in range(len(self._conditions))
            )
            kept.append(f"if({offends}, [{cells}], null) as cells")
        where = "" if keys else f" where {offends}"
        return f"select {', '.join(kept)} from (select *{flags} from ({numbered})){where}"

    def _violation(self, at: int) -> str:
        if self._conditions[at].broken:
            return f"select {at}, count(*), min(n), arg_min(cells[{at + 1}], n) from flagged where b{at}"
        key = ", ".join(self._names(at))
        repeated = f"select {key} from flagged group by all having count(*) > 1"
        groups = f"select count(*) - 1 as repeats, min(n, 2)[2] as n, {self._cells(at)} as cells "
        groups += f"from flagged semi join ({repeated}) using ({key}) group by {key}"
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
        return [self._column(self._conditions[at], name)[0] for name in self._conditions[at].columns]

    def _column(self, condition: Condition, name: str) -> tuple[str, str]:
        """What to call it, and its value."""
        at = self._positions[name]
        if condition.while_null is None:
            return f"c{at}", f"#{at}"
        return f"k{at}", f"case when #{self._positions[condition.while_null]} is null then #{at} end"

    def _run(self, engine: Engine, sql: str) -> list[tuple[Any, ...]]:
        return list(engine.query(sql, self._tables, self._params).rows())


def _failed_checks(dataset: Dataset, handles: Handles, engine: Engine) -> Iterator[Finding]:
    for check in dataset.checks:
        try:
            inputs = {name: table for name in check.inputs if (table := _reader(handles, name)) is not None}
            if len(inputs) == len(check.inputs):
                query = engine.query(check.sql, inputs, check.params, now=check.now)
                yield from _run(dataset, check, query, inputs.get(dataset.name))
        except CatalogError as failure:
            yield from (each if each.dataset else _owned(each, dataset, check) for each in failure.findings)


def _run(dataset: Dataset, check: Check, query: Query, table: Reader | None) -> Iterator[Finding]:
    result = query.batches()
    if rows := sum(batch.num_rows for batch in result):
        message = f"{check_subject(check.name, dataset.name)} returns {counted(rows, 'row')}"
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
    message = f"{check_subject(check.name, dataset.name)} cannot run: {finding.message}"
    return replace(finding, message=message, dataset=dataset.name, place=finding.place or check.place)


def at_row(finding: Finding, table: Reader, row: int) -> Finding:
    """Move a finding from the contract's declaration to a row, which counts from 0."""
    place = table.select(table.schema.names[:1]).locate(row)
    hint = f"fix the data, or the contract at {finding.place}" if finding.place else None
    message = finding.message if place.line else f"{finding.message}; the first is row {row + 1:,}"
    return replace(finding, message=message, place=place, in_data=True, hint=hint)

"""The contracts on a table's rows, as findings with a count and the first offending line."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from catalog_core.check.conditions import Condition, kinds_in, own_conditions, reference, repeats
from catalog_core.check.declared import contradictions, dangling_reference
from catalog_core.check.offenders import Offence, offences
from catalog_core.check.queries import failed_checks
from catalog_core.check.tables import Tables, at_row
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.model.wording import counted
from catalog_core.sql.engine import Engine, shared_engine

if TYPE_CHECKING:
    from catalog_core.scan.reader import Reader

Test = Condition | Finding


def within(dataset: Dataset, table: Reader, engine: Engine | None) -> list[Finding]:
    return _tested(dataset, table, _own(dataset, table), engine or shared_engine())


def across(dataset: Dataset, tables: Tables, *, and_within: bool = False) -> list[Finding]:
    """With `and_within`, the table's own contracts are tested in the same pass as its references."""
    wanted = [*dataset.primary_key, *(column.name for column in dataset.columns)]
    if (table := tables.get(dataset.name, wanted)) is None:
        return list(failed_checks(dataset, tables))
    keyed = repeats(dataset, kinds_in(table.schema)) if dataset.placeholder else ()
    tests = [*(_own(dataset, table) if and_within else keyed), *_references(dataset, table, tables)]
    return [*_tested(dataset, table, tests, tables.data.engine), *failed_checks(dataset, tables)]


def _own(dataset: Dataset, table: Reader) -> Iterator[Test]:
    yield from contradictions(dataset, kinds_in(table.schema), "the data", "mend the data")
    yield from own_conditions(dataset, table.schema)


def _references(dataset: Dataset, table: Reader, tables: Tables) -> Iterator[Test]:
    kinds = kinds_in(table.schema)
    for column in dataset.columns:
        if column.references is None or kinds.get(column.name, "empty") == "empty":
            continue
        name, other = column.references
        try:
            target = tables.get(name, [other])
        except CatalogError as unreadable:
            yield from unreadable.findings
            continue
        if target is not None and other in target.schema.names:
            yield reference(dataset, column, kinds[column.name], target)
        elif target is not None:
            yield from dangling_reference(dataset, column, kinds_in(target.schema))


def _tested(dataset: Dataset, table: Reader, tests: Iterable[Test], engine: Engine) -> list[Finding]:
    tests = list(tests)
    broken = offences([each for each in tests if isinstance(each, Condition)], table, engine)
    settled = [each for each in tests if isinstance(each, Finding)]
    return [*settled, *(_finding(dataset, table, offence) for offence in broken)]


def _finding(dataset: Dataset, table: Reader, offence: Offence) -> Finding:
    condition = offence.condition
    finding = Finding(
        condition.rule,
        f"{condition.complaint} in {counted(offence.rows, 'row')}",
        dataset=dataset.name,
        column=condition.columns[0] if len(condition.columns) == 1 else None,
        place=condition.declared or dataset.place,
        cells=offence.cells,
    )
    return at_row(finding, table, offence.first)

"""A dataset's contracts as conditions on its rows, in SQL. Users' names and values are never pasted in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from catalog_core.formats.arrays import type_name
from catalog_core.model.dataset import VALID_TO, Column, Dataset
from catalog_core.model.findings import Finding, Place
from catalog_core.model.rules import Rule
from catalog_core.model.types import NUMERIC, TEMPORAL, common_type
from catalog_core.util.text import listed

if TYPE_CHECKING:
    from catalog_core.datasets.reader import Reader


_ORDERED = {*NUMERIC, *TEMPORAL}

_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True, eq=False)
class Condition:
    rule: Rule
    complaint: str
    """What is wrong, to be followed by 'in 3 rows'."""
    columns: tuple[str, ...]
    declared: Place | None
    broken: str | None = None
    """True for an offending row. `{0}` is the first column, `{value}` is `value` and `{other}` is `other`.
    None where a row offends by repeating an earlier one."""
    value: Any = None
    other: tuple[Reader, str] | None = field(default=None, repr=False)
    """Another table and its column."""
    while_null: str | None = None
    """A row counts as a repeat only while this column is null."""


def kinds_in(schema: pa.Schema) -> dict[str, str]:
    return {each.name: type_name(each.type) for each in schema}


def own_conditions(dataset: Dataset, schema: pa.Schema) -> Iterator[Condition | Finding]:
    """A finding stands for a contract that cannot be tested on a column of that type."""
    kinds = kinds_in(schema)
    for column in dataset.columns:
        if column.name in kinds:
            if column.required:
                complaint = f"the required column '{column.name}' of '{dataset.name}' has no value"
                yield Condition("required", complaint, (column.name,), column.place, "{0} is null")
            if kinds[column.name] != "empty":
                yield from _on_values(dataset, column, schema.field(column.name).type)
    if key := _primary_key(dataset, kinds):
        complaint = f"the primary key of '{dataset.name}' ({listed(key)}) lacks a value"
        gap = " or ".join(f"{{{at}}} is null" for at in range(len(key)))
        yield Condition("primary-key", complaint, key, dataset.origins.get("primary_key"), gap)
    yield from repeats(dataset, kinds)


def repeats(dataset: Dataset, kinds: Mapping[str, str]) -> Iterator[Condition]:
    """A history repeats its values by design, so only its current rows count."""
    key = _primary_key(dataset, kinds)
    ended = VALID_TO if dataset.write == "history" and VALID_TO in kinds else None
    for column in dataset.columns:
        if column.unique and column.name in kinds:
            complaint = f"the unique column '{column.name}' of '{dataset.name}' repeats an earlier value"
            yield Condition("unique", complaint, (column.name,), column.place, while_null=ended)
    if key:
        complaint = f"the primary key of '{dataset.name}' ({listed(key)}) repeats an earlier value"
        yield Condition("primary-key", complaint, key, dataset.origins.get("primary_key"), while_null=ended)


def reference(dataset: Dataset, column: Column, kind: str, target: Reader) -> Condition:
    """Types that do not compare, such as integer and text, are compared as they are written."""
    assert column.references is not None
    name, other = column.references
    kinds = {kind, type_name(target.schema.field(other).type)}
    cast = "" if "empty" not in kinds and common_type(kinds) else "::varchar"
    broken = f"{{0}} is not null and {{0}}{cast} not in (select v{cast} from {{other}} where v is not null)"
    complaint = f"{_subject(dataset, column)} has a value that is not in '{name}.{other}'"
    return Condition("references", complaint, (column.name,), column.place, broken, other=(target, other))


def _why_unbounded(column: Column, bound: object, kind: str) -> str | None:
    """Why a column of this type cannot be validated against a `min` or `max`."""
    if kind == "text":
        is_word = all(literal(bound, each) is None for each in _ORDERED)
        return None if is_word else f"'{column.name}' is text, so it cannot be compared with {bound}"
    if kind not in _ORDERED or literal(bound, kind) is None:
        return f"'{column.name}' is {kind}, so it cannot be compared with {bound}"
    return None


def _primary_key(dataset: Dataset, kinds: Mapping[str, str]) -> tuple[str, ...]:
    """Within one partition the collection's own key is the same in every row. Empty if a column is absent."""
    key = tuple(
        name for name in dataset.primary_key if name in kinds or name not in dataset.partitioning.columns
    )
    return key if all(name in kinds for name in key) else ()


def _on_values(dataset: Dataset, column: Column, stored: pa.DataType) -> Iterator[Condition | Finding]:
    kind, subject, at = type_name(stored), _subject(dataset, column), ((column.name,), column.place)
    for bound, beyond in ((column.min, "<"), (column.max, ">")):
        if bound is None:
            continue
        if reason := _why_unbounded(column, bound, kind):
            yield _untestable(dataset, column, reason)
            continue
        value = literal(bound, kind)
        cell = "{0}::date" if kind == "datetime" and not isinstance(value, datetime) else "{0}"
        broken = f"{cell} {beyond} {{value}}{'::float' if pa.types.is_float32(stored) else ''}"
        broken += " or isnan({0})" if kind == "float" else ""
        if beyond == "<":
            yield Condition("min", f"{subject} is below its minimum of {bound}", *at, broken, value)
        else:
            yield Condition("max", f"{subject} is above its maximum of {bound}", *at, broken, value)
    if column.values is not None:
        allowed = [value for each in column.values if (value := _allowed(each, kind)) is not None]
        complaint = f"{subject} has a value other than {listed(column.values, 'or', most=8)}"
        among = f"(select unnest({{value}}){'::float' if pa.types.is_float32(stored) else ''})"
        broken = f"{{0}} not in {among}" if allowed else "{0} is not null"
        yield Condition("values", complaint, *at, broken, allowed)


def _allowed(written: str, kind: str) -> Any:
    value = literal(written, kind)
    if isinstance(value, date) and not isinstance(value, datetime) and kind == "datetime":
        return datetime(value.year, value.month, value.day)
    return value


def _untestable(dataset: Dataset, column: Column, reason: str) -> Finding:
    hint = "declare the column's `type` to find the value that does not fit, or fix the bound"
    message = f"in '{dataset.name}', {reason}"
    return Finding("bad-bound", message, "error", dataset.name, column.name, column.place, hint)


def _subject(dataset: Dataset, column: Column) -> str:
    return f"column '{column.name}' of '{dataset.name}'"


def literal(written: object, kind: str) -> Any:
    """The value that was meant, or None if no value of that type could be."""
    if kind in _READERS:
        with suppress(ValueError, ArithmeticError, KeyError):
            return _READERS[kind](str(written))
    return None


def _number(text: str) -> int | Decimal:
    number = Decimal(text)
    if not number.is_finite() or abs(number.adjusted()) > 37:
        raise ValueError(text)
    return int(number) if number == int(number) else number


def _moment(text: str) -> date | datetime:
    """A day stays a day, so that `max: 2026-01-31` takes in all of it."""
    try:
        return date.fromisoformat(text)
    except ValueError:
        return datetime.fromisoformat(text)


_READERS: dict[str, Callable[[str], Any]] = {
    "text": str,
    "boolean": lambda text: _BOOLEANS[text.lower()],
    "integer": _number,
    "decimal": _number,
    "float": float,
    "date": _moment,
    "datetime": _moment,
    "time": time.fromisoformat,
}

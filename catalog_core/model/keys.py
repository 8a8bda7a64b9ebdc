"""The values of keys: as text and in a declared type, listed by `keys`, and selected by `--key`."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from catalog_core.model.findings import error
from catalog_core.model.windows import as_date, moments_before

MOST_KEYS = 1_000_000

_DAYS_AGO = {"today": 0, "yesterday": 1}
_MONTH = re.compile(r"\d{4}-\d\d")


def key_text(value: Any) -> str:
    """A value as it stands in a path."""
    if isinstance(value, datetime):
        is_midnight = value == value.replace(hour=0, minute=0, second=0, microsecond=0) and not value.tzinfo
        return value.date().isoformat() if is_midnight else value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)


def _date(text: str) -> date:
    return as_date(text) or date.fromisoformat(text)


def _datetime(text: str) -> datetime:
    found = datetime.fromisoformat(text)
    return found.astimezone(UTC).replace(tzinfo=None) if found.tzinfo else found


def _decimal(text: str) -> Decimal:
    if not re.fullmatch(r"-?\d{1,20}(\.\d{1,18})?", text):
        raise ValueError(text)
    return Decimal(text)


def _integer(text: str) -> int:
    if not re.fullmatch(r"-?\d{1,18}", text):
        raise ValueError(text)
    return int(text)


_PARSERS: dict[str, Callable[[str], Any]] = {
    "integer": _integer,
    "float": float,
    "decimal": _decimal,
    "boolean": lambda text: bool(["false", "true"].index(text.lower())),
    "date": _date,
    "datetime": _datetime,
}
EXAMPLES = {
    "text": "",
    "integer": 1,
    "float": 1.0,
    "decimal": Decimal(1),
    "boolean": True,
    "date": date(2000, 1, 1),
    "datetime": datetime(2000, 1, 1),
}
"""A value of each type, for binding a query."""
KEY_TYPES = tuple(_PARSERS)
"""Those that a partition column may have, besides text."""


def key_value(text: str, kind: str | None, column: str) -> Any:
    try:
        return _PARSERS[kind](text) if kind in _PARSERS else text
    except ValueError:
        message = f"the partition column '{column}' is declared as {kind}, and the key '{text}' is not one"
        raise error("bad-key", message, hint="rename the file, or change the declared type") from None


def seconds_at(time: str | date) -> float:
    """Of what was given as `--now`. A time with no zone is in UTC."""
    try:
        return _datetime(key_text(time)).replace(tzinfo=UTC).timestamp()
    except (ValueError, OverflowError):
        hint = "write it like 2026-03-06 or 2026-03-06T14:30:00Z"
        raise error("bad-argument", f"'{time}' is not a time", hint=hint) from None


def values_in(given: Sequence[str] | Mapping[str, str], now: float) -> Sequence[str]:
    """A range has both its ends. It is one of months if it starts with a month."""
    if not isinstance(given, Mapping):
        return given
    today = datetime.fromtimestamp(now, UTC).date()
    first, last = (
        today - timedelta(_DAYS_AGO[each]) if each in _DAYS_AGO else _date(each)
        for each in (given["from"], given["to"])
    )
    if _MONTH.fullmatch(given["from"]):
        count = (last.year - first.year) * 12 + last.month - first.month + 1
        return [
            each.isoformat()[:7]
            for each in moments_before(datetime(last.year, last.month, 1), "month", count)
        ]
    return [str(first + timedelta(days)) for days in range((last - first).days + 1)]


def fault_in_range(given: Mapping[str, Any]) -> str | None:
    try:
        ends = [_date(each) for each in (given["from"], given["to"]) if each not in _DAYS_AGO]
    except (ValueError, TypeError):
        return "needs days or months that exist, such as 2026-01-31, 2026-01 or today"
    if _MONTH.fullmatch(given["to"]) and not _MONTH.fullmatch(given["from"]):
        return "starts with a day, so it must end with one"
    return "ends before it starts" if ends != sorted(ends) else None


class KeyFilter(NamedTuple):
    """By partition column, ranges of which a key must be in one. An empty end is open."""

    ranges: Mapping[str, Sequence[tuple[str, str]]]

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "KeyFilter":
        """Each column has a value, `first..last`, or a list of those."""
        lists = {
            column: each if isinstance(each, Iterable) and not isinstance(each, str) else [each]
            for column, each in given.items()
        }
        return cls({column: [_range(key_text(one)) for one in each] for column, each in lists.items()})

    def admits(self, where: Mapping[str, str]) -> bool:
        """It says nothing of a column that the key lacks."""
        return all(
            any(_is_within(where[column], *each) for each in ranges)
            for column, ranges in self.ranges.items()
            if column in where
        )

    def __str__(self) -> str:
        return ", ".join(
            f"{column}={first if first == last else f'{first}..{last}'}"
            for column, ranges in self.ranges.items()
            for first, last in ranges
        )


def _range(text: str) -> tuple[str, str]:
    first, is_range, last = text.partition("..")
    return (first, last) if is_range else (text, text)


def _is_within(value: str, first: str, last: str) -> bool:
    if first == last != "":
        return value == first
    first, last = first or value, last or value
    try:
        return float(first) <= float(value) <= float(last)
    except ValueError:
        return first <= value <= last

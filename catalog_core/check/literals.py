"""The bounds and values of a contract, read in the type of their column.

A cast in SQL would not do: it rounds `1.5` to an integer, and lets `007` pass for 7.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

_BOOLEANS = {"true": True, "false": False}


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

"""A window: a key and those before it, by the calendar for dates and months, and else in sorted order."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import product

Values = tuple[str, ...]
Window = Callable[[Values], list[Values]]

_UNITS = ("year", "month", "day", "hour")
_FORMATS = {
    **{f"%Y{mark}%m{mark}%d": "day" for mark in ("-", "/", "_", ".", "")},
    **{f"%Y{mark}%m": "month" for mark in ("-", "/", "_", "")},
    "%Y-%m-%dT%H": "hour",
    "%G-W%V": "week",
}
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def window_over(columns: Sequence[str], present: Collection[Values], size: int) -> Window:
    """Gives, for one value of each column, those among `present` that are in its window."""
    units = [each for each in _UNITS if each in columns]
    if units and units == list(_UNITS[: len(units)]):
        positions = [columns.index(each) for each in units]
        if all(each[at].isdecimal() for each in present for at in positions):
            return _by_parts(positions, present, size)
    for at in range(len(columns)):
        if format := _format_of({each[at] for each in present}):
            return _by_format(at, format, present, size)
    return _in_sorted_order(len(columns), present, size)


def moments_before(last: datetime, unit: str, count: int) -> Iterator[datetime]:
    """So many, with `last` first. None is before the year 1."""
    for back in range(count):
        try:
            if unit in ("year", "month"):
                year, month = divmod(
                    last.year * 12 + last.month - 1 - back * (12 if unit == "year" else 1), 12
                )
                yield last.replace(year=year, month=month + 1)
            else:
                yield last - timedelta(**{f"{unit}s": back})
        except (ValueError, OverflowError):
            return


def _by_parts(positions: list[int], present: Collection[Values], size: int) -> Window:
    """As in `{year}/{month}/{day}`, whether or not the numbers are padded."""

    def moment(values: Values) -> datetime | None:
        try:
            parts = [int(values[at]) for at in positions]
            return datetime(*parts, *[1] * (3 - len(parts)))  # type: ignore[arg-type]
        except ValueError:
            return None

    return _by_calendar(positions, moment, _UNITS[len(positions) - 1], present, size)


def _by_format(at: int, format: str, present: Collection[Values], size: int) -> Window:
    return _by_calendar([at], lambda values: _parsed(values[at], format), _FORMATS[format], present, size)


def _by_calendar(
    positions: list[int],
    moment: Callable[[Values], datetime | None],
    unit: str,
    present: Collection[Values],
    size: int,
) -> Window:
    found: dict[tuple[Values, datetime | None], list[Values]] = {}
    for each in present:
        found.setdefault((_others(each, positions), moment(each)), []).append(each)

    def window(own: Values) -> list[Values]:
        if (last := moment(own)) is None:  # A key that is no date has nothing before it.
            return [own] if own in present else []
        slots = product([_others(own, positions)], moments_before(last, unit, size))
        return [each for slot in slots for each in found.get(slot, ())]

    return window


def _in_sorted_order(width: int, present: Collection[Values], size: int) -> Window:
    """Along the last column that holds only numbers, by their value, or else along the last column."""
    numeric = [at for at in range(width) if all(_NUMBER.fullmatch(each[at]) for each in present)]
    at = numeric[-1] if numeric else width - 1

    def rank(values: Values) -> tuple[float, str]:
        return float(values[at]) if numeric and _NUMBER.fullmatch(values[at]) else 0, values[at]

    series: dict[Values, list[Values]] = {}
    for each in sorted(present, key=rank):
        series.setdefault(_others(each, [at]), []).append(each)

    def window(own: Values) -> list[Values]:
        ordered = series.get(_others(own, [at]), [])
        end = bisect_right(ordered, rank(own), key=rank)
        return ordered[max(0, end - size + (own not in present)) : end]

    return window


def _others(values: Values, positions: list[int]) -> Values:
    return tuple(each for at, each in enumerate(values) if at not in positions)


def _format_of(values: Collection[str]) -> str | None:
    """Digits alone may be a serial number, so then all the values must be dates of our time."""
    for format in _FORMATS:
        found = (_parsed(each, format) for each in values)
        if format.replace("%", "").isalpha():
            if values and all(each and 1900 <= each.year < 2200 for each in found):
                return format
        elif any(found):
            return format
    return None


_PATTERNS: Mapping[str, re.Pattern[str]] = {
    each: re.compile(re.sub("%[mdHV]", r"(\\d\\d)", re.sub("%[YG]", r"(\\d{4})", re.escape(each))))
    for each in _FORMATS
}


def _parsed(text: str, format: str) -> datetime | None:
    if not (found := _PATTERNS[format].fullmatch(text)):
        return None
    parts = list(map(int, found.groups()))
    try:
        if _FORMATS[format] == "week":
            return datetime.fromisocalendar(parts[0], parts[1], 1)
        return datetime(*parts, *[1] * (3 - len(parts)))  # type: ignore[arg-type]
    except ValueError:
        return None


def as_date(text: str) -> date | None:
    """The day that a key stands for, or the first of its month or week."""
    found = (_parsed(text, format) for format, unit in _FORMATS.items() if unit != "hour")
    return next((each.date() for each in found if each), None)

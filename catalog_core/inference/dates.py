"""Dates and times: the formats that are recognised, and the order of day and month."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cache, lru_cache

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"(?: ?(?P<half>[ap])m)?"
)
_ZONE = r"(?P<zone> ?(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?))?"
_MONTH = rf"(?P<name>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)}|sept)\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_DATES = (
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<other>\d\d?)(?P=mark)(?P<year>9\d{3})",
    rf"{_DAY}[ /-]{_MONTH},?[ /-](?P<year>\d{{4}})",
    rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
)
_TIMESTAMP_PATTERNS = (*(rf"{date}(?:(?:t|,? ){_TIME}{_ZONE})?" for date in _DATES), _TIME)

ORDERS = {"day-first": True, "month-first": False}


@lru_cache(maxsize=4096)
def timestamp_in(shape: str) -> re.Match[str] | None:
    """Where the fields of a date or time stand, in every cell of this shape."""
    if "9" not in shape:
        return None
    return next(filter(None, (compiled(pattern).fullmatch(shape) for pattern in _TIMESTAMP_PATTERNS)), None)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


def orders_in(kinds: Iterable[str]) -> set[bool]:
    """The values of `dayfirst` that some cell insists on."""
    return {ORDERS[order] for kind in kinds if (order := kind.rpartition(" ")[2]) in ORDERS}


def infer_dayfirst(kinds: Collection[str], known: bool | None, in_file: set[bool]) -> bool | None:
    """A column goes by its own cells, then by the index, then by the file's other columns."""
    orders = {kind.rpartition(" ")[2] for kind in kinds}
    if orders.isdisjoint(("either", "dotted", *ORDERS)):
        return None
    if own := orders_in(kinds):
        return max(own) if len(own) == 1 or known is None else known
    if known is not None:
        return known
    if "either" not in orders:
        return True  # Nobody writes the month first between dots.
    return max(in_file) if len(in_file) == 1 else None

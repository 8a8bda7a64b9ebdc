"""Parsing an Arrow column of dates and times."""

import datetime
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays
from catalog_core.inference.dates import MONTHS, timestamp_in

_DAY_NANOS = 86_400 * 10**9
_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}

_WIDTHS = {**dict.fromkeys(("%d", "%m", "%y", "%H", "%I", "%M", "%S"), 2), "%Y": 4, "%j": 3}
_DIRECTIVE = re.compile("(%.)")


class Timestamps(NamedTuple):
    days: arrays.Numbers
    """Since 1970."""
    nanos: arrays.Numbers
    """Since midnight; in UTC, so it may leave the day."""
    valid: arrays.Mask

    def to_arrow(self, kind: pa.DataType) -> pa.Array:
        if pa.types.is_date(kind):
            return arrays.to_arrow(self.days.astype(np.int32), self.valid, pa.date32())
        unit = _PER_UNIT[kind.unit]
        return arrays.to_arrow(self.days * (_DAY_NANOS // unit) + self.nanos // unit, self.valid, kind)


def parse_timestamps(
    cells: pa.Array, shapes: list[str], codes: arrays.Numbers, *, dayfirst: bool
) -> Timestamps:
    """`codes` gives each cell's position in `shapes`. A cell that is no date or time is not valid."""
    size = len(cells)
    offsets, data = arrays.layout(cells)
    result = Timestamps(np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size, bool))
    for code, shape in enumerate(shapes):
        if layout := timestamp_in(shape):
            rows = np.flatnonzero(codes == code)
            fields = _Fields(layout, data, offsets[rows])
            result.days[rows], on_calendar = fields.date(dayfirst)
            result.nanos[rows], on_clock = fields.time()
            result.valid[rows] = on_calendar & on_clock
    return result


class _Fields:
    def __init__(self, layout: re.Match[str], data: arrays.Numbers, starts: arrays.Numbers) -> None:
        self._layout, self._data, self._starts = layout, data, starts
        self._parts = {name: text for name, text in layout.groupdict().items() if text}

    def date(self, dayfirst: bool) -> tuple[arrays.Numbers, arrays.Mask]:
        year, month, day = self._number("year"), self._number("month"), self._number("day")
        if "year" not in self._parts:
            return year, year == 0
        if name := self._parts.get("name"):
            month += [each[:3] for each in MONTHS].index(name[:3].lower()) + 1
        elif "first" in self._parts:
            day, month = map(self._number, ("first", "other") if dayfirst else ("other", "first"))
        months = (year - 1970) * 12 + month - 1
        start, end = ((months + n).astype("M8[M]").astype("M8[D]").astype(np.int64) for n in (0, 1))
        known = (year >= 1) & (month >= 1) & (month <= 12)
        return start + day - 1, known & (day >= 1) & (day <= end - start)

    def time(self) -> tuple[arrays.Numbers, arrays.Mask]:
        hour, minute, second = map(self._number, ("hour", "minute", "second"))
        zone_hour, zone_minute = self._number("zone_hour"), self._number("zone_minute")
        valid = (hour < 24) & (minute < 60) & (second < 60) & (zone_hour < 24) & (zone_minute < 60)
        if half := self._parts.get("half"):
            valid &= (hour >= 1) & (hour <= 12)
            hour = hour % 12 + (12 if half in "pP" else 0)
        ahead = (zone_hour * 60 + zone_minute) * (-1 if self._parts.get("sign") == "-" else 1)
        fraction = self._number("fraction") * 10 ** (9 - len(self._parts.get("fraction", "")))
        return ((hour * 60 + minute - ahead) * 60 + second) * 10**9 + fraction, valid

    def _number(self, name: str) -> arrays.Numbers:
        """0 for a field that the shape lacks."""
        number = np.zeros(len(self._starts), np.int64)
        for position in range(*self._layout.span(name)) if name in self._parts else ():
            number = number * 10 + (self._data[self._starts + position] - ord("0"))
        return number


def is_all_digits(date_format: str) -> bool:
    """Then an integer may fit it by chance."""
    return all(piece in _WIDTHS or piece == "" for piece in _DIRECTIVE.split(date_format))


def in_iso(cells: pa.Array, date_format: str) -> pa.Array:
    """The cells, with those that fit the format rewritten as ISO 8601."""
    likely = pc.match_substring_regex(cells, _outline(date_format))
    words = cells.filter(likely).unique()
    respelt = arrays.texts([_respelt(word, date_format) for word in words.to_pylist()])
    return pc.coalesce(respelt.take(pc.index_in(cells, words)), cells)


def _outline(date_format: str) -> str:
    """A pattern that every fitting cell matches, so that `strptime` need see few others."""
    least = "{0}" if is_all_digits(date_format) else "1,{0}"
    pieces = (
        rf"\s*\d{{{least.format(_WIDTHS[piece])}}}" if piece in _WIDTHS else ".+" if piece else ""
        for piece in _DIRECTIVE.split(date_format)
    )
    return rf"^{''.join(pieces)}\s*$"


def _respelt(word: str, date_format: str) -> str | None:
    try:
        timestamp = datetime.datetime.strptime(word.strip(), date_format)
    except ValueError:
        return None
    if not re.search("%[HIMSXcz]", date_format):
        return str(timestamp.date())
    return str(timestamp if re.search("%[dmYybBjxc]", date_format) else timestamp.time())

"""What a cell's shape says it may be. The answer is a kind; a number's kind is named by an example."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

NUMBERS: dict[str, tuple[str | None, str | None]] = {
    # What each is where the decimal mark is a point, and where it is a comma.
    "integer": ("integer", "integer"),
    "long": ("long", "long"),  # An integer that a float would round.
    "float": ("float", "float"),
    "007": ("padded integer", "padded integer"),
    "007.5": ("padded float", None),
    "007,5": (None, "padded float"),
    "1.5": ("float", None),
    "1,5": (None, "float"),
    "1.234": ("float", "integer"),
    "1,234": ("integer", "float"),
    "1,234,567": ("integer", None),
    "1.234.567": (None, "integer"),
    "1,234.5": ("float", None),
    "1.234,5": (None, "float"),
    "1 234": ("integer", "integer"),
    "1'234": ("integer", "integer"),
    "1 234.5": ("float", None),
    "1 234,5": (None, "float"),
    "192.168.100.200": (None, "integer"),
}
NULL_WORDS = (
    *("na", "n/a", "null", "nan", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
    *(
        "#spill!",
        "#calc!",
        "#field!",
        "#blocked!",
        "#connect!",
        "#busy!",
        "#unknown!",
        "#error!",
        "#getting_data",
    ),
)
GROUP_MARKS = " '\u2019\xa0\u202f\u2009"
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

_LEAD = r"-?9{1,3}"
_LAKHS = r"-?99?(,99){1,4},999"
_FIRM = GROUP_MARKS[1:]
_EXPONENT = r"(e[-+]?\d{1,3})?"
_NUMBER_PATTERNS = {
    "integer": r"-?(0|9{1,15})",
    "long": r"-?9{16,19}",
    "007": r"(-?0|\+)\d{1,18}",
    "float": r"-?(0|9+)e[-+]?\d{1,3}|[-+]?inf(inity)?",
    "1.234": rf"{_LEAD}\.999",
    "1,234": rf"{_LEAD},999",
    "1.5": rf"[-+]?((0|9+)\.\d*|\.\d+){_EXPONENT}",
    "1,5": rf"[-+]?(0|9+),\d+{_EXPONENT}",
    "007.5": r"-?0\d+\.\d+",
    "007,5": r"-?0\d+,\d+",
    "192.168.100.200": r"9{1,3}(\.999){3}",
    "1,234,567": rf"{_LEAD}(,999){{2,4}}|{_LAKHS}",
    "1.234.567": rf"{_LEAD}(\.999){{2,4}}",
    "1,234.5": rf"({_LEAD}(,999)+|{_LAKHS})\.\d+",
    "1.234,5": rf"{_LEAD}(\.999)+,\d+",
    "1 234": rf"{_LEAD}( 999){{1,4}}",
    "1'234": rf"{_LEAD}([{_FIRM}]999){{1,4}}",
    "1 234.5": rf"{_LEAD}([{GROUP_MARKS}]999)+\.\d+",
    "1 234,5": rf"{_LEAD}([{GROUP_MARKS}]999)+,\d+",
}
_AMOUNT = rf"[-+]?\.?\d[\d.,{GROUP_MARKS}]*"
_SIGN = r"[A-Z]{0,2}[$€£¥₹₩₽]"
_SYMBOL = rf"(?:[%‰℃]|°[CF]?|{_SIGN}|[kmc]?[gml]|[kmgt]b|ms|km/h|usd|eur|gbp)"
_WORD = r"[^\W\d][\w/]{0,9}\.?"
_OTHER_PATTERNS = {
    "boolean": "true|false",
    "digits": r"[-+]?[09]+",  # Too many for an integer.
    "blank": "",
    "nan": "nan",
    "null-word": "|".join(re.escape(word).replace("0", r"\d") for word in NULL_WORDS),
    "short-year": r"\d\d?(/\d\d?/|[- ][a-z]{3}[- ])\d\d( \d\d?:\d\d.{0,6})?|\d\d\.\d\d\.\d\d",
    "unit": rf"(?u:[-(]?(?:{_SIGN}\s?|(?-i:[A-Z]{{3}})\s){_AMOUNT}\)?|{_AMOUNT}(?:\s?{_SYMBOL}|\s{_WORD}))",
}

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
_MOMENT_PATTERNS = (*(rf"{date}(?:(?:t|,? ){_TIME}{_ZONE})?" for date in _DATES), _TIME)
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?"
_LONGEST = 400
_EXPONENT_SCALE = 18
# Each as one pattern, and the kind of each of its named groups.
_A_NUMBER, _ANOTHER_KIND = (
    ("|".join(f"(?P<n{number}>{each})" for number, each in enumerate(patterns.values())), list(patterns))
    for patterns in (_NUMBER_PATTERNS, _OTHER_PATTERNS)
)


class Spelling(NamedTuple):
    kind: str
    iso: bool = False
    """A date or datetime that Arrow reads by itself."""
    digits: tuple[tuple[str, int], ...] = ()
    """As in `Seen.digits`."""
    may_overflow: bool = False


_TEXT = Spelling("text")


def spelling_of(shape: str) -> Spelling:
    return _TEXT if len(shape) > _LONGEST else _spelling_of(shape)


@lru_cache(maxsize=4096)
def _spelling_of(shape: str) -> Spelling:
    if number := _first_match(*_A_NUMBER, shape):
        digits = tuple((mark, len(shape) - shape.rindex(mark) - 1) for mark in ".," if mark in shape)
        if exponent := shape.lower().partition("e")[2].lstrip("+-"):
            digits = tuple((mark, _EXPONENT_SCALE) for mark in ".,")
        return Spelling(number, digits=digits, may_overflow=len(exponent) > 2)
    if moment := moment_in(shape):
        parts = moment.groupdict()
        kind = (
            "time"
            if "year" not in parts
            else "zoned"
            if parts["zone"]
            else "datetime"
            if parts["hour"]
            else "date"
        )
        return Spelling(kind, iso=bool(re.fullmatch(_ISO, shape)))
    return Spelling(_first_match(*_ANOTHER_KIND, shape) or "text")


@lru_cache(maxsize=4096)
def moment_in(shape: str) -> re.Match[str] | None:
    """Where the fields of a date or time stand, in every cell of this shape."""
    if "9" not in shape:
        return None
    return next(filter(None, (_compiled(pattern).fullmatch(shape) for pattern in _MOMENT_PATTERNS)), None)


def _first_match(pattern: str, kinds: list[str], shape: str) -> str | None:
    found = _compiled(pattern).fullmatch(shape)
    return kinds[int(found.lastgroup[1:])] if found and found.lastgroup else None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)

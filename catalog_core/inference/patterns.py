"""The patterns that a cell can match, and inferring a file's decimal mark from them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from catalog_core.formats.seam import PLAIN, QUOTED
from catalog_core.inference.dates import ORDERS, compiled, timestamp_in
from catalog_core.inference.file_stats import ValueCount
from catalog_core.inference.options import ReadOptions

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
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?"
_LONGEST = 400
_EXPONENT_SCALE = 18
# Each as one pattern, and the kind of each of its named groups.
_A_NUMBER, _ANOTHER_KIND = (
    ("|".join(f"(?P<n{number}>{each})" for number, each in enumerate(patterns.values())), list(patterns))
    for patterns in (_NUMBER_PATTERNS, _OTHER_PATTERNS)
)

NULLS = {"blank", "null-word", "nan"}
_AS_WE_WRITE = {"integer", "long", "float", "1.5", "1.234", "1,5", "1,234"}
_SPACED = {"1 234.5", "1 234,5"}
_INSISTS_ON = {
    kind: "." if point else ","
    for kind, (point, comma) in NUMBERS.items()
    if not (point and comma) and kind not in ("192.168.100.200", "007.5", "007,5")  # These may be codes.
}


class CellPattern(NamedTuple):
    kind: str
    iso: bool = False
    """A date or datetime that Arrow reads by itself."""
    digits: tuple[tuple[str, int], ...] = ()
    """As in `Seen.digits`."""
    may_overflow: bool = False


_TEXT = CellPattern("text")


def pattern_of(shape: str) -> CellPattern:
    return _TEXT if len(shape) > _LONGEST else _pattern_of(shape)


@lru_cache(maxsize=4096)
def _pattern_of(shape: str) -> CellPattern:
    if number := _first_match(*_A_NUMBER, shape):
        digits = tuple((mark, len(shape) - shape.rindex(mark) - 1) for mark in ".," if mark in shape)
        if exponent := shape.lower().partition("e")[2].lstrip("+-"):
            digits = tuple((mark, _EXPONENT_SCALE) for mark in ".,")
        return CellPattern(number, digits=digits, may_overflow=len(exponent) > 2)
    if timestamp := timestamp_in(shape):
        parts = timestamp.groupdict()
        kind = (
            "time"
            if "year" not in parts
            else "zoned"
            if parts["zone"]
            else "datetime"
            if parts["hour"]
            else "date"
        )
        return CellPattern(kind, iso=bool(re.fullmatch(_ISO, shape)))
    return CellPattern(_first_match(*_ANOTHER_KIND, shape) or "text")


def _first_match(pattern: str, kinds: list[str], shape: str) -> str | None:
    found = compiled(pattern).fullmatch(shape)
    return kinds[int(found.lastgroup[1:])] if found and found.lastgroup else None


class Notation(NamedTuple):
    mark: str | None = None
    spaced: bool = False
    """Whether `123 456` is a number, and not a code."""
    dayfirst: bool | None = None
    doubtful: bool = False
    """Columns disagree on the mark, so `1.234` and `1,234` cannot be read."""


def fixed(kind: str, flavour: bytes, options: ReadOptions) -> str:
    """The kind once the file's own options are applied. They may differ from one partition to the next."""
    if kind in NULLS and options.written is not None:
        kind = "float" if kind == "nan" and flavour != QUOTED else "text"
    elif kind in NUMBERS and (mark := "." if flavour == PLAIN else options.mark):
        meant = meaning(kind, Notation(mark, spaced=options.args.get("thousands") == " " or mark == ","))
        if options.written is not None and (kind not in _AS_WE_WRITE or (kind, mark) == ("1,234", ".")):
            kind = "text"
        elif meant != "unspaced":
            kind = meant if kind in plain_kinds(mark) else f"declared {meant}"
    elif kind == "1 234" and options.args.get("thousands") == " ":
        kind = "1'234"
    elif " " in kind and kind not in NUMBERS and (dayfirst := options.dayfirst) is not None:
        family, order = kind.split()
        kind = family if ORDERS.get(order, dayfirst) == dayfirst else "text"
    return f"quoted {kind}" if flavour == QUOTED and _is_number_or_truth(kind) else kind


def meaning(kind: str, notation: Notation) -> str:
    """A type's name, or what keeps the cell from having one."""
    if kind in NUMBERS:
        point, comma = NUMBERS[kind]
        if kind == "1 234" and not notation.spaced:
            return "unspaced"
        if (
            point != comma
            and point
            and comma
            and (notation.doubtful or (not notation.mark and kind == "1,234"))
        ):
            return "unsettled mark"
        unread = "text" if kind == "192.168.100.200" else "other mark"
        return (comma if notation.mark == "," else point) or unread
    if kind.startswith("declared "):
        return kind.removeprefix("declared ")
    family, _, order = kind.partition(" ")
    if order and family != "quoted":
        if notation.dayfirst is None:
            return "unsettled order"
        return family if ORDERS.get(order, notation.dayfirst) == notation.dayfirst else "other order"
    return kind


def infer_decimal_mark(
    columns: Iterable[Mapping[str, ValueCount]], sep: str | None, known: str | None
) -> Notation:
    """A column of numbers votes for the marks that its cells insist on.

    One with a few words among them may be codes, so a comma in it only casts doubt.
    """
    votes, spaced, doubt = Counter[str](), False, False
    for kinds in columns:
        insisted = {
            _INSISTS_ON[kind] for kind in kinds if kind in _INSISTS_ON and (kind, sep) != ("1.234.567", ",")
        }
        if insisted and all(kind in NUMBERS or kind in NULLS for kind in kinds):
            votes.update(insisted)
            spaced |= not _SPACED.isdisjoint(kinds)
        elif "," in insisted and sep != ",":
            doubt |= _is_mostly_numbers(kinds)
    if doubt and not votes and not known:
        return Notation(",", doubtful=True)
    if known and (known in votes or not votes):
        mark: str | None = known
    elif len(votes) == 2:
        mark = "." if sep == "," or votes["."] > votes[","] else ","
    else:
        mark = next(iter(votes), None)
    return Notation(mark, spaced or mark == ",", doubtful=len(votes) == 2)


def _is_mostly_numbers(kinds: Mapping[str, ValueCount]) -> bool:
    filled = [(kind in NUMBERS, count.values) for kind, count in kinds.items() if kind not in NULLS]
    return sum(values if is_number else -values for is_number, values in filled) > 0


def plain_kinds(mark: str | None) -> set[str]:
    """The numbers that a cast reads rightly."""
    return {"integer", "long", "float"} | (set() if mark == "," else {"1.5", "1.234"})


def _is_number_or_truth(kind: str) -> bool:
    return kind in NUMBERS or kind == "boolean" or kind.startswith("declared ")

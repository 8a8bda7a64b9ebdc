"""The patterns that a cell can match, and what each means under a decimal mark and a date order."""

import re
from functools import lru_cache
from typing import NamedTuple

from catalog_core.formats.seam import PLAIN, QUOTED
from catalog_core.inference.dates import ORDERS, compiled, timestamp_in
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
PERCENT, NO_UNIT = "%", ""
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
    "digits": r"-?9+",  # Too many for an integer.
    "padded digits": r"[-+]?[09]+",
    "blank": "",
    "nan": "nan",
    "null-word": "|".join(re.escape(word).replace("0", r"\d") for word in NULL_WORDS),
    "short-year": r"\d\d?(/\d\d?/|[- ][a-z]{3}[- ])\d\d( \d\d?:\d\d.{0,6})?|\d\d\.\d\d\.\d\d",
    "unit": rf"(?u:[-+(]?(?:{_SIGN}\s?|(?-i:[A-Z]{{3}})\s)\(?{_AMOUNT}\)?|\({_AMOUNT}\)"
    rf"|\(?{_AMOUNT}(?:\s?{_SYMBOL}|\s{_WORD})\)?)",
}
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?"
_LONGEST = 400
_ENDLESS = 1000
"""The digits of infinity, which no decimal holds."""
# Each as one pattern, and the kind of each of its named groups.
_A_NUMBER, _ANOTHER_KIND = (
    ("|".join(f"(?P<n{number}>{each})" for number, each in enumerate(patterns.values())), list(patterns))
    for patterns in (_NUMBER_PATTERNS, _OTHER_PATTERNS)
)

NULLS = {"blank", "null-word", "nan"}
_AS_WE_WRITE = {"integer", "long", "float", "1.5", "1.234", "1,5", "1,234"}


class CellPattern(NamedTuple):
    kind: str
    iso: bool = False
    """A date or datetime that Arrow reads by itself."""
    digits: tuple[tuple[str, int], ...] = ()
    """As in `ColumnStats`, like the next two, but before any exponent is applied."""
    whole_digits: int = 0
    traits: tuple[str, ...] = ()
    length: int = 0
    """The most significant digits that a number can have."""
    exponent: int = 0
    """How many digits its exponent has, with the exponent's sign."""


_TEXT = CellPattern("text")


def pattern_of(shape: str) -> CellPattern:
    return _TEXT if len(shape) > _LONGEST else _pattern_of(shape)


@lru_cache(maxsize=4096)
def _pattern_of(shape: str) -> CellPattern:
    if number := _first_match(*_A_NUMBER, shape):
        return _number_pattern(number, shape.lower())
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
    kind = _first_match(*_ANOTHER_KIND, shape) or "text"
    return _number_pattern(kind, shape) if kind.endswith("digits") else CellPattern(kind)


def _number_pattern(kind: str, shape: str) -> CellPattern:
    if "inf" in shape:
        return CellPattern(kind, whole_digits=_ENDLESS, traits=("marked",))
    mantissa, _, exponent = shape.partition("e")
    marks = ".," if exponent else [mark for mark in ".," if mark in shape]
    after = len(mantissa) - 1 - max(map(mantissa.rfind, ".,")) if {*mantissa} & {*".,"} else 0
    digits = tuple((mark, after if exponent else len(shape) - shape.rindex(mark) - 1) for mark in marks)
    length = sum(map(str.isdigit, mantissa)) - mantissa.lstrip("-").startswith("0")
    is_whole = kind in NUMBERS and "integer" in NUMBERS[kind]
    traits = ["marked"] if {*shape} & {*"+-.,"} else ["bare exponent"] if exponent else []
    if kind == "1,5" and (exponent or shape.startswith(("-", "+", "0,99"))):
        traits.append("no list")
    power = len(exponent.lstrip("+-")) * (-1 if exponent.startswith("-") else 1)
    return CellPattern(kind, False, digits, length - (0 if is_whole else after), tuple(traits), length, power)


@lru_cache(maxsize=256)
def covering(patterns: frozenset[CellPattern]) -> CellPattern:
    """The greatest of their sizes, and all their traits. The exponent's is the widest, without its sign."""
    return CellPattern(
        "text",
        iso=all(each.iso for each in patterns),
        digits=tuple(dict(sorted(pair for each in patterns for pair in each.digits)).items()),
        whole_digits=max((each.whole_digits for each in patterns), default=0),
        traits=tuple(sorted({trait for each in patterns for trait in each.traits})),
        length=max((each.length for each in patterns), default=0),
        exponent=max((abs(each.exponent) for each in patterns), default=0),
    )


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
    may_be_lists: bool = False
    """Only cells such as `1,4` speak for a mark."""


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
            return "unknown mark"
        if kind == "1,5" and not notation.mark and notation.may_be_lists:
            return "listed"
        unread = "text" if kind == "192.168.100.200" else "other mark"
        return (comma if notation.mark == "," else point) or unread
    if kind.startswith("declared "):
        return kind.removeprefix("declared ")
    family, _, order = kind.partition(" ")
    if order and family != "quoted":
        if notation.dayfirst is None:
            return "unknown order"
        return family if ORDERS.get(order, notation.dayfirst) == notation.dayfirst else "other order"
    return kind


def plain_kinds(mark: str | None) -> set[str]:
    """The numbers that a cast reads rightly."""
    return {"integer", "long", "float"} | (set() if mark == "," else {"1.5", "1.234"})


def _is_number_or_truth(kind: str) -> bool:
    return kind in NUMBERS or kind == "boolean" or kind.startswith("declared ")

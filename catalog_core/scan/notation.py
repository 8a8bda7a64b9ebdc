"""The decimal mark and the order of day and month: settling them, and what a kind of cell is under them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from catalog_core.formats.seam import PLAIN, QUOTED
from catalog_core.scan.evidence import Tally
from catalog_core.scan.recipe import Recipe
from catalog_core.scan.spellings import NUMBERS

NULLS = {"blank", "null-word", "nan"}

_ORDERS = {"day-first": True, "month-first": False}
_AS_WE_WRITE = {"integer", "long", "float", "1.5", "1.234", "1,5", "1,234"}
_SPACED = {"1 234.5", "1 234,5"}
_INSISTS_ON = {
    kind: "." if point else ","
    for kind, (point, comma) in NUMBERS.items()
    if not (point and comma) and kind not in ("192.168.100.200", "007.5", "007,5")  # These may be codes.
}


class Notation(NamedTuple):
    mark: str | None = None
    spaced: bool = False
    """Whether `123 456` is a number, and not a code."""
    dayfirst: bool | None = None
    doubtful: bool = False
    """Columns disagree on the mark, so `1.234` and `1,234` cannot be read."""


def fixed(kind: str, flavour: bytes, recipe: Recipe) -> str:
    """The kind once the file's own options are applied. They may differ from one member to the next."""
    if kind in NULLS and recipe.written is not None:
        kind = "float" if kind == "nan" and flavour != QUOTED else "text"
    elif kind in NUMBERS and (mark := "." if flavour == PLAIN else recipe.mark):
        meant = meaning(kind, Notation(mark, spaced=recipe.options.get("thousands") == " " or mark == ","))
        if recipe.written is not None and (kind not in _AS_WE_WRITE or (kind, mark) == ("1,234", ".")):
            kind = "text"
        elif meant != "unspaced":
            kind = meant if kind in plain_kinds(mark) else f"settled {meant}"
    elif kind == "1 234" and recipe.options.get("thousands") == " ":
        kind = "1'234"
    elif " " in kind and kind not in NUMBERS and (dayfirst := recipe.dayfirst) is not None:
        family, order = kind.split()
        kind = family if _ORDERS.get(order, dayfirst) == dayfirst else "text"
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
    if kind.startswith("settled "):
        return kind.removeprefix("settled ")
    family, _, order = kind.partition(" ")
    if order and family != "quoted":
        if notation.dayfirst is None:
            return "unsettled order"
        return family if _ORDERS.get(order, notation.dayfirst) == notation.dayfirst else "other order"
    return kind


def settle_mark(columns: Iterable[Mapping[str, Tally]], sep: str | None, known: str | None) -> Notation:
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


def _is_mostly_numbers(kinds: Mapping[str, Tally]) -> bool:
    filled = [(kind in NUMBERS, tally.values) for kind, tally in kinds.items() if kind not in NULLS]
    return sum(values if is_number else -values for is_number, values in filled) > 0


def plain_kinds(mark: str | None) -> set[str]:
    """The numbers that a cast reads rightly."""
    return {"integer", "long", "float"} | (set() if mark == "," else {"1.5", "1.234"})


def orders_in(kinds: Iterable[str]) -> set[bool]:
    """The values of `dayfirst` that some cell insists on."""
    return {_ORDERS[order] for kind in kinds if (order := kind.rpartition(" ")[2]) in _ORDERS}


def settle_order(kinds: Collection[str], known: bool | None, in_file: set[bool]) -> bool | None:
    """A column goes by its own cells, then by the index, then by the file's other columns."""
    orders = {kind.rpartition(" ")[2] for kind in kinds}
    if orders.isdisjoint(("either", "dotted", *_ORDERS)):
        return None
    if own := orders_in(kinds):
        return max(own) if len(own) == 1 or known is None else known
    if known is not None:
        return known
    if "either" not in orders:
        return True  # Nobody writes the month first between dots.
    return max(in_file) if len(in_file) == 1 else None


def _is_number_or_truth(kind: str) -> bool:
    return kind in NUMBERS or kind == "boolean" or kind.startswith("settled ")

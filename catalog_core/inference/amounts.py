"""Numbers as reports write them: with marks between thousands, currency or percent signs, or in brackets."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays
from catalog_core.inference.patterns import GROUP_MARKS, PERCENT

_BARE_BYTES = b"0123456789.,+- "
_USUAL_LETTERS = re.compile(rb"nan|n/?a|null|inf|e", re.IGNORECASE)
_SPACE = r"[\s\pZ]*"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|[A-Z]{3}|kr\.?|Fr\.|zł|Kč|Ft"
_SIGN = "[-+\u2212(]?"
_PARTS = {
    "outer": _SIGN,
    "before": f"(?:{_CURRENCY})?",
    "inner": _SIGN,
    "number": rf"\.?\d(?:[\d.,{GROUP_MARKS}]*\d)?(?:[eE][-+]?\d+)?",
    "close": r"\)?",
    "after": f"(?:{_CURRENCY}|{PERCENT})?",
    "end": r"\)?",
}
_AMOUNT = _SPACE.join(["^", *(f"(?P<{name}>{part})" for name, part in _PARTS.items()), "$"])
_NEGATIVE = ["-", "\u2212", "()"]


class Amounts(NamedTuple):
    numbers: pa.Array
    """The bare numbers, and any other cell as it was."""
    units: pa.Array
    """Each number's currency sign, `PERCENT` or `NO_UNIT`. Null for other cells, and for a bare zero."""


def amounts_in(cells: pa.Array) -> Amounts | None:
    """None if the cells have nothing but bare numbers and the usual null words."""
    if not _USUAL_LETTERS.sub(b"", arrays.layout(cells)[1].tobytes().translate(None, _BARE_BYTES)):
        return None
    part = dict(zip(_PARTS, pc.extract_regex(cells, _AMOUNT).flatten(), strict=True))
    signs = _joined(*(part[name] for name in ("outer", "inner", "close", "end")))
    units = _joined(part["before"], part["after"])
    is_sound = pc.and_(
        pc.is_in(signs, arrays.texts(["", "+", *_NEGATIVE])),
        pc.invert(pc.match_substring_regex(units, f".{PERCENT}")),
    )
    is_negative = pc.is_in(signs, arrays.texts(_NEGATIVE))
    numbers = pc.if_else(is_negative, _joined(arrays.text("-"), part["number"]), part["number"])
    counts = pc.and_(is_sound, pc.match_substring_regex(_joined(units, part["number"]), "[^0.,]"))
    return Amounts(
        pc.coalesce(pc.if_else(is_sound, numbers, cells), cells), pc.if_else(counts, units, arrays.text(None))
    )


def plain_numbers(cells: pa.Array, mark: str) -> pa.Array:
    """With a decimal point, and nothing between thousands."""
    content = arrays.layout(cells)[1].tobytes()
    for group in (*GROUP_MARKS, "." if mark == "," else ","):
        if group.encode() in content:
            cells = pc.replace_substring(cells, group, "")
    cells = pc.ascii_ltrim(cells, "+") if b"+" in content else cells
    return pc.replace_substring(cells, ",", ".") if mark == "," else cells


def _joined(*parts: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(*parts, arrays.text(""))

"""Dates in the spelling that `date_format` gives."""

import datetime
import re

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays

_WIDTHS = {**dict.fromkeys(("%d", "%m", "%y", "%H", "%I", "%M", "%S"), 2), "%Y": 4, "%j": 3}
_DIRECTIVE = re.compile("(%.)")


def is_all_digits(date_format: str) -> bool:
    """Then an integer may fit it by chance."""
    return all(piece in _WIDTHS or piece == "" for piece in _DIRECTIVE.split(date_format))


def in_iso(cells: pa.Array, date_format: str) -> pa.Array:
    """The cells, with those that fit the format respelt."""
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
        moment = datetime.datetime.strptime(word.strip(), date_format)
    except ValueError:
        return None
    if not re.search("%[HIMSXcz]", date_format):
        return str(moment.date())
    return str(moment if re.search("%[dmYybBjxc]", date_format) else moment.time())

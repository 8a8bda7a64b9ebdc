"""The words that mark a row as a total."""

import re

_TOTAL = r"(?:grand |sub-? ?)?(?:totals?|totale|totaal|totalt)"
_SUM = r"sum|(?:zwischen)?summe|suma|somme|(?:ins)?gesamt(?:summe|ergebnis)?|итого|合计|合計"
_BARE_LABEL = rf"(?i)\W*(?:{_TOTAL}|{_SUM})\W*"
_WORDY_LABEL = rf"(?i)\W*(?:{_TOTAL}\b.{{0,60}}|.{{0,40}} {_TOTAL}|gesamt\w*)\W*"
"""It may also be a name, such as Total Recall."""
_STEMS = [stem.encode() for stem in ("tota", "sum", "somme", "gesamt", "того", "ТОГО", "合计", "合計")]


def has_stem(content: bytes) -> bool:
    """A quick sieve: whether a label may be among these cells."""
    letters = content.lower()
    return any(stem in letters for stem in _STEMS if stem[0] in letters)


def is_label(cell: str) -> bool:
    return len(cell) < 100 and (is_bare_label(cell) or bool(re.fullmatch(_WORDY_LABEL, cell)))


def is_bare_label(cell: str) -> bool:
    return bool(re.fullmatch(_BARE_LABEL, cell))

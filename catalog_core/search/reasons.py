"""What matched in a dataset, as `field: value`."""

from collections.abc import Iterable

from catalog_core.search.documents import WEIGHTS, Document
from catalog_core.search.query import Query
from catalog_core.search.readings import Reading
from catalog_core.search.tables import EDGE
from catalog_core.search.words import spaced, squashed

_MOST_A_FIELD = 5
_WORDS_BEFORE, _WORDS_SHOWN, _CHARACTERS_SHOWN = 3, 9, 80


def needles_of(readings: Iterable[Reading]) -> dict[str, set[str]]:
    """By field, the texts to look for in a value's spaced words."""
    needles: dict[str, set[str]] = {field: set() for field in WEIGHTS}
    for reading in readings:
        plain = (each for each in reading.phrases if EDGE not in each)
        needles[reading.field].update(f" {each[:-1]}" if "*" in each else f" {each} " for each in plain)
    return {field: found for field, found in needles.items() if found}


def term_reasons(document: Document, needles: dict[str, set[str]]) -> list[str]:
    reasons = []
    for field, wanted in needles.items():
        if field == "path":  # It mostly repeats the name.
            wanted = {each for each in wanted if not _holds(document.name, {each})}
        found = [(value, column) for value, column in document.labelled(field) if _holds(value, wanted)]
        if field == "description":
            found = [(_excerpt(value, wanted), column) for value, column in found]
        reasons += _worded(field, found)
    return reasons


def filter_reasons(document: Document, query: Query) -> list[str]:
    reasons = []
    for facet, wanted in query.facets:
        found = [each for each in document.labelled(facet) if squashed(each[0]) == squashed(wanted)]
        reasons += _worded(facet, found)
    return [*reasons, f"rows: {document.rows:,}"] if query.rows else reasons


def _worded(field: str, found: list[tuple[str, str | None]]) -> list[str]:
    return [
        f"{field}: {value}" + (f" ({column})" if column else "") for value, column in found[:_MOST_A_FIELD]
    ]


def _holds(value: str, needles: set[str]) -> bool:
    return any(map(f" {spaced(value)} ".__contains__, needles))


def _excerpt(text: str, needles: set[str]) -> str:
    """A few words around the first match."""
    words = text.split()
    first = next((at for at, word in enumerate(words) if _holds(word, needles)), 0)
    start = max(0, min(first - _WORDS_BEFORE, len(words) - _WORDS_SHOWN))
    shown = " ".join(words[start : start + _WORDS_SHOWN])
    cut = start + _WORDS_SHOWN < len(words) or len(shown) > _CHARACTERS_SHOWN
    return f"{'…' if start else ''}{shown[:_CHARACTERS_SHOWN]}{'…' if cut else ''}"

"""What matched in a dataset, as `field: value`."""

from collections.abc import Iterable, Iterator

from catalog_core.search.documents import WEIGHTS, Document
from catalog_core.search.query import Query
from catalog_core.search.readings import Reading
from catalog_core.search.tables import EDGE
from catalog_core.search.words import spaced, squashed

Inherited = dict[str, dict[str, list[str]]]
"""For each tag that is asked for, the datasets that inherit it, and how."""

_MOST_A_FIELD = 5
_WORDS_BEFORE, _WORDS_SHOWN, _CHARACTERS_SHOWN = 3, 9, 80


class Reasons:
    def __init__(self, query: Query, readings: Iterable[Reading], inherited: Inherited) -> None:
        self._query = query
        self._inherited = inherited
        self._needles: dict[str, set[str]] = {field: set() for field in WEIGHTS}
        """By field, the texts to look for in a value's spaced words."""
        for field, _, phrases in readings:
            plain = (each for each in phrases if EDGE not in each)
            self._needles[field].update(f" {each[:-1]}" if "*" in each else f" {each} " for each in plain)

    def of(self, document: Document) -> tuple[str, ...]:
        by_regex = [f"name: {document.name}"] if self._query.name_regex else []
        return tuple(dict.fromkeys([*by_regex, *self._by_terms(document), *self._by_filters(document)]))

    def _by_terms(self, document: Document) -> Iterator[str]:
        for field, wanted in self._needles.items():
            if field == "path":  # It mostly repeats the name.
                wanted = {each for each in wanted if not _holds(document.name, {each})}
            found = [each for each in document.labelled(field) if _holds(each[0], wanted)] if wanted else []
            if field == "description":
                found = [(_excerpt(value, wanted), column) for value, column in found]
            yield from _worded(field, found)

    def _by_filters(self, document: Document) -> Iterator[str]:
        for facet, wanted in self._query.facets:
            found = [each for each in document.labelled(facet) if squashed(each[0]) == squashed(wanted)]
            yield from _worded(facet, found)
        for heirs in self._inherited.values():
            yield from _worded("tag", [(how, None) for how in heirs.get(document.name, [])])
        if self._query.rows:
            yield f"rows: {document.rows:,}"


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

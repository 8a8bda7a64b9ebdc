"""Answering a search: filters narrow the datasets, and terms or a regex choose and order them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import log
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.model.findings import error
from catalog_core.model.project import Project, Selection
from catalog_core.search.cache import open_database
from catalog_core.search.filters import inheriting_tags, selected
from catalog_core.search.index import EDGE, WEIGHTS, Document, Scores, SearchIndex
from catalog_core.search.matching import WordMatch, phrase_matches, word_matches
from catalog_core.search.query import SearchQuery, parse, spaced, squashed
from catalog_core.state.directory import StateDirectory

if TYPE_CHECKING:
    from catalog_core.search.questions import QuestionScorer

_SINGLE = ("owner", "layer")
"""A dataset has only one, so two such filters mean either."""

_BY_BM25 = 0.2
"""The part of a match's worth that BM25 decides. It orders matches in a field; weights order the fields."""
_BY_OTHER_FIELDS = 0.05
_PHRASES_A_QUERY = 64  # FTS5 looks at every phrase of a query for each row that it finds.

Inherited = dict[str, dict[str, list[str]]]
"""For each tag that is asked for, the datasets that inherit it, and how."""
_MOST_A_FIELD = 5
_WORDS_BEFORE, _WORDS_SHOWN, _CHARACTERS_SHOWN = 3, 9, 80


class Hit(NamedTuple):
    name: str
    score: float
    """From 0 to 1, among the hits of one search. It is 1 where nothing is ranked."""
    matched: tuple[str, ...]
    """Each as `field: value`."""

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "score": self.score, "matched": list(self.matched)}


def search(
    project: Project,
    state: StateDirectory,
    text: str,
    *,
    within: Sequence[Selection] = (),
    limit: int | None = None,
    regex: bool | None = None,
) -> list[Hit]:
    if limit is not None and limit < 0:
        raise error("bad-query", f"the limit cannot be negative, and is {limit}")
    query = parse(text, regex)
    names = None
    if any(map(any, within)) or not (query.terms or query.has_filters) or query.name_regex:
        names = selected(project, state, [*within, Selection.of(match=query.name_regex or ())])
        if not (query.terms or query.has_filters):
            return [Hit(name, 1.0, (f"name: {name}",)) for name in names[:limit]]
    inherited = {tag: inheriting_tags(project, state, [tag]) for facet, tag in query.facets if facet == "tag"}
    with open_database(project, state) as database:
        scorer = _scorer(query, database, project, state)
        scores = scorer.scores(query.terms) if query.terms else dict.fromkeys(range(len(database)), 1.0)
        allowed = set(scores).intersection(*_filtered(database, query, names, inherited))
        reasons = MatchReasons(query, scorer.used, inherited)
        ranked = sorted(sorted(allowed), key=scores.__getitem__, reverse=True)[:limit]
        found = ((database.document(number), round(scores[number], 4)) for number in ranked)
        return [Hit(document.name, score, reasons.of(document)) for document, score in found]


def _scorer(
    query: SearchQuery, database: SearchIndex, project: Project, state: StateDirectory
) -> Scorer | QuestionScorer:
    if not query.is_question:
        return Scorer(database)
    from catalog_core.search.questions import QuestionScorer

    return QuestionScorer(database, project, state)


def _filtered(
    database: SearchIndex, query: SearchQuery, names: list[str] | None, inherited: Inherited
) -> list[set[int]]:
    """Sets of datasets; a hit is in all of them."""
    groups: dict[tuple[str, str], set[int]] = {}
    for facet, value in query.facets:
        group = groups.setdefault((facet, "" if facet in _SINGLE else value), set())
        group.update(
            database.having(facet, value), database.named(inherited[value] if facet == "tag" else ())
        )
    by_name = [] if names is None else [database.named(set(names))]
    return [*by_name, *groups.values(), *(database.with_rows(*each) for each in query.rows)]


class Scorer:
    def __init__(self, database: SearchIndex) -> None:
        self._database = database
        self._datasets = len(database)
        self._vocabulary = database.vocabulary()
        self.used: list[WordMatch] = []
        """The readings that matched something."""

    def scores(self, terms: list[tuple[str, ...]]) -> Scores:
        """From 0 to 1. A dataset that matches more of the terms always has the higher score."""
        totals: Scores = {}
        matched: Counter[int] = Counter()
        for term in terms:
            found = self._term(term)
            matched.update(found.keys())
            totals.update({number: totals.get(number, 0) + score for number, score in found.items()})
        if len(terms) > 1:
            totals = self._with_phrase(totals, [word for term in terms for word in term])
        best = max(totals.values(), default=1)
        return {number: (matched[number] - 1 + total / best) / len(terms) for number, total in totals.items()}

    def _term(self, words: tuple[str, ...]) -> Scores:
        found, *others = [self._word(word_matches(word, self._vocabulary)) for word in words]
        if not others:
            return found
        for other in others:
            found = {number: score + other[number] for number, score in found.items() if number in other}
        # `fooBar` is also a way to type `foobar`, and a typo may be a slip of the separator or the shift key.
        joined = "".join(words)
        whole = {} if " " in joined else self._word(word_matches(joined, self._vocabulary, typos=not found))
        return whole | self._with_phrase(found, list(words))

    def _with_phrase(self, scores: Scores, words: list[str]) -> Scores:
        """Words count for more side by side, and a column of just that name beats them scattered anywhere."""
        bonus = self._word(phrase_matches(words, WEIGHTS)) if scores else {}
        if bonus:
            scattered = max((score for number, score in scores.items() if number not in bonus), default=0)
            exact = self._field(phrase_matches(words, ["column"])[:1]).keys() & scores.keys()
            scores = scores | {number: max(scores[number], scattered) for number in exact}
        return scores | {number: scores[number] + bonus[number] for number in bonus.keys() & scores.keys()}

    def _word(self, ways: list[WordMatch]) -> Scores:
        """The best match counts, and the others a little. A rare word counts for more than a common one."""
        best: Scores = {}
        for field in WEIGHTS:
            found = self._field([each for each in ways if each.field == field])
            for number in found.keys() & best.keys():
                less, more = sorted((found[number], best[number]))
                found[number] = more + _BY_OTHER_FIELDS * less
            best |= found
        rarity = log(2 + (self._datasets - len(best)) / (len(best) + 1))
        return {number: score * rarity for number, score in best.items()}

    def _field(self, ways: list[WordMatch]) -> Scores:
        """Each dataset's match under the best reading that finds it."""
        scores: Scores = {}
        for reading in sorted(ways, key=lambda each: each.quality):
            relevance: Scores = {}
            for start in range(0, len(reading.phrases), _PHRASES_A_QUERY):
                phrases = reading.phrases[start : start + _PHRASES_A_QUERY]
                relevance |= self._database.relevance(reading.field, phrases)
            if relevance:
                self.used.append(reading)
                worth = WEIGHTS[reading.field] * reading.quality
                floor, scale = worth * (1 - _BY_BM25), worth * _BY_BM25 / max(relevance.values())
                scores |= {number: floor + scale * each for number, each in relevance.items()}
        return scores


class MatchReasons:
    def __init__(self, query: SearchQuery, readings: Iterable[WordMatch], inherited: Inherited) -> None:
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
        for inherited in self._inherited.values():
            yield from _worded("tag", [(how, None) for how in inherited.get(document.name, [])])
        if self._query.rows:
            yield f"rows: {document.rows:,}"


def _worded(field: str, found: list[tuple[str, str | None]]) -> list[str]:
    shown = [
        f"{field}: {value}" + (f" ({column})" if column else "") for value, column in found[:_MOST_A_FIELD]
    ]
    return shown + [f"{field}: and {len(found) - len(shown):,} more"] * (len(found) > len(shown))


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

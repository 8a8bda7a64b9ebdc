"""How well each dataset matches some terms."""

from collections import Counter
from math import log

from catalog_core.search.database import Database
from catalog_core.search.documents import WEIGHTS
from catalog_core.search.readings import Reading, phrase_readings, readings

Scores = dict[int, float]
_BY_BM25 = 0.2
"""The part of a match's worth that BM25 decides. It orders matches in a field; weights order the fields."""
_BY_OTHER_FIELDS = 0.05
_PHRASES_A_QUERY = 64  # FTS5 looks at every phrase of a query for each row that it finds.


class Scorer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._datasets = len(database)
        self._vocabulary = database.vocabulary()
        self.used: list[Reading] = []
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
        found, *others = [self._word(readings(word, self._vocabulary)) for word in words]
        if not others:
            return found
        for other in others:
            found = {number: score + other[number] for number, score in found.items() if number in other}
        # `fooBar` is also a way to type `foobar`, and a typo may be a slip of the separator or the shift key.
        joined = "".join(words)
        whole = {} if " " in joined else self._word(readings(joined, self._vocabulary, typos=not found))
        return whole | self._with_phrase(found, list(words))

    def _with_phrase(self, scores: Scores, words: list[str]) -> Scores:
        """Words count for more where they stand side by side."""
        bonus = self._word(phrase_readings(words, WEIGHTS)) if scores else {}
        return scores | {number: scores[number] + bonus[number] for number in bonus.keys() & scores.keys()}

    def _word(self, ways: list[Reading]) -> Scores:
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

    def _field(self, ways: list[Reading]) -> Scores:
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

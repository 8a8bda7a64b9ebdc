"""Ranking for a question. Few of its words name anything, and its answer often takes several datasets."""

import posixpath
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise, repeat
from math import log

from catalog_core.model.project import Project
from catalog_core.search.filters import remembered
from catalog_core.search.index import Scores, SearchIndex
from catalog_core.search.matching import TYPO, WORD, WordMatch, word_matches
from catalog_core.search.query import is_unspaced
from catalog_core.state.directory import StateDirectory

_WEIGHTS = {
    "name": 1.0,
    "column": 1.0,
    "description": 0.7,
    "tag": 0.7,
    "owner": 0.5,
    "layer": 0.5,
    "path": 0.1,
}
_BY_PAIR = 0.5
_LENGTH_MATTERS = 0.5
"""BM25's `b`, for groups: a large one holds more of the words by chance."""
_SAME_START = 3
_SHORTEST_GUESS = 5
_PREFIX = re.compile(r"(.+)(?:[./]|__).|([^_]+)_.")


class QuestionScorer:
    def __init__(self, database: SearchIndex, project: Project, state: StateDirectory) -> None:
        self._database, self._vocabulary = database, database.vocabulary()
        self._groups: list[list[int]] = remembered(
            project, state, "neighbours", lambda: neighbours(project, database)
        )
        self.used: list[WordMatch] = []
        """The readings that matched something."""

    def scores(self, terms: list[tuple[str, ...]]) -> Scores:
        """From 0 to 1: BM25 on each dataset's fields, and on the best of the groups that it is in."""
        words = list(dict.fromkeys(word for term in terms for word in term))
        by_word = [self._word(ways) for ways in self._readings(words)]
        by_word += [self._word(_side_by_side(pair)) for pair in pairwise(words)]
        totals: Scores = {}
        for found in by_word:
            totals.update({number: totals.get(number, 0) + score for number, score in found.items()})
        support = self._by_groups(by_word)
        # A dataset is its own neighbour.
        totals = {number: score + max(score, support.get(number, 0)) for number, score in totals.items()}
        best = max(totals.values(), default=1)
        return {number: score / best for number, score in totals.items()}

    def _readings(self, words: Sequence[str]) -> Iterator[list[WordMatch]]:
        """Each word in all its forms. Parts of words count for less, and only if the word is long."""
        alike = {
            (word, field): re.findall(f"\n({re.escape(word[:_SAME_START])}.*)", known)
            for word in words
            for field, known in self._vocabulary.items()
        }
        stem = _stems({*words, *(each for found in alike.values() for each in found)})
        for word in {stem[each]: each for each in words}.values():
            forms = [
                WordMatch(field, WORD, tuple(each for each in alike[word, field] if stem[each] == stem[word]))
                for field in self._vocabulary
            ]
            is_known = any(each.phrases for each in forms)
            guesses = (
                word_matches(word, self._vocabulary, typos=not is_known)
                if len(word) >= _SHORTEST_GUESS or is_unspaced(word)
                else []
            )
            yield [*forms, *(each._replace(quality=min(each.quality, TYPO)) for each in guesses)]

    def _word(self, ways: list[WordMatch]) -> Scores:
        """How rare it is goes by all the fields and readings, so that a rare spelling earns nothing."""
        strength: Scores = {}
        for field, weight in _WEIGHTS.items():
            best: Scores = {}
            for way in sorted((e for e in ways if e.field == field and e.phrases), key=lambda e: e.quality):
                for phrase in way.phrases:
                    if found := self._database.relevance(field, [phrase]):
                        top = max(found.values())
                        best |= {number: way.quality * each / top for number, each in found.items()}
                self.used.append(way)
            strength.update(
                {number: strength.get(number, 0) + weight * each for number, each in best.items()}
            )
        rarity = _rarity(sum(min(each, 1) for each in strength.values()), len(self._database))
        return {number: each * rarity for number, each in strength.items()}

    def _by_groups(self, by_word: Sequence[Scores]) -> Scores:
        """For each dataset, how much of the question the best of its groups covers."""
        groups = self._groups
        usual = sum(map(len, groups)) / len(groups) if groups else 1
        support: Scores = {}
        for group in groups:
            covered = sum(max(map(found.get, group, repeat(0))) for found in by_word)
            covered /= max(1, 1 + _LENGTH_MATTERS * log(len(group) / usual))
            support.update({number: covered for number in group if covered > support.get(number, 0)})
        return support


def _side_by_side(pair: tuple[str, str]) -> list[WordMatch]:
    """Such as `unit price`, which may also be spelled as one word."""
    phrases = tuple(f"{gap.join(pair).removesuffix('s')}*" for gap in (" ", ""))
    return [WordMatch(field, _BY_PAIR, phrases) for field in ("name", "column")]


def _rarity(count: float, among: int) -> float:
    return log(1 + (among - count + 0.5) / (count + 0.5))


def _stems(words: Iterable[str]) -> dict[str, str]:
    """By Porter's rules, which SQLite has."""
    listed = list(words)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("create virtual table words using fts5(word, tokenize='porter ascii')")
        db.execute("create virtual table stems using fts5vocab(words, instance)")
        db.executemany("insert into words (rowid, word) values (?, ?)", enumerate(listed))
        found = dict(db.execute("select doc, term from stems"))
    return {word: word if " " in word else found.get(number, word) for number, word in enumerate(listed)}


def neighbours(project: Project, database: SearchIndex) -> list[list[int]]:
    """Groups of positions: datasets that share a prefix, a folder or a transform, or that one refers to."""
    position = {name: number for number, name in enumerate(project.datasets)}
    groups: dict[tuple[str, str], list[str]] = {}
    for name, path, references in database.paths_and_references():
        for key in _homes(name, path):
            groups.setdefault(key, []).append(name)
        if references:
            groups["references", name] = [name, *references]
    for name, transform in project.transforms.items():
        groups["transform", name] = [*transform.inputs, *transform.outputs]
    found = (sorted({position[name] for name in names if name in position}) for names in groups.values())
    return [each for each in found if 1 < len(each) < len(position)]


def _homes(name: str, path: str) -> Iterator[tuple[str, str]]:
    if prefix := _PREFIX.match(name):
        yield "prefix", prefix[1] or prefix[2]
    if folder := posixpath.dirname(path.partition("{")[0]):
        yield "folder", folder

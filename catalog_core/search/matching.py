"""The ways to read a query's word: as it is, as part of a word, in another number, or with a typo."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from catalog_core.search.index import EDGE
from catalog_core.search.query import is_unspaced

WHOLE, WORD, NUMBER, START, TYPO, INSIDE = 1.25, 1.0, 0.9, 0.7, 0.5, 0.35
"""How good a match each reading makes. WHOLE is a word that is all of a name, a column or a tag."""

_SHORTEST_START, _SHORTEST_INSIDE, _SHORTEST_TYPO, _SHORTEST_TYPO_IN_START = 2, 3, 4, 6
_NAMES = ("name", "column")


class WordMatch(NamedTuple):
    field: str
    quality: float
    phrases: tuple[str, ...]
    """As they are indexed. A final `*` stands for the rest of a word."""


def word_matches(word: str, vocabulary: Mapping[str, str], *, typos: bool = True) -> list[WordMatch]:
    """Those that may match. A typo is assumed only in a word that the catalog does not know."""
    if is_unspaced(word):
        return phrase_matches([word], vocabulary)
    found = [each for field, known in vocabulary.items() for each in _as_typed(word, field, known)]
    unknown = not any(each.phrases for each in found)
    if typos and unknown and len(word) >= _SHORTEST_TYPO and not word.isdigit():
        found += [each for field, known in vocabulary.items() for each in _with_typo(word, field, known)]
    found += [WordMatch(field, NUMBER, _pieces(word, known)) for field, known in vocabulary.items()]
    if len(word) >= _SHORTEST_INSIDE:
        found += [WordMatch(field, INSIDE, _around(word, vocabulary[field])) for field in _NAMES]
    return [each for each in found if each.phrases]


def phrase_matches(words: Iterable[str], fields: Iterable[str]) -> list[WordMatch]:
    """Words side by side."""
    phrase = " ".join(words)
    return [
        reading
        for field in fields
        for reading in (WordMatch(field, WHOLE, (_whole(phrase),)), WordMatch(field, WORD, (phrase,)))
    ]


def _whole(phrase: str) -> str:
    return f"{EDGE} {phrase} {EDGE}"


def _as_typed(word: str, field: str, known: str) -> list[WordMatch]:
    same = tuple(_known([word], known))
    others = tuple(_known(_other_numbers(word), known))
    longer = len(word) >= _SHORTEST_START and known.count(f"\n{word}") > len(same)
    return [
        WordMatch(field, WHOLE, tuple(map(_whole, same))),
        WordMatch(field, WORD, same),
        WordMatch(field, WHOLE * NUMBER, tuple(map(_whole, others))),
        WordMatch(field, NUMBER, others),
        WordMatch(field, START, (f"{word}*",) if longer else ()),
    ]


def _known(words: Iterable[str], known: str) -> list[str]:
    return [word for word in words if f"\n{word}\n" in known]


def _other_numbers(word: str) -> list[str]:
    """What the plural or the singular would be, in English."""
    endings = [("", "s"), ("y", "ies"), *((each, f"{each}es") for each in ("ss", "us", "x", "ch", "sh"))]
    return [
        word.removesuffix(old) + new
        for pair in endings
        for old, new in (pair, pair[::-1])
        if word.endswith(old) and len(word.removesuffix(old) + new) > 2 and word.isalpha()
    ]


def _pieces(word: str, known: str) -> tuple[str, ...]:
    """`orderitems` as `order items`: the word cut into known words, of which the last may go on."""
    cuts = {0: [""]}
    for start in range(len(word)):
        for end in range(start + 1, len(word) + 1) if start in cuts else ():
            if f"\n{word[start:end]}" not in known:
                break
            if end == len(word) or f"\n{word[start:end]}\n" in known:
                cuts.setdefault(end, []).extend(f"{head} {word[start:end]}" for head in cuts[start][:4])
    phrases = [each.strip() for each in cuts.get(len(word), []) if each.strip() != word]
    return tuple(f"{each}*" if len(each.split()[-1]) >= _SHORTEST_INSIDE else each for each in phrases)


def _around(word: str, known: str) -> tuple[str, ...]:
    """The words that hold it after their first letter, each as far as it reaches."""
    found, at = set(), -1
    while (at := known.find(word, at + 1)) >= 0:
        if head := known[known.rfind("\n", 0, at) + 1 : at]:
            found.add(f"{head}{word}*")
    return tuple(sorted(found))


def _with_typo(word: str, field: str, known: str) -> list[WordMatch]:
    """The words that are one letter or one swap away; for a long word, those that start so too."""
    variants = {
        variant
        for at in range(len(word))
        for variant in (
            f"{word[:at]}.?{word[at + 1 :]}",
            f"{word[:at]}.{word[at:]}",
            f"{word[:at]}{word[at + 1 : at + 2]}{word[at]}{word[at + 2 :]}",
        )
    }
    any_variant = "|".join(sorted(variants, key=lambda each: (-len(each), each)))
    near = tuple(re.findall(f"\n((?:{any_variant})s?)(?=\n)", known))
    starts = set(re.findall(f"\n({any_variant})", known) if len(word) >= _SHORTEST_TYPO_IN_START else ())
    return [
        WordMatch(field, TYPO * WHOLE, tuple(map(_whole, near))),
        WordMatch(field, TYPO, near),
        WordMatch(field, TYPO * START, tuple(f"{start}*" for start in sorted(starts))),
    ]

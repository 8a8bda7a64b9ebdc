"""A search taken apart into filters and words, and how text is split into words."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

from catalog_core.model.findings import error

FACETS = ("tag", "owner", "layer", "column", "type")
_MOST_WORDS = 32
_LONGEST_WORD = 100
_REGEX_CHARACTERS = frozenset("^$*+?[]()|\\")
_FILTER = re.compile(
    rf"""(?<!\S)(?:({"|".join(FACETS)}):\s*(?:"([^"]*)"|'([^']*)'|(\S*))|rows\s*([<>]=?|==?|:[<>]?=?)\s*(\S*))""",
    re.IGNORECASE | re.ASCII,
)
_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}
_FILLER = re.compile("an?|and|are|by|for|from|in|is|of|on|per|the|to|what|where|which|with")
_OPENS_A_QUESTION = re.compile(r"(?i)(?:how|what|when|where|which|who|whose|why)\b\S*\s")
_WORDS_OF_A_QUESTION = 4
_ASKING = frozenset(
    """
    a about all also an and any are as at be been both but by can could did do does each either every
    find for from get give had has have how i if in into is it its least less list many me more most
    much my no not of on or our per please return s show should than that the their them there these
    they this those to us was we were what when where whether which who whom whose why will with would
    you
    """.split()  # noqa: SIM905
)
"""The words of a question that say nothing of the data."""
_MOST_WORDS_ASKED = 128

# Marks that people leave out when they type: Latin, Greek and Cyrillic accents, Hebrew and Arabic vowels.
_ACCENTS = "[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]"
_STRUCK = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean need no spaces between words.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
# On a text's shape. Capitals end a word before one that starts with a capital, but `IDs` is one word.
_WORD = re.compile(r"A+(?=Aaa)|A+[a0]*|[a0]+|u+")
_ASCII_WORDS = bytes(code if chr(code).isalnum() else 32 for code in range(256))


class SearchQuery(NamedTuple):
    """It has terms or a regex, or neither."""

    terms: list[tuple[str, ...]]
    name_regex: str
    facets: list[tuple[str, str]]
    rows: list[tuple[str, float]]
    """Comparisons, each an operator that SQL knows and a number."""
    is_question: bool = False

    @property
    def has_filters(self) -> bool:
        return bool(self.facets or self.rows)


def parse(query: str, regex: bool | None) -> SearchQuery:
    if regex:
        return SearchQuery([], query, [], [])
    found = list(_FILTER.finditer(query))
    text = _FILTER.sub("", query).strip()
    count = len(re.findall(r"\S*\w\S*", text))
    is_regex = regex is None and count < 2 and not _REGEX_CHARACTERS.isdisjoint(text)
    is_question = not is_regex and bool(
        _OPENS_A_QUESTION.match(text) or (count > 1 and text.endswith("?")) or _is_sentence(text)
    )
    terms = [] if is_regex else _terms(text, is_question)
    return SearchQuery(
        terms,
        # A text of signs alone, such as `%`, has no words, and is looked for in names as it is.
        text if is_regex else "" if terms else re.escape(text),
        [_facet(each) for each in found if each[1]],
        [(each[5].lstrip(":") or "=", _count(each[6])) for each in found if each[5]],
        is_question and bool(terms),
    )


def _is_sentence(text: str) -> bool:
    """As against a list of keywords, which has no words such as `the`."""
    typed = text.lower().split()
    return len(typed) >= _WORDS_OF_A_QUESTION and not _ASKING.isdisjoint(typed)


def _terms(text: str, is_question: bool) -> list[tuple[str, ...]]:
    """A term is what stands between spaces or in quotes. It matches where all of its words do."""
    found = dict.fromkeys(tuple(words(each)) for each in re.findall(r'"[^"]*"|\S+', text))
    terms = [term for term in found if term]
    every = [word for term in terms for word in term]
    most = _MOST_WORDS_ASKED if is_question else _MOST_WORDS
    if len(every) > most or any(len(word) > _LONGEST_WORD for word in every):
        message = f"a search takes at most {most} words of {_LONGEST_WORD} characters"
        raise error("bad-query", message)
    if is_question:
        return [(word,) for word in dict.fromkeys(every) if word not in _ASKING] or terms
    return [term for term in terms if not _FILLER.fullmatch(" ".join(term))] or terms


def _facet(found: re.Match[str]) -> tuple[str, str]:
    facet, value = found[1].lower(), found[2] or found[3] or found[4]
    if not value:
        raise error("bad-query", f"the filter '{facet}:' has no value", hint=f"write it as {facet}:NAME")
    return facet, value


def _count(text: str) -> float:
    if number := re.fullmatch(r"(\d[\d,_]*(?:\.\d+)?(?:e\d+)?)([kmb])?", text.lower()):
        return round(float(re.sub("[,_]", "", number[1])) * _SCALES.get(number[2], 1), 3)
    hint = "write it as rows>1000, rows<=2.5m or rows=0, in quotes so that the shell leaves it alone"
    raise error("bad-query", f"rows are compared with a number, not with '{text}'", hint=hint)


class _CharacterClasses(dict[int, str]):
    """A character's kind: `A` capital, `a` other letter, `0` digit, `u` of an unspaced script, or a space."""

    def __missing__(self, code: int) -> str:
        kind = unicodedata.category(chr(code))
        if kind[0] not in "LMN":
            shape = " "
        elif code > 0x7F and _pattern(_UNSPACED).match(chr(code)):
            shape = "u"
        else:
            shape = "A" if kind == "Lu" else "0" if kind[0] == "N" else "a"
        return self.setdefault(code, shape)


_SHAPES = _CharacterClasses()


def words(text: str) -> list[str]:
    """The words of a text. A run of Chinese, say, is one word with a space between its characters."""
    text = _without_accents(text)
    return [
        " ".join(text[slice(*found.span())]) if found[0][0] == "u" else _lower(text[slice(*found.span())])
        for found in _WORD.finditer(text.translate(_SHAPES))
    ]


@lru_cache(maxsize=1 << 16)
def spaced(text: str) -> str:
    """The words of a text with spaces between them, as they are indexed."""
    if " " in text:
        return " ".join(filter(None, map(spaced, text.split())))
    if text.isascii() and text.islower():
        return " ".join(text.encode().translate(_ASCII_WORDS).decode().split())
    return " ".join(words(text))


def is_unspaced(word: str) -> bool:
    return _SHAPES[ord(word[0])] == "u"


@lru_cache(maxsize=1 << 16)
def squashed(text: str) -> str:
    """What filters compare: `Customer ID`, `customerId` and `customer_id` are the same."""
    return "".join(_lower(_without_accents(text)).split()).replace("_", "").replace("-", "")


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    whole = text.encode(errors="replace").decode()  # SQLite takes no lone surrogate.
    return unicodedata.normalize("NFC", _pattern(_ACCENTS).sub("", unicodedata.normalize("NFKD", whole)))


def _lower(text: str) -> str:
    return text.lower() if text.isascii() else text.casefold().translate(_STRUCK)


@cache
def _pattern(source: str) -> re.Pattern[str]:
    """Wide character classes are slow to compile, and most searches need none."""
    return re.compile(source)

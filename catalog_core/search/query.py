"""A query taken apart into filters and the text that is left."""

import re
from typing import NamedTuple

from catalog_core.model.finding import error
from catalog_core.search.words import words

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


class Query(NamedTuple):
    """It has terms or a regex, or neither."""

    terms: list[tuple[str, ...]]
    name_regex: str
    facets: list[tuple[str, str]]
    rows: list[tuple[str, float]]
    """Comparisons, each an operator that SQL knows and a number."""

    @property
    def has_filters(self) -> bool:
        return bool(self.facets or self.rows)


def parse(query: str, regex: bool | None) -> Query:
    if regex:
        return Query([], query, [], [])
    found = list(_FILTER.finditer(query))
    text = _FILTER.sub("", query).strip()
    is_regex = regex is None and not _REGEX_CHARACTERS.isdisjoint(text)
    terms = [] if is_regex else _terms(text)
    return Query(
        terms,
        # A text of signs alone, such as `%`, has no words, and is looked for in names as it is.
        text if is_regex else "" if terms else re.escape(text),
        [_facet(each) for each in found if each[1]],
        [(each[5].lstrip(":") or "=", _count(each[6])) for each in found if each[5]],
    )


def _terms(text: str) -> list[tuple[str, ...]]:
    """A term is what stands between spaces or in quotes. It matches where all of its words do."""
    found = dict.fromkeys(tuple(words(each)) for each in re.findall(r'"[^"]*"|\S+', text))
    terms = [term for term in found if term]
    every = [word for term in terms for word in term]
    if len(every) > _MOST_WORDS or any(len(word) > _LONGEST_WORD for word in every):
        message = f"a search takes at most {_MOST_WORDS} words of {_LONGEST_WORD} characters"
        raise error("bad-query", message)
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

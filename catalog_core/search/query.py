"""A query taken apart into filters and the text that is left."""

import re
from typing import NamedTuple

from catalog_core.model.finding import error
from catalog_core.search.words import words

FACETS = ("tag", "owner", "layer", "column", "type")
MOST_WORDS = 32
LONGEST_WORD = 100
_REGEX_CHARACTERS = frozenset("^$*+?[]()|\\")
_FILTER = re.compile(
    rf"""(?<!\S)(?:({"|".join(FACETS)}):\s*(?:"([^"]*)"|'([^']*)'|(\S*))|rows\s*([<>]=?|==?|:[<>]?=?)\s*(\S*))""",
    re.IGNORECASE | re.ASCII,
)
_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}
_FILLERS = frozenset({"a", "an", "and", "by", "for", "from", "in", "of", "on", "per", "the", "to", "with"})


class Query(NamedTuple):
    text: str
    is_regex: bool
    facets: tuple[tuple[str, str], ...] = ()
    rows: tuple[tuple[str, float], ...] = ()
    """Comparisons, each an operator that SQL knows and a number."""


def parse(query: str, regex: bool | None) -> Query:
    if regex:
        return Query(query, is_regex=True)
    found = list(_FILTER.finditer(query))
    text = _FILTER.sub("", query).strip()
    return Query(
        text,
        is_regex=regex is None and not _REGEX_CHARACTERS.isdisjoint(text),
        facets=tuple(dict.fromkeys(_facet(each) for each in found if each[1])),
        rows=tuple((each[5].lstrip(":") or "=", _count(each[6])) for each in found if each[5]),
    )


def terms_of(text: str) -> list[tuple[str, ...]]:
    """A term is what stands between spaces or in quotes. It matches where all of its words do."""
    found = dict.fromkeys(tuple(words(each)) for each in re.findall(r'"[^"]*"|\S+', text))
    terms = [term for term in found if term]
    every = [word for term in terms for word in term]
    if len(every) > MOST_WORDS or any(len(word) > LONGEST_WORD for word in every):
        message = f"a search takes at most {MOST_WORDS} words of {LONGEST_WORD} characters"
        raise error("bad-query", message)
    return [term for term in terms if " ".join(term) not in _FILLERS] or terms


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

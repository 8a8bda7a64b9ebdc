"""Answering a search: filters narrow the datasets, and terms or a regex choose and order them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from catalog_core.model.finding import error
from catalog_core.model.project import Project
from catalog_core.model.selection import Selection
from catalog_core.search.database import Database, open_database
from catalog_core.search.listing import selected
from catalog_core.search.query import Query, parse, terms_of
from catalog_core.search.reasons import filter_reasons, needles_of, term_reasons
from catalog_core.search.regexes import matching
from catalog_core.search.scores import Scorer
from catalog_core.search.tags import heirs
from catalog_core.store.store import Store

_SINGLE = ("owner", "layer")
"""A dataset has only one, so two such filters mean either."""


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
    store: Store,
    text: str,
    *,
    within: Sequence[Selection] = (),
    limit: int | None = None,
    regex: bool | None = None,
) -> list[Hit]:
    if limit is not None and limit < 0:
        raise error("bad-query", f"the limit cannot be negative, and is {limit}")
    query = parse(text, regex)
    terms = [] if query.is_regex else terms_of(query.text)
    names = selected(project, store, within)
    by_name = bool(query.text and not terms)
    if by_name:  # A text of signs alone, such as `%`, has no words, and is looked for as it is.
        names = matching([query.text], names) if query.is_regex else [n for n in names if query.text in n]
    if not (terms or query.facets or query.rows):
        return [Hit(name, 1.0, (f"name: {name}",)) for name in names[:limit]]
    inherited = {tag: heirs(project, store, [tag]) for facet, tag in query.facets if facet == "tag"}
    with open_database(project, store) as database:
        numbers = {name: number for number, name in enumerate(project.datasets)}
        heirs_by_tag = {tag: set(map(numbers.get, found)) for tag, found in inherited.items()}
        allowed = set(map(numbers.__getitem__, names)).intersection(*_filtered(database, query, heirs_by_tag))
        scorer = Scorer(database, len(numbers))
        scores = scorer.scores(terms) if terms else dict.fromkeys(allowed, 1.0)
        ranked = sorted(sorted(allowed & scores.keys()), key=scores.__getitem__, reverse=True)[:limit]
        needles, hits = needles_of(scorer.used), []
        for number in ranked:
            found = database.document(number)
            reasons = [f"name: {found.name}"] if by_name else term_reasons(found, needles)
            reasons += filter_reasons(found, query)
            reasons += [f"tag: {how}" for each in inherited.values() for how in each.get(found.name, [])]
            hits.append(Hit(found.name, round(scores[number], 4), tuple(dict.fromkeys(reasons))))
        return hits


def _filtered(database: Database, query: Query, heirs_by_tag: dict[str, set[Any]]) -> list[set[int]]:
    """Sets of datasets; a hit is in all of them."""
    groups: dict[tuple[str, str], set[int]] = {}
    for facet, value in query.facets:
        group = groups.setdefault((facet, "" if facet in _SINGLE else value), set())
        group.update(database.having(facet, value), heirs_by_tag[value] if facet == "tag" else ())
    return [*groups.values(), *(database.with_rows(*each) for each in query.rows)]

"""Answering a search: filters narrow the datasets, and terms or a regex choose and order them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from catalog_core.model.finding import error
from catalog_core.model.project import Project
from catalog_core.model.selection import Selection
from catalog_core.search.database import Database, open_database
from catalog_core.search.listing import selected
from catalog_core.search.query import Query, parse
from catalog_core.search.reasons import Inherited, Reasons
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
    names = None
    if any(map(any, within)) or not (query.terms or query.has_filters) or query.name_regex:
        names = selected(project, store, [*within, Selection.of(match=query.name_regex or ())])
        if not (query.terms or query.has_filters):
            return [Hit(name, 1.0, (f"name: {name}",)) for name in names[:limit]]
    inherited = {tag: heirs(project, store, [tag]) for facet, tag in query.facets if facet == "tag"}
    with open_database(project, store) as database:
        scorer = Scorer(database)
        scores = scorer.scores(query.terms) if query.terms else dict.fromkeys(range(len(database)), 1.0)
        allowed = set(scores).intersection(*_filtered(database, query, names, inherited))
        reasons = Reasons(query, scorer.used, inherited)
        ranked = sorted(sorted(allowed), key=scores.__getitem__, reverse=True)[:limit]
        found = ((database.document(number), round(scores[number], 4)) for number in ranked)
        return [Hit(document.name, score, reasons.of(document)) for document, score in found]


def _filtered(
    database: Database, query: Query, names: list[str] | None, inherited: Inherited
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

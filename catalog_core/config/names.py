"""The datasets that transforms, queries and contracts name."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from catalog_core.config.lookup import by_precedence, fits, is_pattern
from catalog_core.config.validation import Validator
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import CatalogError, Place
from catalog_core.model.project import Macro, Transform
from catalog_core.util.text import Suggestions, listed

if TYPE_CHECKING:
    from catalog_core.sql.text import SqlText


class Names:
    """`whole` is false if a file could not be read: any name may then be declared there."""

    def __init__(self, validator: Validator, declared: Collection[str], *, whole: bool = True) -> None:
        self.patterns = by_precedence(filter(is_pattern, declared))
        self.from_factories: dict[str, None] = {}
        self.asked: list[bool] = []
        """For each name that was asked for, whether it is declared just so."""
        self._declared = dict.fromkeys(name for name in declared if not is_pattern(name))
        self._validator = validator
        self._whole = whole
        self._suggestions = Suggestions()
        self.macros: Sequence[Macro] = ()
        self._expansions: dict[SqlText, SqlText] = {}
        self.params: Mapping[str, Any] = {}
        """The project's own, for any query."""

    def dataset(self, name: str, place: Callable[[], Place | None], *, any_transcoding: bool = False) -> str:
        """The declared name; an unknown one is reported."""
        self.asked.append(is_declared := name in self._declared)
        if is_declared:
            return name
        if any_transcoding and name in self._transcoded:
            return self._transcoded[name][0]
        if is_pattern(name) and name in self.patterns:
            hint = "name a dataset that it gives"
            self._validator.report("unknown-name", f"'{name}' is a factory, not a dataset", place(), hint)
        elif any(fits(pattern, name) for pattern in self.patterns):
            self.from_factories[name] = None
        elif self._whole and "${" not in name:
            self._validator.report("unknown-name", f"there is no dataset '{name}'", place(), self._hint(name))
        return name

    def column(self, dotted: str, place: Callable[[], Place | None]) -> tuple[str, str]:
        """Either half of `dataset.column` may hold dots, so the longest declared name wins."""
        dataset = shortest_column = dotted.rpartition(".")[0]
        while dataset and dataset not in self._declared and dataset not in self._transcoded:
            dataset = dataset.rpartition(".")[0]
        dataset = dataset or shortest_column
        return self.dataset(dataset, place, any_transcoding=True), dotted[len(dataset) + 1 :]

    def completed(self, query: Transform, source: str) -> tuple[Transform, set[str]]:
        """With its macros, inputs and the project's params that it uses. `source` has its secrets."""
        parsed = self._expanded(replace(query, sql=source))
        inputs, wanted = self._in_query(parsed)
        if parsed.sql != source:
            query = parsed if source == query.sql else self._expanded(query)
        own, folded = {str(name).lower() for name in query.params}, set(map(str.lower, wanted))
        shared = {name: value for name, value in self.params.items() if str(name).lower() in folded - own}
        return replace(query, inputs=inputs, params={**shared, **query.params}), wanted

    def read_ahead(self, queries: Sequence[tuple[str, Place | None]]) -> None:
        """Parse them all at once, which is quicker than each as it is met: as typed, and then with macros."""
        if not queries:
            return
        from catalog_core.sql.parser import read_ahead
        from catalog_core.sql.text import SqlText

        read_ahead(sql for sql, _ in queries)
        for sql, place in queries if self.macros else ():
            with suppress(CatalogError):
                self._expansion(SqlText.at(sql, place))
        read_ahead(each.sql for each in self._expansions.values())

    def _expansion(self, query: SqlText) -> SqlText:
        from catalog_core.sql.macros import expand

        if query not in self._expansions:
            self._expansions[query] = expand(query, self.macros)
        return self._expansions[query]

    def _expanded(self, query: Transform) -> Transform:
        if not self.macros:
            return query
        from catalog_core.sql.tables import text_of

        try:
            sql, spans = self._expansion(text_of(query))
        except CatalogError as failure:
            first = failure.findings[0]
            self._validator.report(first.rule, first.message, first.place or query.sql_place or query.place)
            return query
        return query if sql == query.sql else replace(query, sql=sql, spans=spans, typed_sql=query.sql)

    def _in_query(self, query: Transform) -> tuple[tuple[str, ...], set[str]]:
        """The datasets and the parameters that a transform's SQL names."""
        from catalog_core.sql.parser import SqlError
        from catalog_core.sql.tables import match_name, parameters, place_in, tables

        def declared(name: str, line: int, col: int) -> str:
            return self.dataset(match_name(name, self._declared) or name, lambda: place_in(query, line, col))

        sql = query.sql or ""
        try:
            return tuple(dict.fromkeys(declared(*each) for each in tables(sql))), parameters(sql)
        except SqlError as fault:
            self._validator.report(
                fault.rule, fault.message, place_in(query, fault.line, fault.col), fault.hint
            )
            return (), set()

    @cached_property
    def _transcoded(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._declared:
            if node_of(name) != name:
                found.setdefault(node_of(name), []).append(name)
        return found

    def _hint(self, name: str) -> str | None:
        if name in self._transcoded:
            return f"did you mean {listed(self._transcoded[name], 'or')}?"
        if "," in name:
            return "put several names in brackets: [a, b]"
        near = self._suggestions.near(name, self._declared)
        return near or "declare it; a value that is never stored has `type: memory`"

"""Analyses of queries, from the cache where nothing that went into them has changed."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from catalog_core.model.secrets import scrub
from catalog_core.sql.analysis import Analysis, Origins, Shape
from catalog_core.store.cache import Cache
from catalog_core.store.digests import code_version, digest
from catalog_core.store.store import Store


class Analyser:
    """The cache holds one analysis of each query in each `slot`, and any slot may borrow from `now`."""

    def __init__(self, store: Store | None, env: str | None, slot: str, trusted: bool) -> None:
        self._cache = store.cache("lineage") if store else Cache(None)
        self._prefixes = [f"{each} {env} " for each in dict.fromkeys([slot, "now"])]
        self._trusted = trusted
        self._unsaved: dict[str, Any] = {}

    def begin(
        self,
        name: str,
        query: str,
        inputs: Mapping[str, Shape],
        params: Mapping[str, Any],
        param_origins: Mapping[str, Origins],
    ) -> Callable[[], Analysis]:
        """Call the result to finish."""
        origins = {param: sorted(each) for param, each in param_origins.items()}
        stamp = digest([code_version(), query, inputs, repr(params), origins])
        for prefix in self._prefixes:
            if (stored := self._cache.get(prefix + name)) and stored[0] == stamp:
                return partial(Analysis.from_json, stored[1])
        from catalog_core.sql.columns import begin_analysis

        finish = begin_analysis(query, inputs, params, param_origins, trusted=self._trusted)

        def finish_and_keep() -> Analysis:
            analysis = finish()
            if scrub(query) == query:  # A column may be named after the text of its expression.
                self._unsaved[self._prefixes[0] + name] = [stamp, analysis.to_json()]
            return analysis

        return finish_and_keep

    def save(self) -> None:
        self._cache.update(self._unsaved)
        self._unsaved = {}

"""Every dataset's columns as today's queries give them."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from functools import partial
from typing import Any

from catalog_core.formats.registry import keeps_types
from catalog_core.lineage.dag import in_waves
from catalog_core.model.dataset import Check, Dataset, node_of
from catalog_core.model.keys import EXAMPLES
from catalog_core.model.partitioning import Partitioning
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, Transform
from catalog_core.model.secrets import scrub
from catalog_core.sql.analysis.result import (
    NARROW_INTEGER,
    VALUE,
    Analysis,
    Origin,
    Origins,
    QueryColumn,
    Shape,
)
from catalog_core.sql.parser import fold
from catalog_core.state.cache import Cache, digest
from catalog_core.state.directory import StateDirectory

_BATCH = 100
_ZONED = "TIMESTAMP WITH TIME ZONE"


class Schemas:
    """The index is used only for what no query makes. A node is a name without its `@transcoding`."""

    def __init__(
        self,
        project: Project,
        profiles: Mapping[str, Profile],
        state: StateDirectory | None = None,
        wanted: Iterable[Transform] | None = None,
        *,
        slot: str = "now",
        trusted: bool = False,
    ) -> None:
        self.project = project
        self.analyses: dict[str, Analysis] = {}
        """By transform."""
        self._profiles = profiles
        self._shapes: dict[str, Shape] = {}
        self._naming_keys: set[str] = set()
        self._cached = _CachedAnalyses(state, project.env, slot, trusted)
        for wave in in_waves(project, wanted, _BATCH):
            pending = [(each, self._begin(each, each.sql)) for each in wave if each.sql is not None]
            for transform, finish in pending:
                analysis, fixed = finish(), set(map(fold, self.key_sources(transform)))
                if any(fold(each.name) in fixed for each in analysis.errors):
                    self._naming_keys.add(transform.name)
                    analysis = self._begin(transform, transform.sql or "")()
                self._record(transform, analysis)
        self._cached.save()

    def shape(self, node: str) -> Shape:
        if node not in self._shapes:
            self._shapes[node] = self._with_declared(node, self._indexed(node))
        return self._shapes[node]

    def rows(self, node: str) -> int | None:
        """As the index has them."""
        profiles = (self._profiles.get(each.name) for each in self.project.nodes.get(node, ()))
        return next((each.rows for each in profiles if each), None)

    def partitioning(self, node: str) -> Partitioning:
        return next(
            filter(None, (each.partitioning for each in self.project.nodes.get(node, ()))), Partitioning()
        )

    def key_sources(self, transform: Transform) -> dict[str, list[str]]:
        """For each column of its steps' keys, the inputs that have it too."""
        nodes, columns = list(map(node_of, transform.inputs)), self.project.partitioning(transform).columns
        return {key: [each for each in nodes if key in self._key_columns(each)] for key in columns}

    def _key_columns(self, node: str) -> Container[str]:
        is_view = any(each.is_view for each in self.project.nodes.get(node, ()))
        return self.shape(node).names if is_view else self.partitioning(node).columns

    def inputs_of(self, transform: Transform) -> dict[str, Shape]:
        """As its query sees them: without what its key fixes, unless it needs that."""
        has_views = transform.views or self.project.through_views(transform)[0]
        fixed = () if has_views or transform.name in self._naming_keys else self.key_sources(transform)
        return {
            node_of(name): self.whole(node_of(name), without=() if name in transform.window else fixed)
            for name in transform.inputs
        }

    def of_checks(self) -> list[tuple[Dataset, Check, Analysis]]:
        """The analysis of every query under `checks:`."""
        pending = []
        for dataset in self.project.datasets.values():
            for check in dataset.checks:
                inputs = {node: self.whole(node) for node in map(node_of, check.inputs)}
                finish = self._cached.begin(
                    f"{dataset.name}/{check.name}", check.sql, inputs, check.params, {}
                )
                pending.append((dataset, check, finish))
        found = [(dataset, check, finish()) for dataset, check, finish in pending]
        self._cached.save()
        return found

    def _begin(self, transform: Transform, query: str) -> Callable[[], Analysis]:
        key_sources, inputs = self.key_sources(transform), self.inputs_of(transform)
        keyed = {
            key: frozenset(Origin(node, key, VALUE) for node in nodes) for key, nodes in key_sources.items()
        }
        types = output.key_types if (output := self.project.collection_of(transform)) else {}
        params = {**transform.params, **{key: EXAMPLES[types.get(key, "text")] for key in key_sources}}
        outputs = filter(None, map(self.project.datasets.get, transform.outputs))
        params |= {"cursor": None} if any(each.cursor for each in outputs) else {}
        name = transform.name + " with keys" * (transform.name in self._naming_keys)
        return self._cached.begin(name, query, inputs, params, keyed)

    def _record(self, transform: Transform, analysis: Analysis) -> None:
        self.analyses[transform.name] = analysis
        for node in map(node_of, transform.outputs):
            shape = analysis.shape
            if shape.open:
                shape = _extended(shape, self._indexed(node).columns)
            if not all(map(keeps_types, self.project.nodes.get(node, ()))):  # Text reads back as 64 bits.
                columns = (
                    each._replace(exact=None) if each.type == "integer" else each for each in shape.columns
                )
                shape = shape._replace(columns=tuple(columns))
            if split := self.project.split(transform).columns:
                # The path holds them, as text unless declared.
                kept = (
                    QueryColumn(each.name, "text") if each.name in split else each for each in shape.columns
                )
                shape = shape._replace(columns=tuple(kept))
            self._shapes[node] = self._with_declared(node, shape)

    def whole(self, node: str, without: Container[str] = ()) -> Shape:
        """A dataset's shape with its partition columns."""
        shape, columns = self.shape(node), self.partitioning(node).columns
        if not columns:
            return shape
        types = {name: kind for each in self.project.nodes[node] for name, kind in each.key_types.items()}
        producer = self.project.producer(node)
        in_path = self.project.split(producer).columns if producer and producer.sql else ()
        own = tuple(each for each in shape.columns if each.name not in in_path)
        keys = [QueryColumn(each, types.get(each, "text")) for each in columns if each not in without]
        return _extended(shape._replace(columns=own), keys)

    def _indexed(self, node: str) -> Shape:
        for dataset in self.project.nodes.get(node, ()):
            if (profile := self._profiles.get(dataset.name)) and profile.is_table:
                # The index does not say how wide a stored integer is. A narrow one always binds.
                exact = {"integer": NARROW_INTEGER} if keeps_types(dataset) else {}
                columns = (
                    QueryColumn(each.name, each.type, exact.get(each.type)) for each in profile.columns
                )
                return Shape(tuple(columns), open=False)
        return Shape()

    def _with_declared(self, node: str, shape: Shape) -> Shape:
        """A declared type is the one that is read. A declared column counts unless it is surely absent."""
        datasets = self.project.nodes.get(node, ())
        if added := [name for dataset in datasets for name in dataset.added_columns]:
            own = tuple(each for each in shape.columns if each.name not in added)
            shape = shape._replace(columns=(*own, *(QueryColumn(each, "datetime", _ZONED) for each in added)))
        declared = [each for dataset in datasets for each in dataset.columns]
        if not declared:
            return shape
        types = {each.name: each.type for each in declared if each.type}
        columns = (
            c if types.get(c.name, c.type) == c.type else QueryColumn(c.name, types[c.name])
            for c in shape.columns
        )
        shape = shape._replace(columns=tuple(columns))
        producer = self.project.producer(node)
        # Its code may have changed since it last ran.
        if shape.open or (producer and (producer.python or producer.cmd)):
            return _extended(shape, [QueryColumn(each.name, each.type) for each in declared])
        return shape


def _extended(shape: Shape, more: Iterable[QueryColumn]) -> Shape:
    columns = {fold(each.name): each for each in more}
    for each in shape.columns:
        columns.pop(fold(each.name), None)
    return shape._replace(columns=(*shape.columns, *columns.values()))


class _CachedAnalyses:
    """One analysis of each query is cached in each `slot`. Every slot also looks in the slot `now`."""

    def __init__(self, state: StateDirectory | None, env: str | None, slot: str, trusted: bool) -> None:
        self._cache = state.cache("lineage") if state else Cache(None)
        self._prefixes = [f"{each} {env} " for each in dict.fromkeys([slot, "now"])]
        self._trusted = trusted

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
        basis = digest([query, inputs, repr(params), origins])
        for prefix in self._prefixes:
            if stored := self._cache.recall(prefix + name, basis):
                return partial(Analysis.from_json, stored)
        from catalog_core.sql.analysis.analyze import begin_analysis

        finish = begin_analysis(query, inputs, params, param_origins, trusted=self._trusted)

        def finish_and_keep() -> Analysis:
            analysis = finish()
            if scrub(query) == query:  # A column may be named after the text of its expression.
                self._cache.remember(self._prefixes[0] + name, basis, analysis.to_json())
            return analysis

        return finish_and_keep

    def save(self) -> None:
        self._cache.flush()

"""Every dataset's columns as today's queries give them, and the columns that those name in vain."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from catalog_core.lineage.order import in_order
from catalog_core.model.dataset import Check, Dataset, node_of
from catalog_core.model.finding import Finding, Place
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.secrets import scrub
from catalog_core.model.transform import Transform
from catalog_core.model.wording import listed
from catalog_core.sql.analysis import VALUE, Analysis, Column, Mistake, Origin, Origins, Shape
from catalog_core.sql.sandbox import fold
from catalog_core.sql.tables import place_in
from catalog_core.store.cache import Cache
from catalog_core.store.digests import code_version, digest
from catalog_core.store.store import Store


def sql_findings(
    project: Project,
    profiles: Mapping[str, Profile],
    store: Store | None,
    transforms: Iterable[Transform | str] | None = None,
) -> list[Finding]:
    """The mistaken columns in these transforms' queries, or in all."""
    if transforms is None:
        transforms = project.transforms
    wanted = [project.transforms[each] if isinstance(each, str) else each for each in transforms]
    schemas = Schemas(project, profiles, store, wanted)
    return [finding for transform in wanted for finding in schemas.findings_in(transform)]


class Schemas:
    """The index speaks only for sources and for what Python makes. Datasets go by their lineage nodes."""

    def __init__(
        self,
        project: Project,
        profiles: Mapping[str, Profile],
        store: Store | None = None,
        wanted: Iterable[Transform] | None = None,
        *,
        slot: str = "now",
    ) -> None:
        """The cache holds one analysis of each transform in each `slot`."""
        self.project = project
        self.analyses: dict[str, Analysis] = {}
        """By transform."""
        self._profiles = profiles
        self._shapes: dict[str, Shape] = {}
        self._cache = store.cache("lineage") if store else Cache(None)
        self._slot = slot
        self._unsaved: dict[str, Any] = {}
        for transform in in_order(project, wanted):
            if transform.sql is not None:
                self._work_out(transform, transform.sql)
        self._save()

    @cached_property
    def declarations(self) -> dict[str, list[Dataset]]:
        """Each node's datasets: one, or several that are transcoded."""
        found: dict[str, list[Dataset]] = {}
        for name, dataset in self.project.datasets.items():
            found.setdefault(node_of(name), []).append(dataset)
        return found

    def shape(self, node: str) -> Shape:
        if node not in self._shapes:
            self._shapes[node] = self._with_declared(node, self._observed(node))
        return self._shapes[node]

    def key_column(self, node: str) -> str | None:
        """The column that holds each member's key when a collection is read whole."""
        return next((each.placeholder for each in self.declarations.get(node, ()) if each.placeholder), None)

    def drivers(self, transform: Transform) -> tuple[str | None, list[str]]:
        """For a transform that runs once per key: the key's name, and the inputs that come one at a time."""
        key = next(filter(None, (self.key_column(node_of(each)) for each in transform.outputs)), None)
        return key, [node for node in map(node_of, transform.inputs) if key and self.key_column(node) == key]

    def findings_in(self, transform: Transform) -> list[Finding]:
        mistakes = self.analyses[transform.name].mistakes if transform.name in self.analyses else ()
        subject, output = f"transform '{transform.name}'", next(iter(transform.outputs), None)
        return [
            _finding(each, subject, output, place_in(transform, each.line, each.col)) for each in mistakes
        ]

    def of_checks(self) -> list[tuple[Dataset, Check, Analysis]]:
        """The analysis of every query under `checks:`."""
        found = []
        for dataset in self.project.datasets.values():
            for check in dataset.checks:
                inputs = {node: self.whole(node) for node in map(node_of, check.inputs)}
                found.append(
                    (dataset, check, self._analysis(f"{dataset.name}/{check.name}", check.sql, inputs))
                )
        self._save()
        return found

    def findings_in_checks(self) -> list[Finding]:
        return [
            _finding(each, f"check '{check.name}'", dataset.name, check.place)
            for dataset, check, analysis in self.of_checks()
            for each in analysis.mistakes
        ]

    def _work_out(self, transform: Transform, query: str) -> None:
        key, drivers = self.drivers(transform)
        nodes = map(node_of, transform.inputs)
        inputs = {node: self.shape(node) if node in drivers else self.whole(node) for node in nodes}
        params = {**transform.params, key: ""} if key else transform.params
        keyed = {key: frozenset(Origin(node, key, VALUE) for node in drivers)} if key else {}
        analysis = self.analyses[transform.name] = self._analysis(
            transform.name, query, inputs, params, keyed
        )
        for node in map(node_of, transform.outputs):
            shape = analysis.shape
            if shape.open:
                shape = _extended(shape, self._observed(node).columns)
            self._shapes[node] = self._with_declared(node, shape)

    def _analysis(
        self,
        name: str,
        query: str,
        inputs: Mapping[str, Shape],
        params: Mapping[str, Any] | None = None,
        keyed: Mapping[str, Origins] | None = None,
    ) -> Analysis:
        params, keyed = params or {}, keyed or {}
        stamp = digest(
            [code_version(), query, inputs, repr(params), {k: sorted(v) for k, v in keyed.items()}]
        )
        keys = [f"{slot} {self.project.env} {name}" for slot in dict.fromkeys([self._slot, "now"])]
        for stored in map(self._cache.get, keys):
            if stored and stored[0] == stamp:
                return Analysis.from_json(stored[1])
        from catalog_core.sql.columns import analyse

        analysis = analyse(query, inputs, params, keyed)
        if scrub(query) == query:  # A column may be named after the text of its expression.
            self._unsaved[keys[0]] = [stamp, analysis.to_json()]
        return analysis

    def _save(self) -> None:
        self._cache.update(self._unsaved)
        self._unsaved = {}

    def whole(self, node: str) -> Shape:
        """A dataset's shape with its key column, if it is a collection."""
        key = self.key_column(node)
        return _extended(self.shape(node), [Column(key, "text")]) if key else self.shape(node)

    def _observed(self, node: str) -> Shape:
        for dataset in self.declarations.get(node, ()):
            if (profile := self._profiles.get(dataset.name)) and profile.rows is not None:
                return Shape(tuple(Column(each.name, each.type) for each in profile.columns), open=False)
        return Shape()

    def _with_declared(self, node: str, shape: Shape) -> Shape:
        """A declared type is the one that is read. A declared column counts unless it is surely absent."""
        declared = [each for dataset in self.declarations.get(node, ()) for each in dataset.columns]
        if not declared:
            return shape
        types = {each.name: each.type for each in declared if each.type}
        columns = (
            c if types.get(c.name, c.type) == c.type else Column(c.name, types[c.name]) for c in shape.columns
        )
        shape = shape._replace(columns=tuple(columns))
        producer = self.project.producer(node)
        if shape.open or (producer and producer.python):  # The function may have changed since it last ran.
            return _extended(shape, [Column(each.name, each.type) for each in declared])
        return shape


def _extended(shape: Shape, more: Iterable[Column]) -> Shape:
    columns = {fold(each.name): each for each in more}
    for each in shape.columns:
        columns.pop(fold(each.name), None)
    return shape._replace(columns=(*shape.columns, *columns.values()))


def _finding(mistake: Mistake, subject: str, dataset: str | None, place: Place | None) -> Finding:
    details: dict[str, Any] = {"dataset": dataset, "column": mistake.name, "place": place}
    if mistake.ambiguous:
        message = f"{subject} names the column '{mistake.name}', which more than one of its tables has"
        return Finding("ambiguous-column", message, hint="put the table's name or alias before it", **details)
    where = f"what it reads from {listed(mistake.datasets)}" if mistake.datasets else "any of its tables"
    message = f"{subject} names the column '{mistake.name}', which is not in {where}"
    return Finding("unknown-column", message, hint=mistake.hint, **details)

"""Every dataset's columns as today's queries give them."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from catalog_core.lineage.analyser import Analyser
from catalog_core.lineage.order import in_waves
from catalog_core.model.dataset import Check, Dataset, node_of
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform
from catalog_core.sql.analysis import VALUE, Analysis, Column, Origin, Shape
from catalog_core.sql.sandbox import fold
from catalog_core.store.store import Store

_AT_ONCE = 100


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
        trusted: bool = False,
    ) -> None:
        self.project = project
        self.analyses: dict[str, Analysis] = {}
        """By transform."""
        self._profiles = profiles
        self._shapes: dict[str, Shape] = {}
        self._analyser = Analyser(store, project.env, slot, trusted)
        for wave in in_waves(project, wanted, _AT_ONCE):
            begun = [(each, self._begin(each, each.sql)) for each in wave if each.sql is not None]
            for transform, finish in begun:
                self._note(transform, finish())
        self._analyser.save()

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

    def of_checks(self) -> list[tuple[Dataset, Check, Analysis]]:
        """The analysis of every query under `checks:`."""
        begun = []
        for dataset in self.project.datasets.values():
            for check in dataset.checks:
                inputs = {node: self.whole(node) for node in map(node_of, check.inputs)}
                finish = self._analyser.begin(f"{dataset.name}/{check.name}", check.sql, inputs, {}, {})
                begun.append((dataset, check, finish))
        found = [(dataset, check, finish()) for dataset, check, finish in begun]
        self._analyser.save()
        return found

    def _begin(self, transform: Transform, query: str) -> Callable[[], Analysis]:
        key, drivers = self.drivers(transform)
        nodes = map(node_of, transform.inputs)
        inputs = {node: self.shape(node) if node in drivers else self.whole(node) for node in nodes}
        params = {**transform.params, key: ""} if key else transform.params
        keyed = {key: frozenset(Origin(node, key, VALUE) for node in drivers)} if key else {}
        return self._analyser.begin(transform.name, query, inputs, params, keyed)

    def _note(self, transform: Transform, analysis: Analysis) -> None:
        self.analyses[transform.name] = analysis
        for node in map(node_of, transform.outputs):
            shape = analysis.shape
            if shape.open:
                shape = _extended(shape, self._observed(node).columns)
            self._shapes[node] = self._with_declared(node, shape)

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

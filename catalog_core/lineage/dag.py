"""Transforms in dependency order, and the part of a project that a build or a dataset depends on."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from catalog_core.model.dataset import node_of
from catalog_core.model.project import Project, Transform, reachable


def in_order(
    project: Project,
    wanted: Iterable[Transform] | None = None,
    also_after: Mapping[str, Iterable[Transform]] | None = None,
) -> list[Transform]:
    """Each after those that feed it, and otherwise as declared. A loop is cut where it is first met.

    With `wanted`, only those transforms and all that they depend on.
    """

    def producers(transform: Transform) -> Iterator[Transform]:
        return chain(
            filter(None, map(project.producer, transform.inputs)), (also_after or {}).get(transform.name, ())
        )

    ordered: list[Transform] = []
    seen: set[str] = set()
    path: list[Transform] = []
    pending = [iter(project.transforms.values() if wanted is None else wanted)]
    while pending:
        if (transform := next(pending[-1], None)) is None:
            pending.pop()
            if path:
                ordered.append(path.pop())
        elif transform.name not in seen:
            seen.add(transform.name)
            path.append(transform)
            pending.append(producers(transform))
    return ordered


def in_waves(project: Project, wanted: Iterable[Transform] | None, most: int) -> Iterator[list[Transform]]:
    """The same, in groups of at most so many that do not feed each other."""
    depths: dict[str, int] = {}
    waves: dict[int, list[Transform]] = {}
    for transform in in_order(project, wanted):
        producers = filter(None, map(project.producer, transform.inputs))
        depths[transform.name] = 1 + max((depths.get(each.name, 0) for each in producers), default=0)
        waves.setdefault(depths[transform.name], []).append(transform)
    for wave in waves.values():
        yield from (wave[at : at + most] for at in range(0, len(wave), most))


def upstream_part(project: Project, name: str) -> Project:
    """The project with only what decides a dataset's columns and their lineage."""
    declared_sources: dict[str, list[str]] = {}
    for dataset in project.datasets.values():
        for column in (each for each in dataset.columns if each.derived_from):
            sources = (source for source, _ in column.derived_from or ())
            declared_sources.setdefault(node_of(dataset.name), []).extend(sources)

    def needed_by(node: str) -> Iterable[str]:
        producer = project.producer(node)
        linked = (*producer.inputs, *producer.outputs) if producer else ()
        return map(node_of, (*linked, *declared_sources.get(node, ())))

    nodes = reachable([node_of(name)], needed_by)
    producers = {each.name for each in map(project.producer, nodes) if each}
    return replace(
        project,
        datasets={name: each for name, each in project.datasets.items() if node_of(name) in nodes},
        transforms={name: each for name, each in project.transforms.items() if name in producers},
    )


class Dag:
    """The transforms that a build selects, with all that they depend on."""

    def __init__(self, project: Project, names: Sequence[str] | None) -> None:
        self.project = project
        runnable = {name: each for name, each in project.transforms.items() if each.has_code}
        self._runnable = replace(project, transforms=runnable)
        named = (self.producer(name) or project.sink(name) for name in names or ())
        chosen = runnable.values() if names is None else filter(None, named)
        self.selected = {each.name: each for each in chosen}
        self.checked_against: dict[str, list[Transform]] = {}
        """By transform, those that make what its outputs' rules name, and its views that have rules."""
        for transform in runnable.values():
            self._wait_for_contracts(transform)
        self.transforms = in_order(self._runnable, self.selected.values(), self.checked_against)
        """Each after those that feed it."""
        self.inputs = list(dict.fromkeys(name for each in self.transforms for name in each.inputs))
        self.outputs = [name for each in self.transforms for name in each.outputs]
        self.sources = [name for name in self.inputs if not self.producer(name)]

    def producer(self, name: str) -> Transform | None:
        return self._runnable.producer(name)

    def dependencies(self, transform: Transform) -> dict[str, Transform]:
        """All that it waits for."""
        producers = filter(None, map(self.producer, transform.inputs))
        return {each.name: each for each in chain(producers, self.checked_against.get(transform.name, ()))}

    def upstream(self, transform: Transform) -> set[str]:
        """Its own name, and those of all that feed it."""
        return {each.name for each in in_order(self._runnable, [transform], self.checked_against)}

    def is_stored(self, name: str) -> bool:
        return self.project.datasets[name].is_stored

    def has_data(self, name: str) -> bool:
        return self.project.datasets[name].has_data

    def is_view(self, transform: Transform) -> bool:
        return any(self.project.datasets[name].is_view for name in transform.outputs)

    def stored_outputs(self, transform: Transform) -> list[str]:
        return [name for name in transform.outputs if self.is_stored(name)]

    def memory_inputs(self, transform: Transform) -> Iterator[tuple[str, Transform]]:
        """Each with the transform that makes it."""
        for name in transform.inputs:
            if not self.is_stored(name) and (producer := self.producer(name)):
                yield name, producer

    def memory_producers(
        self, transform: Transform, made: Container[str] = ()
    ) -> list[tuple[str, Transform]]:
        """The values that must be made before it runs, each with its producer, in an order that works."""
        found: dict[str, tuple[str, Transform]] = {}
        pending = [transform]
        while pending:
            for name, producer in self.memory_inputs(pending.pop()):
                if producer.name not in found and producer.name not in made:
                    found[producer.name] = (name, producer)
                    pending.append(producer)
        return [found[name] for name in sorted(found, key=self._positions.__getitem__)]

    def memory_outputs(self, transform: Transform) -> list[str]:
        return [name for name in transform.outputs if not self.is_stored(name)]

    def _wait_for_contracts(self, transform: Transform) -> None:
        datasets = self.project.datasets
        named = (
            name
            for output in transform.outputs
            if output in datasets
            for name in datasets[output].contract_inputs
        )
        tested = (name for name in transform.views if name in datasets and datasets[name].has_contract)
        needed = (name for name in (*named, *tested) if name in datasets and self.has_data(name))
        for producer in map(self.producer, needed):
            if producer and transform.name not in self.upstream(producer):
                self.checked_against.setdefault(transform.name, []).append(producer)

    def consumers(self, producer: Transform, *, here: bool = False) -> list[Transform]:
        """Those that take its `memory` values: in the whole project, or only `here` in this build."""
        found = self._consumers.get(producer.name, {}).values()
        return [each for each in found if not here or each.name in self._positions]

    @cached_property
    def _consumers(self) -> dict[str, dict[str, Transform]]:
        found: dict[str, dict[str, Transform]] = {}
        for transform in self._runnable.transforms.values():
            for _, producer in self.memory_inputs(transform):
                found.setdefault(producer.name, {})[transform.name] = transform
        return found

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {each.name: position for position, each in enumerate(self.transforms)}

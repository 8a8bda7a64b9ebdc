"""Transforms in dependency order, and the part of them that a build needs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from catalog_core.model.project import Project, Transform


def in_order(project: Project, wanted: Iterable[Transform] | None = None) -> list[Transform]:
    """Each after those that feed it, and otherwise as declared. A loop is cut where it is first met.

    With `wanted`, only those transforms and all that they depend on.
    """

    def feeders(transform: Transform) -> Iterator[Transform]:
        return filter(None, map(project.producer, transform.inputs))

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
            pending.append(feeders(transform))
    return ordered


def in_waves(project: Project, wanted: Iterable[Transform] | None, most: int) -> Iterator[list[Transform]]:
    """The same, in groups of at most so many that do not feed each other."""
    depths: dict[str, int] = {}
    waves: dict[int, list[Transform]] = {}
    for transform in in_order(project, wanted):
        feeders = filter(None, map(project.producer, transform.inputs))
        depths[transform.name] = 1 + max((depths.get(each.name, 0) for each in feeders), default=0)
        waves.setdefault(depths[transform.name], []).append(transform)
    for wave in waves.values():
        yield from (wave[at : at + most] for at in range(0, len(wave), most))


class Dag:
    def __init__(self, project: Project, names: Sequence[str] | None) -> None:
        self.project = project
        runnable = {name: each for name, each in project.transforms.items() if each.has_code}
        self._runnable = replace(project, transforms=runnable)
        chosen = runnable.values() if names is None else filter(None, map(self.producer, names))
        self.selected = {each.name: each for each in chosen}
        self.transforms = in_order(self._runnable, self.selected.values())
        """Each after those that feed it."""
        self.inputs = list(dict.fromkeys(name for each in self.transforms for name in each.inputs))
        self.outputs = [name for each in self.transforms for name in each.outputs]
        self.sources = [name for name in self.inputs if not self.producer(name)]

    def producer(self, name: str) -> Transform | None:
        return self._runnable.producer(name)

    def feeders(self, transform: Transform) -> dict[str, Transform]:
        return {each.name: each for each in filter(None, map(self.producer, transform.inputs))}

    def upstream(self, transform: Transform) -> set[str]:
        """Its own name, and those of all that feed it."""
        return {each.name for each in in_order(self._runnable, [transform])}

    def is_stored(self, name: str) -> bool:
        return self.project.datasets[name].is_stored

    def stored_outputs(self, transform: Transform) -> list[str]:
        return [name for name in transform.outputs if self.is_stored(name)]

    def memory_inputs(self, transform: Transform) -> Iterator[tuple[str, Transform]]:
        """Each with the transform that makes it."""
        for name in transform.inputs:
            if not self.is_stored(name) and (producer := self.producer(name)):
                yield name, producer

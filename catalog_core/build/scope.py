"""The transforms that a selection needs, and how they hang together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from catalog_core.lineage.order import in_order
from catalog_core.model.dataset import Dataset
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform


class Scope:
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

    def key_for(self, transform: Transform, key: str | None, name: str) -> str | None:
        return key_for(self.project, transform, key, name)


def placeholder_of(project: Project, transform: Transform) -> str | None:
    """Set for a transform that runs once per key."""
    outputs: Iterator[Dataset] = (project.datasets[name] for name in transform.outputs)
    return next((each.placeholder for each in outputs if each.placeholder), None)


def key_for(project: Project, transform: Transform, key: str | None, name: str) -> str | None:
    """The member that a step takes of an input; None for all of it."""
    is_keyed = key is not None and project.datasets[name].placeholder == placeholder_of(project, transform)
    return key if is_keyed else None

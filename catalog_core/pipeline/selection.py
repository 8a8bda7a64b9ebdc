"""Narrowing a build to some keys: `--key day=FIRST..LAST`, and names such as `daily[2026-03-06]`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from catalog_core.datasets.registry import Datasets
from catalog_core.lineage.dag import Dag
from catalog_core.model.findings import error
from catalog_core.model.keys import KeyFilter
from catalog_core.model.partitioning import Key, Where
from catalog_core.model.project import Project, Transform
from catalog_core.util.text import listed

_STEP = re.compile(r"(.+?)\[(.+)\]", re.DOTALL)


class KeySelection(NamedTuple):
    """The keys that a build was asked for."""

    of_all: KeyFilter = KeyFilter({})
    named: Mapping[str, Sequence[KeyFilter]] = {}
    """By transform, the steps that were named."""

    def __bool__(self) -> bool:
        return bool(self.of_all.ranges or self.named)

    def admits(self, transform: Transform, where: Where) -> bool:
        named = self.named.get(transform.name)
        return self.of_all.admits(where) and (not named or any(each.admits(where) for each in named))


def parse_selection(
    project: Project, names: Iterable[str], key: Mapping[str, Any] | None
) -> tuple[list[str], KeySelection]:
    """The names without their keys, and the keys."""
    if not isinstance(key, Mapping | None):
        raise error(
            "bad-key", "the `key` of a build is a mapping by placeholder, such as {'day': '2026-03-06'}"
        )
    plain, whole, named = [], set[str](), dict[str, list[KeyFilter]]()
    for name in names:
        found = None if name in project.datasets else _STEP.fullmatch(name)
        transform = found and (project.producer(found[1]) or project.transforms.get(found[1]))
        if not (found and transform and (output := project.collection_of(transform))):
            plain.append(name)
            whole.update(each.name for each in [project.producer(name)] if each)
            continue
        partitioning = project.partitioning(transform) or output.partitioning
        if output.partitioning != partitioning and found[2].count("/") >= len(partitioning.columns):
            partitioning = output.partitioning
        named.setdefault(transform.name, []).append(
            KeyFilter.of(partitioning.where(partitioning.parse(found[2])))
        )
        plain.append(found[1] if found[1] in project.datasets else output.name)
    return plain, KeySelection(KeyFilter.of(key or {}), {name: named[name] for name in named.keys() - whole})


def having_columns(project: Project, names: Sequence[str] | None, keys: KeySelection) -> Sequence[str] | None:
    """The datasets to build. With no names, `--key` selects those that have its placeholders."""
    built = [
        project.datasets[name]
        for name in (project.datasets if names is None else names)
        if project.is_built(name)
    ]
    for column in keys.of_all.ranges:
        if not any(column in each.partitioning.columns for each in built):
            known = sorted({name for each in built for name in each.partitioning.columns})
            hint = f"the placeholders are {listed(known)}" if known else None
            raise error("bad-key", f"no dataset to build has the placeholder {{{column}}}", hint=hint)
    if names is not None or not keys:
        return names
    return [
        each.name for each in built if not keys.of_all.ranges.keys().isdisjoint(each.partitioning.columns)
    ]


class NarrowedSteps:
    """The steps that were asked for, and those upstream whose partitions they get."""

    def __init__(self, dag: Dag, datasets: Datasets, keys: KeySelection) -> None:
        self._dag, self._datasets, self._project, self._keys = dag, datasets, dag.project, keys
        self._needed: dict[str, set[Key]] = {}
        self._whole: set[str] = set()

    def is_chosen(self, transform: Transform, key: Key) -> bool:
        if transform.name not in self._dag.selected:
            return False
        return not self._keys or self._keys.admits(
            transform, self._project.partitioning(transform).where(key)
        )

    def is_whole(self, transform: Transform) -> bool:
        return not self._keys or transform.name in self._whole

    def of(self, transform: Transform) -> list[Key]:
        steps, needed = self._datasets.steps(transform) or [], self._needed.get(transform.name, ())
        if self.is_whole(transform) or steps == [()]:
            return steps
        return [key for key in steps if key in needed or self.is_chosen(transform, key)]

    def partitions_taken(self, source: str) -> set[Key] | None:
        """Those that the steps get, unless that is not known or may be all."""
        handle, taken = self._datasets[source], set[Key]()
        for transform in (each for each in self._dag.transforms if source in each.inputs):
            mapping = self._project.mapping(transform, source)
            if self.is_whole(transform) or not mapping.shared or self._datasets.steps(transform) is None:
                return None
            taken.update(*(handle.taken_by(mapping, key) for key in self.of(transform)))
        return taken

    def find(self) -> None:
        """Where data gives a transform's keys, nobody knows yet what it needs, so all is built."""
        if not self._keys:
            return
        from_data: set[str] = set()
        for transform in self._dag.transforms:
            producers = filter(
                None, (self._dag.producer(each.name) for each in self._project.driving_inputs(transform))
            )
            if any(each.name in from_data or self._project.split(each) for each in producers):
                from_data.add(transform.name)
        for transform in reversed(self._dag.transforms):
            self._whole.update(each.name for each in self._dag.checked_against.get(transform.name, ()))
            for name in transform.inputs:
                if (producer := self._dag.producer(name)) is None:
                    continue
                mapping = self._project.step_mapping(transform, name)
                if not mapping.shared or from_data & {transform.name, producer.name}:
                    self._whole.add(producer.name)
                else:
                    taken = mapping.over(self._datasets.steps(producer) or [])
                    self._needed.setdefault(producer.name, set()).update(*map(taken, self.of(transform)))
        self._require_match(from_data)

    def _require_match(self, from_data: set[str]) -> None:
        known = [each for each in self._dag.selected.values() if each.name not in from_data]
        empty = [each for each in known if not any(self.is_chosen(each, key) for key in self.of(each))]
        named = [each for each in empty if each.name in self._keys.named]
        if named or (empty and len(empty) == len(self._dag.selected)):
            name = (named or empty)[0].name
            wanted = ", ".join(filter(None, map(str, [self._keys.of_all, *self._keys.named.get(name, ())])))
            raise error(
                "bad-key",
                f"'{name}' has no step for {wanted}",
                hint="its inputs or its `keys` give its steps",
            )

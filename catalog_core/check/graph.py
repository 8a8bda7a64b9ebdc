"""What must hold of the transforms: one producer for a dataset, no loop, and a provider for each input."""

from collections.abc import Collection, Container, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from catalog_core.model.dataset import node_of
from catalog_core.model.finding import Finding, Severity
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform
from catalog_core.model.wording import listed


def two_producers(project: Project) -> Iterator[Finding]:
    first: dict[str, Transform] = {}
    for transform in project.transforms.values():
        for name in transform.outputs:
            if (other := first.setdefault(node_of(name), transform)) is not transform:
                message = f"'{name}' is written by both '{other.name}' and '{transform.name}'"
                hint = f"give one of them another output; '{other.name}' is at {other.place}"
                yield Finding("two-producers", message, dataset=name, place=transform.place, hint=hint)


def loops(project: Project, selected: Container[str] = ()) -> Iterator[Finding]:
    """A loop that `build` would have to run is an error; one that another tool closes is a warning."""
    if not _has_loop(project.transforms.values()):
        return
    from catalog_core.lineage.datasets import cycles

    with_code = {name: each for name, each in project.transforms.items() if each.has_code}
    fatal = cycles(replace(project, transforms=with_code))
    reported = {name for loop in fatal for name in loop}
    others = (loop for loop in cycles(project) if not reported.issuperset(loop))
    yield from (_loop(project, loop, "error", selected) for loop in fatal)
    yield from (_loop(project, loop, "warning", selected) for loop in others)


def unprovided_inputs(project: Project) -> Iterator[Finding]:
    for transform in project.transforms.values():
        for name in transform.inputs:
            if reason := _why_unprovided(project, transform, name):
                message = f"nothing provides '{name}', which '{transform.name}' reads: {reason}"
                hint = "add the transform that makes it, or give it a type that is stored"
                yield Finding("unprovided-input", message, dataset=name, place=transform.place, hint=hint)


def _has_loop(transforms: Collection[Transform]) -> bool:
    order: TopologicalSorter[str | tuple[str]] = TopologicalSorter()
    for transform in transforms:
        order.add((transform.name,), *map(node_of, transform.inputs))
        for name in transform.outputs:
            order.add(node_of(name), (transform.name,))
    try:
        order.prepare()
    except CycleError:
        return True
    return False


def _loop(project: Project, names: list[str], severity: Severity, selected: Container[str]) -> Finding:
    transforms = [project.transforms[name] for name in names]
    read = {node_of(name) for each in transforms for name in each.inputs}
    datasets = [name for each in transforms for name in each.outputs if node_of(name) in read]
    if len(names) == 1:
        message = f"the transform '{names[0]}' reads {listed(datasets)}, which it writes itself"
    else:
        message = f"the transforms {listed(names, most=10)} feed each other through {listed(datasets)}"
    hint = "write one of these outputs to a dataset of its own"
    about = next((name for name in datasets if name in selected), datasets[0])
    return Finding("cycle", message, severity, about, place=transforms[0].place, hint=hint)


def _why_unprovided(project: Project, transform: Transform, name: str) -> str | None:
    dataset = project.datasets.get(name)
    if dataset is None or dataset.is_stored or "data" in dataset.options:  # Kedro's inline value.
        return None
    if dataset.format == "external":
        return "it is external, so it has no data here" if transform.has_code else None
    producer = project.producer(name)
    if producer is None:
        return "it is held in memory, and no transform writes it"
    if transform.has_code and not producer.has_code:
        return f"it is held in memory, and '{producer.name}' has no code to make it"
    return None

"""Writes that would hit other data, where only the keys or the files at hand show it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from catalog_core.build.plan import Plan
from catalog_core.check.places import Places
from catalog_core.check.structure import writes_on_source
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.finding import Finding


def over_sources(plan: Plan) -> Iterator[Finding]:
    project = plan.scope.project
    targets = list(_targets(plan))
    places = Places(project.root, project.datasets.values() if targets else ())
    for dataset, key in targets:
        yield from writes_on_source(project, places, dataset, key)


def _targets(plan: Plan) -> Iterator[tuple[Dataset, str | None]]:
    """The members that are written or removed, and the files in a Parquet folder, which go with a write."""
    for name in filter(plan.scope.is_stored, plan.scope.outputs):
        holding = plan.state.holding(name)
        for key in plan.changing.get(node_of(name), ()):
            if key is not None:
                yield holding.dataset, key
            if holding.dataset.format == "parquet" and key in holding.members:
                inside = {part.location for part in holding.members[key].parts} - {holding.location(key)}
                for location in inside:
                    yield replace(holding.dataset, location=location, placeholder=None), None


def collisions(plan: Plan) -> Iterator[Finding]:
    """A key can lead to the file of another output."""
    taken: dict[str, str] = {}
    for transform in plan.scope.transforms if plan.changing else ():
        for name, key in product(plan.scope.stored_outputs(transform), plan.keys(transform)):
            location = plan.state.holding(name).location(key)
            if node_of(other := taken.setdefault(location, name)) != node_of(name):
                message = f"'{other}' and '{name}' would both be written to {location}"
                hint = "give one of them another place"
                yield Finding("shared-path", message, dataset=name, place=transform.place, hint=hint)

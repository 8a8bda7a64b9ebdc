"""Mistakes in how the entries of one environment fit together. No data is touched."""

from collections.abc import Container, Iterator

from catalog_core.check.graph import loops, two_producers, unprovided_inputs
from catalog_core.check.places import Places
from catalog_core.check.runnable import unrunnable
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.finding import Finding, Place
from catalog_core.model.project import Project


def structure_findings(project: Project, selected: Container[str] = ()) -> list[Finding]:
    """A finding about several datasets is filed under one that is `selected`, if any is."""
    places = Places(project.root, project.datasets.values())
    built = [each for each in project.datasets.values() if project.is_built(each.name)]
    return [
        *two_producers(project),
        *loops(project, selected),
        *unprovided_inputs(project),
        *unrunnable(project),
        *_shared_paths(project, places, selected),
        *(finding for output in built for finding in writes_on_source(project, places, output)),
    ]


def writes_on_source(
    project: Project, places: Places, output: Dataset, key: str | None = None
) -> list[Finding]:
    """Whether an output, or one member of it, lies where a source among `places` is declared."""
    holders = {
        each.name: each
        for place in places.of(output, key)
        for each in (*places.holding(place), *places.below(place))
    }
    return [
        Finding(
            "output-on-source",
            f"'{output.name}' would be written where the source '{name}' is read: {_shown(source)}",
            dataset=output.name,
            place=path_place(output),
            hint=f"give '{output.name}' a place of its own",
        )
        for name, source in holders.items()
        if not project.is_built(name)
    ]


def path_place(dataset: Dataset) -> Place | None:
    """Where the entry says where its data is."""
    keys = ("filepath", "path", "table_name")
    return next((dataset.origins[key] for key in keys if key in dataset.origins), dataset.place)


def _shared_paths(project: Project, places: Places, selected: Container[str]) -> Iterator[Finding]:
    pairs: set[tuple[str, str]] = set()
    for together in places.exact.values():
        first: dict[tuple[bool, str], Dataset] = {}
        for dataset in together if len(together) > 1 else ():
            if "shared-path" in dataset.ignore:
                continue
            other = first.setdefault(_share(project, dataset), dataset)
            if node_of(other.name) != node_of(dataset.name) and (other.name, dataset.name) not in pairs:
                pairs.add((other.name, dataset.name))
                swapped = other.name in selected and dataset.name not in selected
                yield _shared_path(dataset, other) if swapped else _shared_path(other, dataset)


def _share(project: Project, dataset: Dataset) -> tuple[bool, str]:
    """A source beside an output has a rule of its own, and sources may be sheets or HDF keys of one file."""
    built = project.is_built(dataset.name)
    return built, "" if built else str([dataset.load_args.get("sheet_name"), dataset.options.get("key")])


def _shared_path(first: Dataset, second: Dataset) -> Finding:
    message = f"'{first.name}' and '{second.name}' are both stored at {_shown(second)}"
    hint = "give one another place, or `ignore: [shared-path]` if that is meant"
    return Finding("shared-path", message, dataset=second.name, place=path_place(second), hint=hint)


def _shown(dataset: Dataset) -> str:
    return dataset.location or f"the table {dataset.options.get('table_name')}"

"""Mistakes in how the entries of one environment fit together. No data is touched."""

from collections.abc import Collection, Container, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.findings import Finding, Place, Severity, errors_in
from catalog_core.model.partitioning import Key
from catalog_core.model.project import Project, Transform
from catalog_core.storage.overlap import LocationIndex
from catalog_core.util.text import listed


def structure_findings(project: Project, selected: Container[str] = ()) -> list[Finding]:
    """A finding about several datasets is filed under one that is `selected`, if any is."""
    locations = LocationIndex(project.root, project.datasets.values())
    built = [each for each in project.datasets.values() if project.is_built(each.name)]
    return [
        *two_producers(project),
        *loops(project, selected),
        *unprovided_inputs(project),
        *unrunnable(project),
        *_empty_views(project),
        *_shared_paths(project, locations, selected),
        *(finding for output in built for finding in _inside_split(project, locations, output)),
        *(finding for output in built for finding in writes_on_source(project, locations, output)),
    ]


def writes_on_source(
    project: Project, locations: LocationIndex, output: Dataset, key: Key = ()
) -> list[Finding]:
    """Whether an output, or one partition of it, lies where a source among `locations` is declared."""
    holders = {
        each.name: each
        for place in locations.of(output, key)
        for each in (*locations.stored_at(place), *locations.below(place))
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


def _inside_split(project: Project, locations: LocationIndex, output: Dataset) -> Iterator[Finding]:
    """A step that splits its result replaces all that matches the path, and a folder all that it holds."""
    is_folder = output.format == "folder"
    if is_folder or ((producer := project.producer(output.name)) and project.split(producer)):
        own = LocationIndex(project.root, [output])
        inside = (
            each
            for place, there in locations.exact.items()
            if place not in own.exact and own.stored_at(place)
            for each in there
        )
        for other in inside:
            what = "a part" if is_folder else "a partition"
            message = f"'{other.name}' at {_shown(other)} would be taken for {what} of '{output.name}'"
            hint = f"give '{output.name}' a folder of its own"
            yield Finding("shared-path", message, dataset=output.name, place=path_place(output), hint=hint)


def _empty_views(project: Project) -> Iterator[Finding]:
    for view in project.datasets.values():
        if view.is_view and not project.is_built(view.name):
            message = f"the view '{view.name}' has no query"
            yield Finding(
                "missing-key",
                message,
                dataset=view.name,
                place=view.place,
                hint="give it `sql` or `sql_file`",
            )


def path_place(dataset: Dataset) -> Place | None:
    """Where the entry says where its data is."""
    keys = ("filepath", "path", "table_name")
    return next((dataset.origins[key] for key in keys if key in dataset.origins), dataset.place)


def _shared_paths(project: Project, locations: LocationIndex, selected: Container[str]) -> Iterator[Finding]:
    pairs: set[tuple[str, str]] = set()
    for together in locations.exact.values():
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
    from catalog_core.lineage.graph import cycles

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
    if dataset is None or dataset.has_data or "data" in dataset.options:  # Kedro's inline value.
        return None
    if dataset.format == "external":
        return "it is external, so it has no data here" if transform.has_code else None
    producer = project.producer(name)
    if producer is None:
        return "it is held in memory, and no transform writes it"
    if transform.has_code and not producer.has_code:
        return f"it is held in memory, and '{producer.name}' has no code to make it"
    return None


def unrunnable(project: Project) -> Iterator[Finding]:
    is_sound = not errors_in(project.findings)
    for transform in project.transforms.values():
        if transform.sql is not None and not transform.inputs and not is_sound:
            continue  # Its query may be what could not be read.
        is_whole = all(name in project.datasets for name in (*transform.inputs, *transform.outputs))
        if transform.has_code and transform.outputs and is_whole:
            yield from _faults(project, transform)


def _faults(project: Project, transform: Transform) -> Iterator[Finding]:
    outputs = [project.datasets[name] for name in transform.outputs]
    key = next(filter(None, (each.partitioning for each in outputs)), None)
    if external := [each.name for each in outputs if each.format == "external"]:
        message = f"'{transform.name}' cannot write {listed(external)}: an external dataset has no data here"
        hint = "give it a type that is stored, or take the code off the transform"
        yield Finding("not-stored", message, dataset=external[0], place=transform.place, hint=hint)
    elif not transform.binding.like_kedro and any(
        (each.partitioning, each.keys) != (outputs[0].partitioning, outputs[0].keys) for each in outputs
    ):
        message = f"'{transform.name}' writes a collection by {key}, so all its outputs must be collections "
        message += "with the same placeholders and `keys`"
        hint = "split the transform in two"
        yield Finding("mixed-outputs", message, dataset=outputs[0].name, place=transform.place, hint=hint)
    if transform.cmd and (split := project.split(transform)):
        message = (
            f"a command writes one file for each output, and nothing gives '{transform.name}' its {split}"
        )
        hint = "give the output `keys`, or use `type: folder`"
        yield Finding("bad-command", message, dataset=outputs[0].name, place=transform.place, hint=hint)
    if views := [each.name for each in outputs if each.is_view and transform.sql is None]:
        message, hint = f"the view '{views[0]}' needs a query, not a function", "use `type: memory`"
        yield Finding("invalid-value", message, dataset=views[0], place=transform.place, hint=hint)
    for message, hint in _view_faults(project, transform):
        yield Finding("invalid-value", message, dataset=outputs[0].name, place=transform.place, hint=hint)
    for name in transform.window:
        _, read = project.through_views(replace(transform, inputs=(name,)))
        if not any(project.mapping(transform, each).shared for each in read if each in project.datasets):
            message = f"'{transform.name}' has a window on '{name}', but shares no placeholder with it"
            hint = "give the output a placeholder of that input, such as {day}"
            yield Finding("invalid-value", message, dataset=outputs[0].name, place=transform.place, hint=hint)


def _view_faults(project: Project, transform: Transform) -> Iterator[tuple[str, str]]:
    """Where a step would get other partitions through a view than its key and its windows say."""
    if transform.sql is not None:
        if why := project.window_conflict(transform):
            yield f"'{transform.name}' cannot run: {why}", "store the view, or give both the same window"
        return
    for name in transform.inputs:
        if project.datasets[name].is_view and (view := project.producer(name)):
            sources = (project.datasets.get(each) for each in project.through_views(view)[1])
            theirs = {column for each in sources if each for column in each.partitioning.columns}
            if shared := sorted(theirs.intersection(project.partitioning(transform).columns)):
                message = f"each step of '{transform.name}' would get all of the view '{name}'"
                yield message, f"store '{name}', with {{{shared[0]}}} in its path"

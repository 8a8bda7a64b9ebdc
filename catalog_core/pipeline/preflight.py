"""What is refused before any step runs."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from catalog_core.check.inherited_outputs import inherited_outputs
from catalog_core.check.structure import path_place, structure_findings, writes_on_source
from catalog_core.config.loader import Loader
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.registry import Datasets
from catalog_core.lineage.code_files import code_file_findings
from catalog_core.lineage.dag import Dag
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.findings import CatalogError, Finding, error, errors_in
from catalog_core.model.partitioning import Key, Partitioning
from catalog_core.model.profile import Profile
from catalog_core.model.project import Transform
from catalog_core.pipeline.plan import Plan
from catalog_core.pipeline.split_outputs import was_cut_short
from catalog_core.pipeline.stateful_outputs import dropped_rows
from catalog_core.storage.overlap import LocationIndex, folded
from catalog_core.util.text import listed


def refuse_overrides(datasets: Datasets) -> None:
    if datasets.overridden:
        message = "a catalog with overrides cannot build: that would write real datasets from test data"
        hint = "use `run`, which gives a transform's outputs and writes nothing"
        raise error("read-only", message, hint=hint)


def make_checked(
    plan: Plan,
    loader: Loader,
    *,
    queries: bool = True,
    trusted: bool = False,
    planned: Callable[[], object] = tuple,
) -> None:
    """Make the plan, or raise a `CatalogError` with every reason why there can be none.

    `planned` is called once the due steps are known, which may be long before the last check.
    """
    dag, datasets = plan.dag, plan.datasets
    stored, sources = (list(filter(dag.is_stored, names)) for names in (dag.outputs, dag.sources))
    try:
        datasets.indexed("")  # An index that cannot be read stops the build here.
        _refuse([*_structure(dag), *_keys_without_steps(plan), *inherited_outputs(loader, stored)])
        unmatched = list(_failures([plan.narrow]))
        datasets.prefetch(name for name in (*sources, *stored) if not datasets[name].is_narrowed)
        unusable = [
            *_failures(partial(_require_data, plan, name) for name in sources),
            *(each for transform in dag.transforms for each in _code_errors(plan, transform)),
            *code_file_findings(plan.project, dag.transforms),
        ]
        _refuse(unusable or unmatched or _failures(datasets[name].version for name in stored))
        plan.make()
        planned()
        if any(each.python for each in dag.transforms):
            plan.fingerprinter.python.remember()
        _refuse([*_over_sources(plan), *_collisions(plan)])
        if not plan.options.adopt:
            foreign = (
                found
                for each in dag.transforms
                for found in _foreign_outputs(plan, each, plan.due[each.name])
            )
            _refuse([*foreign, *(_unknown_columns(plan, trusted) if queries else ())])
    finally:
        plan.state.flush()


def _refuse(findings: Iterable[Finding]) -> None:
    if errors := errors_in(dict.fromkeys(findings)):
        raise CatalogError(*errors)


def _failures(attempts: Iterable[Callable[[], object]]) -> Iterator[Finding]:
    for attempt in attempts:
        try:
            attempt()
        except CatalogError as failure:
            yield from failure.findings


def _structure(dag: Dag) -> Iterator[Finding]:
    """`ignore` lifts none of these, since data would be lost. Sources may share a path."""
    outputs = set(dag.outputs)
    involved = outputs.union(dag.inputs)
    for finding in structure_findings(dag.project):
        if finding.dataset in (outputs if finding.rule == "shared-path" else involved):
            yield finding


def _keys_without_steps(plan: Plan) -> Iterator[Finding]:
    """A step writes its whole result, so a placeholder that the data gives narrows only a full refresh."""
    stepped = {
        name for each in plan.dag.selected.values() for name in plan.project.partitioning(each).columns
    }
    for column in () if plan.options.full_refresh else plan.options.keys.of_all.ranges.keys() - stepped:
        message = f"the data gives {{{column}}}, so one step writes the partitions of all its values"
        yield Finding("bad-key", message, hint=f"leave out `--key {column}=...`")


def _require_data(plan: Plan, name: str) -> None:
    producer, handle = plan.project.producer(name), plan.datasets[name]
    if handle.dataset.partitioning and not handle.partitions and _is_drained(plan, name):
        return
    handle.require(hint=f"'{producer.name}' makes it, outside `build`" if producer else None)
    if not handle.is_narrowed:
        handle.version()


def _is_drained(plan: Plan, name: str) -> bool:
    """Whether all that is built from a collection is meant to outlast it, so that it may be empty."""
    consumers = [each for each in plan.dag.transforms if name in each.inputs]
    outputs = (plan.datasets[output] for each in consumers for output in each.outputs)
    is_driving = all(plan.project.mapping(each, name).shared for each in consumers)
    return is_driving and all(each.dataset.retain and each.retained_keys for each in outputs)


def refuse_steps(plan: Plan, transform: Transform, keys: Collection[Key]) -> None:
    """The same tests for steps whose keys came from data, and so were not known beforehand."""
    locations, outputs = (
        LocationIndex(plan.project.root, plan.project.datasets.values()),
        plan.dag.stored_outputs(transform),
    )
    targets = (
        (plan.project.datasets[name], key)
        for name in outputs
        for key in plan.written_by(transform, name, keys)
    )
    _refuse(each for target in targets for each in writes_on_source(plan.project, locations, *target))
    _refuse([*_collisions(plan, transform), *_foreign_outputs(plan, transform, keys)])


def _foreign_outputs(plan: Plan, transform: Transform, keys: Collection[Key]) -> Iterator[Finding]:
    """Data that no build wrote may be the only copy."""
    if dropped := list(dropped_rows(plan, transform, keys)):
        yield from dropped
        return

    def may_replace(name: str, key: Key) -> bool:
        return plan.is_forced(transform, key) and (plan.options.force or name in plan.options.full_refresh)

    for name in plan.dag.stored_outputs(transform) if keys else ():
        handle = plan.datasets[name]
        steps = (
            key for key in keys if not (may_replace(name, key) or was_cut_short(plan, transform, handle, key))
        )
        if foreign := _foreign(plan, handle, plan.written_by(transform, name, steps)):
            message = f"'{name}' would replace {listed(foreign)}, which no build wrote"
            hint = f"`catalog build {name} --force` replaces it; `--adopt` takes it for up to date"
            yield Finding(
                "foreign-output", message, dataset=name, place=path_place(handle.dataset), hint=hint
            )


def _foreign(plan: Plan, handle: DatasetHandle, keys: Iterable[Key]) -> list[str]:
    """Versions, appends and the write modes replace nothing."""
    if handle.dataset.is_kedro_managed or handle.dataset.versioned or handle.dataset.is_stateful:
        return []
    there = (key for key in keys if key in handle.partitions and not plan.records.get(handle.location(key)))
    unknown = (
        key
        for key in there
        if key not in handle.built_keys and handle.storage.declared_mode(key) == "replace"
    )
    return [
        each for each in map(handle.location, unknown) if not plan.datasets.ownership.built_as_another(each)
    ]


def _code_errors(plan: Plan, transform: Transform) -> Iterator[Finding]:
    if transform.unresolved:
        yield transform.unresolved_finding()
    else:
        output = plan.project.datasets.get(transform.name)
        place = (output and output.origins.get("python")) or transform.place
        errors = _failures([partial(plan.fingerprinter.code, transform)])
        yield from (replace(each, place=place) for each in errors)


def _over_sources(plan: Plan) -> Iterator[Finding]:
    """Writes that would hit a source, where only the keys or the files at hand show it."""
    targets = list(_targets(plan))
    locations = LocationIndex(plan.project.root, plan.project.datasets.values() if targets else ())
    for dataset, key in targets:
        yield from writes_on_source(plan.project, locations, dataset, key)


def _targets(plan: Plan) -> Iterator[tuple[Dataset, Key]]:
    """The partitions that are written or removed, and the files of a Parquet folder that a write drops."""
    for name in filter(plan.dag.is_stored, plan.dag.outputs):
        handle = plan.datasets[name]
        for key in plan.changing.get(node_of(name), ()):
            if key:
                yield handle.dataset, key
            if handle.dataset.format == "parquet":
                for location in {file.location for file in handle.partitions.get(key, ())} - {
                    handle.location(key)
                }:
                    yield replace(handle.dataset, location=location, partitioning=Partitioning()), ()


def _collisions(plan: Plan, only: Transform | None = None) -> Iterator[Finding]:
    """A key can lead to the file of another output."""
    taken: dict[str, tuple[str, str]] = {}
    for transform in [only] if only else plan.dag.transforms if plan.changing else ():
        keys = [] if plan.project.split(transform) else plan.keys(transform)
        for name, key in product(plan.dag.stored_outputs(transform), keys):
            location = plan.datasets[name].location(key)
            is_table = plan.project.datasets[name].is_in_table_store
            other, first = taken.setdefault(location if is_table else folded(location), (name, location))
            if node_of(other) != node_of(name) or first != location:
                message = f"'{other}' and '{name}' would both be written to {location}"
                if first != location:
                    message = (
                        f"{first} and {location} differ only in letter case, and are one file on some disks"
                    )
                hint = "give one of them another path"
                yield Finding("shared-path", message, dataset=name, place=transform.place, hint=hint)


def refuse_bad_queries(plan: Plan) -> None:
    _refuse(_unknown_columns(plan, trusted=True))


def _unknown_columns(plan: Plan, trusted: bool) -> list[Finding]:
    inlined = {name for each in plan.dag.transforms for name in each.views}
    unused = {
        each.name
        for each in plan.dag.selected.values()
        if plan.dag.is_view(each) and each.outputs[0] not in inlined
    }
    unrun = unused | plan.reshaped
    queries = [
        each for each in plan.dag.transforms if each.sql and (plan.due[each.name] or each.name in unrun)
    ]
    if not queries:
        return []
    from catalog_core.lineage.sql_findings import sql_findings

    known = {name: profile for name in plan.dag.inputs if (profile := _columns_ahead(plan, name))}
    return sql_findings(plan.project, known, plan.state, queries, trusted=trusted)


def _columns_ahead(plan: Plan, name: str) -> Profile | None:
    """What an input will hold when it is read, where that is known.

    A column that a source lost still counts here, because that stops only the steps that read the source.
    """
    producer = plan.dag.producer(name)
    if not plan.dag.is_stored(name) or (producer and plan.due[producer.name]):
        return None
    now, indexed = plan.datasets[name].profile(), plan.datasets.indexed(name)
    if producer or now is None or indexed is None:
        return now
    has = {column.name for column in now.columns}
    return replace(now, columns=(*now.columns, *(each for each in indexed.columns if each.name not in has)))

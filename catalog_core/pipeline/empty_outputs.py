"""Collections that a build leaves without partitions. What reads them gets their columns and no rows."""

from contextlib import suppress
from dataclasses import replace

from catalog_core.datasets.handle import DatasetHandle
from catalog_core.formats.registry import holds_tables
from catalog_core.model.findings import CatalogError
from catalog_core.model.input_partitions import PartitionMapping
from catalog_core.model.partitioning import ALL, Key
from catalog_core.model.profile import Profile
from catalog_core.model.project import Transform
from catalog_core.pipeline.plan import Plan
from catalog_core.pipeline.records import Record
from catalog_core.pipeline.task import StoredInput, Task, query_of


def note_if_empty(plan: Plan, transform: Transform, name: str) -> None:
    """Call it once all steps of the transform are up to date."""
    _note_columns(plan, transform, name)
    if transform.sql and plan.datasets[name].is_empty and not plan.datasets.steps(transform):
        record = Record(plan.fingerprinter.of_columns(transform, name), None, plan.project.time())
        plan.records.put_at(plan.columns_slot(name), record)


def _note_columns(plan: Plan, transform: Transform, name: str) -> None:
    handle, steps = plan.datasets[name], plan.datasets.steps(transform) or []
    if not handle.dataset.partitioning or handle.dataset.is_kedro_managed or handle.partitions:
        return
    records = [plan.record_of(transform, name, key) for key in steps]
    if steps and plan.project.split(transform) and all(records):
        found = next((each.schema for each in records if each and each.schema), None)
    elif not steps and any(
        plan.datasets[each.name].is_empty for each in plan.project.driving_inputs(transform)
    ):
        found = _columns_of_query(plan, transform, handle)
    else:
        return
    if not holds_tables(handle.dataset):
        found = Profile(members=0)
    handle.note_empty(found or _columns_before(plan, name))


def gave_no_rows(plan: Plan, name: str, mapping: PartitionMapping, step: Key) -> bool:
    """Whether a step lacks its partitions of an input only because the result of a split had none."""
    producer, where = plan.dag.producer(name), mapping.where(step)
    if producer is None:
        return bool(where) and where.keys() == set(plan.options.splits.get(name, ()))
    if not (where and plan.project.split(producer)):
        return False
    own = plan.project.partitioning(producer).key(where)
    if own is None or len(own) != len(where) or plan.last_record(producer, own) is None:
        return False
    return own in (plan.datasets.steps(producer) or ())  # Its record outlives a step whose source is gone.


def _columns_of_query(plan: Plan, transform: Transform, handle: DatasetHandle) -> Profile | None:
    """It had no step to run, so it is only bound."""
    from catalog_core.datasets.empty import empty_profile

    if transform.sql is None or not all(map(plan.dag.is_stored, transform.inputs)):
        return None
    unknown = dict.fromkeys([*plan.project.partitioning(transform).columns, "cursor"])
    transform = replace(transform, params={**unknown, **transform.params})
    with suppress(CatalogError):
        inputs = tuple(StoredInput(plan.datasets[name].detached(), ALL) for name in transform.inputs)
        return empty_profile(handle.dataset, query_of(Task(transform, plan.project.root, inputs), None))
    return None


def _columns_before(plan: Plan, name: str) -> Profile:
    indexed = plan.datasets.indexed(name)
    return Profile(
        0, tuple(each._replace(nulls=0) for each in (indexed.columns if indexed else ())), members=0
    )

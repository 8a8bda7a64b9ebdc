"""Outputs that keep their old rows: what a build knows of those, and the only way to drop them."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace

from catalog_core.check.structure import path_place
from catalog_core.contracts.contract import enforced_digest, spans_datasets
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.old_rows import PriorState, lost_output
from catalog_core.datasets.ownership import location_mark
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import Finding
from catalog_core.model.partitioning import Key
from catalog_core.model.project import Project, Transform
from catalog_core.pipeline.plan import Plan
from catalog_core.pipeline.records import Record


class StatefulOutputs:
    """Make it before any step runs."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        names = (name for name in plan.dag.outputs if plan.project.datasets[name].is_stateful)
        short = [each for each in map(plan.datasets.__getitem__, names) if self._is_short(each)]
        self._short = {each.dataset.name for each in short if not self._is_new_here(each)}
        self.findings = [_starts_anew(each) for each in short if each.dataset.name not in self._short]

    def of(self, transform: Transform, step: Key) -> dict[str, dict[Key, PriorState]]:
        """By stateful output, each partition that the step stands for."""
        handles = (self._plan.datasets[name] for name in transform.outputs)
        return {
            each.dataset.name: self._of_output(transform, step, each)
            for each in handles
            if each.dataset.is_stateful
        }

    def _of_output(self, transform: Transform, step: Key, handle: DatasetHandle) -> dict[Key, PriorState]:
        plan, name = self._plan, handle.dataset.name
        if name in self._short and not plan.starts_over(transform, name, step):
            if plan.project.split(transform):
                raise lost_output(handle.dataset, handle.location())
            if step not in handle.partitions:  # The index is about to forget it.
                plan.records.put_at(handle.location(step), Record(None, None, 0.0))
        found = {}
        for key in plan.written_by(transform, name, [step]):
            record = plan.records.get(handle.location(key))
            found[key] = PriorState(
                (record and record.schema) or plan.datasets.indexed(name),
                was_built=record is not None,
                full_refresh=plan.starts_over(transform, name, step, key),
                may_go=name in plan.datasets.pruned,
                valid=_valid_version(plan.project, transform, handle.dataset, record),
            )
        return found

    def _is_new_here(self, handle: DatasetHandle) -> bool:
        """What lies inside the project is each checkout's own, so a clone has lost nothing."""
        location, plan = handle.storage.local_location(), self._plan
        producer = plan.project.producer(handle.dataset.name)
        if handle.matching or location is None or os.path.isabs(location) or producer is None:
            return False
        return not any(plan.record_of(producer, handle.dataset.name, key) for key in plan.keys(producer))

    def _is_short(self, handle: DatasetHandle) -> bool:
        """Whether the index counts more than there is, and no record can say which partition is missing."""
        plan, dataset = self._plan, handle.dataset
        indexed = plan.datasets.indexed(dataset.name)
        if not indexed or indexed.built not in (True, location_mark(dataset)):
            return False
        if len(handle.matching) >= (1 if indexed.members is None else indexed.members):
            return False
        if (producer := plan.project.producer(dataset.name)) and plan.project.split(producer):
            return dataset.name not in plan.datasets.pruned
        return not any(plan.records.get(handle.location(key)) for key in handle.matching)


def _valid_version(
    project: Project, transform: Transform, dataset: Dataset, record: Record | None
) -> str | None:
    """A merge keeps its key unique by itself. A warning is about old rows too, each time."""
    if record is None or record.contract != enforced_digest(project, dataset):
        return None
    is_keyed = any(each.unique for each in dataset.columns) or (
        dataset.write == "append" and dataset.primary_key
    )
    needs_all = transform.outputs[1:] or spans_datasets(dataset) or dataset.write == "history" or is_keyed
    return None if needs_all or any(each.severity != "error" for each in dataset.columns) else record.version


def _starts_anew(handle: DatasetHandle) -> Finding:
    message = f"'{handle.dataset.name}' has no old rows in this checkout, so it starts empty"
    return Finding(
        "lost-output",
        message,
        "note",
        handle.dataset.name,
        hint=f"to go on from others' rows, copy their {handle.location()}",
    )


def dropped_rows(plan: Plan, transform: Transform, steps: Collection[Key]) -> Iterator[Finding]:
    """Taking `write` off an entry must not cost the rows that it has gathered."""
    for name in plan.dag.stored_outputs(transform) if steps else ():
        handle = plan.datasets[name]
        replaced = (
            plan.records.get(handle.location(key))
            for step in (() if handle.dataset.is_stateful else steps)
            for key in plan.written_by(transform, name, [step])
            if key in handle.partitions and not plan.starts_over(transform, name, step, key)
        )
        indexed = plan.datasets.indexed(name)
        was_stateful = indexed and indexed.built == location_mark(replace(handle.dataset, write="merge"))
        if any(record.stateful if record else was_stateful for record in replaced):
            message = f"'{name}' holds rows of earlier builds, and without `write` it would be replaced"
            hint = f"put `write` back, or drop them with `catalog build {name} --full-refresh`"
            yield Finding("lost-output", message, dataset=name, place=path_place(handle.dataset), hint=hint)

"""`build --adopt`: record outputs as up to date as they stand, and run nothing."""

import time

from catalog_core.model.partitioning import Key
from catalog_core.model.project import Transform
from catalog_core.pipeline.plan import Plan
from catalog_core.pipeline.records import Record
from catalog_core.pipeline.report import BuildReport, Step


def adopt(plan: Plan, *, dry_run: bool) -> BuildReport:
    """Only the selected transforms are adopted, and only steps that have all their outputs."""
    report = BuildReport(steps=plan.count())
    for transform in plan.dag.transforms:
        handles = [plan.datasets[name] for name in plan.dag.stored_outputs(transform)]
        due = plan.decide(transform, {})
        if handles and transform.name in plan.dag.selected:
            keys = [key for key in due if all(key in each.partitions for each in handles)]
            report.adopted += (Step.of(transform.name, key) for key in keys)
            if keys and not dry_run:
                _record(plan, transform, keys)
    plan.state.flush()
    return report


def _record(plan: Plan, transform: Transform, keys: list[Key]) -> None:
    """No contract is recorded, so the next build tests it."""
    for name in plan.dag.stored_outputs(transform):
        handle, indexed = plan.datasets[name], plan.datasets.indexed(name)
        schema = indexed if indexed and indexed.written and handle.built_keys.issuperset(keys) else None
        for key in keys:
            fingerprint = plan.fingerprinter.of(transform, key, name, {})
            plan.records.put(
                handle, key, Record(handle.versions[key].content, fingerprint, time.time(), schema=schema)
            )
        handle.note_written(keys[0])
        if entry := plan.index_entry(handle):
            plan.state.index.update(plan.project, {name: entry})

"""`build --adopt`: record outputs as up to date as they stand, and run nothing."""

from catalog_core.datasets.handle import DatasetHandle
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
            keys = [key for key in due if all(_has_data(plan, transform, each, key) for each in handles)]
            report.adopted += (Step.of(transform.name, key) for key in keys)
            if keys and not dry_run:
                _record(plan, transform, keys)
    plan.state.flush()
    return report


def _has_data(plan: Plan, transform: Transform, handle: DatasetHandle, key: Key) -> bool:
    written = plan.written_by(transform, handle.dataset.name, [key])
    return plan.steps.is_chosen(transform, key) and any(each in handle.partitions for each in written)


def _record(plan: Plan, transform: Transform, keys: list[Key]) -> None:
    """No contract is recorded, so the next build tests it."""
    for name in plan.dag.stored_outputs(transform):
        handle, indexed = plan.datasets[name], plan.datasets.indexed(name)
        written = {key: plan.written_by(transform, name, [key]) for key in keys}
        is_ours = indexed and indexed.written and all(map(handle.built_keys.issuperset, written.values()))
        for key in keys:
            record = Record(None, plan.fingerprinter.of(transform, key, name, {}), plan.project.time())
            plan.record(
                transform, key, name, record, dict.fromkeys(written[key], indexed if is_ours else None)
            )
        if entry := plan.index_entry(handle):
            plan.state.index.update(plan.project, {name: entry})

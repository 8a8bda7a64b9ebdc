"""Outputs whose keys come from a step's result. A run replaces all that the step stands for."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from catalog_core.datasets.handle import DatasetHandle, DetachedHandle, WrittenSchemas
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.partitioning import Key, label
from catalog_core.model.project import Transform
from catalog_core.pipeline.plan import Plan
from catalog_core.pipeline.records import Record
from catalog_core.pipeline.report import Removed
from catalog_core.util.text import listed

_BEGUN = Record(None, None, 0.0)


def was_cut_short(plan: Plan, transform: Transform, handle: DatasetHandle, key: Key) -> bool:
    """Then it may have written partitions that no record names."""
    return (
        bool(plan.project.split(transform)) and plan.record_of(transform, handle.dataset.name, key) == _BEGUN
    )


class SplitOutputs:
    """Of one transform. Make it before any of its steps runs."""

    def __init__(self, plan: Plan, transform: Transform, steps: Iterable[Key]) -> None:
        self._plan, self._transform = plan, transform
        self._handles = [plan.datasets[name] for name in plan.dag.stored_outputs(transform)]
        pairs = [(each, key) for key in steps for each in self._handles]
        self._before = {
            (each.dataset.name, key): plan.written_by(transform, each.dataset.name, [key])
            for each, key in pairs
        }
        self._cut_short = {
            (each.dataset.name, key) for each, key in pairs if was_cut_short(plan, transform, each, key)
        }
        self._unfinished: dict[str, Record | None] = {}
        self._unclaimed: dict[Key, list[Finding]] = {}

    def begin(self, steps: Iterable[Key]) -> None:
        """Their records say that they have begun, for as long as files may exist that nothing else claims."""
        records = self._plan.records
        for slot in (
            self._plan.slot(self._transform, each.dataset.name, key)
            for key in steps
            for each in self._handles
        ):
            self._unfinished[slot] = records.get(slot)
            records.put_at(slot, _BEGUN)

    def close(self) -> None:
        """Steps that failed and wrote no new partition get their records back."""
        records = self._plan.records
        with suppress(CatalogError):
            failed = {slot: last for slot, last in self._unfinished.items() if records.get(slot) == _BEGUN}
            if failed and all(
                each.list_now(None).keys() <= {*each.matching, *each.partitions} for each in self._handles
            ):
                for slot, last in failed.items():
                    records.put_at(slot, last) if last else records.drop(slot)

    def without_replaced(
        self, published: Mapping[str, DetachedHandle], steps: Collection[Key]
    ) -> dict[str, DetachedHandle]:
        """Rules are tested on the outcome, which lacks the partitions that these steps no longer give."""
        kept = dict(published)
        for handle in (
            each for each in self._handles if each.dataset.name in kept and not each.dataset.retain
        ):
            replaced = {each for key in steps for each in self._before[handle.dataset.name, key]}
            kept[handle.dataset.name] = handle.detached(handle.partitions.keys() - replaced, sound=True)
        return kept

    def finish(self, key: Key, name: str, written: WrittenSchemas) -> tuple[WrittenSchemas, list[Removed]]:
        """Remove what the step no longer gives, unless it is retained. Gives all that it stands for now."""
        handle, records = self._plan.datasets[name], self._plan.records
        gone = [each for each in self._before[name, key] if each not in written]
        if handle.dataset.versioned or (handle.dataset.retain and name not in self._plan.datasets.pruned):
            last = {each: records.current(handle, each) for each in gone}
            return {
                **{each: record.schema if record else None for each, record in last.items()},
                **written,
            }, []
        handle.note_written(list(written))  # One of these may be an old file under a name in another case.
        kept = [] if self._owns_all(handle, key) else [e for e in gone if not records.get(handle.location(e))]
        if kept:
            self._unclaimed.setdefault(key, []).append(_unclaimed(handle, kept))
        for each in (removed := sorted({*gone} - {*kept})):
            handle.remove(each)
            records.drop(handle.location(each))
        return written, [Removed(name, label(each)) for each in removed]

    def refuse_unclaimed(self, key: Key) -> None:
        """Later steps would take such files for a part of the result."""
        if findings := self._unclaimed.pop(key, None):
            raise CatalogError(*findings)

    def _owns_all(self, handle: DatasetHandle, key: Key) -> bool:
        """Whether the step may delete partitions that it has no record of."""
        name, datasets = handle.dataset.name, self._plan.datasets
        if name in datasets.pruned or (name, key) in self._cut_short:
            return True
        counted_before = ((indexed := datasets.indexed(name)) and indexed.members) or 0
        return handle.dataset.retain is False and len(handle.matching) <= counted_before


def _unclaimed(handle: DatasetHandle, keys: list[Key]) -> Finding:
    dataset, files = handle.dataset, listed(map(handle.location, sorted(keys)))
    message = (
        f"the result of '{dataset.name}' has nothing for {files}, which no build here wrote, so it was kept"
    )
    hint = f"move it away, or delete it with `catalog build {dataset.name} --force --prune`"
    return Finding("orphan-partition", message, dataset=dataset.name, place=dataset.place, hint=hint)

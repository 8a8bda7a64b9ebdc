"""Taking the steps that are due from the shared cache, under the same guards as if they had run."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial

from catalog_core.contracts.contract import spans_partitions
from catalog_core.contracts.staged import check_staged, check_together
from catalog_core.datasets.handle import WrittenSchemas
from catalog_core.model.findings import CatalogError, errors_in
from catalog_core.model.partitioning import Key
from catalog_core.model.profile import Profile
from catalog_core.model.project import Transform
from catalog_core.pipeline.input_checks import InputChecks
from catalog_core.pipeline.plan import Due, Plan
from catalog_core.pipeline.records import Record
from catalog_core.pipeline.run_status import RunStatus
from catalog_core.pipeline.shared_cache import CacheHit, SharedCache
from catalog_core.pipeline.split_outputs import SplitOutputs
from catalog_core.util.threads import ahead

Keep = Callable[[Transform, Key, Record, Mapping[str, WrittenSchemas]], None]
"""Records what a step left in its outputs."""

_UNTESTED = "untested"


class Restorer:
    def __init__(
        self, plan: Plan, cache: SharedCache, checks: InputChecks, status: RunStatus, keep: Keep
    ) -> None:
        self._plan, self._cache, self._checks, self._status, self._keep = plan, cache, checks, status, keep
        self._values: dict[str, str | None] = {}
        """By transform, the digest of `memory` values that were restored or made in this build."""

    def restore(self, transform: Transform, due: Due, split: SplitOutputs | None) -> Due:
        """Gives the steps that must still run."""
        plan, wanted = self._plan, due
        if plan.dag.memory_outputs(transform):  # After one round, its value has proved not to repeat.
            wanted = {} if plan.options.done else due or plan.due[transform.name]
        keys = [key for key, reason in wanted.items() if reason.cause != "forced"]
        if not keys or not all(
            producer.name in self._values for _, producer in plan.dag.memory_inputs(transform)
        ):
            return due
        together = any(map(spans_partitions, self._checks.before_publishing(transform)))
        batches = [keys] if together else [[key] for key in keys]
        found = ahead(partial(self._batch, transform, split), batches, self._cache.threads)
        restored = {key for each in found for key in each}
        return {key: reason for key, reason in due.items() if key not in restored}

    def note_value(self, transform: Transform, value: str | None) -> None:
        """If it differs from the one that was restored, some consumers may hold the wrong one."""
        if self._values.setdefault(transform.name, value) != value:
            self._plan.revalued.add(transform.name)

    def _batch(self, transform: Transform, split: SplitOutputs | None, keys: list[Key]) -> list[Key]:
        """Whatever is wrong with a result makes it a miss. Running the step will say what."""
        plan = self._plan
        everything = bool(split and self._checks.before_publishing(transform))
        with ExitStack() as stack:
            found = (
                (key, self._cache.fetch(plan, transform, key, stack, everything=everything)) for key in keys
            )
            hits = {key: hit for key, hit in found if hit}
            try:
                if not (hits and self._passes(transform, hits, split)):
                    return []
                if split:
                    split.begin(hits)
                for write in (each for hit in hits.values() for each in hit.writes):
                    write.commit()
            except CatalogError:
                return []
        for key, hit in list(hits.items()):
            is_tested = len(hit.writes) == len(hit.result.files)
            record = Record(
                hit.result.value,
                None,
                plan.project.time(),
                hit.result.usage,
                None,
                "" if is_tested else _UNTESTED,
            )
            try:
                self._keep(transform, key, record, hit.schemas)
            except CatalogError:
                del hits[key]
                continue
            for file in (each for each in hit.result.files if each.profile):
                plan.datasets[transform.outputs[file.output]].note_profile(Profile.from_json(file.profile))
            self._status.restore(transform, key)
        return list(hits)

    def _passes(self, transform: Transform, hits: Mapping[Key, CacheHit], split: SplitOutputs | None) -> bool:
        writes, ignore = [each for hit in hits.values() for each in hit.writes], self._plan.project.ignore
        if errors_in(findings := [each for write in writes for each in check_staged(write, ignore)]):
            return False
        contracts = self._checks.before_publishing(transform)
        published = self._checks.published(contracts, transform.outputs)
        check_together(
            contracts, writes, split.without_replaced(published, hits) if split else published, ignore
        )
        self._status.note(findings)
        return True

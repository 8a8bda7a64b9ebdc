"""`status`: each dataset's state, from the plan of a build and from how earlier builds went.

It writes no data, takes no lock and runs no step.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, Literal, TypeVar

from catalog_core.config.loader import Loader
from catalog_core.contracts.outcome import last_outcome
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.registry import Datasets
from catalog_core.lineage.dag import Dag
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.partitioning import Key, label
from catalog_core.model.profile import Profile, drift
from catalog_core.model.project import Transform
from catalog_core.model.secrets import scrub
from catalog_core.pipeline.plan import BuildOptions, Plan
from catalog_core.pipeline.preflight import make_checked, refuse_overrides
from catalog_core.pipeline.records import Record
from catalog_core.pipeline.report import Step
from catalog_core.pipeline.run_status import forget_fixed
from catalog_core.pipeline.selection import KeySelection
from catalog_core.state.outcomes import Failures, RulesOutcome
from catalog_core.state.runs import moment
from catalog_core.util.text import counted

T = TypeVar("T")
State = Literal["fresh", "stale", "missing", "failed"]


@dataclass(frozen=True)
class DatasetStatus:
    dataset: str
    state: State
    reason: str | None = None
    """Why it is not fresh, for people."""
    cause: str | None = None
    """The same for programs."""
    transform: str | None = None
    """None for a source."""
    built_at: datetime | None = None
    seconds: float | None = None
    """Of a collection, the sum over its steps."""
    rows: int | None = None
    rules: RulesOutcome | None = None
    """None if it has none."""
    run: str | None = None
    """The run in which it failed."""

    def to_json(self) -> dict[str, Any]:
        built_at = self.built_at and self.built_at.isoformat()
        return {**vars(self), "built_at": built_at, "rules": self.rules and self.rules.to_json()}


def status(
    loader: Loader,
    datasets: Datasets,
    names: Sequence[str] | None,
    keys: KeySelection = KeySelection(),  # noqa: B008
) -> list[DatasetStatus]:
    """`names` selects datasets, or all if None. Of a collection, only the steps with these `keys` count."""
    refuse_overrides(datasets)
    chosen = list(datasets.project.datasets if names is None else names)
    try:
        statuses = _Statuses(loader, datasets, chosen, keys)
        return [statuses.of(name) for name in chosen]
    finally:
        datasets.state.flush()


class _Statuses:
    def __init__(self, loader: Loader, datasets: Datasets, names: Sequence[str], keys: KeySelection) -> None:
        self._keys = keys
        self._loader, self._project, self._state = loader, datasets.project, datasets.state
        self._failures = Failures(self._state, self._project.transforms)
        self._refused: dict[str, str] = {}
        """By transform, why a build that includes it would not start."""
        self._plan = self._plan_the_rest(names)
        forget_fixed(self._plan, self._failures)
        self._plan.datasets.prefetch(name for name in names if self._plan.dag.is_stored(name))

    def of(self, name: str) -> DatasetStatus:
        handle, transform = self._plan.datasets[name], self._plan.dag.producer(name)
        try:
            is_there = self._is_there(handle, transform)
        except CatalogError as failure:
            found = DatasetStatus(name, "missing", failure.findings[0].first_line, "unreachable")
        else:
            found = (
                self._built(handle, transform, is_there)
                if transform
                else _source(handle, self._plan, is_there)
            )
        rules = last_outcome(self._state, handle.dataset)
        if handle.dataset.is_view and found.state == "fresh" and rules and rules.outcome == "failed":
            found = replace(found, state="failed", reason=next(iter(rules.messages), None), cause="failed")
        return replace(found, transform=transform.name if transform else None, rules=rules)

    # Planning

    def _plan_the_rest(self, names: Sequence[str]) -> Plan:
        """Set aside what a build would refuse, with all that waits for it, until a plan can be made."""
        plan = self._unmade(names)
        dag = plan.dag
        while errors := self._errors(plan):
            left = [each for each in dag.transforms if each.name not in self._refused]
            if not left:
                return self._unmade(())
            self._refused |= _blamed(left, errors) or self._first_refused(left)
            self._refuse_downstream(dag)
            plan = self._unmade(_outputs(each for each in left if each.name not in self._refused))
        return plan

    def _unmade(self, names: Sequence[str]) -> Plan:
        return Plan(self._project, self._state, names, BuildOptions(keys=self._keys))

    def _errors(self, plan: Plan) -> list[Finding]:
        try:
            make_checked(plan, self._loader)
        except CatalogError as failure:
            if self._keys and failure.findings[0].rule == "bad-key":
                raise
            return failure.findings
        return []

    def _first_refused(self, transforms: list[Transform]) -> dict[str, str]:
        """For an error that names no dataset. They are in order, so the first few are a build."""

        def errors(count: int) -> list[Finding]:
            return self._errors(self._unmade(_outputs(transforms[:count])))

        count = bisect_left(range(len(transforms)), True, key=lambda each: bool(errors(each)))
        reason = next((each.first_line for each in errors(count)), "a build would not start")
        return {each.name: reason for each in (transforms[count - 1 : count] if count else transforms)}

    def _refuse_downstream(self, dag: Dag) -> None:
        for transform in dag.transforms:
            for each in dag.dependencies(transform).values():
                if each.name in self._refused:
                    reason = f"it waits for '{next(iter(each.outputs), each.name)}', which cannot be built"
                    self._refused.setdefault(transform.name, reason)

    # Built datasets

    def _is_there(self, handle: DatasetHandle, transform: Transform | None) -> bool:
        if handle.dataset.is_view:
            return handle.exists()
        if handle.dataset.is_stored:
            # Without a plan its keys may not be known.
            if transform and transform.name in self._refused:
                return bool(handle.matching)
            return bool(self._partitions(handle, transform)) or handle.is_empty
        return transform is None or bool(self._records(handle, transform))

    def _built(self, handle: DatasetHandle, transform: Transform, is_there: bool) -> DatasetStatus:
        found = self._decided(handle, transform, "stale" if is_there else "missing")
        if not is_there or handle.dataset.is_view:
            return found
        records = _attempt(lambda: self._records(handle, transform)) or []
        ends = [each.ended or each.started for each in records]
        seconds = [each.seconds for each in records if each.seconds is not None]
        if self._is_narrowed(transform):
            counts = [each.rows for each in records if each.rows is not None]
            rows = sum(counts) if len(counts) == len(self._steps(transform)) else None
        elif handle.dataset.is_stored:
            rows = profile.rows if (profile := _attempt(handle.profile)) else None
        else:
            rows = records[0].rows
        return replace(
            found,
            built_at=moment(max(ends)) if ends else None,
            seconds=round(sum(seconds), 3) if seconds else None,
            rows=rows,
        )

    def _decided(self, handle: DatasetHandle, transform: Transform, outdated: State) -> DatasetStatus:
        name, plan = handle.dataset.name, self._plan
        if reason := self._refused.get(transform.name):
            if failed := self._failures.of(transform.name):
                return DatasetStatus(name, "failed", reason, "refused", run=failed[-1].run)
            return DatasetStatus(name, outdated, reason, "refused")
        keys, planned = self._steps(transform), plan.due[transform.name]
        due, steps = {Step.of(transform.name, key): planned[key] for key in keys if key in planned}, len(keys)
        if failures := {step: each for step in due if (each := self._failures.get(*step))}:
            step, failure = next(iter(failures.items()))
            reason = _among(failure.message, step, len(failures), steps)
            return DatasetStatus(name, "failed", reason, "failed", run=failure.run)
        if due:
            step, why = min(due.items(), key=lambda each: each[1].cause == "upstream")
            return DatasetStatus(name, outdated, _among(str(why), step, len(due), steps), why.cause)
        if handle.dataset.is_view and plan.is_touched(transform):
            return DatasetStatus(name, outdated, "what it reads may change", "upstream")
        if plan.awaits_keys(transform):
            return DatasetStatus(name, outdated, "its keys come from data that may change", "upstream")
        if transform.name in plan.reshaped:
            return DatasetStatus(name, "stale", "it has no partitions, and its columns may change", "code")
        if obsolete := plan.obsolete.get(name):
            reason = (
                f"the key of {counted(len(obsolete), 'partition')} is gone, such as '{label(obsolete[0])}'"
            )
            return DatasetStatus(name, "stale", reason, "obsolete")
        return DatasetStatus(name, "fresh")

    def _is_narrowed(self, transform: Transform) -> bool:
        return transform.name in self._keys.named and transform.name not in self._refused

    def _steps(self, transform: Transform) -> list[Key]:
        """The plan also has those that other datasets need."""
        keys = self._plan.keys(transform)
        is_chosen = partial(self._plan.steps.is_chosen, transform)
        return list(filter(is_chosen, keys)) if self._is_narrowed(transform) else keys

    def _partitions(self, handle: DatasetHandle, transform: Transform | None) -> Collection[Key]:
        if not (transform and self._is_narrowed(transform)):
            return handle.partitions
        where = handle.dataset.partitioning.where
        return [key for key in handle.partitions if self._keys.admits(transform, where(key))]

    def _records(self, handle: DatasetHandle, transform: Transform) -> list[Record]:
        keys: Collection[Key] = [()]
        if handle.dataset.is_stored:
            is_split = self._project.split(transform)
            keys = self._steps(transform) if is_split else self._partitions(handle, transform)
        return list(filter(None, (self._plan.record_of(transform, handle.dataset.name, key) for key in keys)))


def _source(handle: DatasetHandle, plan: Plan, is_there: bool) -> DatasetStatus:
    name = handle.dataset.name
    if not handle.dataset.is_stored:
        return DatasetStatus(name, "fresh")
    if not is_there:
        return DatasetStatus(name, "missing", f"no data at {scrub(handle.location())}", "no-data")
    try:
        indexed = plan.datasets.indexed(name)
        now = handle.profile()
        if now is None and indexed and indexed.is_table and not handle.dataset.is_kedro_managed:
            now = handle.table().profile  # It raises, and says why.
    except CatalogError as failure:
        return DatasetStatus(name, "stale", failure.findings[0].first_line, "unreadable")
    now = now or Profile()
    if changes := drift(indexed, now) if indexed and now.is_table else ():
        reason = str(changes[0]) + (
            f", and {counted(len(changes) - 1, 'more change')}" if changes[1:] else ""
        )
        return DatasetStatus(name, "stale", reason, "drift", rows=now.rows)
    return DatasetStatus(name, "fresh", rows=now.rows)


def _blamed(transforms: list[Transform], findings: list[Finding]) -> dict[str, str]:
    """The transforms that these errors are about: by an output, or by a source that they read."""
    by_dataset = {each.dataset: each.first_line for each in reversed(findings)}
    built = set(_outputs(transforms))
    return {
        transform.name: by_dataset[name]
        for transform in transforms
        for name in (*(each for each in transform.inputs if each not in built), *transform.outputs)
        if name in by_dataset
    }


def _outputs(transforms: Iterable[Transform]) -> list[str]:
    return [name for each in transforms for name in each.outputs]


def _among(reason: str, step: Step, count: int, steps: int) -> str:
    if step.key is None:
        return reason
    return f"{count:,} of {counted(steps, 'step')}, {'such as ' * (count > 1)}'{step.key}': {reason}"


def _attempt(find: Callable[[], T]) -> T | None:
    with suppress(CatalogError):
        return find()
    return None

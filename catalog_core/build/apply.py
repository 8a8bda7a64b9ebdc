"""Carrying out a plan. Whoever schedules it opens a transform, runs its steps, and closes it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from catalog_core.build.gates import Gates
from catalog_core.build.indexing import Indexing
from catalog_core.build.memory import Takers
from catalog_core.build.once import Once
from catalog_core.build.plan import Due, Plan
from catalog_core.build.reasons import Reason
from catalog_core.build.report import BuildReport, Removed, Step
from catalog_core.build.strays import is_removable
from catalog_core.build.tally import Tally
from catalog_core.build.workers import Workers
from catalog_core.model.finding import CatalogError, Finding, errors_in
from catalog_core.model.progress import Progress
from catalog_core.model.transform import Transform

if TYPE_CHECKING:
    from catalog_core.build.steps import Made, Steps

Job = Callable[[], object]


class Build:
    def __init__(self, plan: Plan, workers: Workers, progress: Progress) -> None:
        self.plan, self.workers = plan, workers
        self._scope, self._state = plan.scope, plan.state
        self.tally = Tally(plan, progress)
        self.indexing = Indexing(plan.state)
        self._gates = Gates(plan.scope, plan.state, workers)
        self._takers = Takers(plan.scope)
        self._made = Once()
        self._values: dict[str, dict[str, object]] = {}

    def open(self, transform: Transform) -> Due:
        """The steps to run, now that all which feed the transform are closed."""
        due = self.plan.due[transform.name]
        if self.tally.is_cut_off(transform):
            self.tally.stop(transform, due)
            return {}
        try:
            due = self._decide(transform)
        except CatalogError as refusal:
            self.tally.note(refusal.findings)
            self.tally.stop(transform, due, failed=True)
            return {}
        if unfit := [name for name in transform.inputs if not self._is_fit(name)]:
            self.tally.blocked[transform.name] = unfit[0]
            self.tally.stop(transform, due or self.plan.due[transform.name], failed=True)
            return {}
        return self.tally.admit(transform, due)

    def ahead_of(self, transform: Transform) -> list[Job]:
        """What makes its `memory` inputs. Its steps would do this themselves, but one after another."""
        unmade = self._takers.unmade(transform, self._made)
        return [partial(self._attempt, maker, None, Reason("needed", name)) for name, maker in unmade]

    def run(self, transform: Transform, key: str | None, reason: Reason) -> None:
        """A failure is tallied, not raised."""
        for job in self.ahead_of(transform):
            job()
        self._attempt(transform, key, reason)

    def close(self, transform: Transform) -> None:
        if not self._takers.may_be_needed(transform):
            self._release(transform)
        for name in self._scope.stored_outputs(transform):
            try:
                self._remove_obsolete(transform, name)
                self._state.note_rewritten(name)
                if not self.tally.is_stopped(transform):
                    self.indexing.note(name)
                if self.tally.is_current(name):
                    self.tally.note(self._gates.before_reading(name))
            except CatalogError as refusal:
                self.tally.note(refusal.findings)

    def finish(self) -> BuildReport:
        for name in self._scope.sources:
            if self._scope.is_stored(name) and name not in self._state.indexed:
                self.indexing.note(name)
        for name in [*self._scope.sources, *self._scope.outputs]:
            self.tally.note(self._gates.at_the_end(name, self.tally.is_current))
        self.save()
        return self.tally.report()

    def save(self) -> None:
        """Keep what is known so far, however the build ends."""
        self._state.flush()
        try:
            self.indexing.write()
        except CatalogError as refusal:
            self.tally.note(refusal.findings)

    def _decide(self, transform: Transform) -> Due:
        if self.plan.is_touched(transform):
            return self.plan.decide(transform, {})
        return {key: each for key, each in self.plan.due[transform.name].items() if each.cause != "needed"}

    def _is_fit(self, name: str) -> bool:
        self.tally.note(findings := self._gates.before_reading(name))
        return not errors_in(findings)

    def _attempt(self, transform: Transform, key: str | None, reason: Reason) -> None:
        with suppress(CatalogError):
            if key is None:
                self._make(transform, reason)
            else:
                self._perform(transform, key, reason)

    def _make(self, transform: Transform, reason: Reason) -> "Made":
        """Several consumers may ask for one `memory` value at once, and its step runs for the first."""

        def make() -> "Made":
            self._values[transform.name] = (made := self._perform(transform, None, reason)).values
            self._release(transform)
            return made

        return self._made.get(transform.name, make)

    def _perform(self, transform: Transform, key: str | None, reason: Reason) -> "Made":
        step, makers = Step(transform.name, key), self._scope.memory_inputs(transform)
        try:
            fed = {name: self._make(maker, Reason("needed", name)) for name, maker in makers}
        except CatalogError:
            self.tally.skip(step)
            raise
        self.tally.start(step, reason)
        try:
            made = self._steps.run(transform, key, fed, store=reason.cause != "needed")
        except CatalogError as refusal:
            self.tally.fail(step, _placed(refusal.findings, transform))
            raise
        self.tally.succeed(step, reason, made.findings)
        return made

    def _release(self, transform: Transform) -> None:
        unused = self._takers.release(transform)
        for name in unused if self._takers.may_be_needed(transform) else [*unused, transform.name]:
            self._values.pop(name, {}).clear()

    def _remove_obsolete(self, transform: Transform, name: str) -> None:
        holding = self._state.holding(name)
        for key in () if self.tally.is_stopped(transform) else self.plan.obsolete[name]:
            if holding.storage and is_removable(self._state, name, key):
                holding.storage.remove(key)
                self._state.records.drop(holding.location(key))
                self.tally.removed.append(Removed(name, key))

    @cached_property
    def _steps(self) -> "Steps":
        from catalog_core.build.steps import Steps

        return Steps(self.plan, self.workers, self._takers.shared)


def _placed(findings: list[Finding], transform: Transform) -> list[Finding]:
    """What does not say where it comes from gets the transform's place and output."""
    output = transform.outputs[0]
    return [
        replace(each, dataset=each.dataset or output, place=each.place or transform.place)
        for each in findings
    ]

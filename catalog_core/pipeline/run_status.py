"""What has run, what has failed, and so what must not run."""

import threading
from collections.abc import Collection, Iterable, Mapping

from catalog_core.model.dataset import node_of
from catalog_core.model.findings import Finding
from catalog_core.model.partitioning import Key, PartitionMapping
from catalog_core.model.project import Transform
from catalog_core.pipeline.fingerprint import Reason
from catalog_core.pipeline.plan import Due, Plan
from catalog_core.pipeline.report import BuildReport, Ran, Removed, Step
from catalog_core.util.logging import Progress, logger


class RunStatus:
    """Safe to share between threads."""

    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._plan, self._dag, self._progress = plan, plan.dag, progress
        self.removed: list[Removed] = []
        self._blocked_steps: dict[Step, str] = {}
        self._ran: list[Ran] = []
        self._failed: list[Step] = []
        self._skipped: list[Step] = []
        self._findings = list(plan.findings)
        self._stopped: set[str] = set()
        """The transforms of which no step is up to date."""
        self._stale: dict[str, set[Key]] = {}
        """By transform, the keys that could not be brought up to date."""
        self._in_scope = {node_of(name) for name in plan.dag.outputs}
        self._pending = {Step.of(name, key) for name, due in plan.due.items() for key in due}
        self._done = 0
        self._lock = threading.Lock()

    def is_stopped(self, transform: Transform) -> bool:
        return transform.name in self._stopped

    def is_done(self, transform: Transform) -> bool:
        return transform.name not in self._stale

    def is_current(self, name: str) -> bool:
        producer = self._dag.producer(name)
        return producer is None or (node_of(name) in self._in_scope and producer.name not in self._stale)

    def is_cut_off(self, transform: Transform) -> bool:
        """Whether every step of the transform takes something that is not up to date."""
        return any(
            producer in self._stopped or not self._plan.project.step_mapping(transform, name).shared
            for name, producer in self._stale_inputs(transform)
        )

    def admit(self, transform: Transform, due: Due, bad: Mapping[str, Collection[Key]]) -> Due:
        """Those of the due steps that can run. `bad` has the partitions of its inputs that have errors."""

        def taking(mapping: PartitionMapping, some: Collection[Key], others: Iterable[Key]) -> set[Key]:
            return set(filter(mapping.takers(some, others), self._plan.keys(transform)))

        project, datasets = self._plan.project, self._plan.datasets
        planned = self._plan.due[transform.name]
        cut_off = {
            key
            for name, producer in self._stale_inputs(transform)
            for key in taking(
                project.step_mapping(transform, name),
                self._stale[producer],
                datasets.steps(project.transforms[producer]) or (),
            )
        }
        self._skipped += (Step.of(transform.name, key) for key in planned if key in cut_off)
        for name, partitions in bad.items():
            blocked = (
                taking(project.mapping(transform, name), partitions, datasets[name].partitions) - cut_off
            )
            self._failed += (Step.of(transform.name, key) for key in blocked if key in due)
            self._blocked_steps |= {Step.of(transform.name, key): name for key in blocked}
            cut_off |= blocked
        if cut_off:
            self._stale[transform.name] = cut_off
        admitted = {key: reason for key, reason in due.items() if key not in cut_off}
        self._finish(transform, (key for key in planned if key not in admitted))
        return admitted

    def stop(self, transform: Transform, due: Due, *, failed: bool = False, by: str | None = None) -> None:
        """`by` is the input whose errors block it."""
        self._blocked_steps |= {Step.of(transform.name, key): by for key in due if by}
        (self._failed if failed else self._skipped).extend(Step.of(transform.name, key) for key in due)
        self._stopped.add(transform.name)
        self._stale[transform.name] = set()
        self._finish(transform, self._plan.due[transform.name])

    def start(self, transform: Transform, key: Key, reason: Reason) -> None:
        logger.info("running %s: %s", step := Step.of(transform.name, key), reason)
        with self._lock:
            self._pending.add(step)
            self._progress(self._done, self._done + len(self._pending), str(step))

    def succeed(self, transform: Transform, key: Key, reason: Reason, findings: list[Finding]) -> None:
        self._ran.append(Ran(*(step := Step.of(transform.name, key)), reason))
        self.note(findings)
        self._finish(transform, [key], str(step))

    def fail(self, transform: Transform, key: Key, findings: list[Finding]) -> None:
        self.note(findings)
        self._hold_back(transform, key, self._failed)

    def skip(self, transform: Transform, key: Key) -> None:
        self._hold_back(transform, key, self._skipped)

    def note(self, findings: Iterable[Finding]) -> None:
        self._findings.extend(findings)

    def report(self) -> BuildReport:
        """In the plan's order, whichever thread was quicker."""
        position = {each.name: number for number, each in enumerate(self._dag.transforms)}

        def order(step: Step | Ran) -> tuple[int, str]:
            return position[step.transform], step.key or ""

        failed, skipped = sorted(self._failed, key=order), sorted(self._skipped, key=order)
        made_by = {name: position[each.name] for each in self._dag.transforms for name in each.outputs}
        findings = sorted(dict.fromkeys(self._findings), key=lambda each: made_by.get(each.dataset or "", -1))
        unfit = {each: self._blocked_steps[each] for each in failed if each in self._blocked_steps}
        ran, removed = sorted(self._ran, key=order), sorted(self.removed)
        return BuildReport(
            ran, failed, skipped, removed, findings=findings, steps=self._plan.count(), blocked_steps=unfit
        )

    def _stale_inputs(self, transform: Transform) -> list[tuple[str, str]]:
        """Each with the name of its transform."""
        producers = ((name, self._dag.producer(name)) for name in (transform.inputs if self._stale else ()))
        return [(name, each.name) for name, each in producers if each and each.name in self._stale]

    def _hold_back(self, transform: Transform, key: Key, among: list[Step]) -> None:
        among.append(step := Step.of(transform.name, key))
        self._stale.setdefault(transform.name, set()).add(key)
        if not key:
            self._stopped.add(transform.name)
        self._finish(transform, [key], str(step))

    def _finish(self, transform: Transform, keys: Iterable[Key], what: str = "") -> None:
        with self._lock:
            before = len(self._pending)
            self._pending.difference_update(Step.of(transform.name, key) for key in keys)
            if newly := before - len(self._pending):
                self._done += newly
                self._progress(self._done, self._done + len(self._pending), what)

"""What has run, what has failed, and so what must not run."""

import threading
from collections.abc import Iterable

from catalog_core.build.plan import Due, Plan
from catalog_core.build.reasons import Reason
from catalog_core.build.report import BuildReport, Ran, Removed, Step
from catalog_core.model.dataset import node_of
from catalog_core.model.finding import Finding
from catalog_core.model.log import logger
from catalog_core.model.progress import Progress
from catalog_core.model.transform import Transform


class Tally:
    """Safe to share between threads."""

    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._plan, self._scope, self._progress = plan, plan.scope, progress
        self.removed: list[Removed] = []
        self.blocked: dict[str, str] = {}
        self._ran: list[Ran] = []
        self._failed: list[Step] = []
        self._skipped: list[Step] = []
        self._findings = list(plan.findings)
        self._stopped: dict[str, set[str | None]] = {}
        """By transform, the keys that are not up to date. None stands for all."""
        self._in_scope = {node_of(name) for name in plan.scope.outputs}
        self._unsettled = {Step(each.transform, each.key) for each in plan.steps()}
        self._settled = 0
        self._lock = threading.Lock()

    def is_stopped(self, transform: Transform, key: str | None = None) -> bool:
        """Whether this key, or else all of the transform, could not be brought up to date."""
        stopped = self._stopped.get(transform.name, ())
        return None in stopped or key in stopped

    def is_current(self, name: str) -> bool:
        producer = self._scope.producer(name)
        return producer is None or (node_of(name) in self._in_scope and producer.name not in self._stopped)

    def is_cut_off(self, transform: Transform, key: str | None = None) -> bool:
        """Whether this step, or else every step of the transform, takes something that is not up to date."""
        for name in transform.inputs if self._stopped else ():
            producer = self._scope.producer(name)
            if producer and producer.name in self._stopped:
                takes_all = self._scope.key_for(transform, "any", name) is None
                if takes_all or self.is_stopped(producer, key):
                    return True
        return False

    def admit(self, transform: Transform, due: Due) -> Due:
        """Those of the due steps that can run."""
        planned = self._plan.due[transform.name]
        cut_off = {key for key in self._plan.keys(transform) if self.is_cut_off(transform, key)}
        if cut_off:
            self._stopped[transform.name] = cut_off
        self._skipped += (Step(transform.name, key) for key in planned if key in cut_off)
        admitted = {key: reason for key, reason in due.items() if key not in cut_off}
        self._settle(Step(transform.name, key) for key in planned if key not in admitted)
        return admitted

    def stop(self, transform: Transform, due: Due, *, failed: bool = False) -> None:
        steps = [Step(transform.name, key) for key in due]
        (self._failed if failed else self._skipped).extend(steps)
        self._stopped[transform.name] = {None}
        self._settle(Step(transform.name, key) for key in self._plan.due[transform.name])

    def start(self, step: Step, reason: Reason) -> None:
        logger.info("running %s: %s", step, reason)
        with self._lock:
            self._unsettled.add(step)
            self._progress(self._settled, self._settled + len(self._unsettled), str(step))

    def succeed(self, step: Step, reason: Reason, findings: list[Finding]) -> None:
        self._ran.append(Ran(*step, reason))
        self.note(findings)
        self._settle([step], str(step))

    def fail(self, step: Step, findings: list[Finding]) -> None:
        self.note(findings)
        self._hold_back(step, self._failed)

    def skip(self, step: Step) -> None:
        self._hold_back(step, self._skipped)

    def note(self, findings: Iterable[Finding]) -> None:
        self._findings.extend(findings)

    def report(self) -> BuildReport:
        """In the plan's order, whichever thread was quicker."""
        position = {each.name: number for number, each in enumerate(self._scope.transforms)}

        def order(step: Step | Ran) -> tuple[int, str]:
            return position[step.transform], step.key or ""

        failed, skipped = sorted(self._failed, key=order), sorted(self._skipped, key=order)
        made_by = {name: position[each.name] for each in self._scope.transforms for name in each.outputs}
        findings = sorted(dict.fromkeys(self._findings), key=lambda each: made_by.get(each.dataset or "", -1))
        blocked = {
            each.transform: self.blocked[each.transform] for each in failed if each.transform in self.blocked
        }
        ran, removed = sorted(self._ran, key=order), sorted(self.removed)
        return BuildReport(ran, failed, skipped, removed, findings, self._plan.count(), blocked)

    def _hold_back(self, step: Step, among: list[Step]) -> None:
        among.append(step)
        self._stopped.setdefault(step.transform, set()).add(step.key)
        self._settle([step], str(step))

    def _settle(self, steps: Iterable[Step], label: str = "") -> None:
        with self._lock:
            before = len(self._unsettled)
            self._unsettled.difference_update(steps)
            if newly := before - len(self._unsettled):
                self._settled += newly
                self._progress(self._settled, self._settled + len(self._unsettled), label)

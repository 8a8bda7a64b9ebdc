"""What has run, what has failed, and so what must not run."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from catalog_core.contracts.outcome import note_tested
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import Finding, errors_in
from catalog_core.model.input_partitions import PartitionMapping
from catalog_core.model.partitioning import Key
from catalog_core.model.project import Transform
from catalog_core.pipeline.fingerprint import Reason
from catalog_core.pipeline.journal import Journal
from catalog_core.pipeline.plan import Due, Plan
from catalog_core.pipeline.report import BuildReport, Ran, Removed, Step
from catalog_core.pipeline.task import Measured
from catalog_core.state.outcomes import Failure, Failures
from catalog_core.state.runs import StepRun, StepState
from catalog_core.util.logging import Progress


class RunStatus:
    """Safe to share between threads."""

    def __init__(self, plan: Plan, progress: Progress, journal: Journal) -> None:
        self._plan, self._dag, self._progress = plan, plan.dag, progress
        self.removed: list[Removed] = []
        self._blocked_steps: dict[Step, str] = {}
        self._ran: list[Ran] = []
        self._restored: list[Step] = []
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
        self._journal, self._failures = journal, Failures(plan.state, plan.due)
        forget_fixed(plan, self._failures)
        self._running: dict[Step, tuple[float, Reason]] = {}
        self._measured: dict[Step, Measured] = {}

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
            return set(filter(mapping.consumers(some, others), self._plan.keys(transform)))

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
        self._pass_over(transform, (key for key in planned if key in cut_off))
        for name, partitions in bad.items():
            blocked = (
                taking(project.mapping(transform, name), partitions, datasets[name].partitions) - cut_off
            )
            self._block(transform, (key for key in blocked if key in due), name)
            self._blocked_steps |= {Step.of(transform.name, key): name for key in blocked}
            cut_off |= blocked
        if cut_off:
            self._stale[transform.name] = cut_off
        admitted = {key: reason for key, reason in due.items() if key not in cut_off}
        self._finish(transform, (key for key in planned if key not in admitted))
        return admitted

    def stop(
        self, transform: Transform, due: Due, *, errors: Sequence[Finding] = (), by: str | None = None
    ) -> None:
        """Without `errors` its steps are skipped. `by` is the input that has them."""
        self._blocked_steps |= {Step.of(transform.name, key): by for key in due if by}
        if by:
            self._block(transform, due, by)
        elif errors:
            for key in due:
                self._note_failure(Step.of(transform.name, key), errors)
        else:
            self._pass_over(transform, due)
        self._stopped.add(transform.name)
        self._stale[transform.name] = set()
        self._finish(transform, self._plan.due[transform.name])

    def start(self, transform: Transform, key: Key, reason: Reason) -> None:
        step, last = Step.of(transform.name, key), self._plan.last_record(transform, key)
        self._running[step] = (time.perf_counter(), reason)
        self._journal.start(step, str(reason), last.seconds if last else None)
        with self._lock:
            self._pending.add(step)
            self._progress(self._done, self._done + len(self._pending), str(step))

    def measure(self, transform: Transform, measured: Mapping[Key, Measured]) -> None:
        self._measured.update({Step.of(transform.name, key): each for key, each in measured.items()})

    def seconds(self, transform: Transform, key: Key) -> float | None:
        """Of a step that has started, and is yet to `succeed` or `fail`."""
        return self._seconds(Step.of(transform.name, key))

    def succeed(
        self, transform: Transform, key: Key, reason: Reason, findings: list[Finding], rows: Mapping[str, int]
    ) -> None:
        step = Step.of(transform.name, key)
        outcome = self._ended(step, "ran")._replace(rows=sum(rows.values()) if rows else None)
        self._ran.append(Ran(*step, reason, outcome.seconds, outcome.rows))
        self._journal.end(outcome)
        self._failures.discard(*step)
        self.note(findings)
        self._finish(transform, [key], str(step))

    def restore(self, transform: Transform, key: Key) -> None:
        self._restored.append(step := Step.of(transform.name, key))
        self._journal.end(StepRun(*step, "restored"))
        self._failures.discard(*step)
        self._finish(transform, [key], str(step))

    def fail(self, transform: Transform, key: Key, findings: list[Finding]) -> None:
        self.note(findings)
        self._note_failure(Step.of(transform.name, key), findings)
        self._hold_back(transform, key)

    def skip(self, transform: Transform, key: Key) -> None:
        self._pass_over(transform, [key])
        self._hold_back(transform, key)

    def note(self, findings: Iterable[Finding]) -> None:
        self._findings.extend(findings)

    def note_rules(self, looked_at: Callable[[str], bool]) -> None:
        """Keep how the rules fared, at the end. `looked_at` says whether stored data was tested."""
        project = self._plan.project
        made = {each.transform for each in self._ran}
        held = (name for each in made for name in self._dag.memory_outputs(project.transforms[each]))
        tested = (
            name
            for name in (*held, *filter(looked_at, (*self._dag.sources, *self._dag.outputs)))
            if all(map(self.is_current, (name, *project.datasets[name].contract_inputs)))
        )
        note_tested(project, self._plan.state, tested, self._findings, "build")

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
        restored = sorted(set(self._restored) - {Step(*each[:2]) for each in ran}, key=order)
        return BuildReport(
            ran,
            failed,
            skipped,
            removed,
            restored=restored,
            findings=findings,
            steps=self._plan.count(),
            blocked_steps=unfit,
        )

    def _stale_inputs(self, transform: Transform) -> list[tuple[str, str]]:
        """Each with the name of its transform."""
        producers = ((name, self._dag.producer(name)) for name in (transform.inputs if self._stale else ()))
        return [(name, each.name) for name, each in producers if each and each.name in self._stale]

    def _seconds(self, step: Step) -> float | None:
        """Where a worker was lost, there is only the time that we waited for it."""
        if measured := self._measured.get(step):
            return measured.seconds
        return round(time.perf_counter() - self._running[step][0], 4) if step in self._running else None

    def _ended(self, step: Step, state: StepState) -> StepRun:
        outcome = StepRun(*step, state, self._seconds(step))
        running, measured = self._running.pop(step, None), self._measured.pop(step, None)
        return outcome._replace(
            reason=str(running[1]) if running else None, printed=measured.printed if measured else ""
        )

    def _note_failure(self, step: Step, findings: Sequence[Finding]) -> None:
        self._failed.append(step)
        self._journal.end(self._ended(step, "failed"), findings)
        self._failures.add(*step, Failure(_summary(findings), self._journal.run))

    def _block(self, transform: Transform, keys: Iterable[Key], by: str) -> None:
        message = f"input '{by}' has errors"
        for step in (Step.of(transform.name, key) for key in keys):
            self._failed.append(step)
            self._journal.end(StepRun(*step, "blocked", error=message))
            self._failures.add(*step, Failure(message, self._journal.run))

    def _pass_over(self, transform: Transform, keys: Iterable[Key]) -> None:
        for step in (Step.of(transform.name, key) for key in keys):
            self._skipped.append(step)
            self._journal.end(StepRun(*step, "skipped"))

    def _hold_back(self, transform: Transform, key: Key) -> None:
        step = Step.of(transform.name, key)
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


def forget_fixed(plan: Plan, failures: Failures) -> None:
    """A step that is up to date again, as when an edit was undone, no longer counts as failed."""

    def fresh(name: str) -> Iterable[str | None]:
        keys = plan.keys(plan.project.transforms[name]) if name in plan.due else ()
        return (Step.of(name, key).key for key in keys if key not in plan.due[name])

    failures.discard_fresh(fresh)


def _summary(findings: Sequence[Finding]) -> str:
    return next((each.first_line for each in errors_in(findings)), "it failed")

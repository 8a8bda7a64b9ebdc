"""A build's rounds. Most have one; another follows if a step proves to have run before what it reads."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from catalog_core.model.findings import Finding
from catalog_core.pipeline.fingerprint import Reason
from catalog_core.pipeline.plan import Plan
from catalog_core.pipeline.report import BuildReport, Step

Round = Callable[[set[Step]], tuple[Plan, BuildReport]]
"""Plans and runs once more, given the steps that have run."""


def run_until_stable(plan: Plan, report: BuildReport, again: Round) -> tuple[Plan, BuildReport]:
    """Each cause earns one more round, so steps that keep changing what each other reads come to an end."""
    tried: set[tuple[str, str]] = set()
    while True:
        outdated = dict(_outdated(plan, report))
        causes = {*(("outdated", step.transform) for step in outdated), *_late_inputs(plan, report)}
        causes.update(("revalued", name) for name in plan.revalued)
        if causes <= tried:
            return plan, replace(
                report, findings=[*report.findings, *(_stale(plan, *each) for each in outdated.items())]
            )
        tried |= causes
        plan, later = again({Step(each.transform, each.key) for each in report.ran})
        report = _joined(report, later)


def _outdated(plan: Plan, report: BuildReport) -> Iterator[tuple[Step, Reason]]:
    """The steps that used something which has changed since."""
    unfinished = {*report.failed, *report.skipped}
    for transform in plan.dag.transforms if report.ran or report.restored or report.removed else ():
        for key in plan.keys(transform) if transform.python else ():
            if (step := Step.of(transform.name, key)) not in unfinished:
                changes = plan.usage.changes(plan.usage_of(transform, key), transform, ())
                if reason := next((each for each in changes if each.cause != "input-unknown"), None):
                    yield step, reason
    plan.state.flush()


def _late_inputs(plan: Plan, report: BuildReport) -> Iterator[tuple[str, str]]:
    """Built datasets that a step read although they were not yet there, or were no part of this build."""
    dag, ran = plan.dag, {each.transform for each in report.ran}
    for finding in report.findings:
        producer = finding.rule == "missing-data" and dag.producer(finding.dataset or "")
        if producer and producer.name in ran:
            yield "missing", producer.name
    included = {each.name for each in dag.transforms}
    for name in (name for each in ran for name in dag.undeclared.get(each, ())):
        if (producer := dag.producer(name)) and producer.name not in included:
            yield "left out", producer.name


def _joined(first: BuildReport, later: BuildReport) -> BuildReport:
    """A step that failed is tried again in each round, so the last round has all the errors."""
    unfinished = {*later.failed, *later.skipped}
    ran = {Step(each.transform, each.key): each for each in [*first.ran, *later.ran, *first.ran]}
    warnings = [each for each in first.findings if each.severity != "error"]
    return replace(
        later,
        ran=[each for step, each in ran.items() if step not in unfinished],
        restored=[
            each
            for each in dict.fromkeys([*first.restored, *later.restored])
            if each not in ran and each not in unfinished
        ],
        removed=sorted({*first.removed, *later.removed}),
        findings=list(dict.fromkeys([*warnings, *later.findings])),
    )


def _stale(plan: Plan, step: Step, reason: Reason) -> Finding:
    message = f"'{step}' is stale again, since {reason} during the build"
    place, hint = plan.project.transforms[step.transform].place, "the next build runs it again"
    return Finding("input-changed", message, "warning", place=place, hint=hint)

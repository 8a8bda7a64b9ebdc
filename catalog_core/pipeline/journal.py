"""What a build tells of itself as it goes: its run in the history, and which steps take long."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from catalog_core.model.findings import CatalogError, Finding, errors_in
from catalog_core.pipeline.report import BuildReport, Step
from catalog_core.state.runs import RunWriter, StepRun
from catalog_core.util.logging import get_logger

_LONG_SECONDS = 2.0


class Journal:
    """Safe to share between threads. With no folder it keeps no history."""

    def __init__(self, folder: Path | None = None, env: str | None = None) -> None:
        self._history = RunWriter(folder, env)
        self.run = self._history.id
        self._unannounced: dict[Step, tuple[float, str]] = {}
        self._told: set[Finding] = set()
        self._report: BuildReport | None = None
        self._closed = threading.Event()

    def start(self, step: Step, reason: str, last_seconds: float | None) -> None:
        """A step is announced at once if it took long last time, and else when it proves long."""
        self._history.step(StepRun(*step, "unfinished", reason=reason))
        is_long = (last_seconds or 0) >= _LONG_SECONDS
        get_logger().info("running %s: %s", step, reason, extra={"long_step": is_long})
        if not is_long:
            self._unannounced[step] = (time.monotonic(), reason)

    def end(self, outcome: StepRun, findings: Sequence[Finding] = ()) -> None:
        self._unannounced.pop(Step(outcome.transform, outcome.key), None)
        self._told.update(findings)
        self._history.step(outcome._replace(error=outcome.error or _text(findings)))

    def finish(self, report: BuildReport) -> BuildReport:
        self._report, report.run = report, self.run
        return report

    @contextmanager
    def kept(self) -> Iterator[None]:
        """A run that the block does not `finish`, or end with an error, counts as cut short."""
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield
        except CatalogError as failure:
            self._report = BuildReport(findings=failure.findings)
            raise
        finally:
            self._closed.set()
            report = self._report
            untold = [each for each in (report.findings if report else ()) if each not in self._told]
            self._history.close(finished=bool(report), ok=bool(report and report.ok), error=_text(untold))

    def _watch(self) -> None:
        while not self._closed.wait(_LONG_SECONDS / 8):
            since = time.monotonic() - _LONG_SECONDS
            late = {step: why for step, (start, why) in self._unannounced.copy().items() if start < since}
            # A batch starts all its steps at once, so one line does for a transform.
            for _, group in groupby(sorted(late, key=str), lambda step: step.transform):
                if steps := [each for each in group if self._unannounced.pop(each, None)]:
                    more = f" and {len(steps) - 1:,} more" if steps[1:] else ""
                    get_logger().info(
                        "running %s%s: %s", steps[0], more, late[steps[0]], extra={"long_step": True}
                    )


def _text(findings: Sequence[Finding]) -> str | None:
    """Never their cells."""
    return "\n".join(map(str, errors_in(findings))) or None

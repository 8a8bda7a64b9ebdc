"""Running a build's transforms in dependency order, several steps at a time."""

from functools import partial
from graphlib import TopologicalSorter

from catalog_core.build.apply import Build
from catalog_core.build.plan import Due
from catalog_core.build.threads import Threads
from catalog_core.model.transform import Transform


class Schedule:
    def __init__(self, build: Build, jobs: int) -> None:
        self._build, self._scope = build, build.plan.scope
        self._order = TopologicalSorter(
            {each.name: self._scope.feeders(each) for each in self._scope.transforms}
        )
        self._threads = Threads(jobs if any(build.plan.due.values()) else 1)
        self._running: dict[str, int] = {}

    def run(self) -> None:
        self._order.prepare()
        try:
            self._open_ready()
            self._threads.drain(self._build.indexing.write_now_and_then)
        except BaseException:
            self._build.workers.interrupt()
            raise
        finally:
            self._threads.stop()

    def _open_ready(self) -> None:
        for name in self._order.get_ready():
            transform = self._scope.project.transforms[name]
            self._threads.submit(partial(self._open, transform), partial(self._opened, transform))

    def _open(self, transform: Transform) -> Due | None:
        """Most transforms are one step. Those are done in one go, since each handing over takes time."""
        due = self._build.open(transform)
        if len(due) > 1 or (due and len(self._build.ahead_of(transform)) > 1):
            return due
        for key, reason in due.items():
            self._build.run(transform, key, reason)
        self._build.close(transform)
        return None

    def _opened(self, transform: Transform, due: Due | None) -> None:
        if due is None:
            self._closed(transform, None)
            return
        jobs = self._build.ahead_of(transform)
        jobs += (partial(self._build.run, transform, key, reason) for key, reason in due.items())
        self._running[transform.name] = len(jobs)
        for job in jobs:
            self._threads.submit(job, partial(self._ran, transform))

    def _ran(self, transform: Transform, _: None) -> None:
        self._running[transform.name] -= 1
        if not self._running[transform.name]:
            self._threads.submit(partial(self._build.close, transform), partial(self._closed, transform))

    def _closed(self, transform: Transform, _: None) -> None:
        self._order.done(transform.name)
        self._open_ready()

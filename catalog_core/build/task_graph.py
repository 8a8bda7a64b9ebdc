"""The work that is due as a Dask graph, for Dask's threaded or synchronous scheduler."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from catalog_core.access.data import Data
from catalog_core.build.apply import Build
from catalog_core.build.leftovers import clear_leftovers
from catalog_core.build.once import Once
from catalog_core.build.plan import Due
from catalog_core.build.preflight import checked_plan
from catalog_core.build.refusals import refuse_overrides
from catalog_core.build.report import BuildReport
from catalog_core.build.state import State
from catalog_core.build.workers import Workers
from catalog_core.config.loader import Loader
from catalog_core.model.finding import CatalogError, errors_in
from catalog_core.model.progress import silent
from catalog_core.model.transform import Transform
from catalog_core.store.store import Store

_LAST = "catalog build"


def task_graph(
    loader: Loader, data: Data, names: Sequence[str] | None, *, force: bool = False
) -> tuple[dict[Any, Any], list[Any]]:
    """A task for each step, one more for each collection, and a last one that gives the build's report."""
    refuse_overrides(data)
    state = State(data.project, data.store)
    plan = checked_plan(loader, state, names, force=force)
    state.flush()
    tasks = _Tasks(Build(plan, Workers(data.store.home), silent))
    graph: dict[Any, Any] = {}
    for transform in plan.scope.transforms:
        due, name = plan.due[transform.name], _name(transform)
        if due or plan.is_touched(transform) or any(map(plan.obsolete.get, transform.outputs)):
            after = [_name(each) for each in plan.scope.feeders(transform).values() if _name(each) in graph]
            steps = {(name, key): (tasks.guarded(tasks.step, transform, key), after) for key in due if key}
            graph |= steps
            graph[name] = (tasks.guarded(tasks.settle, transform), [*after, *steps])
    if not graph:
        return {}, []
    return {**graph, _LAST: (tasks.guarded(tasks.finish), list(graph))}, [_LAST]


def _name(transform: Transform) -> str:
    return f"transform {transform.name}"


class _Tasks:
    def __init__(self, build: Build) -> None:
        self._build, self._once = build, Once()
        self._lock = _SharedLock(build.plan.state.store)

    def guarded(self, work: Callable[..., Any], *arguments: Any) -> Callable[[Any], Any]:
        """Dask gives a task the results of those before it, which say nothing here."""

        def task(_: Any) -> Any:
            with self._lock.held():
                self._once.get("begin", self._begin)
                try:
                    return work(*arguments)
                except BaseException:
                    self._build.save()
                    raise

        return task

    def step(self, transform: Transform, key: str | None) -> None:
        if reason := self._open(transform).get(key):
            self._once.get(("run", transform.name, key), partial(self._build.run, transform, key, reason))

    def settle(self, transform: Transform) -> None:
        """Steps that only became due on the way run here."""
        for key in self._open(transform):
            self.step(transform, key)
        self._once.get(("close", transform.name), partial(self._build.close, transform))

    def finish(self) -> BuildReport:
        """A failure is raised only now, so that it stops nothing that does not depend on it."""
        for transform in self._build.plan.scope.transforms:
            self.settle(transform)
        report = self._build.finish()
        if not report.ok:
            raise CatalogError(*errors_in(report.findings))
        return report

    def _begin(self) -> None:
        plan = self._build.plan
        clear_leftovers(plan)
        for transform in plan.scope.transforms:
            if not (plan.due[transform.name] or plan.is_touched(transform)):
                self._open(transform)

    def _open(self, transform: Transform) -> Due:
        return self._once.get(("open", transform.name), partial(self._build.open, transform))


class _SharedLock:
    """The project's lock, held while any task runs. It belongs to a thread, so it gets one of its own."""

    def __init__(self, store: Store) -> None:
        self._store, self._holders = store, 0
        self._guard, self._held = threading.Lock(), ExitStack()
        self._keeper = ThreadPoolExecutor(1, "catalog-lock")

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._guard:
            if not self._holders:
                self._keeper.submit(self._held.enter_context, self._store.lock()).result()
            self._holders += 1
        try:
            yield
        finally:
            with self._guard:
                self._holders -= 1
                if not self._holders:
                    self._keeper.submit(self._held.close).result()

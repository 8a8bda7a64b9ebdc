"""The work that is due as a Dask graph, for Dask's threaded or synchronous scheduler."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from catalog_core.config.loader import Loader
from catalog_core.datasets.registry import Datasets
from catalog_core.model.findings import CatalogError, errors_in
from catalog_core.model.partitioning import Key, label
from catalog_core.model.project import Transform
from catalog_core.pipeline.build import run_plan
from catalog_core.pipeline.executors.local import LocalExecutor
from catalog_core.pipeline.plan import BuildOptions, Due, Plan
from catalog_core.pipeline.preflight import make_checked, refuse_overrides
from catalog_core.pipeline.report import BuildReport, Step
from catalog_core.pipeline.rounds import Round, run_until_stable
from catalog_core.pipeline.runner import Runner
from catalog_core.state.directory import StateDirectory
from catalog_core.util.logging import silent
from catalog_core.util.threads import Once, SharedContext

_LAST = "catalog build"


def task_graph(
    loader: Loader, datasets: Datasets, names: Sequence[str] | None, *, force: bool = False
) -> tuple[dict[Any, Any], list[Any]]:
    """A task for each step, one more for each collection, and a last one that gives the build's report."""
    refuse_overrides(datasets)
    plan = Plan(datasets.project, datasets.state, names, BuildOptions(force))
    make_checked(plan, loader)

    def again(done: Collection[Step]) -> tuple[Plan, BuildReport]:
        later = Plan(datasets.project, datasets.state, names, BuildOptions(force, done=done))
        make_checked(later, loader)
        return later, run_plan(later, executor, 1, silent)

    executor = LocalExecutor(datasets.state.folder)
    tasks = _Tasks(Runner(plan, executor, silent), again)
    graph: dict[Any, Any] = {}
    for transform in plan.dag.transforms:
        due, name = plan.due[transform.name], _name(transform)
        if due or plan.is_touched(transform) or any(map(plan.obsolete.get, transform.outputs)):
            after = [
                _name(each) for each in plan.dag.dependencies(transform).values() if _name(each) in graph
            ]
            steps = {
                (name, label(key)): (tasks.guarded(tasks.step, transform, key), after) for key in due if key
            }
            graph |= steps
            graph[name] = (tasks.guarded(tasks.complete, transform), [*after, *steps])
    if not graph:
        return {}, []
    return {**graph, _LAST: (tasks.guarded(tasks.finish), list(graph))}, [_LAST]


def _name(transform: Transform) -> str:
    return f"transform {transform.name}"


class _Tasks:
    def __init__(self, runner: Runner, again: Round) -> None:
        self._runner, self._again, self._once = runner, again, Once()
        self._lock = SharedContext(partial(_locked, runner.plan.state))

    def guarded(self, work: Callable[..., Any], *arguments: Any) -> Callable[[Any], Any]:
        """Dask gives a task the results of those before it, which say nothing here."""

        def task(_: Any) -> Any:
            with self._lock.held():
                self._once.get("begin", self._begin)
                try:
                    return work(*arguments)
                except BaseException:
                    self._runner.save()
                    self._runner.executor.close()
                    raise

        return task

    def step(self, transform: Transform, key: Key) -> None:
        if due := self._open(transform).get(key):
            self._once.get(
                ("run", transform.name, next(iter(due))), partial(self._runner.run, transform, due)
            )

    def complete(self, transform: Transform) -> None:
        """Steps that only became due on the way run here."""
        for key in self._open(transform):
            self.step(transform, key)
        self._once.get(("close", transform.name), partial(self._runner.close, transform))

    def finish(self) -> BuildReport:
        """A failure is raised only now, so that it stops nothing that does not depend on it."""
        for transform in self._runner.plan.dag.transforms:
            self.complete(transform)
        _, report = run_until_stable(self._runner.plan, self._runner.finish(), self._again)
        self._runner.executor.close()
        if not report.ok:
            raise CatalogError(*errors_in(report.findings))
        return report

    def _begin(self) -> None:
        plan = self._runner.plan
        self._runner.begin()
        for transform in plan.dag.transforms:
            if not (plan.due[transform.name] or plan.is_touched(transform)):
                self._open(transform)

    def _open(self, transform: Transform) -> dict[Key, Due]:
        """Each step's batch."""
        return self._once.get(
            ("open", transform.name),
            lambda: {key: due for due in self._runner.open(transform) for key in due},
        )


@contextmanager
def _locked(state: StateDirectory) -> Iterator[None]:
    """The project's lock belongs to a thread, and tasks come and go on several, so it gets one of its own."""
    held = ExitStack()
    with ThreadPoolExecutor(1, "catalog-lock") as keeper:
        keeper.submit(held.enter_context, state.lock()).result()
        try:
            yield
        finally:
            keeper.submit(held.close).result()

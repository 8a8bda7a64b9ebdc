"""`build`: plan, and then explain the plan or run it."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from functools import lru_cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING

from catalog_core.config.loader import Loader
from catalog_core.datasets.registry import Datasets
from catalog_core.model.findings import error
from catalog_core.model.project import Project, Transform
from catalog_core.pipeline.cache_store import cache_location
from catalog_core.pipeline.executors.local import LocalExecutor
from catalog_core.pipeline.in_step import refuse_if_in_step
from catalog_core.pipeline.journal import Journal
from catalog_core.pipeline.plan import BuildOptions, Plan
from catalog_core.pipeline.preflight import make_checked, refuse_overrides
from catalog_core.pipeline.report import BuildReport, Step
from catalog_core.pipeline.rounds import run_until_stable
from catalog_core.pipeline.runner import Runner
from catalog_core.pipeline.save import finish_killed_save
from catalog_core.pipeline.scheduler import Scheduler
from catalog_core.sql.engine.memory import memory_limit
from catalog_core.util.logging import Progress, silent

if TYPE_CHECKING:
    from catalog_core.pipeline.shared_cache import SharedCache

_STEPS_FOR_WORKER = 200


def build(
    loader: Loader,
    datasets: Datasets,
    names: Sequence[str] | None,
    *,
    dry_run: bool = False,
    options: BuildOptions,
    push: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BuildReport:
    """What keeps every step from running is raised. What stops only some is in the report."""
    refuse_overrides(datasets)
    refuse_if_in_step(datasets.project.root, "build")
    if jobs is not None and jobs < 1:
        raise error("bad-argument", f"jobs is the number of steps at a time, so it cannot be {jobs}")
    if options.adopt and (options.force or options.prune or options.full_refresh):
        message = "`--adopt` changes no data, so it cannot go with `--force`, `--prune` or `--full-refresh`"
        raise error("bad-argument", message)
    project, state = datasets.project, datasets.state
    cache = _shared_cache(project) if push or cache_location(project) else None
    with _cluster(scheduler) as cluster, nullcontext() if dry_run else state.lock():

        def make_plan(done: Collection[Step], planned: Callable[[Plan], object] = id) -> Plan:
            scans = cluster.for_scans if cluster else None
            plan = Plan(project, state, names, options._replace(done=done), scans)
            make_checked(
                plan, loader, queries=dry_run or cache is None, trusted=True, planned=partial(planned, plan)
            )
            return plan

        def run(journal: Journal, done: Collection[Step]) -> tuple[Plan, BuildReport]:
            with ExitStack() as end:

                @lru_cache
                def executor(plan: Plan) -> LocalExecutor:
                    return cluster or end.enter_context(closing(_local_executor(plan, jobs, cache is None)))

                plan = make_plan(done, executor)  # Workers start while the queries are checked.
                return plan, run_plan(
                    plan, executor(plan), jobs or executor(plan).jobs, progress, journal, cache
                )

        if not dry_run:
            finish_killed_save(project, state)
        if options.adopt:
            from catalog_core.pipeline.adopt import adopt

            return adopt(make_plan(()), dry_run=dry_run)
        if dry_run:
            return make_plan(()).report()
        with (journal := Journal(state.folder, project.env)).kept():
            plan, report = run_until_stable(*run(journal, ()), partial(run, journal))
            if cache and push:
                cache.push(plan, report)
            report.findings += cache.findings if cache else ()
            return journal.finish(report)


def run_plan(
    plan: Plan,
    executor: LocalExecutor,
    jobs: int,
    progress: Progress,
    journal: Journal | None = None,
    cache: SharedCache | None = None,
) -> BuildReport:
    runner = Runner(plan, executor, progress, journal, cache)
    runner.begin()
    try:
        Scheduler(runner, jobs).run()
    except BaseException:
        runner.save()
        runner.clear_leftovers()
        raise
    return runner.finish()


def _shared_cache(project: Project) -> SharedCache:
    from catalog_core.pipeline.shared_cache import SharedCache

    return SharedCache(project)


def _cluster(scheduler: str | None) -> AbstractContextManager[LocalExecutor | None]:
    if scheduler is None:
        return nullcontext()
    from catalog_core.pipeline.executors.dask import dask_executor

    return dask_executor(scheduler)


def _local_executor(plan: Plan, jobs: int | None, will_run: bool) -> LocalExecutor:
    """A worker must import its libraries anew, so there are none unless they can help or are asked for."""
    here = LocalExecutor(plan.state.folder)
    due = [
        each
        for each in plan.dag.transforms
        if each.python and (plan.due[each.name] or plan.awaits_keys(each))
    ]
    for_python = bool(due and (jobs or _may_overlap(plan, due)))
    for_queries = _workers_for_queries(plan, min(jobs or here.jobs, here.jobs)) if will_run else 0
    if (jobs or here.jobs) == 1 or not (for_python or for_queries):
        return here
    from catalog_core.pipeline.executors.processes import ProcessExecutor

    return ProcessExecutor(plan.state.folder, for_python=for_python, for_queries=for_queries)


def _workers_for_queries(plan: Plan, cores: int) -> int:
    """Small queries are mostly Python's work, of which threads do one piece at a time."""
    many = [
        each for each in plan.dag.transforms if each.sql and len(plan.due[each.name]) >= _STEPS_FOR_WORKER
    ]
    if not many or cores == 1 or memory_limit():
        return 0
    from catalog_core.pipeline.executors.processes import are_plain_files

    datasets = plan.project.datasets
    plain = (
        each for each in many if are_plain_files(datasets[name] for name in (*each.inputs, *each.outputs))
    )
    # Each further worker needs more steps to pay off than the one before.
    return min(cores, math.isqrt(sum(len(plan.due[each.name]) for each in plain) // _STEPS_FOR_WORKER))


def _may_overlap(plan: Plan, due: list[Transform]) -> bool:
    """Whether any two of their steps could run at once."""
    dag = plan.dag
    return any(len(plan.due[each.name]) > 1 or plan.awaits_keys(each) for each in due) or any(
        first.name not in dag.dependencies(second) and first.name not in dag.upstream(second)
        for first, second in pairwise(due)
    )

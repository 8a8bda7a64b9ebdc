"""`build`: plan, and then explain the plan or run it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from catalog_core.config.loader import Loader
from catalog_core.datasets.handle import Datasets
from catalog_core.model.findings import error
from catalog_core.pipeline.executors.local import LocalExecutor
from catalog_core.pipeline.plan import BuildOptions, Plan
from catalog_core.pipeline.preflight import make_checked, refuse_inside_step, refuse_overrides
from catalog_core.pipeline.report import BuildReport
from catalog_core.pipeline.runner import Runner
from catalog_core.pipeline.save import finish_killed_save
from catalog_core.pipeline.scheduler import Scheduler
from catalog_core.state.directory import StateDirectory
from catalog_core.util.logging import Progress, silent


def build(
    loader: Loader,
    datasets: Datasets,
    names: Sequence[str] | None,
    *,
    dry_run: bool = False,
    options: BuildOptions,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BuildReport:
    """What keeps every step from running is raised. What stops only some is in the report."""
    refuse_overrides(datasets)
    refuse_inside_step(datasets, "build")
    if jobs is not None and jobs < 1:
        raise error("bad-argument", f"jobs is the number of steps at a time, so it cannot be {jobs}")
    if options.adopt and (options.force or options.prune or options.full_refresh):
        message = "`--adopt` changes no data, so it cannot go with `--force`, `--prune` or `--full-refresh`"
        raise error("bad-argument", message)
    project, state = datasets.project, datasets.state
    with _executor(state, scheduler) as executor, nullcontext() if dry_run else state.lock():
        if not dry_run:
            finish_killed_save(project, state)
        plan = Plan(project, state, names, options, executor.for_scans)
        make_checked(plan, loader)
        if options.adopt:
            from catalog_core.pipeline.adopt import adopt

            return adopt(plan, dry_run=dry_run)
        if dry_run:
            return plan.report()
        runner = Runner(plan, executor, progress)
        runner.begin()
        try:
            Scheduler(runner, jobs or executor.jobs).run()
        except BaseException:
            runner.save()
            runner.clear_leftovers()
            raise
        return runner.finish()


def _executor(state: StateDirectory, scheduler: str | None) -> AbstractContextManager[LocalExecutor]:
    if scheduler is None:
        return nullcontext(LocalExecutor(state.folder))
    from catalog_core.pipeline.executors.dask import dask_executor

    return dask_executor(scheduler)

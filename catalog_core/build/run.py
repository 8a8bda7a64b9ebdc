"""`build`: plan, and then explain or apply."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from catalog_core.access.data import Data
from catalog_core.build.apply import Build
from catalog_core.build.leftovers import clear_leftovers
from catalog_core.build.preflight import checked_plan
from catalog_core.build.refusals import refuse_inside_step, refuse_overrides
from catalog_core.build.report import BuildReport
from catalog_core.build.saved import finish_killed_save
from catalog_core.build.schedule import Schedule
from catalog_core.build.state import State
from catalog_core.build.workers import Workers
from catalog_core.config.loader import Loader
from catalog_core.model.finding import error
from catalog_core.model.progress import Progress, silent


def build(
    loader: Loader,
    data: Data,
    names: Sequence[str] | None,
    *,
    dry_run: bool = False,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BuildReport:
    """What keeps every step from running is raised. What stops only some is in the report."""
    refuse_overrides(data)
    refuse_inside_step(data, "build")
    if jobs is not None and jobs < 1:
        raise error("bad-argument", f"jobs is the number of steps at a time, so it cannot be {jobs}")
    with _workers(data, scheduler) as workers, nullcontext() if dry_run else data.store.lock():
        if not dry_run:
            finish_killed_save(data)
        state = State(data.project, data.store, workers.executor)
        try:
            plan = checked_plan(loader, state, names, force=force)
        finally:
            state.flush()
        if dry_run:
            return plan.report()
        workers.before_clearing()
        clear_leftovers(plan)
        applying = Build(plan, workers, progress)
        try:
            Schedule(applying, jobs or workers.jobs).run()
        except BaseException:
            applying.save()
            clear_leftovers(plan)
            raise
        return applying.finish()


def _workers(data: Data, scheduler: str | None) -> AbstractContextManager[Workers]:
    if scheduler is None:
        return nullcontext(Workers(data.store.home))
    from catalog_core.build.cluster import cluster_workers

    return cluster_workers(scheduler)

"""Past builds as text."""

from collections import Counter
from collections.abc import Sequence

import click

from catalog_core.cli.render.quantities import duration, local_time, number
from catalog_core.cli.render.terminal import printable, show_table
from catalog_core.pipeline.report import Step
from catalog_core.state.runs import Run
from catalog_core.util.text import counted


def show_runs(runs: Sequence[Run]) -> None:
    if not runs:
        click.echo("no build has run here yet")
        return
    rows = [
        (each.id, local_time(each.started_at), duration(each.seconds), _result(each), _steps(each))
        for each in runs
    ]
    show_table(("run", "started", "took", "result", "steps"), rows, right=("run", "took"))


def show_run(run: Run) -> None:
    when = f"started {local_time(run.started_at)}, took {duration(run.seconds)}"
    click.echo(f"run {run.id}: {_result(run)}, {when}; {_steps(run)}")
    rows = [
        (Step(each.transform, each.key), each.state, duration(each.seconds), number(each.rows), each.reason)
        for each in run.steps
    ]
    if rows:
        click.echo()
        show_table(("step", "state", "took", "rows", "why"), rows, right=("took", "rows"))
    _show_text("error", run.error)
    for each in run.steps:
        step = Step(each.transform, each.key)
        _show_text(f"{step} printed", each.printed)
        _show_text(f"{step} {each.state}", each.error)


def _show_text(title: str, text: str | None) -> None:
    if text:
        lines = (f"  {printable(line)}".rstrip() for line in text.splitlines())
        click.echo("\n".join(["", click.style(f"{printable(title)}:", bold=True), *lines]))


def _result(run: Run) -> str:
    return "ok" if run.ok else "failed" if run.finished else "not finished"


def _steps(run: Run) -> str:
    counts = [
        f"{count:,} {state}" for state, count in sorted(Counter(each.state for each in run.steps).items())
    ]
    counts += [f"{counted(run.omitted, 'more step')} not kept"] * bool(run.omitted)
    return (", ".join(counts) or "nothing ran") + (f" in {printable(run.env)}" if run.env else "")

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from catalog_core.catalog import Catalog
from catalog_core.cli.options import (
    FILTERS,
    Command,
    format_option,
    key_option,
    now_option,
    open_catalog,
    select_options,
)
from catalog_core.cli.render.findings import show_findings
from catalog_core.cli.render.quantities import duration, number
from catalog_core.cli.render.terminal import aligned, prints_to_stderr, progress_bar, show_hint, show_json
from catalog_core.cli.signals import exit_code
from catalog_core.model.findings import CatalogError
from catalog_core.pipeline.report import BuildReport, Ran, Step
from catalog_core.pipeline.scheduler import any_abandoned
from catalog_core.util.text import counted

EXAMPLES = [
    "catalog build",
    "catalog build revenue --dry-run",
    "catalog build daily --key day=2026-03-02..2026-03-05 --force",
    "catalog build -e prod --scheduler tcp://dask:8786",
]


@click.command("build", cls=Command, examples=EXAMPLES)
@select_options
@click.option("--dry-run", is_flag=True, help="Say what would run and why, and run nothing.")
@click.option(
    "--force", is_flag=True, help="Run the selected steps even if fresh, or if no build wrote their data."
)
@click.option("--adopt", is_flag=True, help="Record existing outputs as up to date, and run nothing.")
@click.option("--full-refresh", is_flag=True, help="Drop the old rows of the named datasets.")
@click.option("--push", is_flag=True, help="Upload fresh outputs to the shared cache.")
@click.option("--prune", is_flag=True, help="Delete built partitions whose source is gone.")
@key_option("Build")
@now_option
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Run N steps at once. Default: one per core.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the steps on this Dask cluster.")
@format_option()
def command(names: tuple[str, ...], format: str, **options: Any) -> None:
    """Bring datasets and their inputs up to date."""
    os.environ.setdefault("MPLBACKEND", "agg")  # A window would hold up the build.
    try:
        with prints_to_stderr(), progress_bar("Building") as progress:
            catalog = open_catalog()
            report = catalog.build(*names, progress=progress, **options)
    except KeyboardInterrupt:
        if any_abandoned():
            click.echo("interrupted", err=True)
            os._exit(exit_code())
        raise
    except CatalogError as failure:
        if format != "json":
            raise
        report = BuildReport(findings=failure.findings)
    if format == "json":
        show_json(report.to_json())
    else:
        _show(report, options["dry_run"], options["adopt"])
        if report.ok and not report.steps:
            show_hint(_why_no_steps(catalog, options))
    click.get_current_context().exit(0 if report.ok else 1)


def _show(report: BuildReport, dry_run: bool, adopt: bool) -> None:
    ran, removed = ("would run", "would remove") if dry_run else ("ran", "removed")
    unfit = {step: f"input '{each}' has errors" for step, each in report.blocked_steps.items()}
    rows = [
        *(
            (ran, "green", Step(*each[:2]), text)
            for each, text in zip(report.ran, _measured(report.ran), strict=True)
        ),
        *(("restored", "green", each, "") for each in report.restored),
        *(("pushed", "green", each, "") for each in report.pushed),
        *((removed, "yellow", Step(*each), "its key is gone") for each in report.removed),
        *(("failed", "red", each, "") for each in report.failed if each not in unfit),
        *(("blocked", "red", each, unfit[each]) for each in report.failed if each in unfit),
        *(("would adopt" if dry_run else "adopted", "green", each, "") for each in report.adopted),
        *(("skipped", "yellow", each, "") for each in report.skipped),
    ]
    if rows:
        lines = zip(rows, aligned([(verb, step, why) for verb, _, step, why in rows]), strict=True)
        click.echo(
            "\n".join(click.style(verb, fg=colour) + line[len(verb) :] for (verb, colour, *_), line in lines)
        )
    show_findings(report.findings)
    click.echo(
        f"{counted(len(report.adopted), 'step')} {'to adopt' if dry_run else 'adopted'}"
        if adopt and report.ok
        else _summary(report, Counter(verb for verb, *_ in rows if verb not in (removed, "pushed")))
    )


def _measured(steps: Sequence[Ran]) -> list[str]:
    """Each reason, with the time and the rows in columns after it."""
    counts = [number(each.rows) for each in steps]
    lines = aligned(
        [(each.reason, duration(each.seconds), count) for each, count in zip(steps, counts, strict=True)],
        (1, 2),
    )
    return [
        line + (count and f" row{'s' * (each.rows != 1)}")
        for each, line, count in zip(steps, lines, counts, strict=True)
    ]


def _why_no_steps(catalog: Catalog, options: dict[str, Any]) -> str:
    from catalog_core.edit.importers.kedro import is_kedro_project

    filters = {name: options[name] for name in FILTERS if options[name]}
    if filters and not catalog.list(**filters):
        return f"no dataset matches {' with '.join(f'--{name}' for name in filters)}"
    if is_kedro_project(catalog.root):
        return "these datasets have no code here; `catalog import kedro --runnable` adds Kedro's nodes"
    return "a dataset is built only if it has `sql`, `sql_file`, `python` or `cmd`"


def _summary(report: BuildReport, counts: Counter[str]) -> str:
    steps = counted(report.steps, "step")
    if report.ok and not report.steps:
        return "nothing to build"
    if not counts:
        return f"nothing to run: {steps} up to date" if report.ok else "nothing ran"
    counts += Counter({"up to date": report.steps - counts.total()})
    if len(counts) == 1:
        return f"{steps} {next(iter(counts))}"
    return f"{steps}: " + ", ".join(f"{number:,} {what}" for what, number in counts.items())

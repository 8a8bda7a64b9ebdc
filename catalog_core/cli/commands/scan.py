from typing import Any

import click

from catalog_core.cli.options import Command, format_option, open_catalog, select_options
from catalog_core.cli.render.findings import exit_on_errors, show_findings
from catalog_core.cli.render.quantities import size_of
from catalog_core.cli.render.terminal import aligned, progress_bar, show_json
from catalog_core.datasets.scan import ScanReport
from catalog_core.model.findings import CatalogError, errors_in


@click.command(
    "scan", cls=Command, examples=["catalog scan", "catalog scan orders --force", "catalog scan --layer raw"]
)
@select_options
@click.option("--force", is_flag=True, help="Read unchanged files too.")
@click.option("--scheduler", metavar="ADDRESS", help="Read on this Dask cluster.")
@format_option()
def command(names: tuple[str, ...], force: bool, scheduler: str | None, format: str, **filters: Any) -> None:
    """Record columns, types and row counts in the index."""
    try:
        with progress_bar("Scanning", threaded=False) as progress:
            report = open_catalog().scan(
                *names, force=force, scheduler=scheduler, progress=progress, **filters
            )
    except CatalogError as failure:
        if format != "json":
            raise
        report = ScanReport(findings=failure.findings)
    if format == "json":
        show_json(report.to_json())
    else:
        known = set(report.unchanged)  # Their notes were shown when they were read.
        *results, summary = _lines(report)
        click.echo("".join(f"{each}\n" for each in results), nl=False)
        show_findings(
            [each for each in report.findings if each.severity != "note" or each.dataset not in known]
        )
        click.echo(summary)
    exit_on_errors(report.findings)


def _lines(report: ScanReport) -> list[str]:
    lines = aligned([(name, size_of(report.profiles[name]) or "an object") for name in report.scanned])
    failed = {finding.dataset for finding in errors_in(report.findings)}
    others = {"not built yet": len(report.unbuilt), "failed": len(failed)}
    totals = [f"{len(report.scanned):,} scanned", f"{len(report.unchanged):,} unchanged"]
    return [*lines, ", ".join([*totals, *(f"{count:,} {what}" for what, count in others.items() if count)])]

import click

from catalog_core.cli.options import Command, format_option, open_catalog, select_options
from catalog_core.cli.render.findings import report_findings, show_findings
from catalog_core.cli.render.terminal import show_hint
from catalog_core.util.text import counted


@click.command(
    "test", cls=Command, examples=["catalog test", "catalog test revenue", "catalog test --format junit"]
)
@select_options
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@format_option("github", "junit")
def command(names: tuple[str, ...], strict: bool, format: str, **filters: tuple[str, ...]) -> None:
    """Run the unit tests under `tests`, without real data."""
    catalog = open_catalog()
    report = catalog.test(*names, **filters)
    failing = ("error", "warning") if strict else ("error",)
    passed = [each for each in report.results if not any(one.severity in failing for one in each.findings)]
    failed = len(report.results) - len(passed)
    if format == "github":
        from catalog_core.cli.render.ci import show_annotations

        show_annotations(report.findings, catalog.root)
    elif format == "junit":
        from catalog_core.cli.render.ci import show_junit

        cases = [(each.dataset, each.name) for each in passed]
        tests = {
            one: each.name for each in report.results for one in each.findings if one.severity in failing
        }
        show_junit(report.findings, failing, "catalog test", cases, tests)
    elif format == "json":
        report_findings(report.findings, format, "")
    else:
        show_findings(report.findings, err=False)
        summary = f"{counted(len(passed), 'test')} passed" + f", {failed:,} failed" * bool(failed)
        click.echo(summary if report.results else "There are no unit tests to run.")
        if not report.results:
            show_hint("`catalog check` tests the real data against its column rules and `checks`")
    if failed:
        click.get_current_context().exit(1)

import click

from catalog_core.cli.options import Command, format_option, now_option, open_catalog, select_options
from catalog_core.cli.render.findings import report_findings


@click.command(
    "check",
    cls=Command,
    examples=[
        "catalog check",
        "catalog check --no-data --format github",
        "catalog check -e prod --layer raw",
    ],
)
@select_options
@click.option("--no-data", is_flag=True, help="Read no data and run none of the project's code.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--ignore", multiple=True, metavar="RULE", help="Do not report this rule.")
@now_option
@format_option("github", "junit")
def command(
    names: tuple[str, ...],
    no_data: bool,
    strict: bool,
    ignore: tuple[str, ...],
    now: str | None,
    format: str,
    **filters: tuple[str, ...],
) -> None:
    """Find what would break the pipeline.

    It checks the YAML, SQL and index of every environment, and the data of the chosen one.
    """
    catalog = open_catalog(allow_errors=True)
    rules = [rule.strip() for each in ignore for rule in each.split(",")]
    findings = catalog.check(*names, data=not no_data, ignore=rules, now=now, **filters)
    failing = ("error", "warning") if strict else ("error",)
    if format == "github":
        from catalog_core.cli.render.ci import show_annotations

        show_annotations(findings, catalog.root)
    elif format == "junit":
        from catalog_core.cli.render.ci import show_junit

        show_junit(findings, failing)
    else:
        report_findings(findings, format, "all checks passed")
    if any(finding.severity in failing for finding in findings):
        click.get_current_context().exit(1)

import click

from catalog_core.cli.options import Command, format_option, open_catalog
from catalog_core.cli.render.findings import exit_on_errors, report_findings


@click.command(
    "validate", cls=Command, examples=["catalog validate", "catalog validate -e prod --format json"]
)
@format_option()
def command(format: str) -> None:
    """Report every error in one environment's YAML."""
    findings = open_catalog(allow_errors=True).validate()
    report_findings(findings, format, "The catalog is valid.")
    exit_on_errors(findings)

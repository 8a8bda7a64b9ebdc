import json
from pathlib import Path

import click

from catalog_core.cli.options import Command, open_catalog, working_directory
from catalog_core.cli.render.findings import show_findings
from catalog_core.cli.render.terminal import printable, show_json
from catalog_core.util.text import counted


@click.command(
    "export",
    cls=Command,
    examples=[
        "catalog export duckdb shop.duckdb",
        "catalog export openlineage > events.json",
        "catalog export openlineage -e prod --namespace shop --format jsonl",
    ],
)
@click.argument("target", type=click.Choice(["duckdb", "openlineage"]))
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--namespace", metavar="NAME", help="The jobs' namespace. Default: the project's folder name.")
@click.option("--format", type=click.Choice(["json", "jsonl"]), help="One array, or one event per line.")
def command(target: str, file: Path | None, namespace: str | None, format: str | None) -> None:
    """Write the data as a DuckDB file, or print the catalog as OpenLineage events."""
    if (target == "duckdb") != (file is not None):
        raise click.UsageError("give a FILE for duckdb, and none for openlineage")
    if file is not None:
        done = open_catalog().export_duckdb(working_directory() / file)
        if format:
            show_json(done.to_json())
        else:
            show_findings(done.findings)
            what = f"{counted(len(done.views), 'view')} and {counted(len(done.tables), 'table')}"
            click.echo(f"wrote {printable(file)}: {what}")
    elif format == "jsonl":
        for event in open_catalog().openlineage(namespace=namespace):
            click.echo(json.dumps(event))
    else:
        show_json(open_catalog().openlineage(namespace=namespace))

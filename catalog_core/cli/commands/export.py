import json

import click

from catalog_core.cli.options import Command, open_catalog
from catalog_core.cli.render.terminal import show_json


@click.command(
    "export",
    cls=Command,
    examples=[
        "catalog export openlineage > events.json",
        "catalog export openlineage -e prod --namespace shop --format jsonl",
    ],
)
@click.argument("standard", type=click.Choice(["openlineage"]), metavar="openlineage", expose_value=False)
@click.option(
    "--namespace", metavar="NAME", help="The jobs' namespace, instead of the project's folder name."
)
@click.option(
    "--format", type=click.Choice(["json", "jsonl"]), default="json", help="One array, or an event a line."
)
def command(namespace: str | None, format: str) -> None:
    """Print the catalog as OpenLineage events, for other catalogs."""
    events = open_catalog().openlineage(namespace=namespace)
    if format == "json":
        show_json(events)
    else:
        for event in events:
            click.echo(json.dumps(event))

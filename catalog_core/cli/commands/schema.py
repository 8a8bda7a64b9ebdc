import json

import click

from catalog_core.cli.options import Command


@click.command("schema", cls=Command, examples=["catalog schema > conf/schema.json"])
@click.option("--format", type=click.Choice(["json"]), expose_value=False, hidden=True)
def command() -> None:
    """Print the catalog file's JSON Schema, for editors."""
    from catalog_core.config.editor_schema import json_schema

    click.echo(json.dumps(json_schema(), indent=2))

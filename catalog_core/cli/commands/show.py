import click

from catalog_core.cli.options import Command, complete_name, format_option, open_catalog
from catalog_core.cli.render.terminal import show_json


@click.command("show", cls=Command, examples=["catalog show products", "catalog show orders -e prod"])
@click.argument("name", shell_complete=complete_name)
@format_option()
def command(name: str, format: str) -> None:
    """Show a dataset's declaration, columns and neighbours."""
    entry = open_catalog()[name]
    if format == "json":
        show_json(entry.to_json())
    else:
        from catalog_core.cli.render.entry import show_entry

        show_entry(entry)

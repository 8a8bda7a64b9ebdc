import click

from catalog_core.cli.options import Command, complete_name, open_catalog
from catalog_core.cli.render.terminal import printable


@click.command("remove", cls=Command, examples=["catalog remove old_products"])
@click.argument("name", shell_complete=complete_name)
def command(name: str) -> None:
    """Remove a dataset from every environment and index.

    Its data stays. It fails if anything uses the dataset.
    """
    click.echo(f"removed {printable(open_catalog().remove(name))}; its data is untouched")

import click

from catalog_core.cli.options import Command, format_option, open_catalog
from catalog_core.cli.render.terminal import show_json
from catalog_core.util.text import counted


@click.command("cache", cls=Command, examples=["catalog cache prune --older-than 30d"])
@click.argument("action", type=click.Choice(["prune"]), metavar="prune", expose_value=False)
@click.option("--older-than", required=True, metavar="AGE", help="Such as 12h, 30d or 8w.")
@format_option()
def command(older_than: str, format: str) -> None:
    """Delete from the shared cache what no build has pushed lately."""
    pruned = open_catalog().prune_cache(older_than)
    if format == "json":
        show_json(pruned._asdict())
    else:
        what = f"{counted(pruned.steps, 'step')} and {counted(pruned.files, 'file')}"
        click.echo(f"deleted {what}, {pruned.bytes / 1e6:,.1f} MB")

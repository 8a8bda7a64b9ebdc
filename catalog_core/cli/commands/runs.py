import click

from catalog_core.cli.options import Command, format_option, open_catalog
from catalog_core.cli.render.runs import show_run, show_runs
from catalog_core.cli.render.terminal import show_json

EXAMPLES = ["catalog runs", "catalog runs last", "catalog runs 12 --format json"]


@click.command("runs", cls=Command, examples=EXAMPLES)
@click.argument("id", required=False)
@format_option()
def command(id: str | None, format: str) -> None:
    """List past builds, or show one by its ID or as `last`."""
    runs = open_catalog(allow_errors=True).runs(id)
    if format == "json":
        show_json([each.to_json() for each in runs])
    elif id is None:
        show_runs(runs)
    else:
        show_run(runs[0])

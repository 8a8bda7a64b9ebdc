from pathlib import Path

import click

from catalog_core.cli.options import Command, format_option, open_catalog, pairs, working_directory
from catalog_core.cli.render.findings import exit_on_errors, show_findings
from catalog_core.cli.render.quantities import size_of
from catalog_core.cli.render.terminal import printable, progress_bar, show_json

_EXAMPLES = [
    "catalog add products.csv customers.csv",
    "catalog add data/exports --name orders",
    "catalog add 'exports/Sales {month}.csv' --load-arg encoding=cp1252",
]


@click.command("add", cls=Command, examples=_EXAMPLES)
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
@click.option("--name", help="Name the dataset.")
@click.option(
    "--load-arg", "load_args", multiple=True, metavar="K=V", callback=pairs, help="Set an option for reading."
)
@format_option()
def command(paths: tuple[Path, ...], name: str | None, load_args: dict[str, str], format: str) -> None:
    """Declare files or folders as datasets, and scan them.

    Similar files in a folder, or those that match a quoted pattern, become one dataset. If there is no
    project, this starts one.
    """
    from catalog_core.config.loader import plain_params, typed_params
    from catalog_core.edit.init import project_at

    folder, options = working_directory(), plain_params(typed_params(load_args))
    with project_at(folder), progress_bar("Scanning", threaded=False) as progress:
        done = open_catalog().add(
            *(folder / path for path in paths), name=name, load_args=options, progress=progress
        )
    if format == "json":
        show_json(done.to_json())
    else:
        show_findings(done.findings)
        for verb, names in [("added", done.added), ("refreshed", done.refreshed)]:
            for each in names:
                size = size_of(done.profiles[each]) if each in done.profiles else ""
                click.echo(f"{verb} {printable(each)}" + (size and f": {size}"))
    exit_on_errors(done.findings)

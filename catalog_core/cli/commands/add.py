from pathlib import Path

import click

from catalog_core.cli.options import Command, format_option, open_catalog, working_directory
from catalog_core.cli.render.findings import exit_on_errors, show_findings
from catalog_core.cli.render.terminal import printable, progress_bar, show_json
from catalog_core.model.profile import Profile
from catalog_core.util.text import counted

_EXAMPLES = ["catalog add products.csv customers.csv", "catalog add data/exports --name orders"]


@click.command("add", cls=Command, examples=_EXAMPLES)
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
@click.option("--name", help="Name the dataset.")
@format_option()
def command(paths: tuple[Path, ...], name: str | None, format: str) -> None:
    """Declare files or folders as datasets, and scan them.

    A folder of similar files becomes one dataset. If there is no project, this starts one.
    """
    from catalog_core.edit.init import project_at

    folder = working_directory()
    with project_at(folder), progress_bar("Scanning") as progress:
        done = open_catalog().add(*(folder / path for path in paths), name=name, progress=progress)
    if format == "json":
        show_json(done.to_json())
    else:
        show_findings(done.findings)
        for verb, names in [("added", done.added), ("refreshed", done.refreshed)]:
            for each in names:
                click.echo(f"{verb} {printable(each)}{_size(done.profiles.get(each))}")
    exit_on_errors(done.findings)


def _size(profile: Profile | None) -> str:
    if profile is None:
        return ""
    columns = None if profile.rows is None else len(profile.columns)
    counts = [(profile.members, "partition"), (profile.rows, "row"), (columns, "column")]
    known = [counted(number, noun) for number, noun in counts if number is not None]
    return f": {', '.join(known)}" if known else ""

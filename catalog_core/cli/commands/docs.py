from pathlib import Path

import click

from catalog_core.cli.options import Command, format_option, open_catalog, working_directory
from catalog_core.cli.render.terminal import printable, show_json

_EXAMPLES = ["catalog docs --open", "catalog docs -e prod --output public"]


@click.command("docs", cls=Command, examples=_EXAMPLES, context_settings={"allow_extra_args": True})
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder to write to. Default: site/.",
)
@click.option("--open", "show", is_flag=True, help="Open it in a browser.")
@click.option("--remote", is_flag=True, help="Also ask databases and remote stores what is fresh.")
@format_option()
def command(output: Path | None, show: bool, remote: bool, format: str) -> None:
    """Write a static site for browsing the catalog and its lineage."""
    if extra := click.get_current_context().args:
        advice = "`catalog docs` writes the site, and `catalog docs --open` also shows it, with no server"
        raise click.UsageError(f"unexpected argument '{extra[0]}'; {advice}")
    page = open_catalog().docs(output and working_directory() / output.expanduser(), remote=remote)
    if format == "json":
        show_json({"path": str(page)})
    else:
        click.echo(f"wrote {printable(page)}")
    if show:
        import webbrowser

        if not webbrowser.open(page.as_uri()):
            click.echo(f"found no browser; open {page.as_uri()} in one", err=True)

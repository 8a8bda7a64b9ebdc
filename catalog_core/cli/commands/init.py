import click

from catalog_core.cli.options import Command, working_directory
from catalog_core.cli.render.terminal import printable


@click.command("init", cls=Command, examples=["catalog init", "catalog init -C warehouse"])
def command() -> None:
    """Start a project in this folder.

    It writes conf/catalog.yml, conf/schema.json for editors, and a conf/.gitignore that keeps credentials
    and conf/local/ out of git.
    """
    from catalog_core.edit.init import CATALOG, IGNORE, SCHEMA, init, is_project

    folder = working_directory()
    if is_project(folder):
        click.echo(f"{printable(folder.resolve())} is a project already")
    else:
        init(folder)
        click.echo(f"created {CATALOG}, {SCHEMA} and {IGNORE}; declare your data with `catalog add PATH`")

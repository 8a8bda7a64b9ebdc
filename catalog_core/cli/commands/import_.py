import click

from catalog_core.cli.options import Command, open_catalog


@click.command("import", cls=Command, examples=["catalog import kedro"])
@click.argument("source", type=click.Choice(["kedro"]))
def command(source: str) -> None:
    """Record a Kedro project's pipelines as lineage.

    This runs the project's code to list its nodes, and writes them to a transforms.yml that Kedro does not
    read. Run it again when the pipelines change: what you have added to that file stays.
    """
    catalog = open_catalog(allow_errors=True)
    file = catalog.import_kedro().relative_to(catalog.root).as_posix()
    click.echo(f"the pipelines are in {file}; follow them with `catalog lineage NAME`")

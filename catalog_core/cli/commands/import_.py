from contextlib import nullcontext
from pathlib import Path

import click

from catalog_core.cli.options import Command, open_catalog, working_directory
from catalog_core.cli.render.terminal import show_hint

_EXAMPLES = ["catalog import dbt", "catalog import dbt warehouse/target --check", "catalog import kedro"]


@click.command("import", cls=Command, examples=_EXAMPLES)
@click.argument("source", type=click.Choice(["dbt", "kedro"]))
@click.argument("target", required=False, type=click.Path(path_type=Path), metavar="[TARGET_DIR]")
@click.option("--runnable", is_flag=True, help="Let `build` run Kedro's nodes.")
@click.option("--check", is_flag=True, help="Write nothing, and fail if the import is out of date.")
def command(source: str, target: Path | None, runnable: bool, check: bool) -> None:
    """Import a dbt project, or a Kedro project's pipelines.

    For dbt, it reads manifest.json in TARGET_DIR, by default target/. For Kedro, it runs the project's
    code to list the nodes. Your own additions survive a later import.
    """
    from catalog_core.edit.init import project_at

    if target and source != "dbt":
        raise click.UsageError("only `import dbt` takes a folder")
    if runnable and source != "kedro":
        raise click.UsageError("only `import kedro` takes --runnable")
    folder = working_directory()
    with project_at(folder) if source == "dbt" and not check else nullcontext():
        catalog = open_catalog(allow_errors=True)
        if source == "dbt":
            here = folder / (target or "target")
            written = catalog.import_dbt(here if target or here.exists() else None, check=check)
        else:
            written = catalog.import_kedro(runnable=runnable, check=check)
    file = written.relative_to(catalog.root).as_posix()
    if check:
        click.echo(f"{file} is up to date")
    elif source == "dbt":
        click.echo(f"the datasets are in {file}; go on with `catalog scan` and `catalog build`")
        show_hint("an edit to one of dbt's models takes effect after `dbt compile` and another import")
    elif runnable or b"call: kedro" in written.read_bytes():
        click.echo(f"the pipelines are in {file}; run them with `catalog build`")
    else:
        click.echo(f"the pipelines are in {file}; follow them with `catalog lineage NAME`")
        show_hint("to run them with `catalog build`, import them with --runnable")

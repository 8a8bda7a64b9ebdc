import click

from catalog_core.cli.options import Command, filter_options, format_option, open_catalog
from catalog_core.cli.render.terminal import on_terminal, printable, show_json, show_table
from catalog_core.model.project import Words

_EXAMPLES = ["catalog list", "catalog list '^raw' --missing", "catalog list --layer mart --owner finance"]


@click.command("list", cls=Command, examples=_EXAMPLES)
@click.argument("regex", required=False)
@click.option("--missing", is_flag=True, help="Only datasets that have no data.")
@click.option("--patterns", is_flag=True, help="List Kedro's dataset factories instead.")
@filter_options
@format_option()
def command(regex: str | None, missing: bool, patterns: bool, format: str, **filters: Words) -> None:
    """List datasets in declared order.

    REGEX matches anywhere in a name, ignoring case. NAME+ and +NAME follow the lineage.
    The filters are those of `build`. In a pipe, it prints only names.
    """
    if missing and patterns:
        raise click.UsageError("a factory has no data of its own, so --missing does not go with --patterns")
    catalog = open_catalog()
    if format == "text" and not (patterns or on_terminal()):
        _show_names(catalog.list(regex, missing=missing, **filters))
        return
    found = catalog.listing(regex, missing=missing, patterns=patterns, **filters)
    if format == "json":
        show_json([each.to_json() for each in found])
    elif not on_terminal():
        _show_names([each.name for each in found])
    elif found:
        fields = ("name", "type", "layer", "owner", "filepath")
        header = [field for field in fields if any(getattr(each, field) for each in found)]
        show_table(header, [[getattr(each, field) for field in header] for each in found])
    else:
        click.echo("no datasets match", err=True)


def _show_names(names: list[str]) -> None:
    click.echo("".join(f"{name if name.isprintable() else printable(name)}\n" for name in names), nl=False)

import click

from catalog_core.catalog import Catalog
from catalog_core.cli.options import Command, format_option, open_catalog
from catalog_core.cli.render.terminal import clipped, on_terminal, printable, show_json, show_table
from catalog_core.search.query import FACETS, parse
from catalog_core.search.ranking import Hit

_SHOWN = 20
_EXAMPLES = [
    "catalog search customer email",
    "catalog search tag:pii layer:mart 'rows>1000'",
    "catalog search '^raw_.*_2026$'",
]


@click.command("search", cls=Command, examples=_EXAMPLES)
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Show at most N, or all for 0. Default: {_SHOWN} ranked hits.",
)
@click.option("--regex/--terms", default=None, help="Treat the query as a regex, or as words.")
@format_option()
def command(query: tuple[str, ...], limit: int | None, regex: bool | None, format: str) -> None:
    """Find datasets by their names, columns, descriptions and more.

    The filters are tag:T, owner:O, layer:L, column:C, type:T and rows>N. A single word with any of
    ^$*+?[]()|\\ is a regex on names.
    """
    catalog = open_catalog()
    text = " ".join(query if regex else (_requoted(catalog, each) for each in query))
    parsed = parse(text, regex)
    if limit is None and parsed.terms:
        hits = catalog.search(text, limit=_SHOWN + 1, regex=regex)
        more, hits = len(hits) > _SHOWN, hits[:_SHOWN]
    else:
        more, hits = False, catalog.search(text, limit=limit or None, regex=regex)
    if format == "json":
        show_json([hit.to_json() for hit in hits])
    else:
        _show(hits, explained=bool(parsed.terms) or parsed.has_filters)
    if more:
        click.echo(f"these are the best {_SHOWN}; `--limit 0` shows all", err=True)


def _requoted(catalog: Catalog, argument: str) -> str:
    """The shell takes the quotes off owner:"data team", which then looks like a filter and a term."""
    facet, _, value = argument.partition(":")
    quoted = f'{facet}:"{value}"'
    could_be = facet.lower() in FACETS and " " in value.strip() and '"' not in value
    return quoted if could_be and catalog.search(quoted, limit=1) else argument


def _show(hits: list[Hit], *, explained: bool) -> None:
    header = ["name", "matched"] if explained else ["name"]
    rows = [[hit.name, _joined(hit.matched)][: len(header)] for hit in hits]
    if not on_terminal():
        click.echo("".join("\t".join(map(printable, row)) + "\n" for row in rows), nl=False)
    elif rows:
        from shutil import get_terminal_size

        room = max(30, get_terminal_size().columns - max(len(hit.name) for hit in hits) - 2)
        show_table(header, [[name, *(clipped(each, room) for each in rest)] for name, *rest in rows])
    else:
        click.echo("no datasets match", err=True)


def _joined(matched: tuple[str, ...]) -> str:
    """Each field is named once. Descriptions are sentences, so one is enough."""
    fields: dict[str, list[str]] = {}
    for field, _, value in (each.partition(": ") for each in matched):
        if field != "description" or field not in fields:
            fields.setdefault(field, []).append(value)
    return "; ".join(f"{field}: {', '.join(values)}" for field, values in fields.items())

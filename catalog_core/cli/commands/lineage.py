from typing import Literal

import click

from catalog_core.cli.options import Command, complete_name, format_option, open_catalog
from catalog_core.cli.render.terminal import printable, show_hint, show_json

EXAMPLES = [
    "catalog lineage products",
    "catalog lineage revenue --direction upstream --depth 2",
    "catalog lineage products --column price",
    "catalog lineage products --to dashboard --format mermaid",
]


@click.command("lineage", cls=Command, examples=EXAMPLES)
@click.argument("name", shell_complete=complete_name)
@click.option(
    "--direction",
    type=click.Choice(["downstream", "upstream", "both"]),
    default="downstream",
    help="Default: downstream.",
)
@click.option("--depth", type=click.IntRange(min=0), metavar="N", help="Go at most N transforms away.")
@click.option("--to", metavar="NAME", shell_complete=complete_name, help="Show the shortest path to NAME.")
@click.option("--column", metavar="COLUMN", help="Follow one column.")
@format_option("mermaid", "dot")
def command(
    name: str,
    direction: Literal["downstream", "upstream", "both"],
    depth: int | None,
    to: str | None,
    column: str | None,
    format: str,
) -> None:
    """Show what is downstream or upstream of a dataset or column."""
    from catalog_core.cli.render.lineage import dot_lines, mermaid_lines, tree_lines

    trace = open_catalog().lineage(name, direction=direction, depth=depth, to=to, column=column)
    if format == "json":
        show_json(trace.to_json())
    elif format == "text" and (depth == 0 or to == name):
        click.echo(printable(trace.title))
    elif format == "text" and to and not trace.edges:
        way = "" if direction == "both" else f" {direction}; `--direction both` looks either way"
        click.echo(printable(f"no path from '{trace.title}' to '{to}'{way}"))
    else:
        lines = {"text": tree_lines, "mermaid": mermaid_lines, "dot": dot_lines}[format]
        click.echo("\n".join(lines(trace)))
        if format == "text" and direction == "downstream" and not trace.edges:
            show_hint("`--direction upstream` shows what it is made from")

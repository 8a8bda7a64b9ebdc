from typing import Any

import click

from catalog_core.cli.options import Command, complete_name, format_option, open_catalog
from catalog_core.cli.render.terminal import clipped, printable, show_json, show_table
from catalog_core.util.text import counted

_BARS = " ▁▂▃▄▅▆▇█"
_HEADER = ("column", "type", "nulls", "distinct", "min", "max", "spread", "commonest")


@click.command(
    "profile", cls=Command, examples=["catalog profile products", "catalog profile orders --key 2026-01"]
)
@click.argument("name", shell_complete=complete_name)
@click.option("--key", metavar="KEY", help="Only this partition.")
@format_option()
def command(name: str, key: str | None, format: str) -> None:
    """Show a table's ranges, distinct counts, most common values and histograms."""
    found = open_catalog().profile(name, key=key)
    if format == "json":
        show_json(found.to_json())
        return
    click.echo(f"{printable(name)}: {counted(found.rows, 'row')}\n")
    rows = [
        (
            *(
                each.name,
                each.type,
                f"{each.nulls:,}",
                None if each.distinct is None else f"{each.distinct:,}",
            ),
            *(_short(each.min), _short(each.max), _bars(each.histogram), _commonest(each.commonest)),
        )
        for each in found.columns
    ]
    show_table(_HEADER, rows, right=("nulls", "distinct"))


def _short(value: Any) -> str:
    return clipped("" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value), 20)


def _bars(counts: list[int]) -> str:
    """Any count above zero gets at least the lowest bar."""
    return "".join(_BARS[-(-count * (len(_BARS) - 1) // max(counts))] for count in counts)


def _commonest(values: list[dict[str, Any]]) -> str:
    return ", ".join(
        f"{_short(each['value'])} ({each['count']:,})" for each in values[:3] if each["count"] > 1
    )

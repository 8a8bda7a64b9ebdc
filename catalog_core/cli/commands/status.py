from collections import Counter
from typing import Any

import click

from catalog_core.cli.options import Command, format_option, now_option, open_catalog, select_options
from catalog_core.cli.render.quantities import duration, local_time, number
from catalog_core.cli.render.terminal import show_hint, show_json, show_table
from catalog_core.pipeline.status import DatasetStatus
from catalog_core.util.text import counted

EXAMPLES = ["catalog status", "catalog status --tag finance --exit-code"]
_HEADER = ("dataset", "state", "built", "took", "rows", "rules", "why")


@click.command("status", cls=Command, examples=EXAMPLES)
@select_options
@click.option("--exit-code", is_flag=True, help="Exit with 1 unless all are fresh.")
@now_option
@format_option()
def command(names: tuple[str, ...], exit_code: bool, format: str, **options: Any) -> None:
    """Say which datasets are fresh, stale, missing or failed, and why."""
    found = open_catalog().status(*names, **options)
    if format == "json":
        show_json([each.to_json() for each in found])
    else:
        _show(found)
    if exit_code and any(each.state != "fresh" for each in found):
        click.get_current_context().exit(1)


def _show(found: list[DatasetStatus]) -> None:
    if found:
        show_table(_HEADER, list(map(_row, found)), right=("took", "rows"))
    counts = Counter(each.state for each in found)
    states = ", ".join(f"{count:,} {state}" for state, count in counts.most_common())
    click.echo(counted(len(found), "dataset") + (states and f": {states}"))
    if runs := [each.run for each in found if each.run]:
        show_hint(f"`catalog runs {max(runs, key=int)}` shows what failed")


def _row(each: DatasetStatus) -> tuple[str | None, ...]:
    built = local_time(each.built_at) if each.built_at else None if each.transform else "source"
    rules = each.rules and each.rules.outcome
    return each.dataset, each.state, built, duration(each.seconds), number(each.rows), rules, each.reason

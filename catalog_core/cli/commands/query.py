import os
import sys
from typing import Any

import click

from catalog_core.catalog import Catalog
from catalog_core.cli.options import Command, format_option, open_catalog
from catalog_core.model.findings import CatalogError, errors_in
from catalog_core.sql.engine.memory import VARIABLE, parse_size


def _limit_memory(ctx: click.Context, option: click.Parameter, size: str | None) -> None:
    if size is None:
        return
    try:
        parse_size(size)
    except CatalogError:
        raise click.BadParameter("write it as 500MB or 4GB") from None
    before, os.environ[VARIABLE] = os.environ.get(VARIABLE, ""), size
    ctx.call_on_close(lambda: os.environ.update({VARIABLE: before}))


@click.command(
    "query",
    cls=Command,
    examples=[
        'catalog query "select category, count(*) from products group by all"',
        "catalog query 'from orders where month = $month' --param month=2026-01 --format csv",
        "catalog query - < report.sql",
    ],
)
@click.argument("sql")
@format_option("csv")
@click.option(
    "--memory-limit",
    metavar="SIZE",
    callback=_limit_memory,
    expose_value=False,
    help=f"Spill to disk beyond this, such as 500MB. Default: {VARIABLE}.",
)
def command(sql: str, format: str) -> None:
    """Run DuckDB SQL over datasets by name.

    A terminal shows 200 rows; a pipe gets all, separated by tabs. --param binds $name, and - reads the
    query from standard input.
    """
    from catalog_core.sql.parser import warm_up

    warm_up()
    from catalog_core.cli.render.query import show_result

    sql = sys.stdin.read().removeprefix("\ufeff") if sql == "-" else sql
    catalog, params = _open(sql)
    show_result(catalog.select(sql, params=params), format)


def _open(sql: str) -> tuple[Catalog, dict[str, Any]]:
    """The catalog refuses a param that it does not use, so it is not given those for the query alone."""
    from catalog_core.config.loader import plain_params, typed_params
    from catalog_core.sql.text import parameters

    given = click.get_current_context().meta.get("params", {})
    if not given:
        return open_catalog(), {}
    params = plain_params(typed_params(given))
    unused = [
        each.message
        for each in errors_in(open_catalog(allow_errors=True).validate())
        if each.rule == "unused-param"
    ]
    for name in dict(parameters(sql)):
        if any(f"'{name}'" in message for message in unused):
            del given[name]
    return open_catalog(), params

import os
from contextlib import nullcontext
from typing import Any

import click

from catalog_core.cli.options import Command, format_option, key_option, open_catalog
from catalog_core.cli.render.terminal import on_terminal, prints_to_stderr, show_hint, show_json

EXAMPLES = [
    "catalog diff",
    "catalog diff origin/main --data --format markdown",
    "catalog diff --data --expect-same",
    "catalog diff --allow orders.email",
]
_SAMPLES_ON_A_TERMINAL = 3


@click.command("diff", cls=Command, examples=EXAMPLES)
@click.argument("ref", metavar="[GIT_REF]", default="HEAD")
@click.option("--allow", multiple=True, metavar="DATASET[.COLUMN]", help="Accept this breaking change.")
@click.option("--data", is_flag=True, help="Run the old code and the new, and compare their results.")
@click.option(
    "--tolerance", type=click.FloatRange(min=0), metavar="X", help="Treat floats at most X apart as equal."
)
@click.option(
    "--samples", type=click.IntRange(min=0), metavar="N", help="Show N added, removed and changed rows."
)
@click.option("--expect-same", is_flag=True, help="Exit with 1 if any data differs.")
@key_option("Compare")
@format_option("markdown")
def command(
    ref: str, data: bool, expect_same: bool, format: str, allow: tuple[str, ...], **given: Any
) -> None:
    """Say what changed since a commit, and what that breaks.

    It compares the working tree with the merge base of GIT_REF and HEAD, and exits with 1 if a change is
    breaking. --tolerance, --samples, --expect-same and --key need --data.
    """
    from catalog_core.cli.render.diff import markdown_lines, text_lines

    options = {name: value for name, value in given.items() if value not in (None, {})}
    if not data and (needless := next(iter(options), expect_same and "expect-same")):
        raise click.UsageError(f"--{needless} is for comparing data, so it needs --data")
    if data:
        os.environ.setdefault("MPLBACKEND", "agg")  # Steps run on threads, where no window can open.
        options.setdefault("samples", _SAMPLES_ON_A_TERMINAL if format == "text" and on_terminal() else 0)
    with prints_to_stderr() if data else nullcontext():
        changes = open_catalog(allow_errors=True).diff(ref, allow=allow, data=data, **options)
    if format == "json":
        show_json([each.to_json() for each in changes])
    else:
        lines = markdown_lines if format == "markdown" else text_lines
        click.echo("\n".join(lines(changes, ref, data=data)))
    if format == "text" and not changes:
        if ref == "HEAD":
            show_hint("to see what your branch changes, name the one it goes into, as in `catalog diff main`")
        if not data:
            show_hint("if you edited a source's data, run `catalog scan` first")
    if any(each.breaking or (expect_same and each.change == "data") for each in changes):
        click.get_current_context().exit(1)

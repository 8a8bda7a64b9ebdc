import click

from catalog_core.cli.options import Command, format_option, open_catalog
from catalog_core.cli.render.terminal import show_json

EXAMPLES = ["catalog diff", "catalog diff origin/main --format markdown", "catalog diff --allow orders.email"]


@click.command("diff", cls=Command, examples=EXAMPLES)
@click.argument("ref", metavar="[GIT_REF]", default="HEAD")
@click.option("--allow", multiple=True, metavar="DATASET[.COLUMN]", help="Let this change pass.")
@format_option("markdown")
def command(ref: str, allow: tuple[str, ...], format: str) -> None:
    """Say what changed since a commit, and what that breaks.

    The working tree is compared with the merge base of GIT_REF and HEAD. The exit code is 1 when
    something that was removed or retyped is still used, or may be.
    """
    from catalog_core.cli.render.diff import markdown_lines, text_lines

    changes = open_catalog(allow_errors=True).diff(ref, allow=allow)
    if format == "json":
        show_json([each.to_json() for each in changes])
    else:
        click.echo("\n".join((markdown_lines if format == "markdown" else text_lines)(changes, ref)))
    if format == "text" and not changes:
        reminder = "a source's columns come from the index: after editing its data, run `catalog scan`"
        click.echo(click.style(reminder, dim=True), err=True)
    if any(each.breaking for each in changes):
        click.get_current_context().exit(1)

import click
from click.shell_completion import get_completion_class

from catalog_core.cli.options import Command


@click.command(
    "completion",
    cls=Command,
    examples=['eval "$(catalog completion bash)"', "catalog completion fish | source"],
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> None:
    """Print a shell script that completes commands and dataset names."""
    script = get_completion_class(shell)
    assert script is not None
    click.echo(
        script(click.get_current_context().find_root().command, {}, "catalog", "_CATALOG_COMPLETE").source()
    )

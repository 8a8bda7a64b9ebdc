"""The entry point: finds a command's module when it is asked for, and turns errors into exit codes."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from catalog_core.cli.options import Command, project_options
from catalog_core.config.loader import collector_paused
from catalog_core.model.findings import CatalogError, Finding, Place
from catalog_core.model.version import VERSION
from catalog_core.sql.engine.memory import spare_address_space
from catalog_core.util.forks import allow_forks, forbid_forks
from catalog_core.util.shutdown import skip_last_collections
from catalog_core.util.text import did_you_mean

SECTIONS = {
    "Declare": ("init", "add", "remove", "import", "validate", "schema"),
    "Explore": ("scan", "list", "search", "show", "profile", "query", "lineage"),
    "Build and guard": ("build", "status", "runs", "test", "check", "diff", "rules"),
    "Share": ("cache", "docs", "export", "mcp", "completion"),
}
COMMANDS = [name for names in SECTIONS.values() for name in names]
EXIT_CODES = {
    "0": "Done, also with warnings or an empty result.",
    "1": "An error was found, a step failed or a change is breaking.",
    "2": "The command line does not parse.",
    "130, 143, 129": "Ended by Ctrl-C, SIGTERM or SIGHUP. Running steps are stopped first.",
}
_READ_NO_DATA = ("validate", "list", "search", "show", "lineage", "remove")
_RUN_STEPS = ("build", "test", "diff")


class Commands(click.Group):
    """Importing every command would cost more than a search takes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            from catalog_core.cli.other_tools import for_command

            hint = for_command(cmd_name) or did_you_mean(cmd_name, COMMANDS)
            ctx.fail(f"no such command '{cmd_name}'" + (f"; {hint}" if hint else ""))
        module = "import_" if cmd_name == "import" else cmd_name
        command: Command = import_module(f"catalog_core.cli.commands.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:10}", each.get_short_help_str(80)) for name, each in commands.items() if each]
                )
        with formatter.section("Exit codes"):
            formatter.write_dl(list(EXIT_CODES.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CatalogError as failure:
            findings = failure.findings
        except BrokenPipeError:
            raise  # click ends quietly, as a reader such as `head` expects.
        except OSError as failure:
            place = Place(os.fsdecode(failure.filename)) if isinstance(failure.filename, str) else None
            findings = [Finding("io-error", failure.strerror or str(failure), place=place)]
        except KeyboardInterrupt:
            from catalog_core.cli.signals import exit_code

            click.echo("interrupted", err=True)
            ctx.exit(exit_code())
        from catalog_core.cli.render.findings import show_findings

        show_findings(findings)
        raise click.exceptions.Exit(1)


@click.group(
    "catalog",
    cls=Commands,
    params=project_options(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Run `catalog COMMAND --help` for a command's options and an example.",
)
@click.version_option(VERSION, prog_name="catalog", message="%(prog)s %(version)s")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """A data catalog and pipeline that lives in your git repository."""
    if ctx.invoked_subcommand in (*_RUN_STEPS, "mcp"):
        forbid_forks()
    if ctx.invoked_subcommand in _RUN_STEPS:
        from catalog_core.cli.signals import interrupted_by_signals

        ctx.with_resource(interrupted_by_signals())
    elif ctx.invoked_subcommand in _READ_NO_DATA:
        ctx.with_resource(collector_paused())


def main() -> None:
    gc.freeze()  # What is imported stays, so no collection need look at it.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # NumPy's idle threads would otherwise spin for a while, on the cores that parse.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    spare_address_space()
    allow_forks()
    atexit.register(skip_last_collections)
    cli(prog_name="catalog")

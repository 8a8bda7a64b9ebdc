"""The package's log on stderr."""

import logging

import click

from catalog_core.cli.render.findings import show_findings
from catalog_core.cli.render.terminal import on_terminal, printable


class _ToStderr(logging.Handler):
    def __init__(self, ctx: click.Context) -> None:
        super().__init__()
        self._ctx = ctx

    def emit(self, record: logging.LogRecord) -> None:
        with self._ctx.scope(cleanup=False):  # Worker threads have no context of their own.
            if finding := getattr(record, "finding", None):
                show_findings([finding])
            elif record.levelno >= logging.WARNING or self._ctx.meta.get("verbose"):
                click.echo(record.getMessage(), err=True)
            elif getattr(record, "long_step", False) and not on_terminal(err=True):  # There the bar says it.
                click.echo(printable(record.getMessage()), err=True)


def show_logs(ctx: click.Context, logger: logging.Logger) -> None:
    """Until the command ends."""
    handler, level = _ToStderr(ctx), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # A step may set logging up, and would then show our messages too.
    ctx.call_on_close(lambda: setattr(logger, "propagate", True))
    ctx.call_on_close(lambda: logger.removeHandler(handler))
    ctx.call_on_close(lambda: logger.setLevel(level))

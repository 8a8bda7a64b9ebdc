"""The package's log on stderr, for as long as a command runs."""

import logging

import click

from catalog_core.cli.render.findings import show_findings
from catalog_core.model.log import logger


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


def show_logs(ctx: click.Context) -> None:
    if ctx.resilient_parsing or "logs" in ctx.meta:
        return
    handler = ctx.meta["logs"] = _ToStderr(ctx)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    ctx.call_on_close(lambda: logger.removeHandler(handler))
    ctx.call_on_close(lambda: logger.setLevel(level))

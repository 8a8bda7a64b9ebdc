"""The package's logger, and progress reports."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from catalog_core.model.findings import Finding
from catalog_core.model.secrets import scrub

if TYPE_CHECKING:
    from logging import Logger, LogRecord

Progress = Callable[[float, float, str], None]
"""Called from any thread with the work done, the work in all, and what is being worked on."""


def _scrubbed(record: LogRecord) -> bool:
    record.msg, record.args = scrub(record.getMessage()), None
    return True


def _set_up(logger: Logger) -> None:
    from logging import NullHandler

    logger.addHandler(NullHandler())
    logger.addFilter(_scrubbed)


_pending: list[Callable[[Logger], None]] = [_set_up]
_lock = threading.Lock()


def get_logger() -> Logger:
    """It is set up on first use, since most commands log nothing and `logging` is slow to import."""
    from logging import getLogger

    logger = getLogger("catalog_core")
    if _pending:
        with _lock:
            while _pending:
                _pending[0](logger)
                del _pending[0]
    return logger


@contextmanager
def on_first_use(set_up: Callable[[Logger], None]) -> Iterator[None]:
    """Call this with the logger, if the block comes to use it."""
    _pending.append(set_up)
    try:
        yield
    finally:
        with _lock, suppress(ValueError):
            _pending.remove(set_up)


def log_findings(findings: Iterable[Finding]) -> None:
    """Log findings that a call has no way to return. The command shows them on stderr."""
    for finding in findings:
        logger = get_logger()
        log = {"error": logger.error, "warning": logger.warning, "note": logger.info}[finding.severity]
        log("%s", finding, extra={"finding": finding})


def silent(done: float, total: float, label: str) -> None:
    """Report to nobody."""

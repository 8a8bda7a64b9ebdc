"""The package's logger, and progress reports."""

import logging
from collections.abc import Callable, Iterable

from catalog_core.model.findings import Finding
from catalog_core.model.secrets import scrub

logger = logging.getLogger("catalog_core")
_LEVELS = {"error": logging.ERROR, "warning": logging.WARNING, "note": logging.INFO}

Progress = Callable[[float, float, str], None]
"""Called from any thread with the work done, the work in all, and what is being worked on."""


def _scrubbed(record: logging.LogRecord) -> bool:
    record.msg, record.args = scrub(record.getMessage()), None
    return True


logger.addHandler(logging.NullHandler())
logger.addFilter(_scrubbed)


def log_findings(findings: Iterable[Finding]) -> None:
    """Log findings that a call has no way to return. The command shows them on stderr."""
    for finding in findings:
        logger.log(_LEVELS[finding.severity], "%s", finding, extra={"finding": finding})


def silent(done: float, total: float, label: str) -> None:
    """Report to nobody."""

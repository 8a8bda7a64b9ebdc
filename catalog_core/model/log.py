"""The package's logger."""

import logging
from collections.abc import Iterable

from catalog_core.model.finding import Finding
from catalog_core.model.secrets import scrub


def _scrubbed(record: logging.LogRecord) -> bool:
    record.msg, record.args = scrub(record.getMessage()), None
    return True


logger = logging.getLogger("catalog_core")
logger.addHandler(logging.NullHandler())
logger.addFilter(_scrubbed)

_LEVELS = {"error": logging.ERROR, "warning": logging.WARNING, "note": logging.INFO}


def log_findings(findings: Iterable[Finding]) -> None:
    """Log findings that a call has no way to return. The command shows them on stderr."""
    for finding in findings:
        logger.log(_LEVELS[finding.severity], "%s", finding, extra={"finding": finding})

"""Keeping a copy of what a step prints, and showing what it logs."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from catalog_core.util.stream_filter import Masker, Write, wrapping_streams
from catalog_core.util.text import left_out
from catalog_core.util.threads import SharedContext

_OURS = ("catalog_core", "click", "rich")


class Printed:
    """The start and the end of a text of any length, without its secrets."""

    def __init__(self, most: int) -> None:
        self._half = (most - len(left_out(sys.maxsize))) // 2
        self._head, self._tail, self._size = "", "", 0
        self._masker = Masker(self._keep)
        self.write = self._masker.write

    def text(self) -> str:
        self._masker.finish()
        tail = self._tail[-self._half :]
        gap = self._size - len(self._head) - len(tail)
        return self._head + (left_out(gap) if gap else "") + tail

    def _keep(self, piece: str) -> None:
        room = self._half - len(self._head)
        self._size += len(piece)
        self._head += piece[:room]
        self._tail += piece[room:]
        if len(self._tail) > 2 * self._half:
            self._tail = self._tail[-self._half :]


_by_thread: dict[int, tuple[Printed, Path]] = {}


@contextmanager
def capturing(printed: Printed, root: Path) -> Iterator[None]:
    """Copy what Python prints for this thread's step. `root` tells its own code from libraries."""
    thread = threading.get_ident()
    _by_thread[thread] = (printed, root)
    try:
        with _hooks.held():
            yield
    finally:
        _by_thread.pop(thread, None)


@contextmanager
def _hooked() -> Iterator[None]:
    with wrapping_streams(_copying), _showing_logs(), _without_kedros_banner():
        yield


_hooks = SharedContext(_hooked)


def _copying(write: Write) -> Write:
    def copy(text: str) -> int:
        written = write(text)
        steps = list(_by_thread.values())
        step = _by_thread.get(threading.get_ident())
        # Another thread is taken for one that the step started, unless it is the build's own.
        if (
            not step
            and len(steps) == 1
            and not sys._getframe(1).f_globals.get("__name__", "").startswith(_OURS)
        ):
            step = steps[0]
        if step and isinstance(text, str):
            step[0].write(text)
        return written

    return copy


@contextmanager
def _showing_logs() -> Iterator[None]:
    """Only where nobody has set logging up, and in a way that lets the step's code still do so."""
    root, last_resort = logging.getLogger(), logging.lastResort
    if root.handlers or root.level != logging.WARNING:
        yield
        return
    logging.lastResort = _StepLog()
    root.setLevel(logging.INFO)
    try:
        yield
    finally:
        logging.lastResort = last_resort
        if root.level == logging.INFO and not root.handlers:
            root.setLevel(logging.WARNING)


@contextmanager
def _without_kedros_banner() -> Iterator[None]:
    """Importing Kedro's framework logs where its logging is configured, once in each process."""

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    logger = logging.getLogger("kedro.framework.project")
    logger.addFilter(is_warning)  # Kedro would reset a level.
    try:
        yield
    finally:
        logger.removeFilter(is_warning)


class _StepLog(logging.Handler):
    """The project's own messages, and warnings from libraries."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING or _is_own(Path(record.pathname)):
            try:
                sys.stderr.write(f"{record.levelname} {record.name}: {self.format(record)}\n")
            except Exception:
                self.handleError(record)


def _is_own(file: Path) -> bool:
    roots = [root for _, root in list(_by_thread.values())]
    return "site-packages" not in file.parts and any(map(file.is_relative_to, roots))

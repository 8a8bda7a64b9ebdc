"""Ending on a request to end as on Ctrl-C, since a step's program has its own session and gets no signal."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_REQUESTS = (signal.SIGTERM,) if sys.platform == "win32" else (signal.SIGTERM, signal.SIGHUP)
_received: list[int] = []


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, or that has a handler, is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _REQUESTS if is_main and signal.getsignal(each) is signal.SIG_DFL]
    _received.clear()
    for each in taken:
        signal.signal(each, _interrupt)
    try:
        yield
    finally:
        _restore()


def exit_code() -> int:
    """After an interruption, what a shell would report."""
    return 128 + (_received[0] if _received else signal.SIGINT)


def _interrupt(number: int, frame: FrameType | None) -> None:
    # `timeout` and a closing terminal send theirs twice, and the second would cut the cleaning up short.
    if not _received:
        _received.append(number)
        raise KeyboardInterrupt


def _restore() -> None:
    if threading.current_thread() is threading.main_thread():
        for each in _REQUESTS:
            if signal.getsignal(each) is _interrupt:
                signal.signal(each, signal.SIG_DFL)


if sys.platform != "win32":  # A step's `multiprocessing.Pool` ends its processes with SIGTERM.
    os.register_at_fork(after_in_child=_restore)

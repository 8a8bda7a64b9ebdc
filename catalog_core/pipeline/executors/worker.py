"""A worker process of `processes.py`: it runs one batch after another, until it is dismissed."""

from __future__ import annotations

import faulthandler
import gc
import io
import logging
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, NamedTuple

from catalog_core.model.findings import CatalogError, error_from
from catalog_core.model.secrets import remember
from catalog_core.pipeline.execute import run_batch
from catalog_core.pipeline.task import Batch, BatchResult
from catalog_core.python.importer import importing
from catalog_core.python.isolation import end_reused_workers, isolated
from catalog_core.sql.engine.memory import spare_address_space
from catalog_core.util.logging import get_logger

_FOR_QUERIES = (
    "pyarrow.parquet",
    *(
        f"catalog_core.{each}"
        for each in ("pipeline.query_groups", "datasets.write", "inference.cast", "formats.csv.reader")
    ),
)
WARM_UP = ("warm up",)
"""A request to get ready for queries."""


class Reply(NamedTuple):
    outcome: BatchResult | BaseException | None
    """None if the request could not be unpacked."""
    logged: list[logging.LogRecord]


def send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, 5)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    return pickle.load(pipe)


def serve() -> None:
    requests, replies = _pipe(sys.argv[1], "rb"), _pipe(sys.argv[2], "wb")
    del sys.argv[1:]
    _end_with_the_build()
    _set_up()
    get_logger().addHandler(log := _Log())
    with suppress(EOFError):
        while request := receive(requests):
            outcome = _warm_up() if request == WARM_UP else _outcome(*request)
            for stream in (sys.stdout, sys.stderr):
                with suppress(OSError, ValueError, AttributeError):
                    stream.flush()
            send(replies, Reply(outcome, log.records))
            log.records.clear()
    end_reused_workers()


def _warm_up() -> BatchResult:
    from catalog_core.sql.engine.query import shared_engine

    shared_engine().warm_up()
    for name in _FOR_QUERIES:
        import_module(name)
    shared_engine().small_cursor().close()
    gc.freeze()
    gc.set_threshold(100_000)
    return BatchResult([], {})


def _outcome(secrets: list[str], packed: bytes, values: bytes | None) -> BatchResult | BaseException | None:
    remember(secrets)
    try:
        batch: Batch = pickle.loads(packed)
        for task in batch.tasks:
            if task.sources:
                task.sources.read_on()
        memory = {}
        if values:
            with importing(task.sources), isolated(task.root):  # type: ignore[arg-type]
                memory = pickle.loads(values)
    except Exception:
        return None
    try:
        return run_batch(batch, memory)[0]
    except CatalogError as failure:
        return CatalogError(*failure.findings)
    except KeyboardInterrupt:
        return KeyboardInterrupt()
    except Exception as failure:
        return error_from(failure, "python-error", "a worker failed with")


def _pipe(handle: str, mode: str) -> IO[bytes]:
    """No child may hold it open, or the build would not notice that this process has died."""
    descriptor = int(handle)
    if sys.platform == "win32":
        import msvcrt

        descriptor = msvcrt.open_osfhandle(descriptor, 0)
    else:
        os.register_at_fork(after_in_child=lambda: os.dup2(0, descriptor, inheritable=False))
    os.set_inheritable(descriptor, False)
    return open(descriptor, mode)


def _end_with_the_build() -> None:
    """The build's end of stdin closes when it dies, however it dies."""
    lifeline = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    if sys.platform == "linux":  # The kernel then kills the group, even while compiled code holds the GIL.
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _set_up() -> None:
    gc.freeze()
    faulthandler.enable()
    spare_address_space()
    os.environ.setdefault("MPLBACKEND", "agg")
    sys.breakpointhook = _refuse_breakpoint
    logger = get_logger()
    logger.setLevel(logging.INFO)
    logger.propagate = False
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)


def _refuse_breakpoint(*arguments: Any, **options: Any) -> None:
    if os.environ.get("PYTHONBREAKPOINT") != "0":
        raise RuntimeError("a worker process has no terminal for `breakpoint()`; build with `-j 1`")


class _Log(logging.Handler):
    """Our own messages go to the build, whose caller decides how they are shown."""

    def __init__(self) -> None:
        super().__init__()
        self.records: list[logging.LogRecord] = []

    def emit(self, record: logging.LogRecord) -> None:
        record.exc_info = None
        self.records.append(record)

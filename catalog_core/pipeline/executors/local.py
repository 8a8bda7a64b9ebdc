"""Running tasks in this process. Other executors extend this one."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from catalog_core.pipeline.execute import run_batch
from catalog_core.pipeline.task import Batch, BatchResult
from catalog_core.util.threads import ALL_CORES, Once

if TYPE_CHECKING:
    from catalog_core.sql.engine.query import Engine


T = TypeVar("T")
# Readers spill without the lock, so what a build may clear needs a name of its own.
SPILL_PREFIX = "build-spill-"


class LocalExecutor:
    for_scans: Executor | None = None
    """For scans, which have threads of their own for this process."""

    takes_groups = True
    """Whether a batch may hold several SQL steps that have nothing to do with each other."""

    def __init__(self, spill: Path | None) -> None:
        self._spill, self._once = spill, Once()
        self._interrupted = threading.Event()
        self._until_closed = ExitStack()
        self.on_main_thread: Callable[[Callable[[], Any]], Any] = lambda work: work()
        """A scheduler that has threads sets it, so that Ctrl-C and a debugger reach the user's code."""

    @property
    def jobs(self) -> int:
        """How many steps keep them busy."""
        return ALL_CORES

    def before_clearing(self) -> None:
        """Temporary files in the outputs' folders are about to be deleted."""

    def interrupt(self) -> None:
        """From now on no step replaces an output."""
        self._interrupted.set()
        if "engine" in self._once:
            self._engine().interrupt()

    def close(self) -> None:
        self._until_closed.close()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments)

    def run(self, batch: Batch, memory: Mapping[str, Any]) -> tuple[BatchResult, dict[str, Any]]:
        """The values that come back are good for nothing but `memory` in a later call."""
        if batch.tasks[0].transform.cmd:
            return run_batch(batch, memory, None, self._interrupted)
        if not batch.tasks[0].sources:
            return run_batch(batch, memory, self._engine(), self._interrupted)
        return self.on_main_thread(partial(self._run_python, batch, memory))  # type: ignore[no-any-return]

    def _run_python(self, batch: Batch, memory: Mapping[str, Any]) -> tuple[BatchResult, dict[str, Any]]:
        from catalog_core.util.stream_filter import masking_streams

        self._once.get("python", self._before_python)
        with masking_streams():
            return run_batch(batch, memory, None, self._interrupted)

    def _before_python(self) -> None:
        from catalog_core.python.isolation import end_reused_workers
        from catalog_core.util.stream_filter import masking_descriptors

        self._until_closed.enter_context(masking_descriptors())
        self._until_closed.callback(end_reused_workers)

    def _engine(self) -> Engine:
        from catalog_core.sql.engine.query import Engine

        def start() -> Engine:
            (engine := Engine(self._spill, SPILL_PREFIX)).warm_up()  # Arrow is imported meanwhile.
            return engine

        return self._once.get("engine", start)

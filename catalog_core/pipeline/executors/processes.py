"""Running Python steps, and groups of small queries, in worker processes that live for one build.

They are plain subprocesses: `multiprocessing` would run the caller's script again, or fork its threads.
"""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.secrets import known_secrets
from catalog_core.pipeline.executors.local import LocalExecutor
from catalog_core.pipeline.executors.worker import WARM_UP, Reply, receive, send
from catalog_core.pipeline.task import Batch, BatchResult, StoredInput, Task
from catalog_core.python.importer import importing
from catalog_core.storage.base import is_remote
from catalog_core.util.logging import get_logger
from catalog_core.util.stream_filter import relay

_MAIN = f"import sys; sys.path[:] = sys.argv[3:]; from {Reply.__module__} import serve; serve()"
_SECONDS_TO_EXIT = 5


class ProcessExecutor(LocalExecutor):
    """A worker starts when a Python step finds none idle. What cannot be sent stays in this process.

    Those for queries start at once, and take groups when they are ready. They never run the user's code.
    """

    def __init__(self, spill: Path | None, *, for_python: bool = True, for_queries: int = 0) -> None:
        super().__init__(spill)
        self._variables, self._search_path = dict(os.environ), [os.path.abspath(each) for each in sys.path]
        self._lock = threading.Lock()
        self._workers: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._for_python, self._ready_for_queries = for_python, list[_Worker]()
        with suppress(OSError):
            for _ in range(for_queries):
                self._workers.append(worker := _Worker(self._variables, self._search_path))
                threading.Thread(target=self._warm_up, args=(worker,), daemon=True).start()

    def _warm_up(self, worker: _Worker) -> None:
        if worker.ask(WARM_UP):
            self._ready_for_queries.append(worker)

    def _run_group(self, batch: Batch) -> BatchResult | None:
        """None if no worker is ready, or the one that was has died. A query can simply run again."""
        try:
            worker = self._ready_for_queries.pop()
        except IndexError:
            return None
        reply = worker.ask(request) if (request := _packed(batch, {})) else None
        if not (reply and isinstance(reply.outcome, BatchResult)):
            return None
        self._ready_for_queries.append(worker)
        _log(reply)
        return reply.outcome

    def run(self, batch: Batch, memory: Mapping[str, Any]) -> tuple[BatchResult, dict[str, Any]]:
        task = batch.tasks[0]
        if _is_portable_group(batch) and (done := self._run_group(batch)):
            return done, {}
        if (
            self._for_python
            and is_portable(task)
            and (request := _packed(batch, memory))
            and (done := self._ask(task, request))
        ):
            return done, {}
        return super().run(batch, memory)

    def interrupt(self) -> None:
        super().interrupt()
        with self._lock:
            for worker in self._workers:
                worker.kill()

    def close(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_EXIT
        try:
            for worker in self._idle:
                worker.dismiss()
            for worker in self._idle:
                worker.wait(deadline)
        finally:
            self.interrupt()
            for worker in self._workers:
                worker.close()
            super().close()

    def _ask(self, task: Task, request: tuple[Any, ...]) -> BatchResult | None:
        """None if the worker could not unpack it, and so has not started it."""
        worker = self._take()
        reply = worker.ask(request)
        if reply is None:
            if self._interrupted.is_set():
                raise KeyboardInterrupt
            raise _crashed(task, worker.kill())
        self._idle.append(worker)
        _log(reply)
        if isinstance(reply.outcome, BaseException):
            raise reply.outcome
        return reply.outcome

    def _take(self) -> _Worker:
        with self._lock:
            if self._interrupted.is_set():
                raise KeyboardInterrupt
            while self._idle:
                if (worker := self._idle.pop()).is_alive():
                    return worker
            try:
                self._workers.append(_Worker(self._variables, self._search_path))
            except OSError as failure:
                message = f"cannot start a process for a step: {failure.strerror or failure}"
                raise error("io-error", message, hint="`-j 1` runs the steps in this one") from None
            return self._workers[-1]


def is_portable(task: Task) -> bool:
    """Nobody knows beforehand whether a `memory` value could be sent back."""
    return task.sources is not None and all(each.is_stored for each in task.outputs)


def are_plain_files(datasets: Iterable[Dataset]) -> bool:
    """A worker may not reach another store, as with one in memory, nor know a plug-in's format."""
    return all(
        each.format in ("csv", "parquet")
        and not (each.loader or each.versioned or each.is_stateful or is_remote(each.location or ""))
        for each in datasets
    )


def _is_portable_group(batch: Batch) -> bool:
    task = batch.tasks[0]
    inputs = (each.handle.dataset for each in task.inputs if isinstance(each, StoredInput))
    is_group = task.transform.sql and len(batch.tasks) > 1 and not batch.contracts
    return bool(is_group) and are_plain_files([*inputs, *task.outputs])


def _log(reply: Reply) -> None:
    for record in reply.logged:
        if (logger := get_logger()).isEnabledFor(record.levelno):
            logger.handle(record)


def _packed(batch: Batch, memory: Mapping[str, Any]) -> tuple[Any, ...] | None:
    sources = batch.tasks[0].sources
    with suppress(Exception), importing(sources) if memory and sources else nullcontext():
        return known_secrets(), pickle.dumps(batch, 5), pickle.dumps(dict(memory), 5) if memory else None
    return None


def _crashed(task: Task, code: int) -> CatalogError:
    how, hint = f"exited with the code {code}", None
    if code < 0:
        name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
        how, hint = f"was killed by {name}", "it may have run out of memory" if name == "SIGKILL" else None
    return error("python-error", f"the process that ran '{task.transform.name}' {how}", hint=hint)


class _Worker:
    """It leads a process group, so that what its steps start ends with it.

    Nothing is written to its stdin, which is there to close when this process dies.
    """

    def __init__(self, variables: Mapping[str, str], search_path: list[str]) -> None:
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        self._requests, self._replies = open(requests, "wb"), open(replies, "rb")  # noqa: SIM115
        self._lock, self._is_ended = threading.Lock(), False
        try:
            handles, options = _inherited(their_requests, their_replies)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _MAIN, *map(str, handles), *search_path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if sys.stdout is sys.stderr else subprocess.PIPE,
                env=variables,
                **options,
            )
        finally:
            os.close(their_requests)
            os.close(their_replies)
        printed = ((self._process.stdout, sys.stdout), (self._process.stderr, sys.stderr))
        self._relays = [_relaying(pipe, stream) for pipe, stream in printed if pipe]

    def ask(self, request: tuple[Any, ...]) -> Reply | None:
        """None if it died."""
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            send(self._requests, request)
            reply: Reply = receive(self._replies)
            return reply
        self.wait(time.monotonic() + _SECONDS_TO_EXIT)
        return None

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def dismiss(self) -> None:
        """It exits as Python does, so that files are flushed and temporary ones are removed."""
        with suppress(OSError):
            send(self._requests, None)

    def wait(self, deadline: float) -> None:
        while self.is_alive() and time.monotonic() < deadline:
            time.sleep(0.002)

    def kill(self) -> int:
        """Gives its exit code. It does so once, since the group's number may be reused."""
        with self._lock:
            if not self._is_ended:
                self._is_ended = True
                with suppress(OSError):
                    if sys.platform == "win32":
                        self._process.kill()
                    else:
                        os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()

    def close(self) -> None:
        for thread in self._relays:
            thread.join(1)  # A program that left the group may still hold the pipe.
        for pipe in filter(None, (self._process.stdin, self._requests, self._replies)):
            with suppress(OSError):
                pipe.close()


def _relaying(pipe: IO[bytes], stream: IO[str]) -> threading.Thread:
    thread = threading.Thread(target=relay, args=(pipe, stream), daemon=True)
    thread.start()
    return thread


def _inherited(*descriptors: int) -> tuple[list[int], dict[str, Any]]:
    """What the worker knows these pipes by, and the options that start it with them."""
    if sys.platform == "win32":
        import msvcrt

        handles = list(map(msvcrt.get_osfhandle, descriptors))
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        startup = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
        return handles, {"startupinfo": startup, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return list(descriptors), {"pass_fds": descriptors, "start_new_session": True}

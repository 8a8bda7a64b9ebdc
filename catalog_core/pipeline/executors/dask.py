"""A Dask cluster as the place where the work on data is done. The records stay with the coordinator."""

from __future__ import annotations

import io
import logging
import os
import pickle
import threading
import time
from asyncio import CancelledError
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from catalog_core.model.findings import CatalogError, Finding, error, error_from
from catalog_core.model.secrets import known_secrets, remember
from catalog_core.model.version import VERSION
from catalog_core.pipeline.execute import run_batch
from catalog_core.pipeline.executors.local import LocalExecutor
from catalog_core.pipeline.executors.shared_paths import SharedPathProbes
from catalog_core.pipeline.task import Batch, BatchResult, StoredInput, Task
from catalog_core.python.importer import importing
from catalog_core.python.isolation import isolated
from catalog_core.python.libraries import OWN_CODE
from catalog_core.state.cache import digest
from catalog_core.storage.base import Storage, open_storage
from catalog_core.util.extras import require
from catalog_core.util.stream_filter import keep_masking_descriptors, masking_streams

T = TypeVar("T")
CONNECT_SECONDS = 5
SILENT_SECONDS = 30
VACANT_SECONDS = 15
"""How long a cluster may be without any worker. One that is restarted is back well within this."""
_CODE_THERE = f"__import__('importlib').import_module('{__name__}').code_digest()"


@cache
def code_digest() -> str:
    """Of this package's source. Two checkouts with one version number may still differ."""
    files = {each.relative_to(OWN_CODE).as_posix(): each for each in Path(OWN_CODE).rglob("*.py")}
    return digest(
        [[name, digest(files[name].read_bytes().replace(b"\r\n", b"\n"))] for name in sorted(files)]
    )


def _other_code(worker: str) -> CatalogError:
    hint = f"install the same copy of catalog-core {VERSION} on every worker, and restart them"
    return error(
        "cluster-error", f"{worker} lacks catalog-core, or has other code than this machine", hint=hint
    )


@contextmanager
def dask_executor(address: str) -> Iterator[DaskExecutor]:
    with _without_tracebacks(), closing(DaskExecutor(address)) as cluster:
        cluster.verify()
        yield cluster


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Dask's client logs one for a lost scheduler, which we report as a finding."""

    def is_plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logger = logging.getLogger("distributed.client")
    logger.addFilter(is_plain)
    try:
        yield
    finally:
        logger.removeFilter(is_plain)


@contextmanager
def scan_executor(address: str) -> Iterator[Executor]:
    with dask_executor(address) as cluster:
        yield cluster.for_scans


class DaskExecutor(LocalExecutor):
    for_scans: Executor

    takes_groups = False  # A step that kills its worker would fail them all.

    def __init__(self, address: str) -> None:
        super().__init__(None)
        self._address = address
        self._client = _connect(address)
        self._probes = SharedPathProbes()
        self._checking = threading.Lock()
        self._checked = self._staffed = time.monotonic()
        self._lost: CatalogError | None = None
        self._threads = 0
        self._turns = _Turns()
        self.for_scans = _Forwarding(self, 64)

    @property
    def jobs(self) -> int:
        """Twice its threads, so that a worker has its next step while the last is being recorded."""
        return min(2 * self._threads, 512)

    def verify(self) -> None:
        """Wait for a worker, and refuse those that would run other code than ours."""
        while not self._count_threads():
            self._require_workers()
            time.sleep(0.1)
        for worker, code in self._client.run(eval, _CODE_THERE, {}, on_error="return").items():
            if code != code_digest():
                raise _other_code(f"the worker at {worker}")

    def before_clearing(self) -> None:
        self._probes.clear()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        payload = TaskPayload(function, arguments, self._probes)
        return self._fairly(lambda: self._await(self._submit(deliver, payload)))  # type: ignore[no-any-return]

    def run(self, batch: Batch, memory: Mapping[str, Any]) -> tuple[BatchResult, dict[str, Any]]:
        """`memory` values stay on the workers, and the coordinator holds only their futures."""
        secrets = [] if batch.tasks[0].transform.sql else known_secrets()
        digests = {name: value for name, (_, value) in memory.items()}
        payload = TaskPayload(_run_packed, (batch, secrets, digests), self._probes)
        kept = [each.name for each in batch.tasks[0].outputs if not each.is_stored]

        def attempt() -> tuple[BatchResult, dict[str, Any]]:
            future = self._submit(deliver, payload, {name: each for name, (each, _) in memory.items()})
            result, _ = self._await(self._submit(without_values, future) if kept else future)
            return result, dict.fromkeys(kept, (future, _value_of(result)))

        return self._fairly(attempt)

    def close(self) -> None:
        self._interrupted.set()
        self.for_scans.shutdown(wait=False, cancel_futures=True)
        self._probes.clear()
        self._client.close(timeout=CONNECT_SECONDS)

    def _fairly(self, attempt: Callable[[], T]) -> T:
        """Dask blames a worker's death on all that it held, so work is tried again alone."""
        with self._turns.together() as was_alone:
            try:
                return attempt()
            except _WorkersDied:
                if was_alone():
                    raise
        with self._turns.alone():
            return attempt()

    def _submit(self, function: Callable[..., ClusterReply], *arguments: Any) -> Any:
        if self._lost:
            raise CatalogError(*self._lost.findings)
        with self._connected():
            return self._client.submit(function, *arguments, key=f"catalog-{os.urandom(12).hex()}")

    def _await(self, future: Any) -> Any:
        """Dask would wait for ever for a cluster that has lost all its workers."""
        try:
            while not self._interrupted.is_set():
                with self._connected(), suppress(TimeoutError):
                    reply: ClusterReply = future.result(timeout=0.5)
                    break
                self._watch()
            else:
                raise KeyboardInterrupt
        except BaseException:
            with suppress(Exception):
                future.cancel()
            raise
        return reply.result()

    def _watch(self) -> None:
        with self._checking:
            if not self._lost and time.monotonic() - self._checked > 1:
                try:
                    self._count_threads()
                    self._require_workers()
                except CatalogError as lost:
                    self._lost = lost
        if self._lost:
            raise CatalogError(*self._lost.findings)

    def _count_threads(self) -> int:
        with self._connected():
            threads = sum(self._client.nthreads(callback_timeout=SILENT_SECONDS).values())
        self._checked = time.monotonic()
        if threads:
            self._threads, self._staffed = threads, self._checked
        return int(threads)

    def _require_workers(self) -> None:
        if time.monotonic() - self._staffed > VACANT_SECONDS:
            message = f"the cluster at {self._address} has had no workers for {VACANT_SECONDS} seconds"
            raise error("cluster-error", message, hint="start a worker, and run the command again")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            message = "the step was tried on several workers, and each of them died"
            hint = "it may need more memory than they have"
            raise _WorkersDied(Finding("cluster-error", message, hint=hint)) from None
        except (Exception, CancelledError) as failure:
            message = f"lost the cluster at {self._address}: {type(failure).__name__}: {failure}".strip(": ")
            raise error(
                "cluster-error", message.partition("\n")[0], hint="finished steps stay finished"
            ) from None


class _WorkersDied(CatalogError):
    pass


class _Turns:
    """Work is sent together, or alone once all the rest has come back."""

    def __init__(self) -> None:
        self._changed, self._door = threading.Condition(), threading.Lock()
        self._running = self._started = 0

    @contextmanager
    def together(self) -> Iterator[Callable[[], bool]]:
        """Gives a test of whether nothing else has been on the cluster since."""
        with self._door, self._changed:
            self._running, self._started = self._running + 1, self._started + 1
            is_first, number = self._running == 1, self._started
        try:
            yield lambda: is_first and self._started == number
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._door:
            with self._changed:
                self._changed.wait_for(lambda: not self._running)
            yield


class _Forwarding(ThreadPoolExecutor):
    """Its threads only wait; the calls run on the workers."""

    def __init__(self, cluster: DaskExecutor, count: int) -> None:
        super().__init__(count, "catalog-cluster")
        self._cluster = cluster

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(self._cluster.call, partial(fn, *args, **kwargs))


def _connect(address: str) -> Any:
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="catalog")
    except Exception as failure:
        cause = failure.__cause__ or failure
        message = (
            f"cannot reach a Dask scheduler at {address}: {str(cause).rpartition(': ')[2] or 'no answer'}"
        )
        raise error("cluster-error", message, hint="an address looks like tcp://host:8786") from None


class TaskPayload:
    """Opaque to Dask, which would otherwise search it for tasks, and print it, secrets too, in its logs."""

    def __init__(self, function: Callable[..., Any], arguments: Any, probes: SharedPathProbes) -> None:
        storages: list[Storage] = []

        class Packer(pickle.Pickler):
            def reducer_override(self, part: Any) -> Any:
                if isinstance(part, Storage):
                    storages.append(part)
                elif isinstance(part, Task):
                    read = (each.handle.dataset for each in part.inputs if isinstance(each, StoredInput))
                    placed = (
                        each
                        for each in (*read, *part.outputs)
                        if each.is_stored and not each.is_kedro_managed
                    )
                    storages.extend(open_storage(each, part.root) for each in placed)
                return NotImplemented

        Packer(packed := io.BytesIO(), protocol=5).dump((function, arguments))
        self.content, self.code = packed.getvalue(), code_digest()
        self.probes = sorted(set(filter(None, map(probes.of, storages))))


class ClusterReply(NamedTuple):
    """A failure travels as a value, so that no worker logs it."""

    value: Any
    failure: BaseException | None = None

    def result(self) -> Any:
        if self.failure:
            raise self.failure
        return self.value


def deliver(payload: TaskPayload, *more: Any) -> ClusterReply:
    """Runs on a worker."""
    try:
        if payload.code != code_digest():  # It joined after the others were compared.
            raise _other_code("a worker")
        for probe in payload.probes:
            probe.verify()
        function, arguments = pickle.loads(payload.content)
        return ClusterReply(function(*arguments, *more))
    except CatalogError as failure:
        return ClusterReply(None, failure)
    except Exception as failure:
        return ClusterReply(None, error_from(failure, "cluster-error", "a worker failed with"))


class _Cancelled(threading.Event):
    """Dask does not stop a task that runs, and only notes that nobody waits for it any more."""

    def __init__(self) -> None:
        super().__init__()
        self._worker = require("distributed", "dask").get_worker()
        self._key = self._worker.get_current_task()

    def is_set(self) -> bool:
        return getattr(self._worker.state.tasks.get(self._key), "state", "cancelled") == "cancelled"


def _run_command(batch: Batch) -> BatchResult:
    from catalog_core.pipeline.command import require_code

    task = batch.tasks[0]
    require_code(task.transform, task.root, task.code)
    try:
        return run_batch(batch, {}, None, _Cancelled())[0]
    except KeyboardInterrupt:  # It would end the worker.
        raise error("cluster-error", f"'{task.transform.name}' was cancelled") from None


def _run_packed(
    batch: Batch, secrets: list[str], digests: Mapping[str, str | None], fed: Mapping[str, ClusterReply]
) -> tuple[BatchResult, dict[str, bytes]]:
    """`memory` values travel as bytes, since the project's classes can be found only inside a step."""
    cloudpickle, task = require("cloudpickle", "dask"), batch.tasks[0]
    for name, each in fed.items():
        if _value_of(each.result()[0]) != digests[name]:  # Dask makes a lost value again by itself.
            message = f"the worker that held '{name}' died, and its step then gave another value"
            raise error("cluster-error", message, hint="build again")
    if task.transform.cmd:
        remember(secrets)
        return _run_command(batch), {}
    with ExitStack() as stack:
        if task.sources:
            remember(secrets)
            keep_masking_descriptors()
            stack.enter_context(masking_streams())
            stack.enter_context(importing(task.sources, alone=bool(task.mentions and task.mentions.alone)))
        with isolated(task.root) if task.sources and fed else nullcontext():
            memory = {name: pickle.loads(each.result()[1][name]) for name, each in fed.items()}
        result, kept = run_batch(batch, memory)
        try:
            return result, {name: cloudpickle.dumps(value) for name, value in kept.items()}
        except Exception as failure:
            message = (
                f"a `memory` output of '{task.transform.name}' cannot be sent between workers: {failure}"
            )
            raise error("cluster-error", message) from None


def _value_of(done: BatchResult) -> str | None:
    return next((each.value for each in done.results if not isinstance(each, CatalogError)), None)


def without_values(reply: ClusterReply) -> ClusterReply:
    return reply if reply.failure else ClusterReply((reply.value[0], {}))

"""A Dask cluster as the place where the work on data is done. The records stay with the coordinator."""

import logging
import os
import threading
import time
from asyncio import CancelledError
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from catalog_core.build.parcels import Parcel, Reply, deliver, perform_packed, without_values
from catalog_core.build.witnesses import Witnesses
from catalog_core.build.work import Done, Work
from catalog_core.build.workers import Workers
from catalog_core.model.extras import require
from catalog_core.model.finding import CatalogError, error
from catalog_core.model.version import VERSION

T = TypeVar("T")
CONNECT_SECONDS = 5
SILENT_SECONDS = 30
VACANT_SECONDS = 15
"""How long a cluster may be without any worker. One that is restarted is back well within this."""
_VERSION_THERE = "__import__('catalog_core').__version__"


@contextmanager
def cluster_workers(address: str) -> Iterator["Cluster"]:
    with _without_tracebacks(), closing(Cluster(address)) as cluster:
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
def cluster_executor(address: str) -> Iterator[Executor]:
    with cluster_workers(address) as cluster:
        yield cluster.executor


class Cluster(Workers):
    executor: Executor

    def __init__(self, address: str) -> None:
        super().__init__(None)
        self._address = address
        self._client = _connect(address)
        self._witnesses = Witnesses()
        self._checking = threading.Lock()
        self._checked = self._staffed = time.monotonic()
        self._lost: CatalogError | None = None
        self._threads = 0
        self.executor = _Forwarding(self, 64)

    @property
    def jobs(self) -> int:
        """Twice its threads, so that a worker has its next step while the last is being recorded."""
        return min(2 * self._threads, 512)

    def verify(self) -> None:
        """Wait for a worker, and refuse those that would run other code than ours."""
        while not self._count_threads():
            self._require_workers()
            time.sleep(0.1)
        for worker, version in self._client.run(eval, _VERSION_THERE, {}, on_error="return").items():
            if version != VERSION:
                has = f"has version {version} of" if isinstance(version, str) else "cannot import"
                hint = f"install catalog-core {VERSION} on every worker"
                raise error("cluster-error", f"the worker at {worker} {has} catalog-core", hint=hint)

    def before_clearing(self) -> None:
        self._witnesses.clear()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        parcel = Parcel(function, arguments, self._witnesses)
        return self._await(self._submit(deliver, parcel))  # type: ignore[no-any-return]

    def perform(self, work: Work, held: Mapping[str, Any]) -> tuple[Done, dict[str, Any]]:
        """`memory` values stay on the workers, and the coordinator holds only their futures."""
        future = self._submit(deliver, Parcel(perform_packed, (work,), self._witnesses), dict(held))
        done, _ = self._await(self._submit(without_values, future) if work.keeps else future)
        return done, {each.name: future for each in work.keeps}

    def close(self) -> None:
        self._interrupted.set()
        self.executor.shutdown(wait=False, cancel_futures=True)
        self._witnesses.clear()
        self._client.close(timeout=CONNECT_SECONDS)

    def _submit(self, function: Callable[..., Reply], *arguments: Any) -> Any:
        if self._lost:
            raise CatalogError(*self._lost.findings)
        with self._connected():
            return self._client.submit(function, *arguments, key=f"catalog-{os.urandom(12).hex()}")

    def _await(self, future: Any) -> Any:
        """Dask would wait for ever for a cluster that has lost all its workers."""
        try:
            while not self._interrupted.is_set():
                with self._connected(), suppress(TimeoutError):
                    reply: Reply = future.result(timeout=0.5)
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
            raise error("cluster-error", message, hint="it may need more memory than they have") from None
        except (Exception, CancelledError) as failure:
            message = f"lost the cluster at {self._address}: {type(failure).__name__}: {failure}".strip(": ")
            raise error(
                "cluster-error", message.partition("\n")[0], hint="finished steps stay finished"
            ) from None


class _Forwarding(ThreadPoolExecutor):
    """Its threads only wait; the calls run on the workers."""

    def __init__(self, cluster: Cluster, count: int) -> None:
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

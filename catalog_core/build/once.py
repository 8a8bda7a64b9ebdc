"""Work that many threads may ask for and only one does."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from catalog_core.model.finding import CatalogError

T = TypeVar("T")


class Once:
    """Results by name. A refusal is a result too, and is raised for everyone who asks."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def get(self, name: Hashable, work: Callable[[], T]) -> T:
        if name not in self._results:
            with self._locks.setdefault(name, threading.Lock()):
                if name not in self._results:
                    self._results[name] = _attempt(work)
        result: T | CatalogError = self._results[name]
        if isinstance(result, CatalogError):
            raise CatalogError(*result.findings) from result.__cause__
        return result

    def forget(self, name: Hashable) -> None:
        self._results.pop(name, None)

    def __contains__(self, name: Hashable) -> bool:
        return name in self._results


def _attempt(work: Callable[[], T]) -> T | CatalogError:
    try:
        return work()
    except CatalogError as refusal:
        return refusal

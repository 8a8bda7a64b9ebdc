"""A context that several threads are in at once."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any


class Shared:
    """The first to come enters the context, with its own arguments, and the last to go leaves it."""

    def __init__(self, context: Callable[..., AbstractContextManager[Any]]) -> None:
        self._context = context
        self._lock, self._entered, self._holders = threading.Lock(), ExitStack(), 0

    @contextmanager
    def held(self, *arguments: Any) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._entered.enter_context(self._context(*arguments))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._entered.close()

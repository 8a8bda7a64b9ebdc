"""Keeping the index in step with a build, without rewriting it for every step."""

import time

from catalog_core.build.state import State
from catalog_core.model.profile import Profile

_SECONDS_BETWEEN_WRITES = 1.0


class Indexing:
    def __init__(self, state: State) -> None:
        self._state = state
        self._pending: dict[str, Profile] = {}
        self._next = time.monotonic() + _SECONDS_BETWEEN_WRITES

    def note(self, name: str) -> None:
        """Fresh outputs are noted too, which mends an index that a killed build left behind."""
        profile = self._state.profile(name)
        if profile is not None and profile != self._state.indexed.get(name):
            self._pending[name] = profile

    def write_now_and_then(self) -> None:
        """A large index is written less often, so that it never takes much of the build's time."""
        if (start := time.monotonic()) > self._next and self._pending:
            self.write()
            self._next = (end := time.monotonic()) + max(_SECONDS_BETWEEN_WRITES, 50 * (end - start))

    def write(self) -> None:
        if noted := {name: self._pending.pop(name) for name in list(self._pending)}:
            self._state.store.index.update(self._state.project, noted)

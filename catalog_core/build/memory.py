"""Who takes which `memory` values, so that each is made when it is needed and dropped when it is not."""

import threading
from collections import Counter
from collections.abc import Container

from catalog_core.build.scope import Scope, placeholder_of
from catalog_core.model.transform import Transform


class Takers:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._waiting: dict[str, set[str]] = {}
        self._lock = threading.Lock()
        uses: Counter[str] = Counter()
        for transform in scope.transforms:
            for name, maker in scope.memory_inputs(transform):
                self._waiting.setdefault(maker.name, set()).add(transform.name)
                uses[name] += 2 if placeholder_of(scope.project, transform) else 1
        self.shared = {name for name, count in uses.items() if count > 1}
        self._position = {each.name: position for position, each in enumerate(scope.transforms)}

    def unmade(self, transform: Transform, made: Container[str]) -> list[tuple[str, Transform]]:
        """The values that must be made before it can run, each with its maker, in an order that works."""
        found: dict[str, tuple[str, Transform]] = {}
        pending = [transform]
        while pending:
            for name, maker in self._scope.memory_inputs(pending.pop()):
                if maker.name not in found and maker.name not in made:
                    found[maker.name] = (name, maker)
                    pending.append(maker)
        return [found[name] for name in sorted(found, key=self._position.__getitem__)]

    def may_be_needed(self, transform: Transform) -> bool:
        return bool(self._waiting.get(transform.name))

    def release(self, transform: Transform) -> list[str]:
        """Note that a transform will not run any more. Gives the makers whose values nothing else takes."""
        unused, pending = [], [transform]
        with self._lock:
            while pending:
                taker = pending.pop()
                for _, maker in self._scope.memory_inputs(taker):
                    if self._waiting[maker.name] == {taker.name}:
                        unused.append(maker.name)
                        pending.append(maker)
                    self._waiting[maker.name].discard(taker.name)
        return unused

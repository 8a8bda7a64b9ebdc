"""How long the values of `memory` datasets are kept."""

from __future__ import annotations

import threading
from collections import Counter
from typing import TYPE_CHECKING

from catalog_core.lineage.dag import Dag
from catalog_core.model.project import Transform

if TYPE_CHECKING:
    pass


class MemoryRefCounts:
    """Who takes which `memory` values, so that each is dropped once nothing needs it."""

    def __init__(self, dag: Dag) -> None:
        self._dag = dag
        self._waiting: dict[str, set[str]] = {}
        self._lock = threading.Lock()
        uses: Counter[str] = Counter()
        for transform in dag.transforms:
            for name, producer in dag.memory_inputs(transform):
                self._waiting.setdefault(producer.name, set()).add(transform.name)
                uses[name] += 2 if dag.project.partitioning(transform) else 1
        self.shared = {name for name, count in uses.items() if count > 1}

    def may_be_needed(self, transform: Transform) -> bool:
        return bool(self._waiting.get(transform.name))

    def release(self, transform: Transform) -> list[str]:
        """Note that a transform will not run any more. Gives the producers whose values are now unused."""
        unused, pending = [], [transform]
        with self._lock:
            while pending:
                consumer = pending.pop()
                for _, producer in self._dag.memory_inputs(consumer):
                    if self._waiting[producer.name] == {consumer.name}:
                        unused.append(producer.name)
                        pending.append(producer)
                    self._waiting[producer.name].discard(consumer.name)
        return unused

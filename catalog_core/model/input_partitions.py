"""Which partitions of an input a step gets."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from catalog_core.model.partitioning import Key, Partitioning, Where


class PartitionMapping(NamedTuple):
    """A step gets the partitions of an input that agree with its own key on the columns that they share."""

    output: Partitioning
    input: Partitioning
    window: int | None = None
    """It also gets those of the keys before its own, so many in all."""

    @property
    def shared(self) -> list[str]:
        return [each for each in self.output.columns if each in self.input.columns]

    def where(self, key: Key) -> Where:
        """The values that all which this step gets have in common. They are not among its columns."""
        own = self.output.where(key)
        return {} if self.window else {column: own[column] for column in self.shared}

    def over(self, keys: Collection[Key]) -> Callable[[Key], list[Key]]:
        """Gives, for a step's key, those of these partitions that it gets."""
        shared = self.shared
        of_step, of_input = self.output.projection(shared), self.input.projection(shared)
        groups: dict[Key, list[Key]] = {}
        for each in sorted(keys):
            groups.setdefault(of_input(each), []).append(each)
        if not (self.window and shared):
            return lambda key: groups.get(of_step(key), [])
        from catalog_core.model.windows import window_over

        window = window_over(shared, groups, self.window)
        return lambda key: [each for values in sorted(window(of_step(key))) for each in groups[values]]

    def consumers(self, some: Collection[Key], others: Iterable[Key]) -> Callable[[Key], bool]:
        """Tells whether a step gets any of `some` partitions. `others` decide how far a window reaches."""
        wanted = set(some)
        taken = self.over(wanted.union(others) if self.window else wanted)
        return lambda key: not wanted.isdisjoint(taken(key))

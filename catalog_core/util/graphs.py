"""Walking a graph that is given by each node's neighbours."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

N = TypeVar("N", bound=Hashable)


def reachable(starts: Iterable[N], neighbours: Callable[[N], Iterable[N]]) -> set[N]:
    """The starts, their neighbours, the neighbours of those, and so on."""
    pending = list(found := set(starts))
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found

"""Following links from some columns to all that they reach."""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from catalog_core.lineage.links import Link, Point


class Walk(NamedTuple):
    via: dict[Point, int]
    """For each point, the strongest of the paths to it. Nearer points come first."""
    depth: dict[str, int]
    """For each dataset, the fewest transforms on the way."""
    steps: set[tuple[str, str | None, str]]
    """From which dataset, through which transform, to which dataset."""


def walk(
    links: Mapping[Point, list[Link]],
    starts: Iterable[tuple[Point, int]],
    limit: int | None = None,
    ends: Container[str] = (),
) -> Walk:
    """Breadth first. A point is visited again only by a stronger path, so at most three times.

    It goes at most `limit` transforms far, and not beyond the datasets in `ends`.
    """
    found = Walk({}, {}, set())
    pending = deque((point, via, 0) for point, via in starts)
    while pending:
        point, via, depth = pending.popleft()
        if found.via.get(point, via + 1) <= via:
            continue
        found.via[point] = via
        found.depth.setdefault(point[0], depth)
        for other, step, transform in links.get(point, ()):
            if other[0] == point[0] and transform is None:
                pending.appendleft((other, max(via, step), depth))
            elif depth != limit and not (depth and point[0] in ends):
                found.steps.add((point[0], transform, other[0]))
                pending.append((other, max(via, step), depth + 1))
    return found

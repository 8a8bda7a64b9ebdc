"""Transforms in the order in which they can run."""

from collections.abc import Iterable, Iterator

from catalog_core.model.project import Project
from catalog_core.model.transform import Transform


def in_order(project: Project, wanted: Iterable[Transform] | None = None) -> list[Transform]:
    """Each after those that feed it, and otherwise as declared. A loop is cut where it is first met.

    With `wanted`, only those transforms and all that they depend on.
    """

    def feeders(transform: Transform) -> Iterator[Transform]:
        return filter(None, map(project.producer, transform.inputs))

    ordered: list[Transform] = []
    seen: set[str] = set()
    path: list[Transform] = []
    pending = [iter(project.transforms.values() if wanted is None else wanted)]
    while pending:
        if (transform := next(pending[-1], None)) is None:
            pending.pop()
            if path:
                ordered.append(path.pop())
        elif transform.name not in seen:
            seen.add(transform.name)
            path.append(transform)
            pending.append(feeders(transform))
    return ordered


def in_waves(project: Project, wanted: Iterable[Transform] | None, most: int) -> Iterator[list[Transform]]:
    """The same, in groups of at most so many that do not feed each other."""
    depths: dict[str, int] = {}
    waves: dict[int, list[Transform]] = {}
    for transform in in_order(project, wanted):
        feeders = filter(None, map(project.producer, transform.inputs))
        depths[transform.name] = 1 + max((depths.get(each.name, 0) for each in feeders), default=0)
        waves.setdefault(depths[transform.name], []).append(transform)
    for wave in waves.values():
        yield from (wave[at : at + most] for at in range(0, len(wave), most))

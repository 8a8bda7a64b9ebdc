"""Names that select along the lineage: `name+` is it and all downstream, and `+name` it and all upstream."""

import re
from collections.abc import Iterable

from catalog_core.config.lookup import find
from catalog_core.model.dataset import node_of
from catalog_core.model.project import Project

_SELECTOR = re.compile(r"(?:(\d{0,6})(\+))?(.+?)(?:(\+)(\d{0,6}))?", re.DOTALL)


def selected_by(project: Project, selectors: Iterable[str]) -> list[str]:
    """A number beside the plus limits the steps, as in `name+1`. A dataset of just that name wins."""
    names: dict[str, None] = {}
    for selector in selectors:
        found = None if selector in project.datasets or "+" not in selector else _SELECTOR.fullmatch(selector)
        above, up, name, down, below = found.groups() if found else (None, None, selector, None, None)
        start = _datasets(project, name or "")
        names |= dict.fromkeys(start)
        for wanted, depth, downstream in ((up, above, False), (down, below, True)):
            if wanted:
                reach = reached(project, start, downstream=downstream, depth=int(depth) if depth else None)
                names |= dict.fromkeys(reach)
    return list(names)


def is_selector(project: Project, text: str) -> bool:
    """Whether it is a known name with a plus, as opposed to a regex."""
    found = _SELECTOR.fullmatch(text) if "+" in text else None
    return bool(
        found and (found[2] or found[4]) and (found[3] in project.datasets or found[3] in project.transforms)
    )


def _datasets(project: Project, name: str) -> tuple[str, ...]:
    """A transform's name stands for its outputs, since that is what a build calls its step."""
    transform = None if name in project.datasets else project.transforms.get(name)
    return transform.outputs if transform and transform.outputs else (find(project, name).name,)


def reached(
    project: Project, names: Iterable[str], *, downstream: bool, depth: int | None = None
) -> list[str]:
    """With those datasets themselves."""
    edges: dict[str, list[str]] = {}
    for transform in project.transforms.values():
        sources, targets = (transform.inputs, transform.outputs)[:: 1 if downstream else -1]
        for name in sources:
            edges.setdefault(node_of(name), []).extend(map(node_of, targets))
    seen = set(map(node_of, names))
    last = set(seen)
    for _ in range(len(edges) if depth is None else min(depth, len(edges))):
        last = {each for node in last for each in edges.get(node, ())} - seen
        seen |= last
    return [name for name in project.datasets if node_of(name) in seen]

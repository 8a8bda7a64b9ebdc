"""Lineage as a tree, in Mermaid and in DOT. Names stay text in all, whatever they hold."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator

import click

from catalog_core.cli.render.terminal import printable
from catalog_core.lineage.trace import Trace, TraceSide

# Deeper branches start again at the margin: their indents would outgrow the screen, and then the memory.
_DEEPEST = 16

# Mermaid reads HTML, Markdown, icons (`fa:`) and formulas in labels. An underscore within a word is safe.
_MERMAID_SPECIAL = re.compile(r"[^\w .,/@-]|(?<![^\W_])_|_(?![^\W_])")


def tree_lines(trace: Trace) -> Iterator[str]:
    title = printable(trace.title)
    for at, side in enumerate(trace.sides):
        if at:
            yield ""
        note = side.direction if side.edges else f"nothing {side.direction}"
        plain = note == "downstream" and len(trace.sides) == 1
        yield click.style(title, bold=True) + ("" if plain else _dim(f"  ({note})"))
        yield from _Tree(trace, side).lines()


class _Tree:
    """Each dataset is opened once, where it is nearest to the start. A column's tree names it only there."""

    def __init__(self, trace: Trace, side: TraceSide) -> None:
        self._start = trace.start
        self._notes = column_notes(side.columns)
        self._branches: dict[str, dict[str, list[str]]] = {}
        self._home: dict[str, str | None] = {trace.start: None}
        self._opened: set[str] = set()
        self._deferred: deque[str] = deque()
        for source, transform, derived in side.edges:
            near, far = (source, derived) if side.direction == "downstream" else (derived, source)
            is_repeat = self._home.setdefault(far, near) not in (near, None)
            if trace.column is not None:
                self._notes.setdefault(far, ["its rows only"])
                if is_repeat:
                    continue
            transforms = self._branches.setdefault(near, {}).setdefault(far, [])
            if transform != derived:  # Code on a dataset has that dataset's name.
                transforms.append(transform or "from:")

    def lines(self) -> Iterator[str]:
        yield from self._below(self._start, "", 1)
        while self._deferred:
            name = self._deferred.popleft()
            yield f"\n{printable(name)}{_dim('  (continued)')}"
            yield from self._below(name, "", 1)

    def _below(self, parent: str, indent: str, level: int) -> Iterator[str]:
        branches = self._branches.get(parent, {})
        self._opened.add(parent)
        for at, (name, transforms) in enumerate(branches.items(), 1):
            fork, trunk = ("└── ", "    ") if at == len(branches) else ("├── ", "│   ")
            line = f"{indent}{fork}{printable(name)}"
            if transforms:
                line += _dim(f"  via {printable(', '.join(transforms))}")
            if self._home[name] != parent:
                yield line + self._pointer(name)
                continue
            if name in self._notes:
                line += "  " + click.style(f"[{printable('; '.join(self._notes[name]))}]", fg="cyan")
            if level == _DEEPEST and name in self._branches:
                self._deferred.append(name)
                yield line + _dim("  (continued below)")
            else:
                yield line
                yield from self._below(name, indent + trunk, level + 1)

    def _pointer(self, name: str) -> str:
        """Where the branches of a dataset that is met again can be found, if it has any."""
        if name == self._start:
            return _dim("  (loop)")
        if name not in self._branches:
            return ""
        return _dim("  (see above)" if name in self._opened else "  (see below)")


def _dim(text: str) -> str:
    return click.style(text, dim=True)


def mermaid_lines(trace: Trace) -> Iterator[str]:
    labels = _labels(trace)
    ids = {name: f"n{at}" for at, name in enumerate(labels)}
    yield "flowchart LR"
    for name, lines in labels.items():
        yield f'  {ids[name]}["{"<br>".join(map(_mermaid, lines))}"]'
    for source, transform, derived in trace.edges:
        arrow = f'-->|"{_mermaid(transform)}"|' if transform else "-->"
        yield f"  {ids[source]} {arrow} {ids[derived]}"
    yield "  style n0 stroke-width:3px"


def dot_lines(trace: Trace) -> Iterator[str]:
    yield "digraph lineage {"
    yield "  rankdir=LR;"
    yield "  node [shape=box, style=rounded];"
    for name, lines in _labels(trace).items():
        label = r"\n".join(map(_dot, lines))
        yield f'  "{_dot(name)}" [label="{label}"{", penwidth=2" if name == trace.start else ""}];'
    for source, transform, derived in trace.edges:
        yield f'  "{_dot(source)}" -> "{_dot(derived)}" [label="{_dot(transform or "")}"];'
    yield "}"


def _labels(trace: Trace) -> dict[str, list[str]]:
    """The lines in each dataset's box, the start's first."""
    notes = column_notes(trace.columns)
    labels = {trace.start: [trace.start] if trace.column is None else [trace.start, trace.column]}
    return labels | {each.name: [each.name, *notes.get(each.name, ())] for each in trace.datasets}


def _mermaid(text: str) -> str:
    return _MERMAID_SPECIAL.sub(lambda found: f"#{ord(found[0])};", printable(text))


def _dot(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def column_notes(columns: Iterable[tuple[str, str | None, str]]) -> dict[str, list[str]]:
    """For each dataset, its columns by how they are reached: `value: a, b`. `*` is those nobody knows."""
    grouped: dict[str, dict[str, list[str]]] = {}
    for dataset, column, via in columns:
        ways = grouped.setdefault(dataset, {"value": [], "rows": [], "unknown": []})
        ways[via].append("*" if column is None else column)
    return {
        dataset: [f"{via}: {', '.join(names)}" for via, names in ways.items() if names]
        for dataset, ways in grouped.items()
    }

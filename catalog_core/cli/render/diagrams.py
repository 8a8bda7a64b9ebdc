"""Lineage in Mermaid and in Graphviz's DOT. Names stay text in both, whatever they hold."""

import re
from collections.abc import Iterator

from catalog_core.cli.render.reach import column_notes
from catalog_core.cli.render.terminal import printable
from catalog_core.lineage.trace import Trace

# Mermaid reads HTML, Markdown, icons (`fa:`) and formulas in labels. An underscore within a word is safe.
_MERMAID_SPECIAL = re.compile(r"[^\w .,/@-]|(?<![^\W_])_|_(?![^\W_])")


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

"""Where each value of a YAML text stands, so that an edit can leave every other character alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import yaml


@dataclass(slots=True)
class Node:
    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int
    """Just past its last character."""
    text: str = ""
    """A scalar's value, or the anchor that an alias names."""
    anchor: str | None = None
    flow: bool = False
    children: list["Node"] = field(default_factory=list)

    @property
    def entries(self) -> list["Entry"]:
        pairs = self.children if self.kind == "mapping" else []
        return list(map(Entry, pairs[::2], pairs[1::2]))

    def entry(self, name: str) -> "Entry | None":
        return next((each for each in self.entries if each.name == name), None)

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.children


class Entry(NamedTuple):
    key: Node
    value: Node

    @property
    def name(self) -> str:
        return self.key.text


def outline(text: str) -> Node:
    """The document's top value; an empty scalar at the end if there is none. It may raise `YAMLError`."""
    stack = [Node("list", 0, 0)]
    event: Any
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.NodeEvent):
            stack[-1].children.append(node := _node(event))
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append(node)
        elif isinstance(event, yaml.CollectionEndEvent):
            node = stack.pop()
            # The parser ends a block where the next one starts, past any comments between them.
            node.end = event.end_mark.index if node.flow and event.end_mark else node.children[-1].end
    return stack[0].children[0] if stack[0].children else Node("scalar", len(text), len(text))


def _node(event: Any) -> Node:
    span = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return Node("alias", *span, text=event.anchor or "")
    if isinstance(event, yaml.ScalarEvent):
        return Node("scalar", *span, text=event.value, anchor=event.anchor)
    kind: Any = "mapping" if isinstance(event, yaml.MappingStartEvent) else "list"
    return Node(kind, *span, anchor=event.anchor, flow=bool(event.flow_style))

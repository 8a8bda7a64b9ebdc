"""Editing YAML as text, so that comments and layout stay as they are."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import yaml

_REST_OF_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_BLANK_LINES = re.compile(r"(?:[ \t]*(?:\r\n?|\n))*")
_TO_COMMA = re.compile(r"(?:\s|#[^\r\n]*[\r\n])*,")

Value = str | float | None | Sequence["Value"] | Mapping[str, "Value"]
_PLAIN = re.compile(r"(?:[^\W\d]|/|\.\./)[\w./@-]*")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\t": "\\t", "\n": "\\n"}
_WIDTH = 100
_KEYWORDS = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null"})


@dataclass(slots=True)
class YamlNode:
    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int
    """Just past its last character."""
    text: str = ""
    """A scalar's value, or the anchor that an alias names."""
    anchor: str | None = None
    flow: bool = False
    children: list[YamlNode] = field(default_factory=list)

    @property
    def entries(self) -> list[YamlEntry]:
        pairs = self.children if self.kind == "mapping" else []
        return list(map(YamlEntry, pairs[::2], pairs[1::2]))

    def entry(self, name: str) -> YamlEntry | None:
        return next((each for each in self.entries if each.name == name), None)

    def walk(self) -> Iterator[YamlNode]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.children


class YamlEntry(NamedTuple):
    key: YamlNode
    value: YamlNode

    @property
    def name(self) -> str:
        return self.key.text


def outline(text: str) -> YamlNode:
    """The document's top value; an empty scalar at the end if there is none. It may raise `YAMLError`."""
    stack = [YamlNode("list", 0, 0)]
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
    return stack[0].children[0] if stack[0].children else YamlNode("scalar", len(text), len(text))


def _node(event: Any) -> YamlNode:
    span = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return YamlNode("alias", *span, text=event.anchor or "")
    if isinstance(event, yaml.ScalarEvent):
        return YamlNode("scalar", *span, text=event.value, anchor=event.anchor)
    kind: Any = "mapping" if isinstance(event, yaml.MappingStartEvent) else "list"
    return YamlNode(kind, *span, anchor=event.anchor, flow=bool(event.flow_style))


class Splice(NamedTuple):
    start: int
    end: int
    new: str = ""


def spliced(text: str, splices: Iterable[Splice]) -> str:
    pieces, done = [], 0
    for start, end, new in sorted(splices, key=lambda each: each[:2]):
        pieces += [text[done:start], new]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def newline_of(text: str) -> str:
    found = re.search(r"\r\n?|\n", text)
    return found[0] if found else "\n"


def lines_of(text: str, entry: YamlEntry) -> tuple[int, int]:
    """The span of a block entry's lines, with the comments that are indented beneath it."""
    start = _line_start(text, entry.key.start)
    last = max(entry.value.end, entry.key.end)
    while text[last - 1].isspace():  # A block of text takes in the blank lines after it.
        last -= 1
    deeper = re.compile(rf"(?:\s*?^ {{{len(indent_of(text, entry.key)) + 1},}}#.*\n?)*", re.MULTILINE)
    return start, _past(deeper, text, _past(_REST_OF_LINE, text, last))


def dropping(text: str, mapping: YamlNode, entries: list[YamlEntry]) -> list[Splice]:
    """Comments above an entry stay, since they may speak of its neighbours too."""
    if mapping.flow:
        return _dropping_inline(text, mapping, entries)
    splices = []
    for entry in entries:
        start, end = lines_of(text, entry)
        above = _line_start(text, start - len(newline_of(text))) if start else 0
        after = _past(_BLANK_LINES, text, end)
        if not text[above:start].strip():
            start, end = (above if after == len(text) else start), after
        splices.append(Splice(start, end))
    if entries and len(entries) == len(mapping.entries) and not indent_of(text, entries[0].key):
        end = _end_of_document(text, mapping)  # `...` cannot end a document that never began.
        splices.append(Splice(end, _past(_REST_OF_LINE, text, end)))
    return splices


def adding(text: str, parent: YamlNode, new: Mapping[str, Value], *, under: YamlEntry | None) -> str:
    """The text with entries at the end of a mapping, or in place of an empty value.

    `under` is the entry whose value that is, or None at the top.
    """
    if not new:
        return text
    if parent.flow and parent.entries:
        at = max(parent.entries[-1].value.end, parent.entries[-1].key.end)
        return spliced(text, [Splice(at, at, f", {inline(new)[1:-1]}")])
    newline, entries = newline_of(text), parent.entries
    step = _step(text, [*entries[-3:], *([under] if under else [])])
    indent = (
        indent_of(text, entries[0].key) if entries else indent_of(text, under.key) + step if under else ""
    )
    blocks = [
        "".join(line + newline for line in block(name, value, indent, step, is_entry=True))
        for name, value in new.items()
    ]
    at = lines_of(text, under)[1] if under else _end_of_document(text, parent)
    gap = newline if _is_airy(text, entries) else ""
    lead = "" if at == 0 or text[at - 1] in "\r\n" else newline
    if text[:at].strip(" \r\n{}") and (entries or not under) and not text[:at].endswith(newline * 2):
        lead += gap
    empty = [] if entries else [Splice(len(text[: parent.start].rstrip(" ")), parent.end)]
    return spliced(text, [*empty, Splice(at, at, lead + gap.join(blocks))])


def _dropping_inline(text: str, mapping: YamlNode, entries: list[YamlEntry]) -> list[Splice]:
    splices = []
    for entry in entries:
        start = entry.key.start - (2 if text.endswith("? ", 0, entry.key.start) else 0)
        end = _past(_TO_COMMA, text, max(entry.value.end, entry.key.end))
        line, after = _line_start(text, start), _past(_REST_OF_LINE, text, end)
        alone = not text[line:start].strip() and not text[end:after].strip()
        splices.append(Splice(line, after) if alone else Splice(start, _past(re.compile(" *"), text, end)))
    gone = {entry.key.start for entry in entries}
    kept = [entry for entry in mapping.entries if entry.key.start not in gone]
    if kept and mapping.entries[-1].key.start in gone:  # JSON allows no comma after the last entry.
        comma = _past(_TO_COMMA, text, kept[-1].value.end)
        splices.append(Splice(comma - 1, comma))
    return splices


def _end_of_document(text: str, top: YamlNode) -> int:
    marker = re.compile(r"^\.\.\.(?=\s|\Z)", re.MULTILINE).search(text, top.end)
    return marker.start() if marker else len(text)


def _is_airy(text: str, entries: list[YamlEntry]) -> bool:
    """Whether blank lines stand between entries, as they do unless the last two show otherwise."""
    if len(entries) < 2:
        return True
    between = text[lines_of(text, entries[-2])[1] : _line_start(text, entries[-1].key.start)]
    return any(not line.strip() for line in between.splitlines())


def _step(text: str, entries: list[YamlEntry]) -> str:
    """One level of indent, as these entries have it."""
    for key, value in entries:
        if value.entries and not value.flow:
            return indent_of(text, value.entries[0].key)[len(indent_of(text, key)) :] or "  "
    return "  "


def indent_of(text: str, node: YamlNode) -> str:
    before = text[_line_start(text, node.start) : node.start]
    return " " * (len(before) - len(before.lstrip()))


def _line_start(text: str, at: int) -> int:
    feed = text.rfind("\n", 0, at) + 1
    return max(feed, text.rfind("\r", feed, at) + 1)


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def inline(value: Value) -> str:
    if isinstance(value, str):
        return value if _PLAIN.fullmatch(value) and value.lower() not in _KEYWORDS else _quoted(value)
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{inline(key)}: {inline(each)}' for key, each in value.items())}}}"
    return f"[{', '.join(map(inline, value))}]"


def block(key: str, value: Value, indent: str, step: str = "  ", *, is_entry: bool = False) -> Iterator[str]:
    """A key and its value as lines: one if that is short enough, but an entry has one for each key."""
    start, deeper = f"{indent}{inline(key)}:", indent + step
    is_long = is_entry or len(line := f"{start} {inline(value)}") > _WIDTH or "\\n" in line
    if isinstance(value, Mapping) and value and (is_long or key in ("columns", "checks", "tests")):
        yield start
        yield from (line for name, each in value.items() for line in block(name, each, deeper, step))
    elif isinstance(value, list) and value and is_long:
        yield from (start, *(f"{deeper}- {inline(each)}" for each in value))
    elif isinstance(value, str) and "\n" in value == value.strip() and value.replace("\n", "").isprintable():
        yield from (f"{start} |-", *(each and deeper + each for each in value.split("\n")))
    else:
        yield f"{start} {inline(value)}"


def _quoted(text: str) -> str:
    escaped = (_ESCAPES.get(each) or (each if each.isprintable() else f"\\U{ord(each):08x}") for each in text)
    return '"' + "".join(escaped) + '"'

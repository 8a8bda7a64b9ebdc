"""Adding and dropping entries of a YAML mapping, in its own layout."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from catalog_core.edit.outline import Entry, Node
from catalog_core.edit.spelling import Value, block, inline

_REST_OF_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_BLANK_LINES = re.compile(r"(?:[ \t]*(?:\r\n?|\n))*")
_TO_COMMA = re.compile(r"(?:\s|#[^\r\n]*[\r\n])*,")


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


def lines_of(text: str, entry: Entry) -> tuple[int, int]:
    """The span of a block entry's lines, with the comments that are indented beneath it."""
    start = _line_start(text, entry.key.start)
    last = max(entry.value.end, entry.key.end)
    while text[last - 1].isspace():  # A block of text takes in the blank lines after it.
        last -= 1
    deeper = re.compile(rf"(?:\s*?^ {{{len(indent_of(text, entry.key)) + 1},}}#.*\n?)*", re.MULTILINE)
    return start, _past(deeper, text, _past(_REST_OF_LINE, text, last))


def dropping(text: str, mapping: Node, entries: list[Entry]) -> list[Splice]:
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


def adding(text: str, parent: Node, new: Mapping[str, Value], *, under: Entry | None, mark: str = "") -> str:
    """The text with entries at the end of a mapping, or in place of an empty value.

    `under` is the entry whose value that is, or None at the top. `mark` is a comment for each.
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
        "".join(f"{indent}{line}{newline}" for line in block(name, value, step, mark and f"  {mark}"))
        for name, value in new.items()
    ]
    at = lines_of(text, under)[1] if under else _end_of_document(text, parent)
    gap = newline if _is_airy(text, entries) else ""
    lead = "" if at == 0 or text[at - 1] in "\r\n" else newline
    if text[:at].strip(" \r\n{}") and (entries or not under) and not text[:at].endswith(newline * 2):
        lead += gap
    empty = [] if entries else [Splice(len(text[: parent.start].rstrip(" ")), parent.end)]
    return spliced(text, [*empty, Splice(at, at, lead + gap.join(blocks))])


def _dropping_inline(text: str, mapping: Node, entries: list[Entry]) -> list[Splice]:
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


def _end_of_document(text: str, top: Node) -> int:
    marker = re.compile(r"^\.\.\.(?=\s|\Z)", re.MULTILINE).search(text, top.end)
    return marker.start() if marker else len(text)


def _is_airy(text: str, entries: list[Entry]) -> bool:
    """Whether blank lines stand between entries, as they do unless the last two show otherwise."""
    if len(entries) < 2:
        return True
    between = text[lines_of(text, entries[-2])[1] : _line_start(text, entries[-1].key.start)]
    return any(not line.strip() for line in between.splitlines())


def _step(text: str, entries: list[Entry]) -> str:
    """One level of indent, as these entries have it."""
    for key, value in entries:
        if value.entries and not value.flow:
            return indent_of(text, value.entries[0].key)[len(indent_of(text, key)) :] or "  "
    return "  "


def indent_of(text: str, node: Node) -> str:
    before = text[_line_start(text, node.start) : node.start]
    return " " * (len(before) - len(before.lstrip()))


def _line_start(text: str, at: int) -> int:
    feed = text.rfind("\n", 0, at) + 1
    return max(feed, text.rfind("\r", feed, at) + 1)


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at

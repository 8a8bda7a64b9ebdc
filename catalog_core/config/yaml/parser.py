"""Parsing a YAML file into nodes, with errors in terms of what was typed."""

from __future__ import annotations

import io
import re
from contextlib import suppress
from typing import Any

import yaml

from catalog_core.config.yaml import limits
from catalog_core.config.yaml.nodes import BOOLEANS, NULLS, Map, Mark, Plain, Seq, is_null, place_of
from catalog_core.model.findings import CatalogError, Finding, Place, error
from catalog_core.model.rules import Rule

_WORDS = frozenset({*BOOLEANS, *NULLS})
_NUMBER_STARTS = frozenset("0123456789+-.")
_STANDARD = "tag:yaml.org,2002:"
_TYPED_TAGS = {_STANDARD + name for name in ("int", "float", "bool", "null")}
_OTHER_TAGS = {"!", *(_STANDARD + name for name in ("str", "map", "seq", "timestamp"))}
_BLOCK_START = re.compile(r".*\n(?:[ \t]*\r?\n)*( *)")
_LONE_COMMA = re.compile(r"\s*,\s*[,}]")

_LINE_END = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
# What the offending line looks like, what is wrong, and how to fix it. The first that fits is taken.
_CAUSES = [
    (r"^(<{7}|={7}|>{7})", "the file holds merge-conflict markers", "keep one side and delete the markers"),
    (r"^```", "this is a Markdown fence, not YAML", "delete the line"),
    (r"^ *\t", "a tab is used to indent", "indent with spaces"),
    (r"^ *[\xa0\u2000-\u200b\u3000]", "a special space is used to indent", "indent with ordinary spaces"),
    (
        r"\{%|\{#|(^\s*|:\s+)\{\{",
        "Jinja is not supported",
        'a factory such as "{name}_csv" stands for many entries',
    ),
    (
        r'"[^"]*\\[^"]*"',
        "in double quotes a backslash starts an escape",
        "write paths with forward slashes, or use single quotes",
    ),
    (r"(^\s*|[:,\[-]\s+|\[)\*", "text that starts with `*` needs quotes", 'write it as "*.csv"'),
    (r"(^\s*|:\s+)\{[\w:]+\}", "text that starts with `{` needs quotes", 'write it as "{name}.csv"'),
    (
        r"[{\[][^'\"]*[^\s'\"\[]\{",
        "inside {...} or [...], text that holds `{` needs quotes",
        'write it as "data/{month}.csv"',
    ),
    (r":\s+[@`%,]", "text that starts with this character needs quotes", None),
    (r"^[^{\[]*:\s+[^'\"{\[\s].*:(\s|$)", "text that holds `: ` needs quotes", None),
]
_NO_SPACE = re.compile(r"\s*[\w.-]+:[^ \t/]")


def parse_file(file: str, content: bytes) -> tuple[Map, list[Finding], int]:
    """A file's top-level keys, its errors and its size in nodes. Raises if it leaves nothing to go on."""
    if len(content) > limits.MOST_BYTES:
        raise limits.too_large(Place(file))
    if _has_too_many_nodes(content):
        raise limits.too_many(Place(file))
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as failure:
        raise not_utf8(file, failure) from None
    value, findings, nodes = parse_text(file, text)
    if is_null(value):
        return Map.of(), findings, nodes
    if not isinstance(value, Map):
        message = "the top level must be names, each followed by a colon"
        raise error("invalid-yaml", message, place=Place(file, 1, 1))
    return value, findings, nodes


def parse_text(file: str, text: str) -> tuple[Any, list[Finding], int]:
    parser = _Parser(file, text)
    try:
        return parser.document(), parser.findings, parser.nodes
    except yaml.YAMLError as failure:
        raise CatalogError(*parser.findings, explained(file, text, failure)) from None


def _has_too_many_nodes(content: bytes) -> bool:
    """Counted without building them, which would take all the memory. Lists and mappings count twice."""
    if len(content) <= limits.MOST_NODES or not _is_shallow(content):
        return False
    with suppress(yaml.YAMLError):
        loader: Any = yaml.CBaseLoader(content)
        return bool(loader.raw_parse() > limits.MOST_NODES)
    return False


def _is_shallow(content: bytes) -> bool:
    """Counting cannot be stopped, and its time grows with the square of the brackets that are open."""
    brackets = content.translate(bytes.maketrans(b"{}", b"[]"), bytes(set(range(256)) - set(b"[]{}")))
    for _ in range(limits.MOST_LEVELS):
        if b"[" * limits.MOST_LEVELS in brackets:
            return False
        brackets = brackets.replace(b"[]", b"")
    return len(brackets) < 10 * limits.MOST_LEVELS


class _Stream(io.StringIO):
    """The parser copies the stream's name into each mark."""

    name = ""


class _Parser:
    def __init__(self, file: str, text: str) -> None:
        stream = _Stream(text)
        stream.name = file
        self.findings: list[Finding] = []
        self._text = text
        self._next: Any = yaml.CBaseLoader(stream).get_event
        self._anchors: dict[str, Any] = {}
        self._ruler = limits.Ruler()
        self.nodes = 0

    def document(self) -> Any:
        value = None
        self._next()
        while type(start := self._next()) is yaml.DocumentStartEvent:
            found = self._value(self._next(), 0)
            self._next()
            if is_null(value):
                value = found
            elif not is_null(found):
                self._report("invalid-yaml", "a second document starts here", start, "remove the `---`")
        return value

    def _value(self, event: Any, level: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event, level)
        if kind is yaml.ScalarEvent:
            value = event.value
            if not event.style and (value in _WORDS or value[0] in _NUMBER_STARTS):
                value = Plain(value)
        elif level >= limits.MOST_LEVELS:
            raise limits.too_deep(place_of(event.start_mark))
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(level + 1, event.flow_style)
        else:
            value = self._sequence(level + 1)
        if event.tag:
            value = self._tagged(event, value)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _sequence(self, level: int) -> Seq:
        made = Seq()
        made.marks = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            made.append(self._value(event, level))
            made.marks.append(event.start_mark)
            self._count(1, event)
        return made

    def _mapping(self, level: int, flow: bool) -> Map:
        made = Map()
        marks = made.marks = {}
        merged: list[Map] = []
        while type(key_event := self._next()) is not yaml.MappingEndEvent:
            key = self._value(key_event, level)
            value = self._value(event := self._next(), level)
            if not isinstance(key, str):
                hint = "put quotes around text that starts with `{` or `[`"
                self._report("invalid-yaml", "a key must be text", key_event, hint)
            elif key == "<<":
                merged += self._merged(value, event)
            elif key in made:
                message = f"'{key}' is written twice; the first is on line {marks[key][0].line + 1}"
                self._report("duplicate-key", message, key_event)
            elif not (flow and value == "" and self._cut_by_comma(made, key_event, event)):
                made[key] = value
                marks[key] = (
                    key_event.start_mark,
                    self._text_start(event) if key == "sql" else event.start_mark,
                )
            self._count(2, event)
        return Map.of(*merged, made) if merged else made

    def _merged(self, value: Any, event: Any) -> list[Map]:
        """In rising precedence: in a list the first wins."""
        sources = value[::-1] if isinstance(value, Seq) else [value]
        if not all(isinstance(source, Map) for source in sources):
            self._report("invalid-yaml", "`<<` takes an alias of a mapping, such as `*defaults`", event)
        return [source for source in sources if isinstance(source, Map)]

    def _cut_by_comma(self, made: Map, key_event: Any, event: Any) -> bool:
        """Inside `{...}` a comma ends a value, and what follows passes for a key with no value."""
        if getattr(event, "style", None) or not hasattr(key_event, "value"):
            return False
        if ":" in self._text[key_event.end_mark.index : event.start_mark.index]:
            cut = key_event.value if _LONE_COMMA.match(self._text, event.start_mark.index) else None
        else:
            cut = next((key for key in reversed(made) if made[key] != ""), None)
        if cut is not None:
            message = f"inside {{...}} a comma ends the value of '{cut}'"
            self._report("invalid-yaml", message, key_event, "put quotes around a value that holds a comma")
        return cut is not None

    def _text_start(self, event: Any) -> Mark:
        """Where a query's first character stands, past any quote or `|`."""
        mark, style = event.start_mark, getattr(event, "style", None)
        line, column = mark.line, mark.column + bool(style)
        if style in ("|", ">") and (found := _BLOCK_START.match(self._text, mark.index)):
            line, column = line + 1, len(found[1])
        return yaml.Mark(mark.name, mark.index, line, column, None, 0)

    def _alias(self, event: Any, level: int) -> Any:
        # The name is not quoted, because it may be a password that starts with a star.
        if event.anchor not in self._anchors:
            message = "this alias names no anchor that is complete earlier in this file"
            hint = (
                "put quotes around text that starts with `*`; `${_name}` reaches a template in another file"
            )
            raise error("invalid-yaml", message, place=place_of(event.start_mark), hint=hint)
        nodes, levels = self._ruler.measure(self._anchors[event.anchor])
        if level + levels > limits.MOST_LEVELS:
            raise limits.too_deep(place_of(event.start_mark))
        self._count(nodes - 1, event)
        return self._anchors[event.anchor]

    def _tagged(self, event: Any, value: Any) -> Any:
        if event.tag not in _TYPED_TAGS and event.tag not in _OTHER_TAGS:
            hint = "remove it, or put quotes around text that starts with `!`"
            self._report("invalid-yaml", "a YAML tag is not allowed, and is never run", event, hint)
        if isinstance(value, str):
            return Plain(value) if event.tag in _TYPED_TAGS else str(value)
        return value

    def _count(self, nodes: int, event: Any) -> None:
        self.nodes += nodes
        if self.nodes > limits.MOST_NODES:
            raise limits.too_many(place_of(event.start_mark))

    def _report(self, rule: Rule, message: str, event: Any, hint: str | None = None) -> None:
        self.findings.append(Finding(rule, message, place=place_of(event.start_mark), hint=hint))


def not_utf8(file: str, failure: UnicodeDecodeError) -> CatalogError:
    place = Place(file, failure.object.count(b"\n", 0, failure.start) + 1)
    return error("invalid-yaml", "the file is not UTF-8", place=place, hint="save it with the encoding UTF-8")


def explained(file: str, text: str, failure: yaml.YAMLError) -> Finding:
    if isinstance(failure, yaml.reader.ReaderError):
        place = Place(file, text.encode().count(b"\n", 0, failure.position) + 1)
        hint = "delete it, or save the file with the encoding UTF-8"
        return Finding("invalid-yaml", "the file holds a control character", place=place, hint=hint)
    assert isinstance(failure, yaml.MarkedYAMLError) and failure.problem_mark is not None
    if "nesting depth" in str(failure.problem):
        return limits.too_deep(Place(file, failure.problem_mark.line + 1)).findings[0]
    lines = _LINE_END.split(text)
    mark, start = failure.problem_mark, failure.context_mark
    # The parser may notice only further on that a key or a quote was never finished.
    if start and ("simple key" in str(failure.context) or "end of stream" in str(failure.problem)):
        mark = start
    place = Place(file, min(mark.line + 1, len(lines)), mark.column + 1)
    line = lines[min(mark.line, len(lines) - 1)][:300]
    for looks, cause, fix in _CAUSES:
        if re.search(looks, line):
            return Finding("invalid-yaml", cause, place=place, hint=fix)
    # Without the space it is one word, which the parser joins to the next line before it objects.
    for number in range(max(mark.line - 1, 0), min(mark.line + 1, len(lines))):
        if found := _NO_SPACE.match(lines[number]):
            place = Place(file, number + 1, found.end())
            return Finding("invalid-yaml", "an ordinary space must follow the colon", place=place)
    context = f" {failure.context} that starts on line {start.line + 1}" if start else ""
    hint = "check the indentation, colons, quotes and brackets here and on the line above"
    return Finding("invalid-yaml", f"not valid YAML: {failure.problem}{context}", place=place, hint=hint)

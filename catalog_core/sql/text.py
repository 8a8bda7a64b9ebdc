"""SQL text that is put together from several files, and still knows where each of its parts was written."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from catalog_core.model.findings import Place
from catalog_core.model.project import Span

_TOKEN = re.compile(
    r"""(?P<gap>\s+|--[^\r\n]*)
      | (?P<comment>/\*)
      | [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*"
      | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
      | \w[\w$]* | .""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def tokens(sql: str) -> Iterator[Token]:
    """Words, quoted texts and single marks, without comments. No parser is involved."""
    position = 0
    while found := _TOKEN.match(sql, position):
        position = _comment_end(sql, position) if found["comment"] else found.end()
        if not (found["gap"] or found["comment"]):
            yield Token(found[0], found.start())


def parameters(sql: str) -> Iterator[tuple[str, Token]]:
    """Each `$name`, with the token that spells the name."""
    return ((word.text.strip('"'), word) for sign, word in pairwise(tokens(sql)) if sign.text == "$")


def _comment_end(sql: str, start: int) -> int:
    """Block comments nest."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(sql)


class SqlText(NamedTuple):
    sql: str
    spans: tuple[Span, ...] = ()

    @classmethod
    def at(cls, sql: str, start: Place | None) -> SqlText:
        """Every line of it is indented like the first, as in a block of YAML."""
        if start is None or start.line is None:
            return cls(sql)
        return cls(sql, (Span(0, start.file, start.line, start.col or 1, start.col or 1),))

    @classmethod
    def join(cls, parts: Iterable[SqlText | str]) -> SqlText:
        """Plain text counts as written where the part before it ends."""
        pieces, spans, length = [], list[Span](), 0
        for part in (SqlText(each) if isinstance(each, str) else each for each in parts):
            spans += (each._replace(offset=each.offset + length) for each in part.spans)
            pieces.append(part.sql)
            length += len(part.sql)
        return cls("".join(pieces), tuple(spans))

    def cut(self, start: int, end: int | None = None) -> SqlText:
        end = len(self.sql) if end is None else end
        first = self._span_at(start)
        later = (
            each._replace(offset=each.offset - start) for each in self.spans if start < each.offset < end
        )
        return SqlText(self.sql[start:end], (*([first._replace(offset=0)] if first else []), *later))

    def replacing(self, edits: Iterable[tuple[int, int, SqlText | str]]) -> SqlText:
        """Each edit has a start, an end and the new text. They may not overlap."""
        parts, position = list[SqlText | str](), 0
        for start, end, new in sorted(edits, key=lambda each: each[0]):
            parts += [self.cut(position, start), new]
            position = end
        return SqlText.join([*parts, self.cut(position)])

    def without_semicolon(self) -> SqlText:
        return self.replacing((each.start, each.end, " ") for each in tokens(self.sql) if each.text == ";")

    def place(self, offset: int) -> Place | None:
        span = self._span_at(offset)
        return span and Place(span.file, span.line, span.col)

    def place_at(self, line: int, col: int) -> Place | None:
        return self.place(sum(len(each) + 1 for each in self.sql.split("\n")[: line - 1]) + col - 1)

    def _span_at(self, offset: int) -> Span | None:
        """One that starts right there."""
        if not self.spans:
            return None
        span = self.spans[max(0, bisect_right(self.spans, offset, key=lambda each: each.offset) - 1)]
        passed = self.sql[span.offset : offset]
        lines, rest = passed.count("\n"), len(passed) - passed.rfind("\n") - 1
        return Span(
            offset, span.file, span.line + lines, (span.indent if lines else span.col) + rest, span.indent
        )

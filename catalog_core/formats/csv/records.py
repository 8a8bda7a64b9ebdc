"""Splitting CSV into records in Python. It knows every rule, and the quicker parsers must agree with it."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from catalog_core.formats import limits
from catalog_core.formats.csv import stray_quotes
from catalog_core.formats.rows import Row

WHITESPACE = r"\s+"
"""pandas' way to say that runs of spaces separate the fields."""
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_CANNOT_END = re.compile(r"[\r\n]|\\\Z")
# A possessive group needs no memory, but Python before 3.11.5 gets it wrong.
_REPEAT = "(?:{})*+" if sys.version_info >= (3, 11, 5) else "(?>(?:{})*)"

_NEVER = r"\A(?!)"


@dataclass(frozen=True)
class Dialect:
    sep: str = ","
    quote: str = '"'
    """Empty if quotes are text."""
    escape: str | None = None
    comment: str | None = None
    spaced: bool = False
    """A space follows each separator, and is not part of the value."""
    doubts_quotes: bool = False
    """Quotes around what look like whole rows are an error."""

    def layout(self, first_line: int, width: int, ending: str) -> list[str]:
        """The `Source.layout` of a file whose rows are regular, and all have this line end."""
        is_plain = self.quote == '"' and not (self.escape or self.comment or self.spaced)
        is_usual = is_plain and self.sep in ",;|\t" and first_line == 2 and width > 1
        return ["csv", self.sep, ending] if is_usual and ending else []

    def swallows_rows(self, cells: list[str], width: int) -> bool:
        return self.doubts_quotes and stray_quotes.swallows_rows(cells, width, self.sep, spaced=self.spaced)


@dataclass
class OpenQuote(Exception):
    """The text ends inside a quote. More text may close it."""

    line: int
    record_line: int
    record_start: int


@dataclass
class StrayQuote(Exception):
    """A quote met another that cannot be its end: on a later line, or after a backslash."""

    line: int


def records(text: str, dialect: Dialect, line: int = 1) -> Iterator[Row]:
    """Every record, blank ones too. One that has too many fields is cut just past the limit."""
    special = _special(dialect)
    position = 0
    while position < len(text):
        found = _LINE.match(text, position)
        assert found
        if special.search(found[1]):
            cells, end = _careful_record(text, position, dialect, line)
            height = count_lines(text[position:end])
            yield Row(line, cells, text[position] == dialect.quote, height)
            line += height
            position = end
        else:
            cells = found[1].split(dialect.sep, limits.COLUMNS)
            yield Row(line, [cell.lstrip(" ") for cell in cells] if dialect.spaced else cells)
            line += 1
            position = found.end()


def count_lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _careful_record(text: str, start: int, dialect: Dialect, line: int) -> tuple[list[str], int]:
    """The cells of the record at `start`, and where the next one begins."""
    field = _field(dialect)
    cells: list[str] = []
    position = start
    while len(cells) <= limits.COLUMNS:
        found = field.match(text, position)
        assert found
        quoted, bare = found["quoted"], found["bare"]
        unclosed = quoted is None and bool(bare) and bare[0] == dialect.quote
        has_tail = quoted is not None and bool(bare.strip())
        if unclosed or (has_tail and _CANNOT_END.search(quoted)):
            here = line + count_lines(text[start:position])
            raise OpenQuote(here, line, start) if unclosed else StrayQuote(here)
        if has_tail:  # "Hi" she said: the quotes were part of the text.
            cells.append(text[found.start("quoted") - 1 : found.end("bare")])
        else:
            cells.append(_unescaped(quoted, bare, dialect))
        position = found.end()
        if found["sep"] is None:
            break
    rest = _LINE.match(text, position)
    assert rest
    return cells, rest.end()


def _unescaped(quoted: str | None, bare: str, dialect: Dialect) -> str:
    if dialect.escape is None:
        return bare if quoted is None else quoted.replace(dialect.quote * 2, dialect.quote)
    escape, quote = re.escape(dialect.escape), re.escape(dialect.quote)
    if quoted is None:
        return re.sub(f"(?s){escape}(.)", r"\1", bare)
    return re.sub(f"(?s){escape}(.)|{quote}({quote})", r"\1\2", quoted)


@cache
def _special(dialect: Dialect) -> re.Pattern[str]:
    """Matches in a line that a plain split would get wrong."""
    marks = "".join(filter(None, [dialect.quote, dialect.escape, dialect.comment]))
    return re.compile("" if dialect.sep == WHITESPACE else f"[{re.escape(marks)}]" if marks else _NEVER)


@cache
def _field(dialect: Dialect) -> re.Pattern[str]:
    quote, escape, comment = (
        re.escape(each or "") for each in (dialect.quote, dialect.escape, dialect.comment)
    )
    escaped = f"|{escape}." if escape else ""
    lead, sep = " *" if dialect.spaced else "", re.escape(dialect.sep)
    stops, more = re.escape(dialect.sep[0]), f"|(?!{sep}){re.escape(dialect.sep[0])}"
    if dialect.sep == WHITESPACE:
        lead, sep, stops, more = r"[ \t]*", r"[ \t]+(?![ \t\r\n])", r" \t", ""
    inside = _REPEAT.format(f"[^{quote}{escape}]+|{quote}{quote}{escaped}") if quote else _NEVER
    bare = _REPEAT.format(rf"[^{stops}{escape}{comment}\r\n]+{escaped}{more}")
    return re.compile(f"(?s){lead}(?:{quote}(?P<quoted>{inside}){quote})?(?P<bare>{bare})(?P<sep>{sep})?")

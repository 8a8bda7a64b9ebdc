"""DuckDB gives no syntax tree for a PIVOT that takes its columns from the data, so a list is put in."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MARKER = "values_from_the_data"
"""The function that stands in such a list. Its argument is the subquery that gave the values, if any."""

_WORD = re.compile(rb"\w+|.", re.DOTALL)
_OPENING, _CLOSING = (b"(", b"[", b"{"), (b")", b"]", b"}")
_AFTER_COLUMNS = (b"using", b"group", b"order", b"limit", b"offset", b";")
_SET_OPERATIONS = (b"union", b"except", b"intersect")
_QUERY_STARTS = (b"select", b"from", b"with", b"values", b"(")


class _Token(NamedTuple):
    word: bytes
    offset: int
    inner: "list[_Token]"
    """What stands between this bracket and its partner, which is the last of them."""


def insertions(query: str) -> list[tuple[int, bytes]]:
    """What to insert at which byte, in order, for every PIVOT to have a list of values."""
    return sorted(_within(_tokens(query)))


def _tokens(query: str) -> list[_Token]:
    import duckdb

    text = query.encode()
    levels: list[list[_Token]] = [[]]
    for offset, kind in duckdb.tokenize(query):
        if kind != duckdb.token_type.comment and (word := _WORD.match(text, offset)):
            levels[-1].append(token := _Token(word[0].lower(), offset, []))
            if token.word in _OPENING:
                levels.append(token.inner)
            elif token.word in _CLOSING and len(levels) > 1:
                levels.pop()
    return [*levels[0], _Token(b";", len(text), [])]


def _within(tokens: list[_Token]) -> Iterator[tuple[int, bytes]]:
    for at, token in enumerate(tokens):
        yield from _within(token.inner)
        if token.word in (b"pivot", b"pivot_wider"):
            for column, end in _pivot_columns(tokens[at + 1 :]):
                yield from _listed(column, end)


def _pivot_columns(tokens: list[_Token]) -> Iterator[tuple[list[_Token], int]]:
    """Each expression after ON, and the byte at which it ends."""
    words = [token.word for token in tokens]
    stop = next((at for at, word in enumerate(words) if word in _SET_OPERATIONS), len(words) - 1)
    ons = [at for at, word in enumerate(words[:stop]) if word == b"on"]  # Earlier ones belong to joins.
    if not ons or (tokens[0].inner and any(each.word == b"for" for each in tokens[0].inner)):
        return
    start = ons[-1] + 1
    for at in range(start, stop + 1):
        last = at == stop or words[at] in _AFTER_COLUMNS
        if (last or words[at] == b",") and at > start:
            yield tokens[start:at], tokens[at].offset
            start = at + 1
        if last:
            return


def _listed(column: list[_Token], end: int) -> Iterator[tuple[int, bytes]]:
    if len(column) < 3 or column[-2].word != b"in":
        yield column[0].offset, b"("
        yield end, f"\n) IN ({MARKER}()) ".encode()  # The new line ends a comment.
    elif (values := column[-1].inner) and _is_query(values):
        yield values[0].offset, f"{MARKER}((".encode()
        yield values[-1].offset, b"))"


def _is_query(tokens: list[_Token]) -> bool:
    first = tokens[0]
    return first.word in _QUERY_STARTS and (not first.inner or _is_query(first.inner))

"""A query's syntax tree, from DuckDB's own parser in an instance that holds no data."""

from __future__ import annotations

import json
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.model.rules import Rule
from catalog_core.util.threads import CORES, started

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


Node = dict[str, Any]
"""As `json_serialize_sql` gives it. Keys whose value is null or empty are left out."""
_LEAVES = ("COLUMN_REF", "CONSTANT")
_NOWHERE = 2**64 - 1
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_BATCH, _MOST_KEPT = 200, 20_000
_json: dict[str, str] = {}
"""A cold run reads each query for its tables and again for its columns. Text is cheap to keep."""

MARKER = "values_from_the_data"
"""The function that stands in such a list. Its argument is the subquery that gave the values, if any."""
_WORD = re.compile(rb"\w+|.", re.DOTALL)
_OPENING, _CLOSING = (b"(", b"[", b"{"), (b")", b"]", b"}")
_AFTER_COLUMNS = (b"using", b"group", b"order", b"limit", b"offset", b";")
_SET_OPERATIONS = (b"union", b"except", b"intersect")
_QUERY_STARTS = (b"select", b"from", b"with", b"values", b"(")

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "threads": 1,
    "memory_limit": "256MB",
    "max_execution_time": 10_000,
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
_SETUP = """
    pragma disable_optimizer;
    prepare syntax_of as
        select json_serialize_sql(unnest($1::varchar[]), skip_null := true, skip_empty := true);
    set global TimeZone = 'UTC';
    set enable_external_access = false;
    set lock_configuration = true
"""
# DuckDB allows 1,000 levels of nesting, and each takes several frames to read.
_FRAMES = 20_000
_lock = threading.RLock()


class SqlError(Exception):
    """A query that cannot be used. The line and column count from 1, within the query."""

    def __init__(
        self, rule: Rule, message: str, line: int = 1, col: int = 1, hint: str | None = None
    ) -> None:
        super().__init__(rule, message, line, col, hint)
        self.rule, self.message, self.line, self.col, self.hint = rule, message, line, col, hint

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Syntax:
    query: str
    root: Node
    parameters: frozenset[str] = frozenset()
    inserted: tuple[tuple[int, bytes], ...] = ()
    """What the parser was given beyond the query, for dynamic pivots."""

    def before(self, node: Node) -> str:
        """The query up to where a node starts."""
        offset = node.get("query_location", _NOWHERE)
        if offset == _NOWHERE:
            return ""
        for at, text in self.inserted:
            if at < offset:
                offset = max(at, offset - len(text))
        return self.query.encode()[:offset].decode(errors="ignore")

    def position(self, node: Node) -> tuple[int, int]:
        return position_after(self.before(node))


def position_after(text: str) -> tuple[int, int]:
    return text.count("\n") + 1, len(text) - text.rfind("\n")


@lru_cache(maxsize=16)
def parse(query: str) -> Syntax:
    """The tree of one query. It is shared, so never change it."""
    if bad := _NOT_TEXT.search(query):
        place = position_after(query[: bad.start()])
        raise SqlError("sql-syntax", f"the SQL holds the character {bad[0]!a}, which is not text", *place)
    inserted: list[tuple[int, bytes]] = []
    with sandbox():
        answer = _serialized(query)
        if answer.get("error_type") == "not implemented" and (inserted := insertions(query)):
            answer = _serialized(_with(query, inserted))
    if answer.get("error_type") == "parser":
        before = query.encode()[: int(answer.get("position", 0))].decode(errors="ignore")
        message = f"the SQL does not parse: {_fault(answer)}"
        raise SqlError("sql-syntax", message, *position_after(before), _syntax_hint(query, before))
    if answer["error"]:
        raise not_a_query()
    statements = answer.get("statements", ())
    if len(statements) != 1:
        found = f"holds {len(statements)} statements" if statements else "is empty"
        raise SqlError("sql-not-a-query", f"the SQL {found}, and must be one query")
    parameters = frozenset(each["key"] for each in statements[0].get("named_param_map", ()))
    return Syntax(query, statements[0]["node"], parameters, tuple(inserted))


def same_query(one: str, other: str) -> bool:
    """Whether two differ in no more than comments, layout and the case of keywords."""
    if one == other:
        return True
    try:
        with sandbox():
            return bool(without(parse(one).root) == without(parse(other).root))
    except (SqlError, RecursionError):
        return False


def without(tree: Any, *keys: str, deep: bool = True) -> Any:
    """A tree without its places in the text, and without these keys at its top."""
    if isinstance(tree, list):
        return [without(each) for each in tree]
    if not isinstance(tree, dict):
        return tree
    kept = (
        (key, each) for key, each in tree.items() if key not in keys and not key.startswith("query_location")
    )
    return {key: without(each) if deep else each for key, each in kept}


def not_a_query() -> SqlError:
    return SqlError("sql-not-a-query", "the SQL must be a query, such as a SELECT, and change nothing")


def _serialized(query: str) -> Node:
    if query not in _json:
        read_ahead([query])
    try:
        answer: Node = json.loads(_json[query])
    except RecursionError:
        raise SqlError("sql-syntax", "the SQL is nested too deeply") from None
    return answer


def read_ahead(queries: Iterable[str]) -> None:
    """Parse these now, many to a call, which takes a third of the time of one call each."""
    unread = [each for each in dict.fromkeys(queries) if each not in _json and is_sql_text(each)]
    with sandbox() as db:
        if len(_json) > _MOST_KEPT:
            _json.clear()
        for at in range(0, len(unread), _BATCH):
            batch = unread[at : at + _BATCH]
            texts = db.execute(f"execute syntax_of([{', '.join(map(literal, batch))}])").fetchall()
            _json.update(zip(batch, (text for (text,) in texts), strict=True))


def _with(query: str, inserted: list[tuple[int, bytes]]) -> str:
    text = bytearray(query.encode())
    for at, addition in reversed(inserted):
        text[at:at] = addition
    return text.decode()


def _fault(answer: Node) -> str:
    first: str = answer["error_message"].partition("\n")[0].partition(". Use ")[0].rstrip(".!")
    return first[:1].lower() + first[1:200]


def _syntax_hint(query: str, before: str) -> str | None:
    """`before` is the query up to the error."""
    if re.search(r"\{[{%#]", query[max(0, len(before) - 1) : len(before) + 2]):
        return "there is no Jinja here: write `orders` for ref('orders'), and `$rate` for var('rate')"
    if re.fullmatch(r"\S+\.sql", query.strip()):
        return "a file of SQL goes under `sql_file`, or into `catalog query - < FILE`"
    if not before.strip():
        return "write a whole query, such as `select * from orders where amount < 0`"
    return None


def children(node: Node) -> list[Node]:
    """The nodes directly beneath one, through any lists."""
    return [] if node.get("class") in _LEAVES else _nodes_among(node.values())


def _nodes_among(values: Iterable[object]) -> list[Node]:
    found = []
    for value in values:
        if type(value) is dict:
            found.append(value)
        elif type(value) is list:
            found += _nodes_among(value)
    return found


def descendants(node: Node) -> Iterator[Node]:
    """A node and all beneath it."""
    pending = [node]
    while pending:
        yield (each := pending.pop())
        pending += children(each)


def common_tables(query: Node) -> list[tuple[str, Node]]:
    """The names and definitions in a query's WITH clause."""
    return [(each["key"], each["value"]) for each in query.get("cte_map", {}).get("map", ())]


def path_of(node: Node) -> tuple[str, ...]:
    """The parts of a table's or a function's dotted name."""
    return tuple(node.get("qualified_name", {}).get("path", ()))


class _Lexeme(NamedTuple):
    word: bytes
    offset: int
    inner: list[_Lexeme]
    """What stands between this bracket and its partner, which is the last of them."""


def insertions(query: str) -> list[tuple[int, bytes]]:
    """What to insert at which byte, in order, for every PIVOT to have a list of values."""
    return sorted(_within(_tokens(query)))


def _tokens(query: str) -> list[_Lexeme]:
    import duckdb

    text = query.encode()
    levels: list[list[_Lexeme]] = [[]]
    for offset, kind in duckdb.tokenize(query):
        if kind != duckdb.token_type.comment and (word := _WORD.match(text, offset)):
            levels[-1].append(token := _Lexeme(word[0].lower(), offset, []))
            if token.word in _OPENING:
                levels.append(token.inner)
            elif token.word in _CLOSING and len(levels) > 1:
                levels.pop()
    return [*levels[0], _Lexeme(b";", len(text), [])]


def _within(tokens: list[_Lexeme]) -> Iterator[tuple[int, bytes]]:
    for at, token in enumerate(tokens):
        yield from _within(token.inner)
        if token.word in (b"pivot", b"pivot_wider"):
            for column, end in _pivot_columns(tokens[at + 1 :]):
                yield from _listed(column, end)


def _pivot_columns(tokens: list[_Lexeme]) -> Iterator[tuple[list[_Lexeme], int]]:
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


def _listed(column: list[_Lexeme], end: int) -> Iterator[tuple[int, bytes]]:
    if len(column) < 3 or column[-2].word != b"in":
        yield column[0].offset, b"("
        yield end, f"\n) IN ({MARKER}()) ".encode()  # The new line ends a comment.
    elif (values := column[-1].inner) and _is_query(values):
        yield values[0].offset, f"{MARKER}((".encode()
        yield values[-1].offset, b"))"


def _is_query(tokens: list[_Lexeme]) -> bool:
    first = tokens[0]
    return first.word in _QUERY_STARTS and (not first.inner or _is_query(first.inner))


@contextmanager
def sandbox() -> Iterator[DuckDBPyConnection]:
    """The connection, for one thread at a time, with room to recurse over any syntax tree."""
    with _lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(max(limit, _FRAMES))
        try:
            yield _connect()
        finally:
            sys.setrecursionlimit(limit)


def warm_up() -> None:
    """Connect on another thread, while the caller imports the rest of what a query needs."""
    import duckdb  # noqa: F401

    def connect() -> None:
        with _lock:
            _connect()

    if CORES > 1:
        started(connect)


def start_afresh() -> None:
    """Let go of the connection, with all the tables in it."""
    _connect.cache_clear()


@cache
def _connect() -> DuckDBPyConnection:
    import duckdb  # Not at the top: with a warm cache, no query is read.

    db = duckdb.connect(config=_SETTINGS)
    db.execute(_SETUP).fetchall()
    return db


@lru_cache(maxsize=1 << 16)
def fold(name: str) -> str:
    """A name as DuckDB compares it: only ASCII letters have a case."""
    return name.lower() if name.isascii() else "".join(c.lower() if c.isascii() else c for c in name)


def distinct(names: Iterable[str]) -> list[str]:
    """Repeated names as DuckDB numbers them: a, a_1, a_2."""
    repeats: dict[str, int] = {}
    found = []
    for name in names:
        unique = name
        while fold(unique) in repeats:
            repeats[fold(name)] += 1
            unique = f"{name}_{repeats[fold(name)]}"
        repeats[fold(unique)] = 0
        found.append(unique)
    return found


def are_sql_names(names: Sequence[str]) -> bool:
    """Whether DuckDB takes them for columns as they are, and tells them apart."""
    return len(set(map(fold, names))) == len(names) and all(names) and is_sql_text("".join(names))


def is_sql_text(text: str) -> bool:
    return not _NOT_TEXT.search(text)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"

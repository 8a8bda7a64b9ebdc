"""A query's syntax tree, from the parser that will run it."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from catalog_core.sql.dynamic_pivots import insertions
from catalog_core.sql.sandbox import literal, sandbox

Node = dict[str, Any]
"""As `json_serialize_sql` gives it. Keys whose value is null or empty are left out."""

_LEAVES = ("COLUMN_REF", "CONSTANT")
_NOWHERE = 2**64 - 1
_LOCATION = re.compile(r'"query_location(_length)?": \d+')
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_BATCH, _MOST_KEPT = 200, 20_000
_json: dict[str, str] = {}
"""A cold run reads each query for its tables and again for its columns. Text is cheap to keep."""


class SqlError(Exception):
    """A query that cannot be used. The line and column count from 1, within the query."""

    def __init__(self, rule: str, message: str, line: int = 1, col: int = 1) -> None:
        super().__init__(rule, message, line, col)
        self.rule, self.message, self.line, self.col = rule, message, line, col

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
        place = position_after(query.encode()[: int(answer.get("position", 0))].decode(errors="ignore"))
        raise SqlError("sql-syntax", f"the SQL does not parse: {_fault(answer)}", *place)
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
            return len({_LOCATION.sub("", json.dumps(parse(each).root)) for each in (one, other)}) == 1
    except SqlError:
        return False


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
    unread = [each for each in dict.fromkeys(queries) if each not in _json and not _NOT_TEXT.search(each)]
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

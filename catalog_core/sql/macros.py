"""DuckDB's `CREATE MACRO`, read from a file and written out in the queries that call it.

So a macro counts towards just those steps, and lineage and `diff` see through it. As in DuckDB, an
argument takes the place of each column that is named like its parameter.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from catalog_core.model.findings import CatalogError, error
from catalog_core.model.project import Macro
from catalog_core.sql.parser import (
    Node,
    SqlError,
    Syntax,
    children,
    descendants,
    fold,
    parse,
    path_of,
    sandbox,
)
from catalog_core.sql.text import SqlText, Token, tokens
from catalog_core.util.text import identifier

_MOST_LEVELS, _MOST_CHARACTERS = 32, 4 << 20
_START = re.compile(r"create (or replace )?(temp |temporary )?(macro|function) (if not exists )?")
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_SELECT = "select "

Edit = tuple[int, int, SqlText | str]


class _Argument(NamedTuple):
    name: str | None
    value: SqlText


def read_macros(file: SqlText) -> Iterator[Macro]:
    for statement in filter(None, _split(list(tokens(file.sql)), ";")):
        words = " ".join(each.text.lower() for each in statement[:9]) + " "
        if not (start := _START.match(words)) or len(statement) < (at := start[0].count(" ")) + 5:
            raise _bad_macro(file, statement[0], "a file of macros holds only CREATE MACRO statements")
        at += 2 * (statement[at + 1].text == "." and fold(statement[at].text) in ("main", "temp"))
        for definition in _split(statement[at + 1 :], ",", before_definition=True):
            yield _macro(file, statement[at], definition)


def _macro(file: SqlText, name: Token, rest: list[Token]) -> Macro:
    end = _closing(rest, 0) if rest and rest[0].text == "(" else len(rest)
    if len(rest) < end + 3 or fold(rest[end + 1].text) != "as":
        raise _bad_macro(file, name, "write a macro as `CREATE MACRO name(parameters) AS expression`")
    is_table = fold(rest[end + 2].text) == "table" and len(rest) > end + 3
    body = _cut(file, rest[end + 2 + is_table :])
    parameters = []
    for each in filter(None, _split(rest[1:end], ",")):
        sign = next((at for at, token in enumerate(each) if _is_sign(each, at)), len(each))
        kind, default = (_cut(file, part).sql if part else None for part in (each[1:sign], each[sign + 2 :]))
        parameters.append((_unquoted(each[0]), kind, default))
    macro = Macro(_unquoted(name), tuple(parameters), body.sql, is_table, body.spans)
    _parsed(_as_query(macro))
    return macro


def expand(query: SqlText, macros: Sequence[Macro]) -> SqlText:
    """One that does not parse is left as it is, for whoever parses it to report."""
    for _ in range(_MOST_LEVELS):
        lowered = query.sql.lower()
        if not (named := [each for each in macros if each.name.lower() in lowered]):
            return query
        try:
            syntax = parse(query.sql)
        except SqlError:
            return query
        with sandbox():
            edits = list(_Calls(query, syntax, named).edits(syntax.root))
        if not edits:
            return query
        if len((query := query.replacing(edits)).sql) > _MOST_CHARACTERS:
            break
    message = "the macros of this query call each other without end, or grow too large"
    raise error("bad-macro", message, place=query.place(0))


class _Calls:
    def __init__(self, query: SqlText, syntax: Syntax, macros: Sequence[Macro]) -> None:
        self._query, self._syntax, self._macros = query, syntax, macros
        self._tokens = list(tokens(query.sql))
        self._at = {each.start: at for at, each in enumerate(self._tokens)}

    def edits(self, node: Node, *, is_item: bool = False) -> Iterator[Edit]:
        """For the outermost calls. Those in their arguments and bodies wait for the next pass."""
        is_table = node.get("type") == "TABLE_FUNCTION"
        call = node["function"] if is_table else node
        name = fold(call.get("function_name", "")) if call.get("class") == "FUNCTION" else ""
        if found := [each for each in self._macros if (fold(each.name), each.is_table) == (name, is_table)]:
            yield self._edit(node, call, found, needs_name=is_item and "alias" not in node)
            return
        items = set(map(id, node.get("select_list", ())))
        for child in children(node):
            yield from self.edits(child, is_item=id(child) in items)

    def _edit(self, node: Node, call: Node, found: list[Macro], *, needs_name: bool) -> Edit:
        name, words = found[0].name, self._tokens
        first = self._at.get(len(self._syntax.before(call) or self._syntax.before(node)), len(words))
        opening = next((at for at in range(first, len(words)) if words[at].text == "("), 0)
        if not opening or fold(_unquoted(words[opening - 1])) != fold(name) or words[first - 1].text == ".":
            message = f"call the macro as {name}(...), with its first argument in the brackets"
            raise error("bad-macro", message, place=self._query.place(len(self._syntax.before(call))))
        last = _closing(words, opening)
        arguments = [self._argument(each) for each in _split(words[opening + 1 : last], ",") if each]
        if opening - first > 1 and tuple(map(fold, path_of(call)[:-1])) not in (("main",), ("temp",)):
            arguments.insert(0, _Argument(None, _cut(self._query, words[first : opening - 2])))  # `x.f()`
        fitting = [(each, bound) for each in found if (bound := _bound(each, arguments)) is not None]
        if len(fitting) != 1:
            ways = " or ".join(f"{name}({', '.join(one[0] for one in each.parameters)})" for each in found)
            problem = "fit more than one of" if fitting else "do not fit"
            raise _bad_macro(self._query, words[first], f"these arguments {problem} {ways}")
        alias = f" as {identifier(_column_name(call))}" if needs_name else ""
        return words[first].start, words[last].end, SqlText.join(["(", _filled(*fitting[0]), f"\n){alias}"])

    def _argument(self, words: list[Token]) -> _Argument:
        is_named = len(words) > 3 and _is_sign(words, 1)
        return _Argument(
            fold(_unquoted(words[0])) if is_named else None, _cut(self._query, words[3 * is_named :])
        )


def _column_name(call: Node) -> str:
    from catalog_core.sql.analysis.binder import default_name

    return default_name(call)


def _bound(macro: Macro, arguments: list[_Argument]) -> dict[str, SqlText] | None:
    names = [fold(name) for name, _, _ in macro.parameters]
    given = {each.name or name: each.value for name, each in zip(names, arguments, strict=False)}
    values = {fold(name): SqlText(default) for name, _, default in macro.parameters if default} | given
    if len(given) != len(arguments) or values.keys() != set(names):
        return None
    for name, kind, _ in macro.parameters:
        if kind:
            values[fold(name)] = SqlText.join(["cast(", values[fold(name)], f" as {kind})"])
    return values


def _filled(macro: Macro, values: Mapping[str, SqlText]) -> SqlText:
    query, words, uses = _template(macro)
    edits: list[Edit] = []
    for use in uses:
        word, value = words[use], values[fold(_unquoted(words[use]))]
        if [fold(each.text) for each in words[use - 2 : use]] == ["query_table", "("]:
            table = identifier(value.sql[1:-1]) if value.sql.startswith("'") else value
            edits.append((words[use - 2].start, words[use + 1].end, table))
        else:
            edits.append((word.start, word.end, SqlText.join(["(", value, ")"])))
    return query.replacing(edits).cut(0 if macro.is_table else len(_SELECT))


@lru_cache(maxsize=256)
def _template(macro: Macro) -> tuple[SqlText, list[Token], set[int]]:
    """Its body as a query, the tokens of that, and which of them are its parameters."""
    query, names = _as_query(macro), frozenset(fold(name) for name, _, _ in macro.parameters)
    syntax, words = _parsed(query), list(tokens(query.sql))
    at = {each.start: position for position, each in enumerate(words)}
    with sandbox():
        return query, words, {at[len(syntax.before(each))] for each in _uses(syntax.root, names)}


def _uses(node: Node, names: frozenset[str]) -> Iterator[Node]:
    """A lambda's own parameters hide the macro's."""
    if node.get("class") == "COLUMN_REF" and fold(node["column_names"][0]) in names:
        yield node
    elif node.get("class") == "LAMBDA" and node.get("syntax_type") == "LAMBDA_KEYWORD":
        own = {fold(name) for each in descendants(node["lhs"]) for name in each.get("column_names", ())}
        yield from _uses(node["expr"], names - own)
    else:
        for child in children(node):
            yield from _uses(child, names)


def _as_query(macro: Macro) -> SqlText:
    body = SqlText(macro.body, macro.spans)
    return body if macro.is_table else SqlText.join([_SELECT, body])


def _parsed(query: SqlText) -> Syntax:
    try:
        return parse(query.sql)
    except SqlError as problem:
        raise error(problem.rule, problem.message, place=query.place_at(problem.line, problem.col)) from None


def _split(words: list[Token], mark: str, *, before_definition: bool = False) -> list[list[Token]]:
    """At each mark outside brackets. A comma in a query starts no overload, unless `(...) AS` follows."""
    parts, at = [list[Token]()], 0
    while at < len(words):
        if words[at].text == mark and (not before_definition or _is_overload(parts[-1], words, at + 1)):
            parts.append([])
            at += 1
        else:
            end = _closing(words, at) + 1 if words[at].text in _OPENING else at + 1
            parts[-1] += words[at:end]
            at = end
    return parts


def _is_overload(before: list[Token], words: list[Token], at: int) -> bool:
    if at >= len(words) or words[at].text != "(":
        return False
    is_table = any(fold(each.text) == "table" for each in before[_closing(before, 0) + 2 :][:1])
    after = [fold(each.text) for each in words[_closing(words, at) + 1 :][:2]]
    return after == ["as", "table"] if is_table else after[:1] == ["as"]


def _closing(words: list[Token], opening: int) -> int:
    depth = 0
    for at in range(opening, len(words)):
        depth += (words[at].text in _OPENING) - (words[at].text in _CLOSING)
        if depth <= 0:
            return at
    return len(words) - 1


def _is_sign(words: list[Token], at: int) -> bool:
    return "".join(each.text for each in words[at : at + 2]) in (":=", "=>")


def _cut(text: SqlText, words: list[Token]) -> SqlText:
    return text.cut(words[0].start, words[-1].end)


def _unquoted(word: Token) -> str:
    return word.text.strip('"')


def _bad_macro(text: SqlText, word: Token, message: str) -> CatalogError:
    return error("bad-macro", message, place=text.place(word.start))

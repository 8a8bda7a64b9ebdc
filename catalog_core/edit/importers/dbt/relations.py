"""Compiled SQL with dataset names for dbt's relations. The parser says where they are, so text stays text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from catalog_core.edit.importers.dbt.manifest import Manifest, Node, Unsupported
from catalog_core.edit.importers.dbt.names import NodeNames
from catalog_core.edit.yaml_text import Splice, spliced
from catalog_core.sql import parser
from catalog_core.sql.parser import SqlError, common_tables, descendants, fold, parse, path_of
from catalog_core.sql.tables import tables

_PART = r"""(?:"(?:[^"]|"")*"|'(?:[^']|'')*'|[\w$]+)"""
_DOT = r"\s*\.\s*"
_EPHEMERAL = "__dbt__cte__"
# What `--empty`, `--sample` and a microbatch put in place of a relation.
_NARROWED = re.compile(r"""\(select \* from \S*["'] where (false limit 0\)|\S+ (>=|<) '\d{4}-)""")


class _Use(NamedTuple):
    start: int
    end: int
    dataset: str
    alias: str | None
    """The name by which the query's columns know it, unless the query gives one."""


class Relations:
    def __init__(self, manifest: Manifest, names: NodeNames) -> None:
        self._by_path: dict[tuple[str, ...], set[str]] = {}
        self._by_call: dict[str, str] = {}
        for node in manifest.tables():
            relation = node.get("relation_name", "")
            if node["config"].get("materialized") == "ephemeral":
                self._add([_EPHEMERAL + (node.get("alias") or node["name"])], names[node])
            elif re.fullmatch(rf"{_PART}({_DOT}{_PART})*", relation):
                self._add([_unquoted(each) for each in re.findall(_PART, relation)], names[node])
            elif relation:
                self._by_call[relation] = names[node]

    def _add(self, parts: list[str], name: str) -> None:
        for at in range(len(parts)):
            self._by_path.setdefault(tuple(map(fold, parts[at:])), set()).add(name)

    def rewritten(self, query: str) -> str:
        try:
            return self._rewritten(query).strip().removesuffix(";")
        except SqlError as fault:
            raise Unsupported(fault.message) from None

    def _rewritten(self, query: str) -> str:
        syntax = parse(query)
        nodes = list(descendants(syntax.root))
        local = {fold(name) for node in nodes for name, _ in common_tables(node)}
        splices = list(self._in_columns(syntax, nodes))
        qualifiers = {fold(each) for node in nodes for each in _qualifiers(node)}
        uses, hidden = list(self._uses(syntax, nodes, local)), dict[str, str]()
        for use in uses:
            name = use.dataset
            if fold(name) in local and _is_hidden(query, use, uses):
                name = hidden.setdefault(name, _unused(f"all_{name}", query))
            keeps_alias = use.alias and fold(use.alias) in qualifiers - {fold(name)}
            alias = f" as {identifier(use.alias)}" if use.alias and keeps_alias else ""
            splices.append(Splice(use.start, use.end, identifier(name) + alias))
        query = spliced(query, splices)
        if hidden:
            query = _with_tables(query, hidden)
        known = {fold(each.dataset) for each in uses}
        if unknown := [each.name for each in tables(query) if fold(each.name) not in known]:
            raise Unsupported(f"it reads '{unknown[0]}', which is not a model, seed or source")
        return query

    def _uses(self, syntax: parser.Syntax, nodes: list[parser.Node], local: set[str]) -> Iterator[_Use]:
        for node in nodes:
            if node.get("type") == "BASE_TABLE":
                path, start = path_of(node), len(syntax.before(node))
                is_local = len(path) == 1 and fold(path[0]) in local
                if not is_local and (dataset := self._dataset(path)):
                    alias = None if node.get("alias") else _implied_alias(syntax.query[start], path)
                    yield _Use(start, _after(syntax.query, start, len(path)), dataset, alias)
            elif node.get("type") == "TABLE_FUNCTION":
                start = len(syntax.before(node))
                for call, dataset in self._by_call.items():
                    if syntax.query.startswith(call, start):
                        yield _Use(start, start + len(call), dataset, None)

    def _in_columns(self, syntax: parser.Syntax, nodes: list[parser.Node]) -> Iterator[Splice]:
        """`db.schema.table.column` becomes `table.column`."""
        for node in nodes:
            path = tuple(node.get("column_names", ())) if node.get("class") == "COLUMN_REF" else ()
            if parts := next((n for n in (3, 2) if len(path) > n and self._dataset(path[:n])), None):
                start = len(syntax.before(node))
                yield Splice(start, _after(syntax.query, start, parts), identifier(path[parts - 1]))

    def _dataset(self, path: tuple[str, ...]) -> str | None:
        found = self._by_path.get(tuple(map(fold, path)), ())
        return next(iter(found)) if len(found) == 1 else None


def own_code(node: Node) -> str:
    """Its compiled SQL, without the ephemeral models that dbt pasted in."""
    code: str = node["compiled_code"]
    pasted = ", ".join(each["sql"] for each in node.get("extra_ctes", ()))
    if pasted and pasted in code:
        before, _, after = code.partition(pasted)
        if after.startswith(","):
            code = before + after[1:].lstrip(" ")
        elif before.rstrip().lower().endswith("with"):
            code = before.rstrip()[: -len("with")] + after
    if _NARROWED.search(code) and not re.search(r"\(select \* from", node.get("raw_code", "")):
        raise Unsupported("it was compiled for a part of its input, by `--empty`, `--sample` or a batch")
    return code


def identifier(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _keywords()
    return name if is_plain else '"' + name.replace('"', '""') + '"'


@cache
def _keywords() -> frozenset[str]:
    query = "select keyword_name from duckdb_keywords() where keyword_category != 'unreserved'"
    with parser.sandbox() as db:
        return frozenset(word for (word,) in db.execute(query).fetchall())


def _unquoted(part: str) -> str:
    return part[1:-1].replace(part[0] * 2, part[0]) if part[0] in "\"'" else part


def _after(query: str, start: int, parts: int) -> int:
    found = re.compile(_DOT.join([_PART] * parts)).match(query, start)
    if not found:
        raise Unsupported("a table's name in it has a comment between its parts")
    return found.end()


def _implied_alias(quote: str, path: tuple[str, ...]) -> str:
    """DuckDB knows a file by its name up to the first dot."""
    return path[-1].rpartition("/")[2].partition(".")[0] if quote == "'" else path[-1]


def _qualifiers(node: parser.Node) -> list[str]:
    """The names in an expression that could be a table's."""
    return [*node.get("column_names", ()), *filter(None, [node.get("relation_name")])]


def _is_hidden(query: str, use: _Use, uses: list[_Use]) -> bool:
    """Whether the dataset's name, at that place, would mean one of the query's own common tables."""
    probe = (Splice(each.start, each.end, identifier(use.dataset) if each is use else '" "') for each in uses)
    return all(each.name != use.dataset for each in tables(spliced(query, probe)))


def _unused(name: str, query: str) -> str:
    return _unused(f"{name}_", query) if fold(name) in fold(query) else name


def _with_tables(query: str, names: dict[str, str]) -> str:
    """The query with a common table for each of these datasets, before any of its own."""
    import duckdb

    first = ", ".join(f"{identifier(new)} as (select * from {identifier(old)})" for old, new in names.items())
    start = len(query.encode()[: duckdb.tokenize(query)[0][0]].decode())
    if opening := re.compile(r"with\b(\s+recursive\b)?", re.I).match(query, start):
        return f"{query[: opening.end()]} {first},\n{query[opening.end() :].lstrip(' ')}"
    return f"with {first}\n{query}"

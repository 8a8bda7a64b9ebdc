"""A query with its tables and parameters in place, ready to run."""

from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from typing import Any, NamedTuple

import duckdb

from catalog_core.model.finding import Place, error
from catalog_core.model.wording import listed
from catalog_core.sql.engine_result import portable

_CHUNK_ROWS = 8192


class Bound(NamedTuple):
    cursor: duckdb.DuckDBPyConnection
    relation: duckdb.DuckDBPyRelation
    params: dict[str, Any] | None

    def chunks(self, relation: duckdb.DuckDBPyRelation) -> Iterator[list[tuple[Any, ...]]]:
        """The rows of the relation, or of one made from it. Its own fetching would hold all of them first."""
        self.cursor.execute(relation.sql_query(), self.params)
        try:
            while chunk := self.cursor.fetchmany(_CHUNK_ROWS):
                yield chunk
        except GeneratorExit:
            with suppress(duckdb.Error):
                self.cursor.abort()
            raise


def bind(
    cursor: duckdb.DuckDBPyConnection, sql: str, params: Mapping[str, Any], start: Place | None
) -> Bound:
    statements = cursor.extract_statements(sql)
    # A PIVOT that takes its columns from the data counts as MULTI.
    if [each.type.name for each in statements] not in (["SELECT"], ["MULTI"]):
        raise error("sql-not-a-query", "the SQL must be one query, such as a SELECT", place=start)
    values = _values(statements[0].named_parameters, params, start) or None
    try:
        return Bound(cursor, portable(cursor.sql(_without_semicolon(sql), params=values)), values)
    except (duckdb.BinderException, duckdb.CatalogException):
        cursor.execute(sql, values)  # Fails in the same way, and says where.
        raise


def _values(names: set[str], params: Mapping[str, Any], start: Place | None) -> dict[str, Any]:
    """DuckDB refuses a value that the query does not use."""
    folded = {name.lower(): value for name, value in params.items()}
    if absent := sorted(f"${name}" for name in names if name.lower() not in folded):
        raise error("sql-error", f"the query has no value for {listed(absent)}", place=start)
    return {name: _plain(params.get(name, folded[name.lower()])) for name in names}


def _plain(value: Any) -> Any:
    """DuckDB binds Python's own values and lists, and not the columns and values of a frame."""
    if type(value).__module__ == "numpy":
        return (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).tolist()
    for method in ("tolist", "to_list", "to_pylist", "as_py"):
        if hasattr(value, method):
            return _plain(getattr(value, method)())
    return [_plain(each) for each in value] if isinstance(value, list | tuple | Set | range) else value


def _without_semicolon(sql: str) -> str:
    """DuckDB builds on a query by wrapping its text, which a final `;` before a comment would break."""
    if ";" not in sql:
        return sql
    text = bytearray(sql.encode())
    for start, kind in duckdb.tokenize(sql):
        if kind.name != "comment" and text[start : start + 1] == b";":
            text[start] = ord(" ")
    return text.decode()

"""DuckDB's errors as findings. Those that can quote a cell keep their text out of the message."""

import re
from collections.abc import Callable

import duckdb

from catalog_core.model.findings import CatalogError, Place, error
from catalog_core.sql.engine.memory import VARIABLE
from catalog_core.util.text import as_clause, did_you_mean

Locate = Callable[[int, int], Place | None]

HAS_MONTHS = "months in the interval "
"""What our own test of a result fails with, before the name of the column."""

_KIND = re.compile(r"(?:(?:TransactionContext|Invalid Input) Error: )*([A-Za-z ]+?) Error: ")
_EXCERPT = re.compile(r"\n+(LINE (\d+): (?:\.\.\.)?)(.*?)(?:\.\.\.)?\n( *)\^+\s*$")
_NO_COLUMN = re.compile(r'(?:Referenced column|does not have a column named) "(.+?)"(?: not found|$)', re.M)
_CONVERSION = re.compile(r"(?:to|type) ([A-Z][A-Z0-9_]+(?:\(\d+, ?\d+\))?)(?: when casting from [^'\"]*)?$")
_TYPES = re.compile(
    r"U?(INT\d*|(TINY|SMALL|BIG|HUGE)INT)|INTEGER|DOUBLE|FLOAT|BOOL(EAN)?|DECIMAL.*|DATE|TIME"
)
_ABOUT_THE_QUERY = ("Binder", "Parser", "Catalog", "Syntax", "Not implemented", "Parameter Not Allowed")


def explained(failure: Exception, sql: str, locate: Locate | None) -> CatalogError:
    """`failure` is DuckDB's own, or what Arrow made of it in a stream."""
    text, position = without_excerpt(str(failure), sql)
    place = locate(*position) if locate else None
    if column := text.partition("\n")[0].partition(f"Error: {HAS_MONTHS}")[2]:
        message = f"column '{column}' holds an interval of months or years, which has no fixed length"
        hint = "give the number of months, as datediff('month', a, b) does, or cast it to varchar"
        return error("unwritable-value", message, column=column, place=place, hint=hint)
    found = _KIND.match(text)
    kind, text = (found[1], text[found.end() :]) if found else ("", text)
    if kind == "Out of Memory" or isinstance(failure, MemoryError):
        hint = f"give it more with {VARIABLE}=8GB, or free disk space for what it spills"
        return error("out-of-memory", "the query needs more memory than it may use", place=place, hint=hint)
    if kind == "Permission":
        message = "a query reads datasets by name, and no files, URLs or extensions"
        return error("sql-error", message, place=place, hint="declare the file with `catalog add`")
    if kind == "IO":
        return error("io-error", as_clause(text), place=place)
    if kind in _ABOUT_THE_QUERY or isinstance(failure, duckdb.BinderException):
        return _in_the_query(text, place)
    return _in_the_data(kind, text, place)


def _in_the_query(text: str, place: Place | None) -> CatalogError:
    first, _, rest = text.partition("\n")
    if column := _NO_COLUMN.search(first):
        near = [name.rpartition(".")[2] for name in re.findall(r'"(.+?)"', rest)]
        message = f"the query names the column '{column[1]}', which its inputs lack"
        hint = did_you_mean(column[1], near)
        return error("unknown-column", message, column=column[1], place=place, hint=hint)
    hint = as_clause(rest) if rest.strip() and "Candidate functions" not in rest else None
    return error("sql-error", as_clause(first), place=place, hint=hint)


def _in_the_data(kind: str, text: str, place: Place | None) -> CatalogError:
    first = text.partition("\n")[0]
    message, hint = "the query failed on a value", None
    if kind == "Out of Range" or "out of range" in first:
        message, hint = "a value is out of range for its type", "cast it to a wider one, such as decimal(38)"
    elif kind == "Conversion":
        target = _CONVERSION.search(first)
        message = "a value cannot be converted"
        message += f" to {target[1]}" if target and _TYPES.fullmatch(target[1]) else ""
        hint = "try_cast gives null for such a value"
    elif "format specifier" in first:
        message, hint = "a value does not fit the date format", "try_strptime gives null for such a value"
    elif first.startswith("More than one row returned"):
        message = "a subquery that stands for one value gave several rows"
    return error("sql-error", message, place=place, hint=hint, cells=(first,))


def without_excerpt(text: str, sql: str) -> tuple[str, tuple[int, int]]:
    """DuckDB ends a message with a piece of the line and a caret, from which the position follows."""
    line = col = 1
    if found := _EXCERPT.search(text):
        text, lines = text[: found.start()], sql.split("\n")
        if int(found[2]) <= len(lines) and (start := lines[int(found[2]) - 1].find(found[3])) >= 0:
            line, col = int(found[2]), max(1, start + len(found[4]) - len(found[1]) + 1)
    return text, (line, col)

"""A query without its comments and layout. No parser is involved, so no upgrade makes a step due."""

from catalog_core.sql.text import tokens
from catalog_core.state.cache import digest

_SEPARATORS = frozenset("(),;")


def sql_fingerprint(query: str) -> str:
    pieces, end = [";"], 0
    for text, start in tokens(query):
        if start > end and text not in _SEPARATORS and pieces[-1] not in _SEPARATORS:
            pieces.append(" ")
        pieces.append(text)
        end = start + len(text)
    return digest("".join(pieces).strip(";"))

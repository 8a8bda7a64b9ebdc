"""A query without its comments and layout. No parser is involved, so no upgrade makes a step due."""

import re

from catalog_core.state.cache import digest

_PIECE = re.compile(
    r"""(?P<gap>\s+|--[^\r\n]*)
      | (?P<comment>/\*)
      | [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*"
      | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
      | \w[\w$]* | .""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_SEPARATORS = frozenset("(),;")


def sql_fingerprint(query: str) -> str:
    pieces, position, spaced = [";"], 0, False
    while found := _PIECE.match(query, position):
        position = _comment_end(query, position) if found["comment"] else found.end()
        if found["gap"] or found["comment"]:
            spaced = True
            continue
        if spaced and found[0] not in _SEPARATORS and pieces[-1] not in _SEPARATORS:
            pieces.append(" ")
        pieces.append(found[0])
        spaced = False
    return digest("".join(pieces).strip(";"))


def _comment_end(query: str, start: int) -> int:
    """Block comments nest."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(query, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(query)

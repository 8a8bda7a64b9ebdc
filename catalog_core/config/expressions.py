"""Cutting text into its `${...}` expressions, and an expression into its arguments."""

import re
from collections.abc import Iterator

_OPENING = re.compile(r"(?<!\\)(\\*)\$\{")
_TOKEN = re.compile(r"""(?<=[:,\[\s])(?:'[^']*'|"[^"]*")|\\.|[][{},]""")


class Expression(str):
    """What stands between `${` and `}`."""

    __slots__ = ()


def pieces(text: str) -> Iterator[str]:
    """Literal text and expressions, in order. A `${` that is escaped or never closed is literal."""
    at = 0
    while found := _OPENING.search(text, at):
        pairs, escaped = divmod(len(found[1]), 2)
        yield text[at : found.start()] + "\\" * pairs
        at = found.end()
        if escaped:
            yield "${"
        elif (end := _next_outside(text, at, "}")) is None:
            at -= 2
            break
        else:
            yield Expression(text[at:end].strip())
            at = end + 1
    yield text[at:]


def arguments(text: str) -> list[str]:
    """The parts between commas, leaving those in quotes and brackets alone."""
    text, parts, at = f" {text}", [], 0
    while (end := _next_outside(text, at, ",")) is not None:
        parts.append(text[at:end].strip())
        at = end + 1
    return [*parts, text[at:].strip()]


def _next_outside(text: str, at: int, wanted: str) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, at):
        if token[0] == wanted and depth <= 0:
            return token.start()
        depth += (token[0] in "{[") - (token[0] in "}]")
    return None

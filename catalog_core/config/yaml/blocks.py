"""A YAML file cut into its top-level entries by its look alone, which is far quicker than parsing it."""

import re
from codecs import BOM_UTF8
from collections.abc import Container
from itertools import accumulate
from typing import NamedTuple

from catalog_core.config.yaml.limits import MOST_BYTES
from catalog_core.config.yaml.nodes import Map

_START = re.compile(rb"\n(?=[^ \t\r\n#\]}])(?!-\s)")
_PREAMBLE = re.compile(rb"(?:(?:--- +#.*|(?:---)? *\r?| *#.*)\n)*")
_PLAIN_KEY = rb"[\w\x80-\xff](?:[^:\s]++|:(?=\S)| ++(?!:))*+"
_KEY = re.compile(rb"""(?:"([^"\\\n]+)"|'([^'\n]+)'|(%s)) *:(?!\S)""" % _PLAIN_KEY)
_ANCHOR = re.compile(rb"&(?<!\w&)\S")
_RARE_LINE_ENDS = tuple(each.encode() for each in "\x85\u2028\u2029")


class TopLevelBlocks(NamedTuple):
    """A block runs from a key at the start of a line to the next. Only `agree_with` proves it an entry."""

    names: list[str]
    lines: list[int]
    """Where each starts, counted from 1."""
    texts: list[bytes]
    """Without the line end before the next."""

    def without(self, names: Container[str]) -> bytes:
        """The file with a comment in place of those blocks. All others keep their lines."""
        parts, line = [], 1
        for at, (name, start, text) in enumerate(zip(*self, strict=True), 1):
            if name not in names:
                # Empty lines alone would become part of a text in the block before.
                gap = b"#" + b"\n" * (start - line) if start > line else b""
                parts += [gap, text, b"\n" * (at < len(self.names))]
                line = start + text.count(b"\n") + 1
        return b"".join(parts)

    def agree_with(self, parsed: Map, without: Container[str] = ()) -> bool:
        """Whether the parser found just these keys, on these lines. A quote or bracket may span blocks."""
        expected = [each for each in zip(self.names, self.lines, strict=True) if each[0] not in without]
        return expected == [(key, mark.line + 1) for key, (mark, _) in parsed.marks.items()]


def blocks_in(content: bytes) -> TopLevelBlocks | None:
    """None for a file that is laid out in any rarer way."""
    has_lone_return = b"\r" in content and content.count(b"\r") != content.count(b"\r\n")
    has_rare_end = not content.isascii() and any(each in content for each in _RARE_LINE_ENDS)
    if len(content) > MOST_BYTES or has_lone_return or has_rare_end:
        return None
    try:
        content.decode()
    except UnicodeDecodeError:
        return None
    content = content.removeprefix(BOM_UTF8)
    preamble = found[0] if (found := _PREAMBLE.match(content)) else b""
    texts = _START.split(content[len(preamble) :]) if content != preamble else []
    keys = list(filter(None, map(_KEY.match, texts)))
    if len(keys) < len(texts) or not _is_plain(preamble):
        return None
    lines = accumulate([each.count(b"\n") + 1 for each in texts], initial=preamble.count(b"\n") + 1)
    return TopLevelBlocks([each[each.lastindex or 0].decode() for each in keys], list(lines)[:-1], texts)


def may_have_anchor(text: bytes) -> bool:
    return b"&" in text and _ANCHOR.search(text) is not None


def _is_plain(preamble: bytes) -> bool:
    """The parser is not shown it again, and would refuse a control character in it."""
    return "".join(re.split(r"[\t\r\n]", preamble.decode())).isprintable()

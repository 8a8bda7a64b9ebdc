"""Shaping a stream of blocks of whole lines before it is parsed."""

import re
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from catalog_core.formats.options import skipped_lines
from catalog_core.formats.seam import Options

_SEP_LINE = re.compile(r'"?sep=([^\r\n])"?[ ,;\t]*(?=[\r\n])', re.IGNORECASE)
_TRIES = 1000
_PIECE_BYTES = 1 << 15


def take_sep_line(top: str) -> tuple[str | None, str]:
    """The separator that Excel's first line names, and the text with that line left blank."""
    found = _SEP_LINE.match(top)
    return (found[1], top[found.end() :]) if found else (None, top)


def without_skipped(blocks: Iterator[bytes], options: Options) -> Iterator[bytes]:
    if skipped := skipped_lines(options):
        blocks = _blanked(blocks, skipped)
    if skipfooter := options.get("skipfooter"):
        blocks = _without_footer(blocks, skipfooter)
    return blocks


def _blanked(blocks: Iterator[bytes], skipped: Collection[int]) -> Iterator[bytes]:
    """Skipped lines stay, empty, so that the others keep their numbers."""
    seen, last = 0, skipped[-1] if isinstance(skipped, range) else max(skipped)
    for block in blocks:
        if seen <= last:
            lines = block.splitlines(keepends=True)
            block = b"".join(b"\r\n" if n in skipped else line for n, line in enumerate(lines, seen))
            seen += len(lines)
        yield block


def _without_footer(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    """Blank lines at the very end do not count, since people do not see them."""
    held = b""
    for block in blocks:
        held += block
        cut = len(held.rstrip(b" \r\n"))
        for _ in range(count):
            end = cut - 2 if held[max(cut - 2, 0) : cut] == b"\r\n" else cut - 1
            feed = held.rfind(b"\n", 0, max(end, 0))
            if not (cut := max(feed, held.rfind(b"\r", feed + 1, max(end, 0))) + 1):
                break
        if cut:
            yield held[:cut]
            held = held[cut:]


def in_pieces(block: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(block):
        end = block.find(b"\n", start + _PIECE_BYTES) + 1 or len(block)
        yield block[start:end]
        start = end


def at_record_ends(blocks: Iterable[bytes], quote: bytes, least: int) -> Iterator[bytes]:
    """Blocks of at least `least` bytes, cut where quotes look closed. The parser checks that they are."""
    held: list[bytes] = []
    for block in blocks:
        held.append(block)
        if sum(map(len, held)) >= least:
            block = b"".join(held)
            cut = _last_even_line(block, quote)
            held = [block[cut:]] if cut < len(block) else []
            yield block[:cut]
    if held:
        yield b"".join(held)


def _last_even_line(block: bytes, quote: bytes) -> int:
    cut = len(block)
    odd = quote in block and np.count_nonzero(np.frombuffer(block, np.uint8) == quote[0]) % 2
    for _ in range(_TRIES):
        if not odd or not cut:
            break
        start = block.rfind(b"\n", 0, max(block.rfind(quote, 0, cut), 0)) + 1
        odd ^= block.count(quote, start, cut) % 2
        cut = start
    return len(block) if odd or not cut else cut

"""Reading a JSON array of records one record at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from catalog_core.formats import limits, streams
from catalog_core.formats.records.batch import DECODER, json_faults, record_batches
from catalog_core.formats.seam import NotATable, Options, Source

_SPACE = re.compile(r"[ \t\r\n]*")


class ArrayReader:
    def __init__(self, source: Source, options: Options) -> None:
        self._source = source
        self._pieces = streams.text_pieces(source, options)
        self._text = ""
        self._at = 0
        self._line = 1
        """The line of `_at`."""

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Raises `NotATable` at the first thing that is not as in an array of records."""
        records: list[dict[str, Any]] = []
        lines: list[int] = []
        size = 0
        self._take("[")
        more = self._peek() != "]"
        while more:
            if self._peek() != "{":
                raise NotATable
            lines.append(self._line)
            record, length = self._record()
            records.append(record)
            if more := self._peek() == ",":
                self._at += 1
                if (size := size + length) >= streams.BLOCK_BYTES // 4:  # Objects are bulky.
                    yield from record_batches(records, lines, self._source)
                    records, lines, size = [], [], 0
        self._take("]")
        self._take("")
        yield from record_batches(records, lines, self._source)

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            raise NotATable
        self._at += 1

    def _peek(self) -> str:
        """The next character that is not a space."""
        while True:
            found = _SPACE.match(self._text, self._at)
            assert found
            self._advance(found.end())
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def _record(self) -> tuple[dict[str, Any], int]:
        while True:
            try:
                record, end = DECODER.raw_decode(self._text, self._at)
                break
            except (json.JSONDecodeError, RecursionError) as fault:
                if not (isinstance(fault, json.JSONDecodeError) and self._may_be_cut(fault)):
                    with json_faults(self._source, self._line - self._text.count("\n", 0, self._at)):
                        raise
        length = end - self._at
        if length > limits.RECORD_BYTES:
            raise limits.record_too_long(self._source, self._line)
        self._advance(end)
        return record, length

    def _may_be_cut(self, fault: json.JSONDecodeError) -> bool:
        """Whether the fault may be only the end of what has been read; if so, read more."""
        if not fault.msg.startswith("Unterminated") and fault.pos < len(self._text) - len("-Infinity"):
            return False
        if len(self._text) - self._at > limits.RECORD_BYTES:
            raise limits.record_too_long(self._source, self._line)
        return self._fill()

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        """Read at least as much again as is waiting, so that a long record is parsed few times."""
        waiting, read = len(self._text) - self._at, ""
        for piece in self._pieces:
            if len(read := read + piece) > min(waiting, limits.RECORD_BYTES - waiting):
                break
        if read:
            self._text, self._at = self._text[self._at :] + read, 0
        return bool(read)

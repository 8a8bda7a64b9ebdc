"""Progress through one large file."""

import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from catalog_core.formats.seam import Source

_LARGE = 8 << 20


def metered(source: Source, size: int, advance: Callable[[float], None] | None) -> Source:
    """A source that tells `advance` each share of the file that is read."""
    path = source.path
    if advance is None or path is None or size < _LARGE:
        return source
    return replace(source, open=lambda: io.BufferedReader(_Meter(path, lambda count: advance(count / size))))


class _Meter(io.FileIO):
    def __init__(self, path: Path, tell: Callable[[int], None]) -> None:
        super().__init__(path)
        self._tell = tell

    def readinto(self, buffer: Any, /) -> int:
        count = super().readinto(buffer) or 0
        self._tell(count)
        return count

"""The parts of one dataset that are to be observed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from catalog_core.formats.storage.base import Part, Storage


class Job(NamedTuple):
    storage: Storage
    parts: Sequence[Part]
    versions: Sequence[str | None]
    advance: Callable[[float], None] | None = None

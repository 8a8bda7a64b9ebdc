"""Files on this machine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from catalog_core.formats.registry import get_format
from catalog_core.formats.seam import Format, Source
from catalog_core.formats.storage.base import Part, Staged, Storage
from catalog_core.store import atomic
from catalog_core.store.digests import Digests


class LocalFiles(Storage):
    @property
    def format(self) -> Format:
        return get_format(self.dataset.format or "file")

    def parts(self, keys: Sequence[str] | None = None) -> list[Part]:
        path = self.root / self.location()
        return [Part(self.location(), size=path.stat().st_size)] if path.exists() else []

    def source(self, part: Part) -> Source:
        path = self.root / part.location
        return Source(part.location, lambda: path.open("rb"), path)

    def version(self, part: Part, digests: Digests, *, exact: bool = True) -> str | None:
        return (digests.content if exact else digests.stamp)(self.root / part.location)

    def location(self, key: str | None = None) -> str:
        location = self.dataset.location or ""
        return location if key is None else location.replace(f"{{{self.dataset.placeholder}}}", key)

    @contextmanager
    def stage(self, key: str | None = None) -> Iterator[Staged]:
        target = self.root / self.location(key)
        temporary = atomic.temporary_beside(target)
        try:
            yield Staged(temporary, self.format, lambda: atomic.promote(temporary, target))
        finally:
            temporary.unlink(missing_ok=True)

    def remove(self, key: str) -> None:
        (self.root / self.location(key)).unlink(missing_ok=True)

"""Fingerprints kept from run to run, since reading a project's files is far quicker than analysing them."""

import sys

from catalog_core.python.fingerprints import Code, Fingerprints
from catalog_core.python.sources import Sources
from catalog_core.store.cache import Cache
from catalog_core.store.digests import code_version, digest

_SLOT = "fingerprints"


class Remembered(Fingerprints):
    """They hold for as long as every name that was looked up leads to the same source, or to none."""

    def __init__(self, sources: Sources, cache: Cache) -> None:
        super().__init__(sources)
        self._cache = cache
        stored = cache.get(_SLOT)
        if stored and stored["stamp"] == self._stamp(stored["modules"], stored["listed"]):
            self.known.update({reference: Code(*code) for reference, code in stored["codes"].items()})
        self._saved = len(self.known)

    def save(self) -> None:
        with self._lock:
            if len(self.known) > self._saved:
                modules, listed = self.sources.looked_up(), self.sources.is_listed
                stamp = self._stamp(modules, listed)
                self._cache.put(
                    _SLOT, {"stamp": stamp, "modules": modules, "listed": listed, "codes": self.known}
                )
                self._saved = len(self.known)

    def _stamp(self, names: list[str], listed: bool) -> str:
        modules = [
            each and (digest(each.source), bool(each.folders)) for each in map(self.sources.find, names)
        ]
        return digest([code_version(), sys.version, modules, self.sources.names if listed else None])

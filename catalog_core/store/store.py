"""One handle on all that a project keeps on disk."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

from catalog_core.store.cache import Cache
from catalog_core.store.digests import Digests
from catalog_core.store.home import open_home
from catalog_core.store.index import Index


class Store:
    def __init__(self, root: Path, env: str | None = None) -> None:
        self.root = root
        self.env = env
        self._caches: dict[str, Cache] = {}

    @cached_property
    def home(self) -> Path | None:
        """The `.catalog/` folder, or None in a read-only checkout that has none."""
        return open_home(self.root)

    @cached_property
    def index(self) -> Index:
        return Index(self.root, self.env, self.cache("private"))

    @cached_property
    def digests(self) -> Digests:
        return Digests(self.cache("digests"))

    def cache(self, name: str) -> Cache:
        """`.catalog/NAME.sqlite`, which all environments share."""
        return self._caches.setdefault(name, Cache(self.home and self.home / f"{name}.sqlite"))

    def lock(self) -> AbstractContextManager[None]:
        """Hold this while writing data, the index, records or the user's YAML. Readers never take it."""
        from catalog_core.store.lock import holding

        home = open_home(self.root)  # A long-lived process may find the folder deleted.
        return holding(home) if home else nullcontext()

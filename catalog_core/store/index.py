"""What was observed in one environment: the committed index, and a private one laid over it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from catalog_core.model.finding import CatalogError, Place, error
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.store import atomic, index_file
from catalog_core.store.cache import Cache
from catalog_core.store.digests import digest, file_digest


def index_path(env: str | None) -> str:
    return "conf/index.json" if env in (None, "local") else f"conf/index.{env}.json"


class Index:
    """Every call sees the file as it is now."""

    def __init__(self, root: Path, env: str | None, private: Cache) -> None:
        self.file = index_path(env)
        self._path = root / self.file
        self._private = private
        self._parsed: tuple[bytes | None, dict[str, Profile]] = (None, {})

    def committed(self) -> Mapping[str, Profile]:
        """The entries of the index file."""
        content = self._content()
        if content != self._parsed[0]:
            self._parsed = (content, {} if content is None else index_file.parse(content, self.file))
        return self._parsed[1]

    def profiles(self, project: Project) -> Mapping[str, Profile]:
        """The entries that hold for this project: for a private dataset its own, once it has one."""
        own = {
            name: Profile.from_json(entry)
            for name, (location, entry) in self._private_entries().items()
            if (dataset := project.datasets.get(name))
            and dataset.private
            and digest(dataset.location) == location
        }
        return {**self.committed(), **own} if own else self.committed()

    def fingerprint(self) -> str:
        """Changes with the entries, and costs no parsing."""
        try:
            committed = file_digest(self._path)
        except OSError:
            committed = None  # Reading the entries says why.
        return digest([committed, self._private_entries()])

    def update(self, project: Project, profiles: Mapping[str, Profile], drop: Iterable[str] = ()) -> None:
        """Replace and drop entries. Call it while holding the lock."""
        gone = set(drop)
        shared = {name: each for name, each in self.committed().items() if name not in gone}
        own = {name: each for name, each in self._private_entries().items() if name not in gone}
        for name, profile in profiles.items():
            if (dataset := project.datasets.get(name)) and dataset.private:
                own[name] = [digest(dataset.location), profile.to_json()]
            else:
                shared[name] = profile
        if own != self._private_entries():
            self._private.put(self.file, own)
        if shared != self.committed():
            self._write(shared)

    def mend(self) -> None:
        """Create the file if it is absent, and join the two sides of a merge conflict."""
        try:
            if not self.committed() and not self._path.exists():
                self._write({})
        except CatalogError as refusal:
            if refusal.findings[0].rule != "index-conflict":
                raise
            self._write(index_file.parse_both_sides(self._content() or b"", self.file))

    def _private_entries(self) -> dict[str, list[Any]]:
        return self._private.get(self.file) or {}

    def _content(self) -> bytes | None:
        try:
            return self._path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as failure:
            raise self._failed("read", failure) from None

    def _write(self, profiles: dict[str, Profile]) -> None:
        content = index_file.render(profiles)
        try:
            atomic.write_bytes(self._path, content)
        except OSError as failure:
            raise self._failed("write", failure) from None
        self._parsed = (content, profiles)

    def _failed(self, verb: str, failure: OSError) -> CatalogError:
        return error("io-error", f"cannot {verb} the index: {failure.strerror}", place=Place(self.file))

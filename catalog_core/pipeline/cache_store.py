"""What the shared cache holds: under `steps/` the results of each step, and under `files/` their contents.

Both are named by a BLAKE3 hash, and nothing that is read is believed until it matches its hash.
"""

import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from catalog_core.model.findings import error
from catalog_core.model.project import Project
from catalog_core.state.cache import digest
from catalog_core.state.hashes import file_digest
from catalog_core.storage.base import scratch_file
from catalog_core.storage.blobs import open_blobs
from catalog_core.util import atomic
from catalog_core.util.text import seconds_in
from catalog_core.util.threads import REQUESTS, ahead

_MOST_RESULTS = 16
_MOST_BYTES = 64 << 20
_HASH = re.compile(r"[0-9a-f]{64}")
_DAY = 86_400
_EMPTY = digest(b"")


class CachedFile(NamedTuple):
    output: int
    """Its position among the transform's outputs."""
    key: list[str]
    content: str
    """The hash of its bytes."""
    version: str | None
    """What its dataset's store said of it."""
    schema: Any
    profile: Any
    """That of a dataset which is just this file, to save reading it."""


class CachedResult(NamedTuple):
    files: list[CachedFile]
    usage: Mapping[str, Any]
    """What the step was seen to use. The result holds only where all of that is the same."""
    value: str | None
    """A digest of its `memory` outputs, which are not kept."""


class Pruned(NamedTuple):
    steps: int
    files: int
    bytes: int


def cache_location(project: Project) -> str | None:
    return os.environ.get("CATALOG_CACHE", project.cache)


class CacheStore:
    def __init__(self, project: Project) -> None:
        if not (location := cache_location(project)):
            hint = "set `cache` under `_catalog` to a folder or a URL, or set CATALOG_CACHE"
            raise error("bad-argument", "the project has no shared cache", hint=hint)
        self._blobs = open_blobs(location, project.root)
        self._damaged: set[str] = set()

    def results(self, step: str) -> list[CachedResult]:
        """The newest first."""
        return self._entry(step)[0]

    def fetch(self, content: str, target: Path) -> bool:
        return self._blobs.download(f"files/{content}", target) and file_digest(target) == content

    def distrust(self, result: CachedResult) -> None:
        """One of its files is damaged, so a push writes them all again."""
        self._damaged.update(each.content for each in result.files)

    def has(self, content: str) -> bool:
        if content in self._damaged or content == _EMPTY:  # No range of an empty object can be asked for.
            return False
        return bool(self._blobs.read(f"files/{content}", 1))

    def put_file(self, path: Path, content: str) -> None:
        self._blobs.upload(path, f"files/{content}")
        self._damaged.discard(content)

    def put(self, step: str, result: CachedResult) -> bool:
        """Call it after its files are in. Of two writers at once one result may be lost, which is a miss.

        Says whether it was news. An entry that is still in use is written again, so that `prune` spares it.
        """
        known, written = self._entry(step)
        result = _parsed(json.loads(json.dumps(result)))
        if (is_news := result not in known) or time.time() - written > _DAY:
            kept = [result, *(each for each in known if each.usage != result.usage)][:_MOST_RESULTS]
            body = json.dumps({"written": time.time(), "results": kept}).encode()
            with scratch_file("entry") as path:
                path.write_bytes(digest(step.encode() + body).encode() + b"\n" + body)
                self._blobs.upload(path, f"steps/{step}")
        return is_news

    def prune(self, older_than: str) -> Pruned:
        """Entries go before their files. A build that finds one without the other has a miss."""
        if (seconds := seconds_in(older_than)) is None:
            raise error("bad-argument", f"'{older_than}' is not an age", hint="write it like 12h, 30d or 8w")
        files, steps = self._listed("files"), self._listed("steps")
        cutoff = time.time() - seconds
        old = {name: size for name, (written, size) in steps.items() if written < cutoff}
        kept = (name.removeprefix("steps/") for name in steps if name not in old)
        used = {
            f"files/{file.content}"
            for found in ahead(self.results, list(kept), REQUESTS)
            for each in found
            for file in each.files
        }
        unused = {
            name: size for name, (written, size) in files.items() if written < cutoff and name not in used
        }
        for names in (old, unused):
            list(ahead(self._blobs.delete, list(names), REQUESTS))
        return Pruned(len(old), len(unused), sum([*old.values(), *unused.values()]))

    def _listed(self, folder: str) -> dict[str, tuple[float, int]]:
        """Only what we wrote, in case the folder holds anything else."""

        def ours() -> Iterator[tuple[str, tuple[float, int]]]:
            for name, each in self._blobs.listing(folder).items():
                own = name.rpartition("/")[2]
                if _HASH.fullmatch(own) or (atomic.is_temporary(own) and each[0] < time.time() - _DAY):
                    yield name, each

        return dict(ours())

    def _entry(self, step: str) -> tuple[list[CachedResult], float]:
        checksum, _, body = (self._blobs.read(f"steps/{step}", _MOST_BYTES) or b"").partition(b"\n")
        if checksum == digest(step.encode() + body).encode():
            with suppress(ValueError, TypeError, KeyError):
                entry = json.loads(body)
                return list(map(_parsed, entry["results"])), float(entry["written"])
        return [], 0.0


def _parsed(stored: list[Any]) -> CachedResult:
    files, usage, value = stored
    result = CachedResult([CachedFile(*each) for each in files], dict(usage), value)
    if not all(_HASH.fullmatch(each.content) for each in result.files):
        raise ValueError("not a hash")
    return result

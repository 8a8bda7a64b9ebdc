"""Files on a web server, which can be read but neither listed nor written."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import BinaryIO, NoReturn

from catalog_core.formats.seam import Source
from catalog_core.model.findings import error
from catalog_core.storage.base import DataFile
from catalog_core.storage.files import PathInfo
from catalog_core.storage.remote import RemoteFiles, entry_of


class WebFiles(RemoteFiles):
    def source(self, file: DataFile) -> Source:
        """Many servers ignore ranges, so the file is fetched once and kept for as long as the source."""

        @cache
        def fetched() -> Path:
            handle, copy = tempfile.mkstemp(prefix="catalog-")
            os.close(handle)
            weakref.finalize(opener, Path(copy).unlink, missing_ok=True)
            with self._failing("read", file.location):
                self._system.get_file(self._path(file.location), copy)
            return Path(copy)

        def opener() -> BinaryIO:
            return fetched().open("rb")

        return Source(file.location, opener)

    def _path(self, location: str) -> str:
        """The URL with its password again."""
        return "/".join([*self._url.split("/")[:3], *location.split("/")[3:]])

    def _stat(self, location: str) -> PathInfo | None:
        try:
            return entry_of("", self._system.info(self._path(location)))
        except FileNotFoundError as absent:
            # fsspec says "not found" whatever went wrong.
            cause = absent.__cause__
            status = getattr(cause, "status", None)
            if cause is None or status in (404, 410):
                return None
            if status is None:
                raise cause from None
            kind = PermissionError if status in (401, 403) else OSError
            raise kind(f"the server answered with status {status}") from None

    def _lists_faster(self, keys: int) -> bool:
        return False

    def _walk(self, folder: str, stem: str = "") -> Iterator[PathInfo]:
        message = f"a web server cannot list the partitions of '{self.dataset.name}'"
        raise error("bad-storage", message, hint="name them under `keys`", **self._about)

    def _temporary(self, location: str) -> NoReturn:
        raise error(
            "bad-storage", f"cannot write '{location}': a web address can only be read", **self._about
        )

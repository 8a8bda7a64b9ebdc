"""Files on a web server, which can be read but neither listed nor written."""

import os
import re
import tempfile
import weakref
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from catalog_core.formats.registry import COMPRESSIONS
from catalog_core.formats.seam import Source
from catalog_core.model.findings import error
from catalog_core.model.partitioning import Key
from catalog_core.storage.base import DataFile
from catalog_core.storage.files import PathInfo
from catalog_core.storage.remote import RemoteFiles, entry_of

_ESCAPES = str.maketrans({"#": "%23", "?": "%3F", "&": "%26"})


class WebFiles(RemoteFiles):
    def source(self, file: DataFile) -> Source:
        """Many servers ignore ranges, so the file is fetched once and kept for as long as the source."""

        path = re.split("[?#]", file.location)[0]
        name = path if _compression(path) else file.location

        @cache
        def fetched() -> Path:
            handle, copy = tempfile.mkstemp(prefix="catalog-")
            os.close(handle)
            weakref.finalize(opener, Path(copy).unlink, missing_ok=True)
            with self._failing("read", file.location):
                self._system.get_file(self._path(file.location), copy, **self._request(name, file.key))
            return Path(copy)

        def opener() -> BinaryIO:
            return fetched().open("rb")

        return Source(name, opener)

    def location(self, key: Key = ()) -> str:
        """A key is text, also where it holds what would end a URL's path or one of its parameters."""
        return super().location(tuple(each.translate(_ESCAPES) for each in key))

    def _files_at(self, key: Key) -> list[DataFile]:
        return [file._replace(location=self.location(key)) for file in super()._files_at(key)]

    def _request(self, name: str, key: Key) -> dict[str, Any]:
        """A gzip file may come with `Content-Encoding: gzip`. Its format inflates it, so aiohttp must not."""
        declared = self.dataset.options_for(key).get("compression", "infer")
        if (_compression(name) if declared == "infer" else declared) != "gzip":
            return {}
        headers = {**self._options.get("headers", {}), "Accept-Encoding": "identity"}
        return {"headers": headers, "auto_decompress": False}

    @cached_property
    def _url(self) -> str:
        """To a web server, a slash at the end makes another address."""
        return self.dataset.location or ""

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

    def _is_worth_probing(self, file: DataFile) -> bool:
        return False

    def _walk(self, folder: str, stem: str = "") -> Iterator[PathInfo]:
        message = f"a web server cannot list the partitions of '{self.dataset.name}'"
        raise error("bad-storage", message, hint="name them under `keys`", **self._about)

    def _temporary(self, location: str) -> NoReturn:
        raise error(
            "bad-storage", f"cannot write '{location}': a web address can only be read", **self._about
        )


def _compression(name: str) -> str | None:
    return COMPRESSIONS.get(os.path.splitext(name)[1].lower())

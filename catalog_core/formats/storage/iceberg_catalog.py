"""The catalog of an Iceberg table, as its entry describes it."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from catalog_core.formats.storage.credentials import merged, s3_options
from catalog_core.formats.storage.database import Address
from catalog_core.formats.storage.filesystems import unless_silent
from catalog_core.formats.storage.lake import as_text
from catalog_core.formats.storage.paths import is_remote, local_location
from catalog_core.model.dataset import Dataset
from catalog_core.model.extras import require
from catalog_core.store.digests import digest

_NESTED = ("auth", "ssl")  # The only properties that pyiceberg wants as mappings.
_PATIENCE = 15
creating = threading.Lock()
"""Two steps would both find a SQL catalog's own tables, or a namespace, absent."""


class IcebergCatalog:
    def __init__(self, dataset: Dataset, root: Path) -> None:
        entry = dataset.options.get("catalog")
        given = merged(entry if isinstance(entry, Mapping) else {"name": entry}, dataset.credentials)
        named = given.pop("name", None)
        if "con" in given:  # As for a `table`, whose credentials may then serve the catalog too.
            given.setdefault("uri", given.pop("con"))
        # To a REST catalog, `token` is its own login and not S3's.
        own = {"token": str(given.pop("token"))} if given.get("token") and "key" not in given else {}
        self.name = str(dataset.options.get("catalog_name") or named or "default")
        own |= {name: given.pop(name) for name in _NESTED if isinstance(given.get(name), Mapping)}
        self.properties: dict[str, Any] = as_text(s3_options("pyiceberg", given)) | own
        self._root = root
        self._address = Address.parse(self.properties.get("uri", ""))

    @property
    def file(self) -> Path | None:
        """Of a catalog in SQLite."""
        address = self._address
        return self._root / address.file(self._root) if address and address.scheme == "sqlite" else None

    @property
    def folder(self) -> Path | None:
        """The warehouse, if it is on this machine. Other kinds of catalog take that word for a name."""
        warehouse = self.properties.get("warehouse")
        if not self._in_database or not warehouse or is_remote(warehouse):
            return None
        return self._root / local_location(warehouse, self._root)

    @property
    def location(self) -> str:
        """A server's address may be a secret, so a digest stands for it."""
        if self.file:
            return f"iceberg:{local_location(str(self.file), self._root)}:{self.name}"
        server = self._address and self._address.rest.partition("?")[0].rstrip("/")
        # Except in a database, one server can keep a catalog for each warehouse.
        within = [] if self._in_database else [self.properties.get(each) for each in ("warehouse", "glue.id")]
        return f"iceberg:{digest([server, within])[:8]}:{self.name}"

    @contextmanager
    def connected(self) -> Iterator[Any]:
        load = partial(require("pyiceberg.catalog", "iceberg").load_catalog, self.name, **self._resolved())
        with creating, unless_silent(self.location, {}):
            catalog = load() if self.file else _in_time(load)
        with catalog:
            yield catalog

    @property
    def _in_database(self) -> bool:
        return str(self.properties.get("uri")).startswith(("sqlite", "postgres"))

    def _resolved(self) -> dict[str, Any]:
        properties = dict(self.properties)
        if self.file:
            properties["uri"] = str(
                require("sqlalchemy", "iceberg").URL.create("sqlite", database=str(self.file))
            )
        elif self._in_database and self._address:  # Whichever driver it names, the extra has this one.
            require("psycopg", "db")
            properties["uri"] = f"postgresql+psycopg://{properties['uri'].partition('://')[2]}"
        if self.folder:  # With file:// before it, pyiceberg would cut the path at a # or ?.
            properties["warehouse"] = self.folder.as_posix()
        if endpoint := properties.get("s3.endpoint") or os.environ.get("AWS_ENDPOINT_URL"):
            # With no region, pyiceberg would ask Amazon about a bucket that is elsewhere.
            region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
            return {
                "s3.endpoint": endpoint,
                "s3.region": properties.get("client.region", region),
            } | properties
        return properties


def _in_time(connect: Callable[[], Any]) -> Any:
    """pyiceberg would wait for ever on a server that does not answer."""
    outcome: Future[Any] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(connect())
        except Exception as failure:
            outcome.set_exception(failure)

    threading.Thread(target=attempt, daemon=True).start()  # A pool's thread would keep the process alive.
    if not wait([outcome], _PATIENCE).done:
        raise TimeoutError(f"the catalog did not answer in {_PATIENCE} seconds")
    return outcome.result()

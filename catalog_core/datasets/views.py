"""The handle of a view. It stores nothing, so its query runs for whatever needs its rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from catalog_core.datasets.frames import convert
from catalog_core.datasets.handle import DatasetHandle, DetachedHandle
from catalog_core.model.dataset import Dataset, about
from catalog_core.model.findings import error
from catalog_core.model.partitioning import ALL, Key, Where
from catalog_core.model.project import Transform
from catalog_core.sql.fingerprint import sql_fingerprint
from catalog_core.sql.tables import place_in
from catalog_core.sql.volatility import volatility
from catalog_core.state.cache import value_digest

if TYPE_CHECKING:
    from catalog_core.datasets.reader import Reader
    from catalog_core.datasets.schema import InferredTable
    from catalog_core.sql.engine.query import Query


class ViewHandle(DetachedHandle):
    """It can be sent to a worker once it is `detached`."""

    def __init__(
        self, dataset: Dataset, root: Path, query: Transform, inputs: Mapping[str, DatasetHandle]
    ) -> None:
        """The views that `query` uses are inlined in it."""
        super().__init__(dataset, root, {(): []}, None)
        self._query, self._inputs, self.excluded = query, inputs, {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ViewHandle, (self.dataset, self.root, self._query, self._inputs)

    def location(self, key: Key = ()) -> str:
        return f"view:{self.dataset.name}"

    def exists(self, where: Where = ALL) -> bool:
        return all(each.exists() for each in self._inputs.values())

    def version(self, keys: Sequence[Key] | None = None) -> str | None:
        inputs = [
            (each.version(), each.dataset.read_settings(), each.types_digest())
            for each in self._inputs.values()
        ]
        if volatility(sql := self._query.sql or "") != "never" or not all(each[0] for each in inputs):
            return None
        return value_digest([sql_fingerprint(sql), self._query.params, inputs])

    def types_digest(self) -> str:
        return ""

    def is_unchanged(self, where: Where = ALL) -> bool:
        return all(each.is_unchanged() for each in self._inputs.values())

    def detached(self, keys: Iterable[Key] | None = None, *, sound: bool = False) -> ViewHandle:
        inputs = {name: each.detached(sound=sound) for name, each in self._inputs.items()}
        return ViewHandle(self.dataset, self.root, self._query, inputs)

    def needs_schema(self, as_: str | None) -> bool:
        return False

    def load(self, where: Where = ALL, as_: str | None = None) -> Any:
        if as_ == "path":
            raise error("bad-argument", f"'{self.dataset.name}' is a view, so it has no path")
        return convert(self._bound(), as_ or "pandas")

    def table(self) -> InferredTable:
        return self._copy.table()

    def reader(self, where: Where = ALL, columns: Collection[str] | None = None) -> Reader:
        return self._copy.reader(where, columns)

    def _bound(self) -> Query:
        from catalog_core.sql.engine.query import shared_engine

        query, tables = self._query, {name: each.query_input() for name, each in self._inputs.items()}
        return shared_engine().query(
            query.sql or "", tables, query.params, place=partial(place_in, query), now=query.now
        )

    @cached_property
    def _copy(self) -> DetachedHandle:
        """Contracts and profiles read files. This one lasts as long as the handle."""
        from catalog_core.datasets.schema import SchemaInferrer

        self._folder = TemporaryDirectory(prefix="catalog-")
        stored = replace(
            self.dataset, format="parquet", location=f"view {self.dataset.name.replace('/', ' ')}"
        )
        handle = DetachedHandle(stored, Path(self._folder.name), {}, None)
        with about(self.dataset):
            with handle.stage(self._bound()) as write:
                write.commit()
            return DetachedHandle.of(SchemaInferrer(None).infer(handle.storage, handle.storage.files(), None))

"""Which columns an agent's query does not get, and a table without them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from catalog_core.config.loader import Loader
from catalog_core.datasets.reader import Reader
from catalog_core.datasets.registry import Datasets
from catalog_core.lineage.columns import ColumnLineage
from catalog_core.lineage.privacy import Privacy
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import error
from catalog_core.model.project import reachable
from catalog_core.pipeline.status import status
from catalog_core.sql.engine.keys import KeyColumn


class RedactedTables:
    def __init__(self, loader: Loader, datasets: Datasets) -> None:
        self._loader = loader
        self._datasets, self._project, state = datasets, datasets.project, datasets.state
        self._lineage = ColumnLineage(self._project, state.index.profiles(self._project), state)
        self._privacy = Privacy(self._lineage)
        self.withheld: list[str] = []
        """As `dataset.column`, of the tables given so far."""

    def table(self, name: str) -> RedactedReader:
        """A view is read like any dataset, not put into the query, so that its own tags count."""
        name = self._datasets[name].dataset.name
        node = node_of(name)
        if not self._privacy.is_tagged(node):
            self._refuse_outdated(node)
            reader = self._datasets.for_reading(name).reader()
            columns = reader.schema.names
            aliases = self._privacy.names_from_data(node, columns) if self._project.producer(node) else {}
            hidden = {*aliases, *self._untraced(node, columns)}
            hidden.update(each for each in columns if self._privacy.hides(node, each))
            self.withheld += (f"{name}.{aliases.get(each, each)}" for each in columns if each in hidden)
            if visible := [each for each in columns if each not in hidden]:
                return RedactedReader(reader.select(visible))
        message = f"all of '{name}' is withheld: it is tagged pii or confidential, or may be made from such"
        raise error("sql-error", message, dataset=name)

    def _untraced(self, node: str, columns: Sequence[str]) -> set[str]:
        """Columns that lineage does not know, such as those newer than the index, may hold any input."""
        if (producer := self._project.producer(node)) is None:
            return set()
        if not any(map(self._privacy.may_hold_any, self._with_upstream(node))):
            return set()
        known = self._lineage.schemas.whole(node).names
        return {*columns} - {*known, *self._project.partitioning(producer).columns}

    def _refuse_outdated(self, node: str) -> None:
        """Lineage tells of the code as it is now, and earlier code may have copied a tagged column."""
        project = self._project
        if not any(self._privacy.may_hold_any(node_of(name)) for name in project.datasets):
            return
        nodes = self._with_upstream(node)
        built = [
            name
            for name, each in project.datasets.items()
            if node_of(name) in nodes and each.is_stored and project.producer(name)
        ]
        for each in status(self._loader, self._datasets, built) if built else ():
            if each.state != "missing" and each.cause in ("code", "failed", "refused"):
                message = f"'{each.dataset}' may be from earlier code, so what to withhold cannot be told"
                raise error("sql-error", message, dataset=each.dataset, hint="run `catalog build`")

    def _with_upstream(self, node: str) -> set[str]:
        def inputs(name: str) -> Iterator[str]:
            producer = self._project.producer(name)
            return map(node_of, producer.inputs if producer else ())

        return reachable([node], inputs)


@dataclass(frozen=True)
class RedactedReader:
    """A reader that names no files, so DuckDB is allowed to open none, and sees only these columns."""

    _reader: Reader

    @property
    def schema(self) -> pa.Schema:
        return self._reader.schema

    @property
    def rows(self) -> int:
        return self._reader.rows

    @property
    def key_values(self) -> Sequence[KeyColumn]:
        return self._reader.key_values

    def only(self, positions: Sequence[int]) -> RedactedReader:
        return RedactedReader(self._reader.only(positions))

    def select(self, columns: Sequence[str]) -> RedactedReader:
        return RedactedReader(self._reader.select(columns))

    def batches(self) -> Iterator[pa.RecordBatch]:
        return self._reader.batches()

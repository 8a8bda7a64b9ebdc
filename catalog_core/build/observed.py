"""Contracts tested on observations that were made elsewhere, so that a worker needs no store for it."""

from collections.abc import Mapping

from catalog_core.access.data import Data
from catalog_core.check.contracts import check_across, check_rows
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import Finding
from catalog_core.model.project import Project
from catalog_core.scan.observation import Observation
from catalog_core.scan.observe import Observer
from catalog_core.sql.engine import shared_engine
from catalog_core.store.store import Store


class _Observed(Data):
    def __init__(self, datasets: Mapping[str, Dataset], observations: Mapping[str, Observation]) -> None:
        root = next(iter(observations.values())).storage.root
        super().__init__(Project(root, datasets=dict(datasets)), Store(root))
        self._observations = observations
        self.observer, self.engine = Observer(root, None), shared_engine()

    def observe(self, name: str) -> Observation:
        return self._observations[name]

    def exists(self, name: str, *, key: str | None = None) -> bool:
        return not self._observations[name].missing


def rows_findings(observation: Observation) -> list[Finding]:
    if observation.profile.rows is None:
        return []
    return check_rows(observation.dataset, observation.reader())


def across_findings(
    name: str, datasets: Mapping[str, Dataset], observations: Mapping[str, Observation]
) -> list[Finding]:
    """`datasets` are all that its contracts name, and `observations` the stored ones among them."""
    return check_across(datasets[name], _Observed(datasets, observations))

"""All that is declared in one environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.finding import CatalogError, Finding, Place, errors_in
from catalog_core.model.transform import Transform


@dataclass(frozen=True)
class Project:
    root: Path
    env: str | None = None
    """None for the base."""
    datasets: Mapping[str, Dataset] = field(default_factory=dict)
    """In declared order, then those that factories give for the names that transforms use."""
    factories: Mapping[str, Dataset] = field(default_factory=dict)
    """By pattern, in the order in which they are tried."""
    transforms: Mapping[str, Transform] = field(default_factory=dict)
    beneath: tuple[str | None, ...] = ()
    """The environments that this one lies over, nearest first, ending with None for the base."""
    ignore: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    fingerprint: str = ""
    """Changes with anything that went into this value; caches that derive from it use it as their key."""
    ignore_place: Place | None = None
    data_root: str | None = None
    """Where the relative filepaths of sources start, if not at the root."""

    def without_errors(self) -> "Project":
        """Raises the mistakes that keep it from being used."""
        if errors := errors_in(self.findings):
            raise CatalogError(*errors)
        return self

    def producer(self, name: str) -> Transform | None:
        """The transform that writes a dataset."""
        return self._producers.get(node_of(name))

    def is_built(self, name: str) -> bool:
        """Whether `build` writes the dataset, as opposed to a person or another tool."""
        producer = self.producer(name)
        return producer is not None and producer.has_code

    @cached_property
    def _producers(self) -> dict[str, Transform]:
        return {node_of(name): each for each in self.transforms.values() for name in each.outputs}

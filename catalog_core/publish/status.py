"""What the site says of each dataset's state, rules and partitions.

Reasons and messages may quote cells or keys, so none is passed on: the words here are our own.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Protocol

from catalog_core.contracts.freshness import freshness_findings
from catalog_core.datasets.handle import DatasetHandle
from catalog_core.datasets.keys import combined, declared_keys
from catalog_core.datasets.registry import Datasets
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.findings import CatalogError
from catalog_core.model.partitioning import Key, label
from catalog_core.model.project import Project, reachable
from catalog_core.publish.metadata import Json
from catalog_core.publish.rule_outcomes import rule_outcomes
from catalog_core.state.directory import StateDirectory
from catalog_core.state.outcomes import last_scan
from catalog_core.storage.base import is_remote

_MOST_KEYS = 200
_UNKNOWN = {
    "unreachable": "Its store could not be reached.",
    "unreadable": "Its data could not be read.",
    "no-data": "Its data was not found where this site was written.",
    "refused": "It could not be built where this site was written, as when an input is not there.",
    "input-unknown": "A store cannot tell whether an input changed.",
    "output-unknown": "Its store cannot tell whether it changed.",
    "never-built": "There is no record of its build where this site was written.",
}
_STALE = {
    "code": "Its code changed since it was built.",
    "params": "A param changed since it was built.",
    "input-changed": "An input changed since it was built.",
    "upstream": "Something upstream is due to be built.",
    "output-changed": "It was changed outside a build.",
    "output-missing": "Some of its data is gone.",
    "drift": "Its columns differ from the index.",
    "obsolete": "It has partitions whose source is gone.",
    "refresh": "It is due to be refreshed.",
    "clock": "Its query reads the clock or draws random numbers.",
}


class PublicStatus(Protocol):
    """The part of `catalog status` that is safe to publish."""

    @property
    def dataset(self) -> str: ...
    @property
    def state(self) -> str: ...
    @property
    def cause(self) -> str | None: ...
    @property
    def built_at(self) -> datetime | None: ...


GetStatus = Callable[[Sequence[str]], tuple[Datasets, Sequence[PublicStatus]]]
"""Runs `catalog status` on the named datasets. This package may not import `pipeline`, so it is passed in."""


class SiteStatus:
    def __init__(
        self, project: Project, state: StateDirectory, get_status: GetStatus, *, remote: bool
    ) -> None:
        self._project, self._state = project, state
        self._indexed = state.index.profiles(project)
        self._skipped = set() if remote else _depending_on_remote(project)
        self._statuses: dict[str, tuple[DatasetHandle, PublicStatus]] = {}
        self._declared_keys: dict[tuple[str, ...], set[Key]] = {}
        with suppress(CatalogError):  # The site is still worth having, with its states unknown.
            if names := [name for name in project.datasets if self._is_checked(name)]:
                datasets, statuses = get_status(names)
                self._statuses = {each.dataset: (datasets[each.dataset], each) for each in statuses}
        for dataset in project.datasets.values():
            if dataset.declares_all_keys and not isinstance(dataset.keys, str):
                with suppress(CatalogError):
                    keys = combined(dataset.partitioning, declared_keys(project, dataset), [])
                    self._declared_keys.setdefault(dataset.partitioning.columns, set()).update(keys or ())

    def of(self, dataset: Dataset) -> Json:
        handle, status = self._statuses.get(dataset.name, (None, None))
        state, why = self._state_of(dataset, handle, status)
        scanned = last_scan(self._state, dataset.name)
        is_listable = handle and status and status.cause != "unreachable" and dataset.partitioning
        return {
            "state": state,
            "why": why,
            "built": status.built_at.isoformat() if status and status.built_at else None,
            "scanned": scanned and scanned.isoformat(),
            "rules": rule_outcomes(self._project, self._state, dataset),
            "partitions": self._partitions(handle) if handle and is_listable else None,
        }

    def _is_checked(self, name: str) -> bool:
        dataset = self._project.datasets[name]
        return node_of(name) not in self._skipped and dataset.format != "external"

    def _state_of(
        self, dataset: Dataset, handle: DatasetHandle | None, status: PublicStatus | None
    ) -> tuple[str, str]:
        is_built = self._project.is_built(dataset.name)
        if dataset.is_kedro_managed or not (is_built or dataset.has_data):
            return "unknown", "This catalog does not keep track of its data."
        if node_of(dataset.name) in self._skipped:
            return "unknown", "It depends on a database, a remote store or a function that was not asked."
        if handle is None or status is None:
            return "unknown", "Its data could not be looked at when this site was written."
        if status.state == "failed":
            return "failed", "Its last build or test failed."
        if status.state == "missing" and status.cause in ("never-built", "output-missing", "upstream"):
            return "missing", "It has not been built where this site was written, or its data is gone."
        if status.cause in _UNKNOWN:
            return "unknown", _UNKNOWN[status.cause]
        if status.state != "fresh":
            return status.state, _STALE.get(status.cause or "", "It is due to be built.")
        return self._up_to_date(handle)

    def _up_to_date(self, handle: DatasetHandle) -> tuple[str, str]:
        """`status` asks whether a build has work to do, which is less than people mean by fresh."""
        dataset = handle.dataset
        try:
            if dataset.freshness and any(freshness_findings(handle, dataset.freshness, time.time())):
                return "stale", "It has had no new data for longer than its freshness rule allows."
        except CatalogError:
            return "unknown", "Its freshness rule could not be tested."
        if self._project.is_built(dataset.name) or dataset.is_view:
            return "fresh", "It is up to date with its inputs and its code."
        if self._project.producer(dataset.name):
            return "unknown", "Its data is there, but another tool makes it."
        if dataset.name not in self._indexed:
            return "unknown", "Its data is there, but has not been scanned."
        return "fresh", "Its data is there, and no column differs from the index."

    def _partitions(self, handle: DatasetHandle) -> Json | None:
        """A key is named only if a catalog file declares it. Any other may be a cell's value."""
        declared = self._declared_keys.get(handle.dataset.partitioning.columns, set())
        try:
            present, absent = handle.partitions, handle.absent_keys
        except CatalogError:
            return None
        if not present:
            return None
        return {"present": _counted(present, declared), "absent": _counted(absent, declared)}


def _counted(keys: Collection[Key], declared: set[Key]) -> Json:
    return {"count": len(keys), "keys": list(map(label, sorted(declared.intersection(keys))[-_MOST_KEYS:]))}


def _depending_on_remote(project: Project) -> set[str]:
    """The nodes whose state takes a server or the user's code to tell. Either may keep us waiting."""
    dependents: dict[str, list[str]] = {}
    for name, dependent in _dependencies(project):
        dependents.setdefault(node_of(name), []).append(node_of(dependent))
    remote = (node_of(name) for name, each in project.datasets.items() if _is_remote(each))
    return reachable(remote, lambda node: dependents.get(node, ()))


def _dependencies(project: Project) -> Iterator[tuple[str, str]]:
    for transform in project.transforms.values():
        for name in (*transform.inputs, *transform.outputs):
            yield from ((name, output) for output in transform.outputs)
    for dataset in project.datasets.values():
        yield from ((name, dataset.name) for name in dataset.contract_inputs)


def _is_remote(dataset: Dataset) -> bool:
    is_on_server = dataset.format in ("table", "iceberg") or is_remote(dataset.location or "db://")
    return isinstance(dataset.keys, str) or (dataset.is_stored and is_on_server)

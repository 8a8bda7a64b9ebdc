"""`save`: replace a dataset with a value from Python under the same guards as a build, and index it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from catalog_core.check.inherited_outputs import inherited_outputs
from catalog_core.config.loader import Loader
from catalog_core.contracts.contract import naming_only, spans_datasets, spans_partitions
from catalog_core.contracts.staged import check_outcome, check_staged
from catalog_core.datasets.handle import DatasetHandle, WrittenSchemas
from catalog_core.datasets.partitions import KeySource
from catalog_core.datasets.registry import Datasets
from catalog_core.datasets.split import partitions_of
from catalog_core.formats.registry import may_hold_rows
from catalog_core.model.dataset import Dataset, KeyArgument, node_of
from catalog_core.model.findings import CatalogError, Finding, error, errors_in
from catalog_core.model.partitioning import Key
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, reachable
from catalog_core.pipeline.in_step import refuse_if_in_step
from catalog_core.state.directory import StateDirectory
from catalog_core.storage.overlap import LocationIndex
from catalog_core.util.logging import log_findings

if TYPE_CHECKING:
    from catalog_core.datasets.write import StagedWrite


def save(loader: Loader, datasets: Datasets, name: str, value: Any, *, key: KeyArgument = None) -> None:
    handle, state = datasets[name], datasets.state
    values = dict(partitions_of(handle.dataset, value, handle.dataset.where(key)))
    if datasets.overridden:
        _refuse_real_location(loader, datasets, handle.dataset, list(values))
        with _checked(datasets, handle, values) as writes:
            _commit(writes)
        return
    refuse_if_in_step(datasets.project.root, "save")
    if errors := inherited_outputs(loader, [handle.dataset.name]):
        raise CatalogError(*errors)
    with state.lock():
        state.index.committed()  # An index that cannot be read is refused before data is replaced.
        finish_killed_save(datasets.project, state)
        with _checked(datasets, handle, values) as writes:
            written, notes = {each.key: each.schema for each in writes}, state.cache("build")
            if any(written.values()):  # A text file does not hold its types, so they are noted beforehand.
                schemas = [(key, each and each.to_json()) for key, each in written.items()]
                notes.put(_slot(state), [handle.dataset.name, schemas, *_identity(handle, state, written)])
            _commit(writes)
            _index(datasets.project, state, handle.dataset.name, written)
            notes.delete([_slot(state)])


def finish_killed_save(project: Project, state: StateDirectory) -> None:
    """Index what a killed `save` wrote. Call it while holding the lock."""
    notes = state.cache("build")
    if note := notes.get(_slot(state)):
        name, schemas, location, versions = note
        written = {tuple(key): each and Profile.from_json(each) for key, each in schemas}
        with suppress(CatalogError):
            location_now, versions_now = _identity(Datasets(project, state)[name], state, written)
            if location_now == location and versions_now != versions:
                _index(project, state, name, written)
        notes.delete([_slot(state)])


@contextmanager
def _checked(
    datasets: Datasets, handle: DatasetHandle, values: Mapping[Key, Any]
) -> Iterator[list[StagedWrite]]:
    """The staged partitions, once all have passed the contract."""
    with ExitStack() as stack:
        writes = [
            stack.enter_context(handle.stage(each, key, _collections(datasets), handle.old_rows(key)))
            for key, each in values.items()
        ]
        findings = [each for write in writes for each in check_staged(write, datasets.project.ignore)]
        if not errors_in(findings) and writes:
            findings += _spanning_findings(datasets, handle, writes)
        if errors := errors_in(findings):
            raise CatalogError(*errors)
        log_findings(findings)
        yield writes


def _spanning_findings(datasets: Datasets, handle: DatasetHandle, writes: list[StagedWrite]) -> list[Finding]:
    """A rule that names a dataset with no data, or one that is built from this one, is left to `check`."""
    dataset, project = handle.dataset, datasets.project
    if not (may_hold_rows(dataset) and spans_datasets(dataset)):
        return []
    later = _downstream(project, dataset.name)
    named = (name for name in dataset.contract_inputs if name != dataset.name and node_of(name) not in later)
    others = [each for each in map(datasets.__getitem__, named) if each.is_readable and each.exists()]
    ready = {dataset.name, *(each.dataset.name for each in others)}
    others += [handle] if spans_partitions(dataset) and handle.exists() else []
    published = {each.dataset.name: each for each in others}
    rules = naming_only(dataset, ready.issuperset)
    return check_outcome(rules, {dataset.name: writes}, published, project.ignore) or []


def _downstream(project: Project, name: str) -> set[str]:
    def outputs(node: str) -> list[str]:
        return [node_of(output) for each in project.consumers(node) for output in each.outputs]

    return reachable(outputs(name), outputs)


def _collections(datasets: Datasets) -> Iterator[KeySource]:
    """A value may be made from any of them. They are listed only for a frame with unnamed row labels."""
    for name, dataset in datasets.project.datasets.items():
        if dataset.partitioning:
            with suppress(CatalogError):
                yield KeySource.of(dataset, datasets[name].partitions)


def _commit(writes: list[StagedWrite]) -> None:
    for write in writes:
        write.commit()


def _refuse_real_location(loader: Loader, datasets: Datasets, dataset: Dataset, keys: list[Key]) -> None:
    real = LocationIndex(datasets.project.root, loader.project(secrets=True).datasets.values())
    locations = [location for key in keys for location in real.of(dataset, key)]
    is_elsewhere = dataset.location and locations and not any(map(real.stored_at, locations))
    if dataset.name not in datasets.overridden or dataset.name in datasets.values or not is_elsewhere:
        message = f"a catalog with overrides never writes to the real '{dataset.name}'"
        hint = "override it with a path of its own, or save through the catalog without overrides"
        raise error("read-only", message, dataset=dataset.name, hint=hint)


def _slot(state: StateDirectory) -> str:
    return f"save in progress {state.index.file}"


def _identity(handle: DatasetHandle, state: StateDirectory, written: WrittenSchemas) -> tuple[str, list[Any]]:
    """Where these partitions are, and the versions of what is there."""
    files = handle.storage.files(list(filter(None, written)) or None)
    return handle.location(), [handle.storage.version(file, state.hashes, exact=False) for file in files]


class _AfterSave(Datasets):
    def expected_keys(self, handle: DatasetHandle) -> list[Key] | None:
        with suppress(CatalogError):  # The input that gives a built collection its keys need not be at hand.
            return super().expected_keys(handle)
        return None


def _index(project: Project, state: StateDirectory, name: str, written: WrittenSchemas) -> None:
    handle = _AfterSave(project, state, written=lambda _: written)[name]
    if handle.dataset.is_kedro_managed or not handle.is_readable:
        return
    try:
        table = handle.table()
    except CatalogError as unreadable:
        log_findings(replace(each, severity="warning") for each in unreadable.findings)
        return
    state.flush()
    if table.files:
        state.index.update(project, {name: table.profile})

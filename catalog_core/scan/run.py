"""`scan`: observing datasets and recording them in the index."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from catalog_core.formats.ahead import ahead
from catalog_core.model.dataset import Dataset
from catalog_core.model.drift import Drift, drift
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.model.profile import Profile
from catalog_core.model.progress import Progress, silent
from catalog_core.model.project import Project
from catalog_core.model.wording import listed
from catalog_core.scan.members import current_keys
from catalog_core.scan.observation import Observation
from catalog_core.scan.observe import Observer
from catalog_core.store.store import Store

if TYPE_CHECKING:
    from concurrent.futures import Executor

_AT_ONCE = 8


@dataclass
class ScanReport:
    scanned: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    profiles: dict[str, Profile] = field(default_factory=dict)
    unbuilt: list[str] = field(default_factory=list)
    """Outputs that `build` has yet to write."""

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        return {"scanned": self.scanned, "unchanged": self.unchanged, "findings": findings}


def scan(
    project: Project,
    store: Store,
    names: Sequence[str] | None,
    *,
    force: bool = False,
    progress: Progress = silent,
    record: bool = True,
    executor: Executor | None = None,
) -> ScanReport:
    """Scan the named datasets. A scan of all also drops the entries of those that are gone."""
    chosen = [
        each
        for name in (project.datasets if names is None else names)
        if (each := project.datasets[name]).is_stored
    ]
    with store.lock() if record else nullcontext():
        if record:
            store.index.mend()
        run = _Run(project, store, force, executor)
        try:
            run.over(chosen, progress)
        finally:
            run.observer.flush()
        if record:
            gone = run.gone() if names is None else []
            store.index.update(project, run.report.profiles, gone)
    return run.report


class _Run:
    def __init__(self, project: Project, store: Store, force: bool, executor: Executor | None) -> None:
        self.report = ScanReport()
        self.observer = Observer(project.root, store, executor)
        self._project, self._force, self._on_cluster = project, force, executor is not None
        self._known = store.index.profiles(project)
        self._done = 0.0

    def over(self, datasets: Sequence[Dataset], progress: Progress) -> None:
        def observe(dataset: Dataset) -> Observation | CatalogError:
            def advance(share: float) -> None:
                self._done += share
                progress(self._done, len(datasets), dataset.name)

            advance(0)
            return self._observe(dataset, None if progress is silent else advance)

        waits = self._on_cluster or any("://" in (each.location or "://") for each in datasets)
        results = ahead(observe, datasets, _AT_ONCE) if waits else map(observe, datasets)
        for number, (dataset, result) in enumerate(zip(datasets, results, strict=True), 1):
            self._done = number
            self.report.findings += self._take(dataset, result)

    def gone(self) -> list[str]:
        gone = [name for name in self._known if name not in self._project.datasets]
        self.report.findings += [
            Finding("drift", f"'{name}' is no longer declared, and left the index", "note", name)
            for name in gone
        ]
        return gone

    def _observe(
        self, dataset: Dataset, advance: Callable[[float], None] | None
    ) -> Observation | CatalogError:
        try:
            keys = current_keys(self._project, dataset) if dataset.placeholder else None
            prior = self._known.get(dataset.name)
            found = self.observer.observe(
                dataset, prior, keys=keys, force=self._force, keep_types=False, advance=advance
            )
        except CatalogError as refusal:
            return refusal
        absent = sorted(set(keys or ()) - set(found.keys))
        if absent and found.parts and not self._project.is_built(dataset.name):
            message = f"'{dataset.name}' has no data for {listed(absent)}"
            warning = Finding("missing-data", message, "warning", dataset.name, place=dataset.place)
            return replace(found, findings=[*found.findings, warning])
        return found

    def _take(self, dataset: Dataset, result: Observation | CatalogError) -> Iterator[Finding]:
        name = dataset.name
        if isinstance(result, CatalogError):
            yield from result.findings
        elif result.missing and self._project.is_built(name):
            self.report.unbuilt.append(name)
        elif result.missing:
            message = f"'{name}' has no data at {result.storage.location()}"
            place = dataset.origins.get("filepath", dataset.place)
            yield Finding("missing-data", message, "warning", name, place=place)
        else:
            before, after = self._known.get(name), result.profile
            (self.report.unchanged if result.cached and before == after else self.report.scanned).append(name)
            self.report.profiles[name] = after
            yield from result.findings
            for change in drift(before, after) if before and before != after else ():
                yield _drifted(dataset, change)
            yield from _reread(name, before, after) if before and before != after else ()


def _reread(name: str, before: Profile, after: Profile) -> Iterator[Finding]:
    """The types are the same, but the same cell now has another value."""
    hint = "if that is wrong, set `decimal` or `dayfirst` under `load_args`"
    has_floats = any(column.type == "float" for column in after.columns)
    if has_floats and (before.decimal == ",") != (after.decimal == ","):
        message = f"in '{name}', the decimal mark is now '{after.decimal or '.'}'"
        yield Finding("drift", message, "warning", name, hint=hint)
    orders = {column.name: column.dayfirst for column in before.columns}
    for column in after.columns:
        if column.dayfirst is not None and orders.get(column.name) == (not column.dayfirst):
            message = f"in '{name}', column '{column.name}' now has day and month the other way round"
            yield Finding("drift", message, "warning", name, column.name, hint=hint)


def _drifted(dataset: Dataset, change: Drift) -> Finding:
    message = f"in '{dataset.name}', {change}"
    if change.change == "added":
        return Finding("drift", message, "note", dataset.name, change.column)
    hint = "`catalog diff` says what that breaks"
    return Finding("drift", message, "warning", dataset.name, change.column, hint=hint)

"""`scan`: inferring each dataset's schema and counts, and recording them in the index."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from catalog_core.datasets.registry import Datasets
from catalog_core.datasets.schema import InferredTable
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.partitioning import label
from catalog_core.model.profile import Drift, Profile, drift
from catalog_core.model.project import Project
from catalog_core.state.outcomes import note_scanned
from catalog_core.util.logging import Progress, silent
from catalog_core.util.text import listed
from catalog_core.util.threads import ahead

if TYPE_CHECKING:
    pass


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
    datasets: Datasets,
    names: Sequence[str] | None,
    *,
    force: bool = False,
    progress: Progress = silent,
    record: bool = True,
) -> ScanReport:
    """Scan the named datasets. A scan of all also drops the entries of those that are gone."""
    project, state, record = datasets.project, datasets.state, record and not datasets.overridden
    chosen = [
        each
        for name in (project.datasets if names is None else names)
        if (each := project.datasets[name]).is_stored
    ]
    with state.lock() if record else nullcontext():
        if record:
            state.index.repair()
        run = _Scanner(datasets, force)
        try:
            run.over(chosen, progress)
        finally:
            state.flush()
        if record:
            gone = run.gone() if names is None else []
            state.index.update(project, run.report.profiles, gone)
            note_scanned(state, run.report.profiles)
    return run.report


class _Scanner:
    def __init__(self, datasets: Datasets, force: bool) -> None:
        self.report = ScanReport()
        self._datasets, self._project, self._force = datasets, datasets.project, force
        self._known = datasets.index
        self._done = 0.0

    def over(self, datasets: Sequence[Dataset], progress: Progress) -> None:
        def infer(dataset: Dataset) -> InferredTable | CatalogError:
            def advance(share: float) -> None:
                self._done += share
                progress(self._done, len(datasets), dataset.name)

            if progress is silent:
                return self._infer(dataset, None)
            advance(0)
            return self._infer(dataset, advance)

        waits = self._datasets.executor or any("://" in (each.location or "://") for each in datasets)
        results = ahead(infer, datasets, _AT_ONCE) if waits else map(infer, datasets)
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

    def _infer(
        self, dataset: Dataset, advance: Callable[[float], None] | None
    ) -> InferredTable | CatalogError:
        handle = self._datasets[dataset.name]
        try:
            table = handle.infer(force=self._force, keep_types=False, advance=advance)
        except CatalogError as failure:
            return failure
        table = replace(table, findings=handle.news(table))
        if handle.absent_keys and table.files and not self._project.is_built(dataset.name):
            message = f"'{dataset.name}' has no data for {listed(map(label, handle.absent_keys))}"
            warning = Finding("missing-data", message, "warning", dataset.name, place=dataset.place)
            return replace(table, findings=[*table.findings, warning])
        return table

    def _is_made_later(self, dataset: Dataset) -> bool:
        project = self._project
        is_kedros = not dataset.type.islower() and project.producer(dataset.name) is not None
        return (
            project.is_built(dataset.name) or is_kedros or may_be_kedro_output(project, dataset, self._known)
        )

    def _take(self, dataset: Dataset, result: InferredTable | CatalogError) -> Iterator[Finding]:
        name = dataset.name
        if isinstance(result, CatalogError):
            yield from result.findings
        elif not result.files and self._is_made_later(dataset):
            self.report.unbuilt.append(name)
        elif not result.files:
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


def may_be_kedro_output(project: Project, dataset: Dataset, indexed: Container[str]) -> bool:
    """Kedro's pipelines are Python. Until they are imported, only its raw layer is surely sources."""
    is_raw = dataset.layer == "raw" or "01_raw/" in (dataset.location or "")
    return (
        not dataset.type.islower() and not project.transforms and not is_raw and dataset.name not in indexed
    )

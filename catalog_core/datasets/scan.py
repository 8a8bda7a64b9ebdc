"""`scan`: inferring each dataset's schema and counts, and recording them in the index."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from catalog_core.datasets.last_scan import ScannedFile, remember, untouched
from catalog_core.datasets.registry import Datasets
from catalog_core.formats.registry import is_plain_local
from catalog_core.model.dataset import Dataset, about
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.partitioning import label
from catalog_core.model.profile import Drift, Profile, drift
from catalog_core.model.project import Project
from catalog_core.state.cache import CacheRow
from catalog_core.state.hashes import stable_signature
from catalog_core.state.outcomes import note_scanned
from catalog_core.util.forks import SMALL_BYTES, in_forks, processes_for
from catalog_core.util.logging import Progress, silent
from catalog_core.util.text import listed
from catalog_core.util.threads import ahead

if TYPE_CHECKING:
    from catalog_core.datasets.schema import InferredTable

_AT_ONCE = 8
_FEW_FILES = 15


@dataclass
class ScanReport:
    scanned: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unbuilt: list[str] = field(default_factory=list)
    """Outputs that `build` has yet to write."""
    _new: dict[str, Profile] = field(default_factory=dict, repr=False)
    """The profiles that the index did not have just so."""
    _indexed: Callable[[], Mapping[str, Profile]] = field(default=dict, repr=False, compare=False)

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        return {name: self._new.get(name) or self._indexed()[name] for name in self.scanned + self.unchanged}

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
    wanted = list(project.datasets if names is None else names)

    def passed_over() -> dict[str, ScannedFile]:
        return untouched(project, state) if record and not force else {}

    report = ScanReport(_indexed=lambda: datasets.index)
    if (same := passed_over()) and all(
        name in same or not project.datasets[name].is_stored for name in wanted
    ):
        report.unchanged = [name for name in wanted if name in same]
        report.findings = [each for name in report.unchanged for each in same[name].findings]
        note_scanned(state, report.unchanged)
        return report  # There is nothing to write, so no lock to take.
    with state.lock() if record else nullcontext():
        if record:
            state.index.repair()
        indexed, run = state.index.fingerprint(), _Scanner(datasets, report, force)
        try:
            run.over(wanted, same and passed_over(), progress)  # The lock may have been a long wait.
            is_whole = names is None and state.index.fingerprint() == indexed  # Git takes no lock.
            if record:
                state.index.update(project, report._new, run.gone() if names is None else [])
                note_scanned(state, [*report.scanned, *report.unchanged])
            if record and is_whole:
                remember(project, state, run.files)
        finally:
            state.flush()
    return report


class _Outcome(NamedTuple):
    status: Literal["scanned", "unchanged", "unbuilt"] | None
    findings: Sequence[Finding] = ()
    profile: Profile | None = None
    """None if the index has it just so."""
    file: ScannedFile | None = None


class _Scanner:
    def __init__(self, datasets: Datasets, report: ScanReport, force: bool) -> None:
        self.report = report
        self.files: dict[str, ScannedFile] = {}
        self._datasets, self._project, self._force = datasets, datasets.project, force
        self._known = datasets.index

    def over(self, names: Sequence[str], same: Mapping[str, ScannedFile], progress: Progress) -> None:
        due = (self._project.datasets[name] for name in names if name not in same)
        outcomes = self._outcomes([each for each in due if each.is_stored], progress)
        for name in names:
            if file := same.get(name):
                self._record(name, _Outcome("unchanged", file.findings, file=file))
            elif outcome := outcomes.get(name):
                self._record(name, outcome)

    def _outcomes(self, datasets: Sequence[Dataset], progress: Progress) -> dict[str, _Outcome]:
        done = 0.0

        def advance(dataset: Dataset, share: float) -> None:
            nonlocal done
            done += share
            progress(done, len(datasets), dataset.name)

        def scan_one(dataset: Dataset) -> _Outcome:
            if progress is silent:
                return self._scan(dataset, None)
            advance(dataset, 0)
            return self._scan(dataset, partial(advance, dataset))

        outcomes = self._small_ones(datasets, progress)
        rest = [each for each in datasets if each.name not in outcomes]
        waits = self._datasets.executor or any("://" in (each.location or "://") for each in rest)
        done = len(outcomes)
        results = ahead(scan_one, rest, _AT_ONCE) if waits else map(scan_one, rest)
        for dataset, outcome in zip(rest, results, strict=True):
            outcomes[dataset.name] = outcome
            done = len(outcomes)
        return outcomes

    def gone(self) -> list[str]:
        gone = [name for name in self._known if name not in self._project.datasets]
        self.report.findings += [
            Finding("drift", f"'{name}' is no longer declared, and left the index", "note", name)
            for name in gone
        ]
        return gone

    def _small_ones(self, datasets: Sequence[Dataset], progress: Progress) -> dict[str, _Outcome]:
        """If they are many, those that are a few small files are scanned first, on all cores."""
        state, local = self._datasets.state, list(filter(is_plain_local, datasets))
        if self._datasets.executor or (processes := processes_for(len(local))) == 1:
            return {}
        done = 0.0

        def advance(share: float) -> None:
            nonlocal done
            done += share * len(local)
            progress(done, len(datasets), local[min(int(done), len(local) - 1)].name)

        def scan_some(some: Sequence[Dataset]) -> tuple[dict[str, _Outcome], dict[str, list[CacheRow]]]:
            return {
                each.name: self._scan(each) for each in some if self._is_small(each)
            }, state.take_pending()

        state.disconnect()
        outcomes: dict[str, _Outcome] = {}
        learnt: dict[str, list[CacheRow]] = defaultdict(list)
        for some, pending in in_forks(scan_some, local, processes, advance):
            outcomes |= some
            for name, rows in pending.items():
                learnt[name] += rows
        for name, rows in learnt.items():
            state.cache(name).store(rows)
        return outcomes

    def _is_small(self, dataset: Dataset) -> bool:
        if dataset.partitioning and (dataset.keys or self._project.producer(dataset.name)):
            return False  # Its keys may come from a remote store, or from the user's code.
        try:
            sizes = [
                file.size for files in self._datasets[dataset.name].partitions.values() for file in files
            ]
        except CatalogError:
            return False
        return len(sizes) <= _FEW_FILES and max(sizes, default=0) < SMALL_BYTES

    def _record(self, name: str, outcome: _Outcome) -> None:
        self.report.findings += outcome.findings
        if outcome.status:
            getattr(self.report, outcome.status).append(name)
        if outcome.profile:
            self.report._new[name] = outcome.profile
        if outcome.file:
            self.files[name] = outcome.file

    def _infer(self, dataset: Dataset, advance: Callable[[float], None] | None) -> InferredTable:
        handle = self._datasets[dataset.name]
        table = handle.infer(force=self._force, keep_types=False, advance=advance)
        if table.findings:
            table = replace(table, findings=handle.new_findings(table))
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

    def _scan(self, dataset: Dataset, advance: Callable[[float], None] | None = None) -> _Outcome:
        name = dataset.name
        try:
            file = self._only_file(dataset)
            table = self._infer(dataset, advance)
        except CatalogError as failure:
            return _Outcome(None, failure.findings)
        if not table.files and self._is_made_later(dataset):
            return _Outcome("unchanged" if self._datasets[name].is_empty else "unbuilt")
        if not table.files:
            message = f"'{name}' has no data at {table.storage.location()}"
            place = dataset.origins.get("filepath", dataset.place)
            return _Outcome(None, [Finding("missing-data", message, "warning", name, place=place)])
        before, after = self._known.get(name), table.profile
        if before is not None and before != after:
            drifted = [_drifted(dataset, change) for change in drift(before, after)]
            return _Outcome("scanned", [*table.findings, *drifted, *_reread(name, before, after)], after)
        if file and table.findings:
            file = file._replace(notes=[each.to_json() for each in table.findings])
        if before is None:
            return _Outcome("scanned", table.findings, after, file)
        if before.built is True:  # Writing the index may clear that, which changes how totals are read.
            file = None
        # Else the index need not be told, and a fork need not send it. Equality leaves `built` out.
        is_due = before.built or dataset.private or not self._project.index_counts
        own = after if is_due else None
        return _Outcome("unchanged" if table.cached else "scanned", table.findings, own, file)

    def _only_file(self, dataset: Dataset) -> ScannedFile | None:
        """If the catalog alone says which it is, and its times can be trusted."""
        if dataset.partitioning or not is_plain_local(dataset) or str(dataset.location).startswith("~"):
            return None
        handle = self._datasets[dataset.name]
        with about(dataset):
            if [each.location for each in handle.partitions.get((), ())] != [handle.location()]:
                return None
        signature = stable_signature(path := os.path.join(self._project.root, handle.location()))
        return ScannedFile(path, signature, ()) if signature else None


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

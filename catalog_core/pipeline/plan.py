"""Deciding which steps are stale, and why. Nothing is written, and none of the project's code is imported."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor

from catalog_core.datasets.handle import DatasetHandle, Datasets, WrittenSchemas
from catalog_core.lineage.dag import Dag
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import Finding, Severity
from catalog_core.model.partitioning import Key, label
from catalog_core.model.project import Project, Transform
from catalog_core.pipeline.fingerprint import Changing, Fingerprinter, Reason
from catalog_core.pipeline.records import Records
from catalog_core.pipeline.report import BuildReport, Ran, Removed, Step
from catalog_core.state.directory import StateDirectory
from catalog_core.util.text import counted, listed

Due = dict[Key, Reason]


class Plan:
    def __init__(
        self,
        project: Project,
        state: StateDirectory,
        names: Sequence[str] | None,
        *,
        force: bool = False,
        executor: Executor | None = None,
    ) -> None:
        """It is empty until `make` is called."""
        self.project, self.state, self.force = project, state, force
        self.dag = Dag(project, names)
        self.records = Records(state)
        self.datasets = Datasets(project, state, executor, self._written)
        self.fingerprinter = Fingerprinter(self.dag, self.datasets)
        self.due: dict[str, Due] = {}
        """By transform, the keys that will run, or may once those before them have."""
        self.obsolete: dict[str, list[Key]] = {}
        """By dataset, the partitions to remove."""
        self.changing: dict[str, set[Key]] = {}
        self.findings: list[Finding] = []
        self._refresh: dict[str, float | None] = {}

    def make(self) -> None:
        for transform in self.dag.transforms:
            self.due[transform.name] = self.decide(transform, self.changing)
            for name in transform.outputs:
                self._note_changes(transform, name)
        for transform in reversed(self.dag.transforms):
            for name, producer in self.dag.memory_inputs(transform) if self.due[transform.name] else ():
                self.due[producer.name].setdefault((), Reason("needed", name))

    def keys(self, transform: Transform) -> list[Key]:
        """One for each of its steps."""
        if not self.project.partitioning(transform):
            return [()]
        return self.datasets[transform.outputs[0]].expected_keys or []

    def decide(self, transform: Transform, changing: Changing) -> Due:
        """The steps that are due for their stored outputs."""
        self.fingerprinter.prepare(transform, changing)
        periods = [
            transform.refresh,
            *(self._refresh[each.name] for _, each in self.dag.memory_inputs(transform)),
        ]
        self._refresh[transform.name] = min((each for each in periods if each is not None), default=None)
        if self.force and transform.name in self.dag.selected:
            return dict.fromkeys(self.keys(transform), Reason("forced"))
        reasons = ((key, self._reason(transform, key, changing)) for key in self.keys(transform))
        return {key: reason for key, reason in reasons if reason}

    def is_touched(self, transform: Transform) -> bool:
        """Whether the build may change one of its inputs."""
        return any(node_of(name) in self.changing for name in transform.inputs)

    def is_removable(self, handle: DatasetHandle, key: Key) -> bool:
        """What was made for a declared key may not be had again, so it stays. So do Kedro's versions."""
        record = self.records.get(handle.location(key))
        if handle.dataset.keys is not None or handle.dataset.versioned or record is None:
            return False
        now = handle.versions_of(handle.list_now([key])) if record.collection == handle.location() else {}
        return bool(record.version and key in now and now[key].content == record.version)

    def count(self) -> int:
        return sum(len(self.keys(each)) for each in self.dag.transforms)

    def report(self) -> BuildReport:
        ran = [Ran(*Step.of(name, key), why) for name, due in self.due.items() for key, why in due.items()]
        removed = [Removed(name, label(key)) for name, keys in self.obsolete.items() for key in keys]
        return BuildReport(ran, removed=removed, findings=self.findings, steps=self.count())

    def _written(self, handle: DatasetHandle) -> WrittenSchemas:
        return self.records.schemas(handle) if self.project.is_built(handle.dataset.name) else {}

    def _reason(self, transform: Transform, key: Key, changing: Changing) -> Reason | None:
        """Why a step's stored outputs are stale, if they are. A certain reason comes first."""
        doubt = None
        for name in self.dag.stored_outputs(transform):
            for reason in self._reasons(transform, key, name, changing):
                if reason.cause != "upstream":
                    return reason
                doubt = doubt or reason
        return doubt

    def _reasons(self, transform: Transform, key: Key, name: str, changing: Changing) -> Iterator[Reason]:
        handle = self.datasets[name]
        if (record := self.records.get(handle.location(key))) is None:
            yield Reason("never-built")
        elif (version := handle.versions.get(key)) is None:
            yield Reason("output-missing", name)
        elif version.content not in (None, record.version):
            yield Reason("output-changed", name)
        elif record.fingerprint is None:
            yield Reason("unsteady")
        else:
            if self.fingerprinter.classes_changed(record.classes):
                yield Reason("code")
            now = self.fingerprinter.of(transform, key, name, changing)
            yield from now.changes_since(record.fingerprint, transform, name)
            refresh = self._refresh[transform.name]
            if refresh is not None and not 0 <= time.time() - record.started < refresh:
                yield Reason("refresh")
            if version.content is None:
                yield Reason("output-unknown", name)

    def _note_changes(self, transform: Transform, name: str) -> None:
        if not self.dag.is_stored(name):
            if self.is_touched(transform):
                self.changing[node_of(name)] = {()}
            return
        self.obsolete[name] = self._orphans(self.datasets[name])
        if keys := {*self.due[transform.name], *self.obsolete[name]}:
            self.changing[node_of(name)] = keys

    def _orphans(self, handle: DatasetHandle) -> list[Key]:
        """Files of a built collection whose key is gone. Gives those to remove, and reports the rest."""
        dataset = handle.dataset
        if not dataset.partitioning or dataset.is_kedro_managed:
            return []
        keys = sorted(handle.list_now(None).keys() - set(handle.expected_keys or ()))
        ours = {key for key in keys if self.is_removable(handle, key)}
        if others := [handle.location(key) for key in keys if key not in ours]:
            message = f"'{dataset.name}' has no key for {counted(len(others), 'file')} among its partitions: "
            severity: Severity = "warning" if dataset.keys is None else "note"
            hint = "such files are never read; delete or move them"
            self.findings.append(
                Finding(
                    "stray-member",
                    message + listed(others),
                    severity,
                    dataset.name,
                    None,
                    dataset.place,
                    hint,
                )
            )
        return sorted(ours)

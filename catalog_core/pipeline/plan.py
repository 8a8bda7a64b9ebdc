"""Deciding which steps are stale, and why. Nothing is written, and none of the project's code is imported."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

from catalog_core.contracts.contract import enforced_digest
from catalog_core.datasets.handle import DatasetHandle, WrittenSchemas
from catalog_core.datasets.keys import without_renamed
from catalog_core.datasets.ownership import location_mark
from catalog_core.datasets.registry import Datasets
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import Finding, Severity
from catalog_core.model.partitioning import Key, label
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, Transform
from catalog_core.pipeline.fingerprint import Changing, Fingerprinter, Reason, Usage
from catalog_core.pipeline.records import Record, Records
from catalog_core.pipeline.report import BuildReport, Ran, Removed, Step
from catalog_core.pipeline.selection import KeySelection, NarrowedSteps, having_columns
from catalog_core.pipeline.usage import UsageDag, UsageTracker
from catalog_core.sql.views import with_views_inlined
from catalog_core.sql.volatility import volatility
from catalog_core.state.directory import StateDirectory
from catalog_core.util.text import counted, listed

Due = dict[Key, Reason]

_DAY = 86_400
# These hold on every build, so they say nothing about a step that this build has already run.
_STANDING = {"refresh", "clock", "input-unknown", "output-unknown", "unsteady"}


class BuildOptions(NamedTuple):
    force: bool = False
    prune: bool = False
    adopt: bool = False
    keys: KeySelection = KeySelection()
    full_refresh: frozenset[str] = frozenset()
    """The datasets whose old rows are to be dropped."""
    done: Collection[Step] = ()
    """The steps that ran in an earlier round of this build."""
    splits: Mapping[str, Collection[str]] = {}
    """The sources that a split has made elsewhere, each with the placeholders of that split's steps."""


class Plan:
    def __init__(
        self,
        project: Project,
        state: StateDirectory,
        names: Sequence[str] | None,
        options: BuildOptions,
        executor: Executor | None = None,
    ) -> None:
        """It is empty until `make` is called."""
        project = with_views_inlined(project)
        self.project, self.state, self.options = project, state, options
        self.dag = UsageDag(project, having_columns(project, names, options.keys), state)
        self.records = Records(state)
        # `retain: true` gives way only for a dataset that is named.
        pruned = {
            name
            for name in (self.dag.outputs if options.prune else ())
            if not project.datasets[name].retain or name in (names or ())
        }
        self.datasets = Datasets(project, state, executor, self._written, pruned)
        self.fingerprinter = Fingerprinter(self.dag, self.datasets)
        self.steps = NarrowedSteps(self.dag, self.datasets, options.keys)
        self.usage = UsageTracker(self.dag, self.datasets, self.fingerprinter)
        self.due: dict[str, Due] = {}
        """By transform, the keys that will run, or may once those before them have."""
        self.remade: set[str] = set()
        """Steps that make their `memory` values in their own turn, so that all consumers can compare them."""
        self.revalued: set[str] = set()
        """Steps that were restored, and then gave other `memory` values when they had to run after all."""
        self.reshaped: set[str] = set()
        """Queries that have no step to run, and may now give their empty collections other columns."""
        self.obsolete: dict[str, list[Key]] = {}
        """By dataset, the partitions to remove."""
        self.orphans: dict[str, list[Finding]] = {}
        """By dataset, what is to be said of files that have no key."""
        self.changing: dict[str, frozenset[Key]] = {}
        self._growing: set[str] = set()
        """The nodes whose keys will come from data that is still to be made."""
        self._refreshed: dict[str, list[Transform]] = {}

    def narrow(self) -> None:
        """To the keys that were asked for. Call it before any source is opened."""
        self.steps.find()
        for name in filter(self.dag.is_stored, self.dag.sources if self.options.keys else ()):
            if not self.project.datasets[name].has_contract and (keys := self.steps.partitions_taken(name)):
                self.datasets[name].expect_only(keys)

    def make(self) -> None:
        while self._make_once():  # A value that is made again may make more steps due, which need more.
            pass

    def _make_once(self) -> bool:
        self.changing = {}
        for transform in self.dag.transforms:
            self.find_orphans(transform, known=not self.awaits_keys(transform))
            self.due[transform.name] = self.decide(transform, self.changing)
            if transform.name in self.remade:
                self.fingerprinter.prepare(transform, self.changing, None)
                self.due[transform.name].setdefault((), self.needed(transform))
            self._note_changes(transform)
        for transform in reversed(self.dag.transforms):
            for name, producer in self.dag.memory_inputs(transform) if self.due[transform.name] else ():
                self.due[producer.name].setdefault((), Reason("needed", name))
        due = (each for each in self.dag.transforms if self.due[each.name] and self.dag.memory_outputs(each))
        more = {each.name for each in due if self._affects_others(each)} - self.remade
        self.remade |= more
        return bool(more)

    def keys(self, transform: Transform) -> list[Key]:
        """One for each of its steps."""
        return self.steps.of(transform)

    @property
    def findings(self) -> list[Finding]:
        return [each for found in self.orphans.values() for each in found]

    def awaits_keys(self, transform: Transform) -> bool:
        """Whether its steps are known only once an earlier step has split its result."""
        drivers = self.project.driving_inputs(transform) if self._growing else ()
        return any(node_of(each.name) in self._growing for each in drivers)

    def written_by(self, transform: Transform, name: str, keys: Iterable[Key]) -> list[Key]:
        """The partitions of an output that these steps replace."""
        if not self.project.split(transform):
            return list(keys)
        handle, mapping = self.datasets[name], self.project.output_mapping(transform, name)
        return [each for key in keys for each in handle.taken_by(mapping, key)]

    def find_orphans(self, transform: Transform, *, known: bool = True) -> None:
        for name in self.dag.stored_outputs(transform):
            self.orphans[name] = []
            self.obsolete[name] = self._orphans(transform, self.datasets[name]) if known else []

    def slot(self, transform: Transform, output: str | None, key: Key = ()) -> str:
        """Where the record of a step is kept. One that splits its result has one besides its files'."""
        if output is None:
            return f"step:{self.state.index.file}:{transform.name}"
        if not self.dag.is_stored(output):
            return f"memory:{self.state.index.file}:{output}"
        handle = self.datasets[output]
        return f"{handle.location()}[{label(key)}]" if self.project.split(transform) else handle.location(key)

    def record_of(self, transform: Transform, output: str | None, key: Key = ()) -> Record | None:
        return self.records.get(self.slot(transform, output, key))

    def record(
        self, transform: Transform, key: Key, name: str, record: Record, written: WrittenSchemas
    ) -> None:
        """Note what a step left in an output. `record` lacks only the version and the schema."""
        handle, is_split = self.datasets[name], bool(self.project.split(transform))
        if self.options.adopt and transform.python:
            record = replace(record, usage=self.usage.assume(transform, self.usage_of(transform, key)))
        handle.note_written(keys := sorted(written))
        for each in keys:
            own = replace(
                record,
                version=handle.content_of(each),
                schema=written[each],
                stateful=handle.dataset.is_stateful,
            )
            self.records.put(handle, each, replace(own, fingerprint=None) if is_split else own)
        if is_split:
            self.records.put_at(
                self.slot(transform, name, key), replace(record, version=handle.version(keys))
            )

    def decide(self, transform: Transform, changing: Changing) -> Due:
        """The steps that are due for their own outputs, and not just because a consumer needs a value."""
        in_memory = self.dag.memory_outputs(transform)
        record = self.record_of(transform, in_memory[0]) if in_memory else None
        self.fingerprinter.prepare(transform, changing, (record and record.version) or "")
        producers = (each.name for _, each in self.dag.memory_inputs(transform))
        inherited = (each for name in producers for each in self._refreshed[name])
        own = (
            [transform] if transform.refresh is not None or volatility(transform.sql or "") != "never" else []
        )
        self._refreshed[transform.name] = list({each.name: each for each in (*own, *inherited)}.values())
        if self.dag.is_view(transform):  # It runs only for a function that needs its rows.
            return {}
        reasons = (
            (
                key,
                Reason("forced")
                if self.is_forced(transform, key)
                else self._reason(transform, key, changing),
            )
            for key in self.keys(transform)
        )
        return {key: reason for key, reason in reasons if reason}

    def is_forced(self, transform: Transform, key: Key) -> bool:
        is_asked = self.options.force or not self.options.full_refresh.isdisjoint(transform.outputs)
        return is_asked and self.steps.is_chosen(transform, key) and not self._is_done(transform, key)

    def starts_over(self, transform: Transform, name: str, step: Key, partition: Key = ()) -> bool:
        """Whether a step drops the old rows of an output, or of this one among its partitions."""
        if name not in self.options.full_refresh or not self.steps.is_chosen(transform, step):
            return False
        where = self.project.datasets[name].partitioning.where(partition) if partition else {}
        return not where or self.options.keys.admits(transform, where)

    def needed(self, transform: Transform) -> Reason:
        return Reason("needed", self.dag.memory_outputs(transform)[0])

    def columns_slot(self, name: str) -> str:
        """Where the record of a collection that had no steps is kept."""
        return f"columns:{self.datasets[name].location()}"

    def void_sink(self, transform: Transform) -> None:
        """Nothing stages what a step with no outputs does, so its last run counts no more once it starts."""
        if not transform.outputs and (last := self.last_record(transform, ())):
            self.records.put_at(self.slot(transform, None), replace(last, ended=None))
            self.state.flush()

    def is_touched(self, transform: Transform) -> bool:
        """Whether the build may change one of its inputs."""
        read = (*transform.inputs, *self.dag.undeclared.get(transform.name, ()))
        return any(node_of(name) in self.changing for name in read)

    def usage_of(self, transform: Transform, key: Key) -> Usage:
        """What the step was seen to use when it last ran."""
        return record.usage if (record := self.last_record(transform, key)) else {}

    def last_record(self, transform: Transform, key: Key) -> Record | None:
        return self.record_of(transform, next(iter(transform.outputs), None), key)

    def is_removable(self, handle: DatasetHandle, key: Key) -> bool:
        """What was made for a declared key may not be had again, so it stays. So do Kedro's versions."""
        if handle.dataset.declares_all_keys or handle.dataset.versioned or key not in handle.built_keys:
            return False
        if handle.dataset.name in self.datasets.pruned:
            return True
        record, now = self.records.get(handle.location(key)), handle.versions_of(handle.list_now([key]))
        return bool(record and record.version and key in now and now[key].content == record.version)

    def index_entry(self, handle: DatasetHandle) -> Profile | None:
        """What the index should say of a dataset, if that is not what it says."""
        name, profile = handle.dataset.name, handle.profile()
        indexed = self.datasets.indexed(name)
        is_ours = self.project.is_built(name) and (
            handle.is_empty or any(self.records.get(handle.location(key)) for key in handle.partitions)
        )
        if is_ours and not handle.dataset.is_kedro_managed:
            profile = replace(profile or indexed or Profile(), built=location_mark(handle.dataset))
        is_news = profile != indexed or (profile and indexed and profile.built not in (False, indexed.built))
        return profile if is_news else None

    def count(self) -> int:
        """A view is a step only if it has a contract to test."""
        return sum(
            len(self.keys(each))
            for each in self.dag.transforms
            if not self.dag.is_view(each) or self.project.datasets[each.outputs[0]].has_contract
        )

    def report(self) -> BuildReport:
        ran = [Ran(*Step.of(name, key), why) for name, due in self.due.items() for key, why in due.items()]
        removed = [Removed(name, label(key)) for name, keys in self.obsolete.items() for key in keys]
        return BuildReport(ran, removed=removed, findings=self.findings, steps=self.count())

    def _is_done(self, transform: Transform, key: Key) -> bool:
        return bool(self.options.done) and Step.of(transform.name, key) in self.options.done

    def _written(self, handle: DatasetHandle) -> WrittenSchemas:
        return self.records.schemas(handle) if self.project.is_built(handle.dataset.name) else {}

    def _affects_others(self, producer: Transform) -> bool:
        """Whether making its values again concerns more than the one step that asks for them."""
        consumers = self.dag.consumers(producer)
        is_shared = len(consumers) > 1 or any(map(self.project.partitioning, consumers))
        return (
            is_shared
            or self.due[producer.name][()].cause != "needed"
            or bool(self.dag.stored_outputs(producer))
        )

    def _reason(self, transform: Transform, key: Key, changing: Changing) -> Reason | None:
        """Why a step's outputs are stale, if they are. A certain reason comes first."""
        doubt, is_final = None, self._is_done(transform, key) and not self.is_touched(transform)
        for reason in self._reasons(transform, key, changing):
            if is_final and reason.cause in _STANDING:
                continue
            if reason.cause != "upstream":
                return reason
            doubt = doubt or reason
        return doubt

    def _reasons(self, transform: Transform, key: Key, changing: Changing) -> Iterator[Reason]:
        for name in transform.outputs:
            find = self._stored_reasons if self.dag.is_stored(name) else self._memory_reasons
            yield from find(transform, key, name, changing)
        if transform.outputs:
            return
        if (record := self.last_record(transform, key)) is None:
            yield Reason("never-built")
        else:
            yield from self._changes(transform, key, "", changing, record)
            yield from self.usage.changes(record.usage, transform, changing)
            yield from () if record.ended else [Reason("unfinished")]

    def _stored_reasons(
        self, transform: Transform, key: Key, name: str, changing: Changing
    ) -> Iterator[Reason]:
        handle = self.datasets[name]
        written, is_split = self.written_by(transform, name, [key]), bool(self.project.split(transform))
        if (record := self.record_of(transform, name, key)) is None:
            yield Reason("never-built")
        elif not all(each in handle.versions for each in written):
            yield Reason("output-missing", name)
        elif (version := handle.version(written) if is_split else handle.content_of(key)) not in (
            None,
            record.version,
        ):
            yield Reason("output-changed", name)
        else:
            yield from self._changes(transform, key, name, changing, record)
            yield from self.usage.changes(record.usage, transform, changing)
            if version is None:
                yield Reason("output-unknown", name)

    def _memory_reasons(
        self, transform: Transform, key: Key, name: str, changing: Changing
    ) -> Iterator[Reason]:
        """Its consumers see a change of its fingerprint by themselves, and ask for the value."""
        record, is_taken = self.record_of(transform, name), bool(self.dag.consumers(transform, here=True))
        if record is None:
            yield from () if is_taken else [Reason("never-built")]
            return
        yield from self.usage.changes(record.usage, transform, changing)
        yield from () if is_taken else self._changes(transform, key, name, changing, record)
        if record.contract != enforced_digest(self.project, self.project.datasets[name]):
            yield Reason("contract", name)

    def _changes(
        self, transform: Transform, key: Key, name: str, changing: Changing, record: Record
    ) -> Iterator[Reason]:
        if record.fingerprint is None:
            yield Reason("unsteady")
            return
        now = self.fingerprinter.of(transform, key, name, changing)
        for reason in now.changes_since(record.fingerprint, transform, name):
            input = reason.subject if reason.cause == "types" else None
            if not (input and self.fingerprinter.is_unused_change(transform, input, record.fingerprint)):
                yield reason
        yield from filter(
            None,
            (_expired(each, record.started, self.project.time()) for each in self._refreshed[transform.name]),
        )

    def _note_changes(self, transform: Transform) -> None:
        due = self.due[transform.name]
        may_grow = self.awaits_keys(transform) or bool(
            self.project.split(transform) and (due or self.is_touched(transform))
        )
        for name in transform.outputs:
            self._growing.update([node_of(name)] * may_grow)
            if self.dag.is_stored(name):
                keys = {*self.written_by(transform, name, due), *self.obsolete[name]}
            else:
                keys = {()} if self.is_touched(transform) or transform.name in self.remade else set()
            if not (keys or may_grow) and self._has_other_columns(transform, name):
                self.reshaped.add(transform.name)
            if keys or may_grow or transform.name in self.reshaped:
                self.changing[node_of(name)] = frozenset(keys)

    def _has_other_columns(self, transform: Transform, name: str) -> bool:
        if not (transform.sql and self.dag.is_stored(name)) or self.datasets.steps(transform):
            return False
        record = self.records.get(self.columns_slot(name))
        return self.datasets[name].is_empty and (
            self.is_touched(transform)
            or not record
            or record.version != self.fingerprinter.of_columns(transform, name)
        )

    def _orphans(self, transform: Transform, handle: DatasetHandle) -> list[Key]:
        """Files of a built collection whose key is gone. Gives those to remove, and reports the rest."""
        dataset, expected = handle.dataset, handle.expected_keys or ()
        if not dataset.partitioning or dataset.is_kedro_managed:
            return []
        orphans = handle.matching.keys() - set(expected)
        if not self.steps.is_whole(transform):
            step_of = dataset.partitioning.projection(self.project.partitioning(transform).columns)
            orphans = {key for key in orphans if self.steps.is_chosen(transform, step_of(key))}
        retained = without_renamed(orphans.intersection(handle.retained_keys), expected) if orphans else set()
        if retained and dataset.retain is None:
            self.orphans[dataset.name].append(_undecided(handle, retained))
        removable = {key for key in orphans - retained if self.is_removable(handle, key)}
        if others := [handle.location(key) for key in sorted(orphans - retained - removable)]:
            message = f"'{dataset.name}' has no key for {counted(len(others), 'file')} among its partitions: "
            severity: Severity = "note" if dataset.declares_all_keys else "warning"
            about = (dataset.name, None, dataset.place, "such files are never read; delete or move them")
            self.orphans[dataset.name].append(
                Finding("stray-member", message + listed(others), severity, *about)
            )
        return sorted(removable)


def _expired(transform: Transform, started: float, now: float) -> Reason | None:
    """A query that reads only the date gives the same until midnight, in UTC as all queries run."""
    refresh = transform.refresh
    if refresh is None:
        is_same_day = volatility(transform.sql or "") == "daily" and now // _DAY == started // _DAY
        return None if is_same_day else Reason("clock")
    return None if refresh == "never" or 0 <= now - started < refresh else Reason("refresh")


def _undecided(handle: DatasetHandle, keys: set[Key]) -> Finding:
    dataset = handle.dataset
    message = (
        f"the source of {counted(len(keys), 'partition')} of '{dataset.name}' is gone, and what was built "
    )
    message += f"from it may be the only copy, so it was kept: {listed(map(label, sorted(keys)))}"
    hint = (
        "set `retain: true` on the dataset to keep such partitions, or `retain: false` to follow the source; "
    )
    hint += "`catalog build --prune` deletes them this once"
    return Finding("orphan-partition", message, dataset=dataset.name, place=dataset.place, hint=hint)

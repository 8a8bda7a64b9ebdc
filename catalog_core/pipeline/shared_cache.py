"""Restoring steps from the shared cache instead of running them, and pushing what is fresh to it."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from catalog_core.config.credentials import SECRET_KEY
from catalog_core.contracts.contract import enforced_digest
from catalog_core.datasets.folders import pack, unpack
from catalog_core.datasets.handle import DatasetHandle, WrittenSchemas
from catalog_core.formats.registry import keeps_types, may_hold_rows
from catalog_core.model.findings import CatalogError, Finding
from catalog_core.model.partitioning import Key
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, Transform
from catalog_core.model.secrets import scrub
from catalog_core.pipeline.cache_store import CachedFile, CachedResult, CacheStore, cache_location
from catalog_core.pipeline.plan import Plan
from catalog_core.pipeline.records import Record
from catalog_core.pipeline.report import BuildReport, Step
from catalog_core.sql.volatility import volatility
from catalog_core.state.cache import digest
from catalog_core.state.hashes import file_digest
from catalog_core.storage.base import is_remote, scratch_file
from catalog_core.util.threads import REQUESTS, ahead

if TYPE_CHECKING:
    from catalog_core.datasets.write import StagedWrite

_FORMAT = 1
"""Raise it when the same fingerprint comes to stand for other bytes."""


class CacheHit(NamedTuple):
    """A result whose files are staged and verified, or are in place already."""

    result: CachedResult
    writes: list[StagedWrite]
    schemas: dict[str, WrittenSchemas]


class SharedCache:
    """For one build. After the first failure to reach it, all is a miss. Safe to share between threads."""

    def __init__(self, project: Project) -> None:
        self._store, self.findings = CacheStore(project), list[Finding]()
        self.threads = REQUESTS if is_remote(cache_location(project) or "") else 1

    def fetch(
        self, plan: Plan, transform: Transform, key: Key, stack: ExitStack, *, everything: bool
    ) -> CacheHit | None:
        """What is staged lasts as long as the stack. A file that is in place is left, unless `everything`."""
        with self._reaching():
            step = (
                None if self.findings or why_not_shared(plan, transform) else cache_key(plan, transform, key)
            )
            for result in self._store.results(step) if step else ():
                if _fits(plan, transform, key, result) and not any(
                    plan.usage.changes(result.usage, transform, ())
                ):
                    return self._staged(plan, transform, result, stack, everything)
        return None

    def push(self, plan: Plan, report: BuildReport) -> None:
        """All steps that are up to date, whether or not this build ran them."""
        plan.options, unfinished = plan.options._replace(force=False), {*report.failed, *report.skipped}
        steps = []
        for transform in (each for each in plan.dag.transforms if each.outputs):
            with self._reaching():
                stale = plan.decide(transform, {})
                keys = (key for key in plan.keys(transform) if key not in stale)
                fresh = [key for key in keys if Step.of(transform.name, key) not in unfinished]
                if why := why_not_shared(plan, transform) or _why_not_pushed(plan, transform, fresh):
                    message = f"'{transform.name}' is not pushed to the cache, because {why}"
                    report.findings.append(Finding("not-cached", message, "note", transform.outputs[0]))
                else:
                    steps += [(transform, key) for key in fresh]
        pushed = ahead(lambda each: self._push(plan, *each), steps, self.threads)
        report.pushed += (
            Step.of(each.name, key) for (each, key), is_new in zip(steps, pushed, strict=True) if is_new
        )

    def _staged(
        self, plan: Plan, transform: Transform, result: CachedResult, stack: ExitStack, everything: bool
    ) -> CacheHit | None:
        from catalog_core.datasets.write import StagedWrite

        schemas = {name: dict[Key, Profile | None]() for name in plan.dag.stored_outputs(transform)}
        writes = []
        for file in result.files:
            handle, key = plan.datasets[transform.outputs[file.output]], tuple(file.key)
            schemas[handle.dataset.name][key] = schema = file.schema and Profile.from_json(file.schema)
            if everything or file.version is None or handle.content_of(key) != file.version:
                staged = stack.enter_context(handle.storage.stage(key))
                if not self._download(handle, file.content, staged.path):
                    self._store.distrust(result)
                    return None
                table = (handle.storage, staged) if may_hold_rows(handle.dataset) else None
                writes.append(StagedWrite(handle.dataset, key, staged.commit, table, schema))
        return CacheHit(result, writes, dict(schemas))

    def _download(self, handle: DatasetHandle, content: str, target: Path) -> bool:
        if handle.dataset.format != "folder":
            return self._store.fetch(content, target)
        with scratch_file("folder") as packed:
            return self._store.fetch(content, packed) and unpack(packed, target)

    def _push(self, plan: Plan, transform: Transform, key: Key) -> bool:
        with self._reaching():
            record, step = _own_record(plan, transform, key), cache_key(plan, transform, key)
            # The columns of a split that gave no rows are in no file.
            if (
                self.findings
                or record is None
                or step is None
                or (record.rows == 0 and plan.project.split(transform))
            ):
                return False
            known = {
                each.version: each.content for result in self._store.results(step) for each in result.files
            }
            files, uploads = [], 0
            for name in plan.dag.stored_outputs(transform):
                handle = plan.datasets[name]
                for each in plan.written_by(transform, name, [key]):
                    if (own := plan.records.current(handle, each)) is None:
                        return False
                    if len(handle.partitions[each]) != 1 and handle.dataset.format != "folder":
                        return False
                    content = known.get(own.version) if own.version else None
                    if not (content and self._store.has(content)):
                        if (content := self._upload(handle, each)) is None:
                            return False
                        uploads += 1
                    schema = own.schema and own.schema.to_json()
                    profile = (
                        handle.profile() if not each and (schema or keeps_types(handle.dataset)) else None
                    )
                    files.append(
                        CachedFile(
                            transform.outputs.index(name),
                            list(each),
                            content,
                            own.version,
                            schema,
                            profile and profile.to_json(),
                        )
                    )
            value = record.version if plan.dag.memory_outputs(transform) else None
            return self._store.put(step, CachedResult(files, record.usage, value)) or bool(uploads)
        return False

    def _upload(self, handle: DatasetHandle, key: Key) -> str | None:
        """From a copy, so that what is hashed is what is sent. None if the file changed after its step."""
        with scratch_file("output") as copy:
            storage, files = handle.storage, handle.partitions[key]
            if handle.dataset.format == "folder":
                pack(storage, files, copy)
            else:
                with storage.source(files[0]).open() as source, copy.open("wb") as target:
                    shutil.copyfileobj(source, target, 1 << 20)
            if not handle.is_unchanged(handle.dataset.partitioning.where(key)):
                return None
            if not self._store.has(content := file_digest(copy)):
                self._store.put_file(copy, content)
        return content

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Any other error is the step's own, which running it will report."""
        try:
            yield
        except CatalogError as failure:
            if (first := failure.findings[0]).rule == "cache-unavailable" and not self.findings:
                self.findings.append(
                    Finding(first.rule, first.message, "warning", hint="the build goes on without it")
                )


def cache_key(plan: Plan, transform: Transform, key: Key) -> str | None:
    """All that the step is made from, and no local path. None if an input cannot tell its content."""
    fingerprints = [plan.fingerprinter.of(transform, key, name, {}) for name in transform.outputs]
    if not all(each.content for each in fingerprints[0].inputs):
        return None
    places = [_place(plan, name) for name in (*transform.inputs, *transform.outputs)]
    rules = [
        enforced_digest(plan.project, plan.project.datasets[name])
        for name in plan.dag.memory_outputs(transform)
    ]
    return digest([_FORMAT, fingerprints, places, rules])  # A `memory` value cannot be tested on restoring.


def _place(plan: Plan, name: str) -> list[str]:
    """The ending may choose a separator or a compression. A server's ETag speaks only for its own address."""
    location = plan.project.datasets[name].location or ""
    if is_remote(location) and not plan.project.is_built(name):
        return [location]
    return location.rpartition("/")[2].split(".")[1:][-2:]


def why_not_shared(plan: Plan, transform: Transform) -> str | None:
    if not transform.outputs:
        return "it has no outputs"
    if transform.refresh not in (None, "never") or volatility(transform.sql or "") != "never":
        return "it has `refresh`, reads the clock or draws random numbers"
    if transform.credentials_name or transform.credentials:
        return "it takes credentials"
    for handle in map(plan.datasets.__getitem__, plan.dag.stored_outputs(transform)):
        dataset = handle.dataset
        if dataset.is_in_table_store or dataset.is_kedro_managed:
            return f"'{dataset.name}' is not a file"
        if dataset.is_stateful or handle.storage.declared_mode() != "replace":
            return f"'{dataset.name}' keeps its old rows"
        if dataset.retain and plan.project.split(transform):
            return f"'{dataset.name}' keeps its old partitions"
    return None


def _why_not_pushed(plan: Plan, transform: Transform, keys: list[Key]) -> str | None:
    """What takes longer to find out. No lookup needs to, as such a step was never stored."""
    if transform.python and plan.fingerprinter.python.reads_clock(transform.python):
        return "it reads the clock"
    usages = [plan.usage_of(transform, key) for key in keys]
    if any(each.get("rewritten") for each in usages):
        return "it keeps state in a file"
    said = json.dumps(
        [transform.sql, transform.cmd, transform.params, usages],
        default=str,
        ensure_ascii=False,
        skipkeys=True,
    )
    names = {name for each in usages for name in each.get("variable", ())}
    return "it is given a secret" if scrub(said) != said or any(map(SECRET_KEY.search, names)) else None


def _own_record(plan: Plan, transform: Transform, key: Key) -> Record | None:
    """Its record, if it really ran: an adopted output has been through no contract, and may be anything."""
    in_memory = plan.dag.memory_outputs(transform)
    name = (in_memory or transform.outputs)[0]
    if (record := plan.record_of(transform, name, key)) is None or not record.contract:
        return None
    return (
        None
        if in_memory and record.fingerprint != plan.fingerprinter.of(transform, key, name, {})
        else record
    )


def _fits(plan: Plan, transform: Transform, key: Key, result: CachedResult) -> bool:
    """Whether it names just the files that this step may write."""
    stored = [transform.outputs.index(name) for name in plan.dag.stored_outputs(transform)]
    if not plan.project.split(transform):
        return [(each.output, tuple(each.key)) for each in result.files] == [(at, key) for at in stored]
    whole = plan.project.datasets[transform.outputs[0]].partitioning
    step_of = whole.projection(plan.project.partitioning(transform).columns)
    return all(
        each.output in stored and len(each.key) == len(whole.columns) and step_of(tuple(each.key)) == key
        for each in result.files
    )

"""Observing a dataset, reading only the parts that changed since they were last read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalog_core.formats.storage import open_storage
from catalog_core.formats.storage.base import Staged, Storage
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding, error
from catalog_core.model.profile import Profile
from catalog_core.scan.job import Job
from catalog_core.scan.observation import Observation
from catalog_core.scan.plan import Plan
from catalog_core.scan.recipe import recipe_for
from catalog_core.store.cache import Cache
from catalog_core.store.digests import Digests, code_version, digest
from catalog_core.store.store import Store

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pyarrow as pa


class Observer:
    """Safe to share between threads. With no store it remembers nothing past its own life."""

    def __init__(self, root: Path, store: Store | None, executor: Executor | None = None) -> None:
        self._root = root
        self._executor = executor
        self._cache = store.cache("scan") if store else Cache(None)
        self._digests = store.digests if store else Digests(Cache(None))
        self._pending: dict[str, Any] = {}

    def observe(
        self,
        dataset: Dataset,
        prior: Profile | None = None,
        *,
        keys: Sequence[str] | None = None,
        force: bool = False,
        keep_types: bool = True,
        advance: Callable[[float], None] | None = None,
    ) -> Observation:
        """`prior` is the index entry, whose types are kept wherever the data still fits them.

        Without `keep_types` that holds only for what we wrote.
        `advance` is told each share of the work that is done.
        """
        with _blaming(dataset):
            storage = open_storage(dataset, self._root)
            parts = storage.parts(keys)
            if not parts or dataset.format is None or not storage.format.holds_tables:
                return Observation(storage, parts, cached=True)
            versions = [storage.version(part, self._digests, exact=False) for part in parts]
            prior = prior if prior and (keep_types or prior.written) else None
            slot = _slot("kept" if prior and keep_types else "fresh", storage)
            inputs = digest([_settings(dataset, prior), parts, versions])
            known = None if force or None in versions else self._get(slot)
            if known and known[0] == inputs:
                findings = [Finding.from_json(each, in_data=True) for each in known[2]]
                return Observation(storage, parts, Plan.from_json(known[1]), findings, cached=True)
            found = self._read(Job(storage, parts, versions, advance), prior, keep_types, force)
            self._pending[slot] = [inputs, found.plan, [each.to_json() for each in found.findings]]
            return found

    def observe_staged(
        self, dataset: Dataset, staged: Staged, schema: pa.Schema, key: str | None = None
    ) -> Observation:
        """A table that was just written with this schema, before it replaces the old one."""
        from catalog_core.scan.staged import observe_staged

        with _blaming(dataset):
            return observe_staged(open_storage(dataset, self._root), staged, schema, key)

    def flush(self) -> None:
        """Keep what was learnt for the next run."""
        pending, self._pending = self._pending, {}
        self._cache.update(dict(pending))
        self._digests.flush()

    def _get(self, slot: str) -> Any:
        return self._pending.get(slot) or self._cache.get(slot)

    def _read(self, job: Job, prior: Profile | None, keep_types: bool, force: bool) -> Observation:
        from catalog_core.scan.conclude import NotAsWritten

        if prior and prior.written and not job.storage.format.keeps_types:
            with suppress(NotAsWritten, CatalogError):
                return self._attempt(job, prior, prior, force)
        return self._attempt(job, None, prior if keep_types else None, force)

    def _attempt(self, job: Job, written: Profile | None, prior: Profile | None, force: bool) -> Observation:
        from catalog_core.scan.conclude import conclude
        from catalog_core.scan.gather import gather

        slot = _slot("written parts" if written else "parts", job.storage)
        known = {} if force else self._get(slot) or {}
        learnt: dict[str, Any] = {}
        try:
            evidence = gather(job, written, known, learnt, self._executor)
        finally:  # The sound members need not be read again when a broken one is mended.
            self._pending[slot] = learnt
        recipe = recipe_for(job.storage.dataset, job.storage.format, None, written)
        cached = learnt.keys() <= known.keys() and None not in job.versions
        return replace(conclude(job.storage, job.parts, evidence, recipe, prior), cached=cached)


def _slot(what: str, storage: Storage) -> str:
    return f"{what} {storage.dataset.name} {digest(storage.location())}"


def _settings(dataset: Dataset, prior: Profile | None) -> list[Any]:
    """What an observation depends on, apart from the data."""
    declared = [(column.name, column.type) for column in dataset.columns]
    options = [dataset.format, dataset.loader, dataset.load_args, dataset.save_args, dataset.members]
    types = prior and [(each.name, each.type, each.dayfirst, each.detail) for each in prior.columns]
    return [code_version(), declared, options, types, prior and (prior.decimal, prior.written)]


@contextmanager
def _blaming(dataset: Dataset) -> Iterator[None]:
    try:
        yield
    except CatalogError as refusal:
        raise CatalogError(*(replace(each, dataset=dataset.name) for each in refusal.findings)) from None
    except OSError as failure:
        message = f"the data of '{dataset.name}' cannot be read: {failure.strerror or failure}"
        raise error("io-error", message, dataset=dataset.name, place=dataset.place) from None

"""Bringing the index up to date after a `save`, also after one that was killed before it could."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from catalog_core.access.data import Data
from catalog_core.access.located import locate, stands_alone
from catalog_core.build.written_types import merged
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError
from catalog_core.model.log import log_findings
from catalog_core.model.profile import Profile
from catalog_core.scan.members import current_keys

Keys = Sequence[str | None]


@contextmanager
def indexed_afterwards(data: Data, dataset: Dataset, keys: Keys, written: list[Profile]) -> Iterator[None]:
    """Replace the data in this block. A text file does not hold its types, so they are noted beforehand."""
    notes = data.store.cache("build")
    if written:
        types = [each.to_json() for each in dict.fromkeys(written)]
        notes.put(_slot(data), [dataset.name, keys, types, *_identity(data, dataset, keys)])
    yield
    _index(data, dataset, keys, written)
    notes.delete([_slot(data)])


def finish_killed_save(data: Data) -> None:
    """Call it while holding the lock."""
    notes = data.store.cache("build")
    if note := notes.get(_slot(data)):
        name, keys, types, place, versions = note
        if dataset := data.project.datasets.get(name):
            with suppress(CatalogError):
                place_now, versions_now = _identity(data, dataset, keys)
                if place_now == place and versions_now != versions:
                    _index(data, dataset, keys, [Profile.from_json(each) for each in types])
        notes.delete([_slot(data)])


def _slot(data: Data) -> str:
    return f"saving {data.store.index.file}"


def _identity(data: Data, dataset: Dataset, keys: Keys) -> tuple[str, list[Any]]:
    """Where these members are, and the versions of what is there."""
    found = locate(dataset, data.project.root, [key for key in keys if key is not None] or None)
    versions = [found.storage.version(part, data.store.digests, exact=False) for part in found.parts]
    return found.storage.location(), versions


def _index(data: Data, dataset: Dataset, saved: Keys, written: list[Profile]) -> None:
    if stands_alone(dataset) or dataset.format is None:
        return
    keys = None
    with suppress(CatalogError):  # The input that gives a built collection its keys need not be at hand.
        keys = current_keys(data.project, dataset) if dataset.placeholder else None
    try:
        others = {part.key for part in locate(dataset, data.project.root, keys).parts}.difference(saved)
        prior = _prior(written, data.prior(dataset.name) if others else None, has_others=bool(others))
        observation = data.observer.observe(dataset, prior, keys=keys)
    except CatalogError as unreadable:
        log_findings(replace(each, severity="warning") for each in unreadable.findings)
        return
    data.observer.flush()
    if not observation.missing:
        data.store.index.update(data.project, {dataset.name: observation.profile})


def _prior(written: list[Profile], before: Profile | None, *, has_others: bool) -> Profile | None:
    """Members that people made are still read by the rules for such files, such as those on titles."""
    if not written:
        return before
    if before is None:
        return replace(merged(written), written=not has_others)
    return merged([before, *written])

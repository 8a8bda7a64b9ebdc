"""`save`: replace a dataset with a value from Python, under the same guards as a build."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from catalog_core.access.data import Data
from catalog_core.access.located import locate, stands_alone
from catalog_core.access.write import members, staging
from catalog_core.build.staged import broken_contracts
from catalog_core.build.written_types import merged
from catalog_core.check.outputs import inherited_outputs
from catalog_core.check.places import Places
from catalog_core.config.loader import Loader
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, error, errors_in
from catalog_core.model.log import log_findings
from catalog_core.model.profile import Profile
from catalog_core.scan.members import current_keys


def save(loader: Loader, data: Data, name: str, value: Any, *, key: str | None = None) -> None:
    dataset = data.dataset(name)
    values = members(dataset, value, key)
    if data.overrides:
        _refuse_real_place(loader, data, dataset, [key for key, _ in values])
        _write(data, dataset, values)
        return
    if refusals := inherited_outputs(loader, [dataset.name]):
        raise CatalogError(*refusals)
    with data.store.lock():
        before = data.prior(dataset.name)  # An index that cannot be read is refused before data is replaced.
        written = _write(data, dataset, values)
        _index(data, dataset, {key for key, _ in values}, written, before)


def _write(data: Data, dataset: Dataset, values: Sequence[tuple[str | None, Any]]) -> list[Profile]:
    """No member is replaced until all have kept the contract."""
    with ExitStack() as stack:
        staged = [
            stack.enter_context(staging(dataset, data.project.root, each, key=key)) for key, each in values
        ]
        findings = [each for pending in staged for each in broken_contracts(pending, data.project)]
        if errors := errors_in(findings):
            raise CatalogError(*errors)
        log_findings(findings)
        return [prior for pending in staged if (prior := pending.commit().prior)]


def _index(
    data: Data, dataset: Dataset, saved: set[str | None], written: list[Profile], before: Profile | None
) -> None:
    if stands_alone(dataset) or dataset.format is None:
        return
    keys = None
    with suppress(CatalogError):  # The input that gives a built collection its keys need not be at hand.
        keys = current_keys(data.project, dataset) if dataset.placeholder else None
    try:
        others = {part.key for part in locate(dataset, data.project.root, keys).parts} - saved
        prior = _prior(written, before if others else None, has_others=bool(others))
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


def _refuse_real_place(loader: Loader, data: Data, dataset: Dataset, keys: list[str | None]) -> None:
    real = Places(data.project.root, loader.project(secrets=True).datasets.values())
    places = [place for key in keys for place in real.of(dataset, key)]
    is_elsewhere = dataset.location and places and not any(map(real.holding, places))
    if dataset.name not in data.overrides or dataset.name in data.values or not is_elsewhere:
        message = f"a catalog with overrides never writes to the real '{dataset.name}'"
        hint = "override it with a path of its own, or save through the catalog without overrides"
        raise error("read-only", message, dataset=dataset.name, hint=hint)

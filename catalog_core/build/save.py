"""`save`: replace a dataset with a value from Python, under the same guards as a build."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from catalog_core.access.data import Data
from catalog_core.access.write import Pending, members, staging
from catalog_core.build.refusals import refuse_inside_step
from catalog_core.build.saved import finish_killed_save, indexed_afterwards
from catalog_core.build.staged import broken_contracts
from catalog_core.check.outputs import inherited_outputs
from catalog_core.check.places import Places
from catalog_core.config.loader import Loader
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, error, errors_in
from catalog_core.model.log import log_findings


def save(loader: Loader, data: Data, name: str, value: Any, *, key: str | None = None) -> None:
    dataset = data.dataset(name)
    values = members(dataset, value, key)
    keys = [key for key, _ in values]
    if data.overrides:
        _refuse_real_place(loader, data, dataset, keys)
        with _checked(data, dataset, values) as staged:
            _commit(staged)
        return
    refuse_inside_step(data, "save")
    if refusals := inherited_outputs(loader, [dataset.name]):
        raise CatalogError(*refusals)
    with data.store.lock():
        data.prior(dataset.name)  # An index that cannot be read is refused before data is replaced.
        finish_killed_save(data)
        with _checked(data, dataset, values) as staged:
            written = [each.prior for each in staged if each.prior]
            with indexed_afterwards(data, dataset, keys, written):
                _commit(staged)


@contextmanager
def _checked(
    data: Data, dataset: Dataset, values: Sequence[tuple[str | None, Any]]
) -> Iterator[list[Pending]]:
    """The members, written aside, once all have kept the contract."""
    with ExitStack() as stack:
        staged = [
            stack.enter_context(staging(dataset, data.project.root, each, key=key)) for key, each in values
        ]
        findings = [each for pending in staged for each in broken_contracts(pending, data.project)]
        if errors := errors_in(findings):
            raise CatalogError(*errors)
        log_findings(findings)
        yield staged


def _commit(staged: list[Pending]) -> None:
    for pending in staged:
        pending.commit()


def _refuse_real_place(loader: Loader, data: Data, dataset: Dataset, keys: list[str | None]) -> None:
    real = Places(data.project.root, loader.project(secrets=True).datasets.values())
    places = [place for key in keys for place in real.of(dataset, key)]
    is_elsewhere = dataset.location and places and not any(map(real.holding, places))
    if dataset.name not in data.overrides or dataset.name in data.values or not is_elsewhere:
        message = f"a catalog with overrides never writes to the real '{dataset.name}'"
        hint = "override it with a path of its own, or save through the catalog without overrides"
        raise error("read-only", message, dataset=dataset.name, hint=hint)

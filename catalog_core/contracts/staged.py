"""Validating new data against its contract before it replaces anything."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalog_core.contracts.contract import untestable
from catalog_core.datasets.handle import DatasetHandle, DetachedHandle
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, Finding, errors_in
from catalog_core.model.partitioning import Key, label
from catalog_core.util.extras import is_frame

if TYPE_CHECKING:
    from catalog_core.datasets.write import StagedWrite


def check_staged(write: StagedWrite, ignore: Collection[str]) -> list[Finding]:
    """No finding points into the staged file, as that is to go."""
    dataset = write.dataset
    if not (dataset.columns or dataset.primary_key):
        return []
    try:
        found = [each for each in _tested(write) if each.rule not in (*ignore, *dataset.ignore)]
    except CatalogError as unreadable:
        found = unreadable.findings
    return [_about_new_data(each, dataset, write.key) for each in found]


def check_together(
    contracts: Iterable[Dataset],
    staged: Iterable[StagedWrite],
    published: Mapping[str, DatasetHandle],
    ignore: Collection[str],
) -> dict[str, list[Finding]]:
    """`check_outcome` for several. Raises the errors, and gives those that passed with their warnings."""
    writes: dict[str, list[StagedWrite]] = {}
    for write in staged:
        writes.setdefault(write.dataset.name, []).append(write)
    tested = {}
    for dataset in (each for each in contracts if each.name in writes):
        if (found := check_outcome(dataset, writes, published, ignore)) is not None:
            tested[dataset.name] = found
    if errors_in(findings := [each for found in tested.values() for each in found]):
        raise CatalogError(*findings)
    return tested


def check_outcome(
    dataset: Dataset,
    writes: Mapping[str, Sequence[StagedWrite]],
    published: Mapping[str, DatasetHandle],
    ignore: Collection[str],
) -> list[Finding] | None:
    """Test the rules that span datasets or partitions on the data as it will be after these writes.

    None if that cannot be done, because a Kedro class writes its data only when it is committed.
    """
    from catalog_core.contracts.evaluate import check_across

    needed = [name for name in dict.fromkeys([dataset.name, *dataset.contract_inputs]) if writes.get(name)]
    if any(write.table_file is None for name in needed for write in writes[name]):
        return None
    try:
        outcomes = {name: _outcome(writes[name], published.get(name)) for name in needed}
        found = check_across(dataset, {**published, **outcomes})
    except CatalogError as unreadable:
        found = unreadable.findings
    own = writes[dataset.name]
    key, ignored = own[0].key if len(own) == 1 else (), (*ignore, *dataset.ignore)
    return [_about_new_data(each, dataset, key) for each in found if each.rule not in ignored]


def _outcome(writes: Sequence[StagedWrite], published: DatasetHandle | None) -> DetachedHandle:
    from catalog_core.datasets.schema import infer_outcome

    if len(writes) == 1 and published is None and (table := writes[0].table()):
        return DetachedHandle.of(table)
    files = {each.key: (each.table_file[1].path, each.schema) for each in writes if each.table_file}
    dataset = published.dataset if published else writes[0].dataset
    assert writes[0].table_file
    storage = replace(writes[0].table_file[0], dataset=dataset)
    has_others = published is not None and not published.partitions.keys() <= files.keys()
    return DetachedHandle.of(
        infer_outcome(storage, files, published.table() if published and has_others else None)
    )


def check_value(dataset: Dataset, value: Any, ignore: Collection[str]) -> list[Finding]:
    """Contracts are tested on files, so a `memory` table that has rules is written to a temporary one."""
    if dataset.is_view:  # It is tested through its handle, whether or not a function takes it.
        return []
    has_rules = untestable(dataset) or dataset.declared_types
    if not (has_rules and is_frame(value)) or hasattr(value, "read_next_batch"):  # A stream can be read once.
        return untestable(dataset)
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="catalog-") as folder:
        stored = replace(dataset, format="parquet", loader=None, location="value.parquet")
        with DetachedHandle(stored, Path(folder), {}, None).stage(value) as write:
            return check_staged(write, ignore)


def _tested(write: StagedWrite) -> list[Finding]:
    from catalog_core.contracts.evaluate import check_rows

    if (table := write.table()) is None or not (handle := DetachedHandle.of(table)).has_rows:
        return untestable(write.dataset)
    return check_rows(handle, write.dataset.partitioning.where(write.key))


def _about_new_data(finding: Finding, dataset: Dataset, key: Key) -> Finding:
    column = next((each for each in dataset.columns if each.name == finding.column), None)
    what = f"partition '{label(key)}' of '{dataset.name}'" if key else f"'{dataset.name}'"
    is_placed = finding.in_data and finding.line and f"line {finding.line}" not in finding.message
    within = f" of {finding.file}" if dataset.partitioning and not key else ""
    message = finding.message + (f", first on line {finding.line}{within}" if is_placed else "")
    redacted = f"a partition of '{dataset.name}' was not written: {message}" if key else None
    message = f"{what} was not written: {message}" if finding.severity == "error" else message
    declared = None if finding.in_data or finding.rule != "failed-check" else finding.place
    place = declared or (column and column.place) or dataset.place
    return replace(
        finding, message=message, place=place, in_data=False, redacted=redacted or finding.redacted
    )

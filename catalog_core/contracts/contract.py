"""A dataset's contract: what its entry declares of its data, and the checks that need no rows."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from catalog_core.formats.registry import keeps_types
from catalog_core.model.dataset import Column, Dataset
from catalog_core.model.findings import Finding, Place
from catalog_core.model.partitioning import label
from catalog_core.model.profile import Profile, drift
from catalog_core.model.project import Project
from catalog_core.model.types import fits
from catalog_core.state.cache import value_digest
from catalog_core.state.index import Index
from catalog_core.util.text import did_you_mean, listed

if TYPE_CHECKING:
    from catalog_core.datasets.handle import DatasetHandle


Kinds = Mapping[str, str | None]
"""Types by column; None where the type cannot be told."""


def spans_datasets(dataset: Dataset) -> bool:
    """Whether there is a rule that needs other datasets, or all partitions."""
    return bool(dataset.checks or dataset.contract_inputs) or spans_partitions(dataset)


def naming_only(dataset: Dataset, test: Callable[[Collection[str]], bool]) -> Dataset:
    """The dataset with just those `references` and `checks` whose datasets pass the test."""
    columns = (
        each if each.references is None or test(each.references[:1]) else replace(each, references=None)
        for each in dataset.columns
    )
    checks = tuple(each for each in dataset.checks if test(each.inputs))
    return replace(dataset, columns=tuple(columns), checks=checks)


def spans_partitions(dataset: Dataset) -> bool:
    """Whether a rule of a collection can be tested only on all its partitions together."""
    is_keyed = dataset.primary_key or any(column.unique for column in dataset.columns)
    return bool(
        dataset.partitioning and (is_keyed or dataset.checks or dataset.name in dataset.contract_inputs)
    )


def contract_digest(dataset: Dataset) -> str:
    columns = [
        (
            each.name,
            each.type,
            each.required,
            each.unique,
            each.min,
            each.max,
            each.values,
            each.references,
            each.severity,
        )
        for each in dataset.columns
    ]
    checks = [(each.name, each.sql, each.severity, each.params, each.now) for each in dataset.checks]
    return value_digest([columns, dataset.primary_key, checks])


def enforced_digest(project: Project, dataset: Dataset) -> str:
    """Of what written data was held to. It may break the rules that were ignored then."""
    ignored = sorted({*project.ignore, *dataset.ignore}) if dataset.has_contract else None
    return value_digest([contract_digest(dataset), ignored]) if ignored else contract_digest(dataset)


def absent_partitions(handle: DatasetHandle) -> list[Finding]:
    """A warning if a source lists keys that have no file."""
    if not handle.absent_keys:
        return []
    dataset = handle.dataset
    message = f"'{dataset.name}' has no file for {listed(map(label, handle.absent_keys))} among its `keys`"
    return [Finding("missing-member", message, "warning", dataset.name, place=dataset.place)]


def drift_findings(dataset: Dataset, before: Profile, now: Profile, index: Index) -> Iterator[Finding]:
    """How the data's columns differ from the index."""
    declared = {column.name: column for column in dataset.columns}
    for change in drift(before, now):
        column = declared.get(change.column)
        message = f"the data of '{dataset.name}' differs from the index: {change}"
        about = (dataset.name, change.column, column.place if column else dataset.place, how_to_accept(index))
        if change.change == "added":
            yield Finding("new-column", message, "warning", *about)
        elif change.change != "retyped" or not (column and column.type):  # That one is `wrong-type`.
            yield Finding("schema-drift", message, "error", *about)


def how_to_accept(index: Index) -> str:
    return f"if that is meant, run {index.scan_command} and commit {index.file}"


def unstored(project: Project, dataset: Dataset) -> list[Finding]:
    """A warning if its `references` or `checks` need a dataset that is never stored."""
    if not (named := dataset.contract_inputs) or dataset.format == "external":
        return []
    needed = filter(None, map(project.datasets.get, dict.fromkeys([dataset.name, *named])))
    if not (absent := [each.name for each in needed if each.format == "memory"]):
        return []
    message = f"`references` and `checks` of '{dataset.name}' cannot be tested on {listed(absent)}, "
    message += "held only in memory"
    hint = "give it a type that is stored"
    return [Finding("not-stored", message, "warning", dataset.name, place=dataset.place, hint=hint)]


def untestable(dataset: Dataset) -> list[Finding]:
    """For data that has no rows. Its columns may be described, but a rule on them would pass unseen."""
    rules = (
        each.required or each.unique or {each.min, each.max, each.values, each.references} != {None}
        for each in dataset.columns
    )
    if not (dataset.primary_key or dataset.checks or any(rules)):
        return []
    message = f"'{dataset.name}' does not hold a table, so its contract cannot be tested"
    return [Finding("not-a-table", message, "warning", dataset.name, place=dataset.place)]


def contradictions(dataset: Dataset, kinds: Kinds, known_from: str, fix: str) -> Iterator[Finding]:
    """`known_from` names what knows these columns, such as 'the index'; `fix` says how to change it."""
    named = dict.fromkeys(dataset.primary_key, dataset.origins.get("primary_key", dataset.place))
    for name, place in (named | {column.name: column.place for column in dataset.columns}).items():
        if name not in kinds and name not in dataset.partitioning.columns:
            message = f"'{dataset.name}' declares the column '{name}', which {known_from} does not have"
            yield _missing(message, dataset, name, place, did_you_mean(name, kinds) or f"drop it, or {fix}")
    from_text = not keeps_types(dataset)
    for column in dataset.columns:
        if (
            column.type
            and (kind := kinds.get(column.name))
            and not fits(kind, column.type, from_text=from_text)
        ):
            message = f"column '{column.name}' of '{dataset.name}' is declared as {column.type}, "
            message += f"but {known_from} has it as {kind}"
            hint = f"change the declared type, or {fix}"
            yield Finding("wrong-type", message, "error", dataset.name, column.name, column.place, hint)


def dangling_reference(dataset: Dataset, column: Column, kinds: Kinds) -> Iterator[Finding]:
    """`kinds` are those of the dataset that the column refers to."""
    assert column.references is not None
    target, name = column.references
    if name not in kinds:
        message = f"column '{column.name}' of '{dataset.name}' refers to '{name}', which '{target}' lacks"
        yield _missing(message, dataset, column.name, column.place, did_you_mean(name, kinds))


def _missing(message: str, dataset: Dataset, column: str, place: Place | None, hint: str | None) -> Finding:
    return Finding("missing-column", message, "error", dataset.name, column, place, hint)

"""Keeping what a test of a contract found, for `status` to tell."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from catalog_core.contracts.contract import contract_digest
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import Finding
from catalog_core.model.project import Project
from catalog_core.model.rules import Rule
from catalog_core.state.directory import StateDirectory
from catalog_core.state.outcomes import (
    Broken,
    Contract,
    RulesOutcome,
    broken_rules,
    note_rules,
    rules_outcome,
)

_BROKEN: set[Rule] = {
    "bad-bound",
    "failed-check",
    "max",
    "min",
    "missing-column",
    "primary-key",
    "references",
    "required",
    "unique",
    "values",
    "wrong-type",
}
_UNTESTED: set[Rule] = {"not-a-table", "not-stored"}


def note_tested(
    project: Project,
    state: StateDirectory,
    tested: Iterable[str],
    findings: Sequence[Finding],
    by: Literal["build", "check"],
) -> None:
    """`tested` names the datasets whose rules were run. Any other error may have cut that short."""
    doubtful = {each.dataset for each in findings if each.severity == "error" or each.rule in _UNTESTED}
    found: dict[str, list[Finding]] = {name: [] for name in tested if name not in doubtful}
    for each in findings:
        if each.rule in _BROKEN and each.dataset in project.datasets and not project.ignores(each):
            found.setdefault(str(each.dataset), []).append(each)
    datasets = filter(lambda each: each.has_contract, map(project.datasets.__getitem__, found))
    note_rules(state, {_contract(each): found[each.name] for each in datasets}, by)


def last_outcome(state: StateDirectory, dataset: Dataset) -> RulesOutcome | None:
    """None if it has no rules."""
    return rules_outcome(state, _contract(dataset)) if dataset.has_contract else None


def last_broken(state: StateDirectory, dataset: Dataset) -> list[Broken]:
    return broken_rules(state, _contract(dataset))


def _contract(dataset: Dataset) -> Contract:
    """The rules are the same whatever `--now` says."""
    checks = tuple(replace(each, now=None) for each in dataset.checks)
    return dataset.name, contract_digest(replace(dataset, checks=checks) if checks else dataset)


def check_subject(check: str, dataset: str) -> str:
    """How each finding of a check starts, which is all that ties a stored one to it."""
    return f"the check '{check}' of '{dataset}'"

"""Each rule of a dataset by name, with the outcome of its last test."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from catalog_core.contracts.outcome import check_subject, last_broken, last_outcome
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import Finding
from catalog_core.model.project import Project
from catalog_core.model.rules import Rule
from catalog_core.state.directory import StateDirectory
from catalog_core.state.outcomes import Broken


class _DeclaredRule(NamedTuple):
    name: str
    rule: Rule
    column: str | None = None
    subject: str | None = None

    def is_broken_by(self, found: Broken) -> bool:
        if found.rule != self.rule:
            return False
        if self.subject is not None:
            return found.message.startswith(self.subject)
        return self.column is None or self.column.lower() == (found.column or "").lower()


def rule_outcomes(project: Project, state: StateDirectory, dataset: Dataset) -> dict[str, Any] | None:
    """None if it has no rules."""
    if (last := last_outcome(state, dataset)) is None:
        return None
    broken = last_broken(state, dataset)

    def outcome(declared: _DeclaredRule) -> str:
        if severities := {each.severity for each in broken if declared.is_broken_by(each)}:
            return "failed" if "error" in severities else "warned"
        if project.ignores(Finding(declared.rule, "", dataset=dataset.name, column=declared.column)):
            return "ignored"
        if last.outcome in ("failed", "warned"):  # The test may have stopped before this rule.
            return "no failure found" if broken else "unknown"
        return "held" if last.outcome == "passed" else last.outcome

    return {
        "outcome": "held" if last.outcome == "passed" else last.outcome,
        "tested": last.tested_at and last.tested_at.isoformat(),
        "by": last.by,
        "each": [(each.name, outcome(each)) for each in _declared(dataset)],
    }


def _declared(dataset: Dataset) -> Iterator[_DeclaredRule]:
    if dataset.columns or dataset.primary_key:
        yield _DeclaredRule("the declared columns exist", "missing-column")
    if dataset.declared_types:
        yield _DeclaredRule("the declared types fit", "wrong-type")
    if dataset.primary_key:
        yield _DeclaredRule(f"primary key: {', '.join(dataset.primary_key)}", "primary-key")
    for column in dataset.columns:
        rules: dict[Rule, object] = {
            "required": column.required,
            "unique": column.unique,
            "min": column.min is not None,
            "max": column.max is not None,
            "values": column.values is not None,
            "references": column.references,
        }
        yield from (
            _DeclaredRule(f"{column.name}: {rule}", rule, column.name) for rule in rules if rules[rule]
        )
    yield from (
        _DeclaredRule(f"check: {each.name}", "failed-check", subject=check_subject(each.name, dataset.name))
        for each in dataset.checks
    )

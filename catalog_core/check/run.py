"""The gate: every finding in every environment, and in the data of the chosen one."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING

from catalog_core.check.environment import Environment, environments, merged
from catalog_core.check.functions import unknown_functions
from catalog_core.check.ignoring import is_ignored, misspelt_rules, unknown_rules
from catalog_core.check.outputs import unbuildable
from catalog_core.check.parity import disparities
from catalog_core.check.recorded import Recorded
from catalog_core.check.structure import structure_findings
from catalog_core.config.loader import Loader, collector_paused
from catalog_core.model.dataset import node_of
from catalog_core.model.finding import Finding, errors_in
from catalog_core.model.profile import Profile
from catalog_core.model.wording import counted

if TYPE_CHECKING:
    from catalog_core.access.data import Data

_SEVERITIES = ("error", "warning", "note")


def check(
    loader: Loader, data: Data | None, names: Sequence[str] | None, *, ignore: Sequence[str] = ()
) -> list[Finding]:
    """`names` selects datasets, or all if None. Findings that are about no dataset are always given."""
    with collector_paused():
        every = environments(loader)
        recorded = {each: Recorded(each, _profiles_beneath(each, every)) for each in every}
    chosen = next(each for each in every if each.name == loader.env)
    in_data, examined = _in_data(chosen, recorded[chosen], data, names)
    selected = set(names or ())
    with collector_paused():
        declared = {
            each: _declared(each, recorded[each], examined if each is chosen else (), every, selected)
            for each in every
        }
        found = _joined(list(_selected([*merged(declared), *disparities(every)], names)), in_data)
    found += unknown_rules(ignore, {each.rule for each in found})
    found = [each for each in found if each.rule not in ignore]
    if errors_in(chosen.project.findings) and not errors_in(found):
        found.append(_hidden_errors(chosen))
    return sorted(dict.fromkeys(found), key=_order)


def _declared(
    environment: Environment,
    recorded: Recorded,
    examined: Container[str],
    every: Sequence[Environment],
    selected: Container[str],
) -> list[Finding]:
    project = environment.project
    found = [*project.findings, *structure_findings(project, selected), *unknown_functions(project)]
    found += recorded.findings(examined)
    found += unbuildable(project, (each.project for each in every if each.name in project.beneath))
    if environment.name is None and every[-1].name == "local":  # That is where its credentials are kept.
        found = [each for each in found if each.rule != "unresolved-value"]
    found += misspelt_rules(project, {each.rule for each in found})
    return [each for each in found if not is_ignored(each, project)]


def _in_data(
    chosen: Environment, recorded: Recorded, data: Data | None, names: Sequence[str] | None
) -> tuple[list[Finding], set[str]]:
    """The data is read as its index says, so an index that cannot be read leaves it alone."""
    if data is None or chosen.index.findings:
        return [], set()
    from catalog_core.check.observed import Observed

    observed = Observed(data, chosen.index, recorded)
    found = observed.findings(names)
    return [each for each in found if not is_ignored(each, chosen.project)], observed.examined


def _joined(declared: list[Finding], in_data: list[Finding]) -> list[Finding]:
    """Where both show one fault, the data says it best; but lineage knows what a query meant to name."""
    traced = {_fault(each) for each in declared if each.rule == "unknown-column"}
    in_data = [each for each in in_data if _fault(each) not in traced]
    seen = set(map(_fault, in_data))
    return [*(each for each in declared if _fault(each) not in seen), *in_data]


def _fault(finding: Finding) -> tuple[str | None, ...]:
    return finding.rule, finding.dataset, finding.column


def _profiles_beneath(environment: Environment, every: Sequence[Environment]) -> dict[str, Profile]:
    """Sources have the same columns everywhere, so one that nobody scanned here has those from beneath."""
    indexes = {each.name: each.index.committed for each in every}
    layers = (indexes.get(name, {}) for name in reversed(environment.project.beneath))
    return {name: profile for layer in layers for name, profile in layer.items()}


def _selected(findings: list[Finding], names: Sequence[str] | None) -> Iterator[Finding]:
    nodes = None if names is None else set(map(node_of, names))
    return (each for each in findings if nodes is None or not each.dataset or node_of(each.dataset) in nodes)


def _hidden_errors(chosen: Environment) -> Finding:
    """An ignored mistake in the YAML still stops every other command."""
    hidden = errors_in(chosen.project.findings)
    message = f"{counted(len(hidden), 'ignored error')} kept the catalog from loading, so no data was checked"
    return Finding("ignored-errors", message, "warning", hint="`catalog validate` shows what to mend")


def _order(finding: Finding) -> tuple[int, str, int]:
    return _SEVERITIES.index(finding.severity), finding.file or "", finding.line or 0

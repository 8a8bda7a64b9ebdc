"""`check`: every finding in every environment, and in the data of the chosen one."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from catalog_core.check.against_index import IndexChecks
from catalog_core.check.credentials import tracked_credentials
from catalog_core.check.environments import Environment, disparities, environments, merged
from catalog_core.check.functions import function_findings
from catalog_core.check.structure import loops, structure_findings, two_producers
from catalog_core.check.unit_tests import unit_test_findings
from catalog_core.config.loader import Loader, collector_paused
from catalog_core.lineage.code_files import code_file_findings
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import Finding, Place, errors_in
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.rules import RULES
from catalog_core.util.text import counted, did_you_mean

if TYPE_CHECKING:
    from catalog_core.datasets.registry import Datasets


_SEVERITIES = ("error", "warning", "note")


def check(
    loader: Loader, data: Datasets | None, names: Sequence[str] | None, *, ignore: Sequence[str] = ()
) -> list[Finding]:
    """`names` selects datasets, or all if None. Findings that are about no dataset are always given."""
    with collector_paused():
        every = environments(loader)
        indexed = {each: IndexChecks(each, _inherited_profiles(each, every)) for each in every}
    chosen = next(each for each in every if each.name == loader.env)
    in_data, at_hand = _in_data(chosen, indexed[chosen], data, names)
    selected = set(names or ())
    with collector_paused():
        declared = {
            each: _declared(each, indexed[each], at_hand if each is chosen else (), every, selected)
            for each in every
        }
        found = _joined(list(_selected([*merged(declared), *disparities(every)], names)), in_data)
    found += (each for each in tracked_credentials(loader.root) if not chosen.project.ignores(each))
    found += unknown_rules(ignore, {each.rule for each in found})
    found = [each for each in found if each.rule not in ignore]
    if errors_in(chosen.project.findings) and not errors_in(found):
        found.append(_hidden_errors(chosen))
    return sorted(dict.fromkeys(found), key=_order)


def _declared(
    environment: Environment,
    indexed: IndexChecks,
    at_hand: Container[str],
    every: Sequence[Environment],
    selected: Container[str],
) -> list[Finding]:
    project = environment.project
    found = [*project.findings, *structure_findings(project, selected), *function_findings(project)]
    found += code_file_findings(project, project.transforms.values())
    found += unit_test_findings(project)
    found += indexed.findings(at_hand)
    if project.inherited:
        from catalog_core.check.inherited_outputs import unbuildable

        found += unbuildable(project, (each.project for each in every if each.name in project.inherited))
    if environment.name is None and every[-1].name == "local":  # That is where its credentials are kept.
        found = [each for each in found if each.rule != "unresolved-value"]
    found += misspelt_rules(project, {each.rule for each in found})
    return [each for each in found if not project.ignores(each)]


def _in_data(
    chosen: Environment, indexed: IndexChecks, data: Datasets | None, names: Sequence[str] | None
) -> tuple[list[Finding], set[str]]:
    """The data is read as its index says, so an index that cannot be read leaves it alone."""
    if data is None or chosen.index.findings:
        return [], set()
    from catalog_core.check.against_data import DataChecks

    checks = DataChecks(data, chosen.index, indexed)
    found = checks.findings(names)
    return [each for each in found if not chosen.project.ignores(each)], set(checks.usable)


def _joined(declared: list[Finding], in_data: list[Finding]) -> list[Finding]:
    """Where both show one fault, the data says it best; but lineage knows what a query meant to name."""
    traced = {_fault(each) for each in declared if each.rule == "unknown-column"}
    in_data = [each for each in in_data if _fault(each) not in traced]
    seen = set(map(_fault, in_data))
    return [*(each for each in declared if _fault(each) not in seen), *in_data]


def _fault(finding: Finding) -> tuple[str | None, ...]:
    return finding.rule, finding.dataset, finding.column


def _inherited_profiles(environment: Environment, every: Sequence[Environment]) -> dict[str, Profile]:
    """Sources have the same columns everywhere, so one that nobody scanned here has the inherited ones."""
    indexes = {each.name: each.index.committed for each in every}
    layers = (indexes.get(name, {}) for name in reversed(environment.project.inherited))
    return {name: profile for layer in layers for name, profile in layer.items()}


def _selected(findings: list[Finding], names: Sequence[str] | None) -> Iterator[Finding]:
    nodes = None if names is None else set(map(node_of, names))
    return (each for each in findings if nodes is None or not each.dataset or node_of(each.dataset) in nodes)


def _hidden_errors(chosen: Environment) -> Finding:
    """An ignored error in the YAML still stops every other command."""
    hidden = errors_in(chosen.project.findings)
    message = f"{counted(len(hidden), 'ignored error')} kept the catalog from loading, so no data was checked"
    return Finding("ignored-errors", message, "warning", hint="`catalog validate` shows what to fix")


def _order(finding: Finding) -> tuple[int, str, int]:
    return _SEVERITIES.index(finding.severity), finding.file or "", finding.line or 0


def validate(project: Project) -> list[Finding]:
    fatal = set(errors_in(project.findings))  # They stop every command, so `ignore` cannot hide them here.
    found = [*project.findings, *two_producers(project), *loops(project), *unit_test_findings(project)]
    return [finding for finding in found if finding in fatal or not project.ignores(finding)]


def misspelt_rules(project: Project, seen: Collection[str]) -> Iterator[Finding]:
    """Names under `ignore` that are no rule. A plug-in's rules are known only by being `seen`."""
    yield from unknown_rules(project.ignore, seen, project.ignore_place)
    for dataset in project.datasets.values():
        if dataset.ignore:
            yield from unknown_rules(dataset.ignore, seen, dataset.origins.get("ignore"), dataset.name)


def unknown_rules(
    names: Iterable[str], seen: Collection[str], place: Place | None = None, dataset: str | None = None
) -> Iterator[Finding]:
    for name in names:
        if name not in RULES and name not in seen:
            hint = did_you_mean(name, sorted(RULES)) or "a finding shows its rule in brackets"
            message = f"there is no rule '{name}' to ignore"
            yield Finding("unknown-rule", message, dataset=dataset, place=place, hint=hint)

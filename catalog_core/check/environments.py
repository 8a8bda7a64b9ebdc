"""Checks across environments: they must declare the same datasets, and their sources the same columns."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from catalog_core.config.loader import Loader
from catalog_core.config.lookup import provides
from catalog_core.model.findings import CatalogError, Finding, Place, errors_in
from catalog_core.model.profile import Drift, Profile, drift
from catalog_core.model.project import Project
from catalog_core.state.directory import StateDirectory

_STRING = r'"(?:[^"\\]|\\.)*"'
_ENTRY = re.compile(rf'\s*(?:({_STRING}): \{{|\{{?"name": ({_STRING}))')


@dataclass(frozen=True, eq=False)
class Environment:
    project: Project
    state: StateDirectory
    is_at_hand: bool
    """It is the chosen one, or shares its index, as the base does with `local`."""

    @property
    def name(self) -> str | None:
        return self.project.env

    @cached_property
    def index(self) -> EnvironmentIndex:
        return EnvironmentIndex(self.project, self.state)

    def may_hide(self, name: str) -> bool:
        """Whether an error in the YAML may be all that keeps a dataset out of this environment."""
        return name in self._broken or None in self._broken

    @cached_property
    def _broken(self) -> set[str | None]:
        return {each.dataset for each in errors_in(self.project.findings)}


def environments(loader: Loader) -> list[Environment]:
    """The base first, and `local` only if it is the chosen one."""
    found = []
    for name in dict.fromkeys([None, *loader.environments(), loader.env]):
        own = loader if name == loader.env else loader.for_env(name, keep_params=True)
        found.append(Environment(own.project(), own.state, own.state.index.file == loader.state.index.file))
    return found


def merged(found: Mapping[Environment, Iterable[Finding]]) -> list[Finding]:
    """Each finding once. One that does not hold everywhere says where it does."""
    first: dict[object, Finding] = {}
    holds: dict[object, dict[str | None, None]] = {}
    for environment, findings in found.items():
        for each in findings:
            key = (each.rule, each.message, each.severity, each.dataset, each.column, each.place)
            first.setdefault(key, each)
            holds.setdefault(key, {})[environment.name] = None
    return [
        each if len(holds[key]) == len(found) else only_in([*holds[key]], each) for key, each in first.items()
    ]


def only_in(names: Sequence[str | None], finding: Finding) -> Finding:
    if None in names:  # What holds in the base holds in one person's base too.
        names = [name for name in names if name != "local"]
    head, newline, rest = finding.message.partition("\n")
    return replace(finding, message=f"{head} (in {named(names)}){newline}{rest}")


def named(names: Sequence[str | None]) -> str:
    """Environments as prose: the base, 'prod' and 'staging'."""
    words = ["the base" if name is None else f"'{name}'" for name in names]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


class EnvironmentIndex:
    """An index that cannot be read counts as empty, and `findings` says why."""

    def __init__(self, project: Project, state: StateDirectory) -> None:
        self.file = state.index.file
        self.scan = state.index.scan_command
        self._path = project.root / self.file
        self.findings: list[Finding] = []
        self.committed: Mapping[str, Profile] = {}
        self.profiles: Mapping[str, Profile] = {}
        try:
            self.committed, self.profiles = state.index.committed(), state.index.profiles(project)
        except CatalogError as unreadable:
            self.findings = unreadable.findings

    def place(self, dataset: str, column: str | None = None) -> Place:
        line = self._lines.get((dataset, column)) or self._lines.get((dataset, None))
        return Place(self.file, line)

    @cached_property
    def _lines(self) -> dict[tuple[str, str | None], int]:
        lines: dict[tuple[str, str | None], int] = {}
        dataset = ""
        with suppress(OSError, ValueError):
            for number, line in enumerate(self._path.read_text("utf-8-sig").split("\n"), 1):
                if found := _ENTRY.match(line):
                    dataset = json.loads(found[1]) if found[1] else dataset
                    lines[dataset, json.loads(found[2]) if found[2] else None] = number
        return lines


def disparities(environments: Sequence[Environment]) -> Iterator[Finding]:
    shared = [each for each in environments if each.name != "local"]
    for name in {name: None for each in shared for name in each.project.datasets} if len(shared) > 1 else ():
        having = [each for each in shared if name in each.project.datasets]
        for finding in (*_one_sided(name, having, shared), *_differing_columns(name, having)):
            if not any(each.project.ignores(finding) for each in having):
                yield finding


def _one_sided(name: str, having: list[Environment], shared: list[Environment]) -> Iterator[Finding]:
    others = (each for each in shared if each not in having and not each.may_hide(name))
    if lacking := [each.name for each in others if not provides(each.project, name)]:
        message = (
            f"'{name}' is declared in {named([each.name for each in having])}, but not in {named(lacking)}"
        )
        hint = "declare it in the base, so that every environment has it"
        place = having[0].project.datasets[name].place
        yield Finding("environment-dataset", message, dataset=name, place=place, hint=hint)


def _differing_columns(name: str, having: list[Environment]) -> Iterator[Finding]:
    """Each index is validated against the first that has the source."""
    scanned = [
        (each, profile)
        for each in having
        if (profile := each.index.committed.get(name))
        and profile.is_table
        and not each.project.is_built(name)
    ]
    differing: dict[Drift, list[Environment]] = {}
    for other, profile in scanned[1:]:
        for change in drift(scanned[0][1], profile) if profile.columns != scanned[0][1].columns else ():
            differing.setdefault(change, []).append(other)
    for change, others in differing.items():
        yield _column_finding(name, change, scanned[0][0], others)


def _column_finding(name: str, change: Drift, first: Environment, others: list[Environment]) -> Finding:
    here, there = named([first.name]), named([each.name for each in others])
    how = {
        "removed": f"is in {here}, but not in {there}",
        "added": f"is in {there}, but not in {here}",
        "retyped": f"is {change.before} in {here}, but {change.after} in {there}",
    }[change.change]
    message = f"column '{change.column}' of the source '{name}' {how}"
    hint = "make the data agree, or declare the column's `type`, and scan both environments"
    place = others[0].index.place(name, change.column)
    return Finding("environment-columns", message, "error", name, change.column, place, hint)

"""What must be the same in every environment: which datasets there are, and the columns of the sources."""

from collections.abc import Iterator, Sequence

from catalog_core.check.environment import Environment, named
from catalog_core.check.ignoring import is_ignored
from catalog_core.config.lookup import provides
from catalog_core.model.drift import Drift, drift
from catalog_core.model.finding import Finding


def disparities(environments: Sequence[Environment]) -> Iterator[Finding]:
    shared = [each for each in environments if each.name != "local"]
    for name in {name: None for each in shared for name in each.project.datasets} if len(shared) > 1 else ():
        having = [each for each in shared if name in each.project.datasets]
        for finding in (*_one_sided(name, having, shared), *_differing_columns(name, having)):
            if not any(is_ignored(finding, each.project) for each in having):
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
    """Each index is held to the first that has the source."""
    scanned = [
        (each, profile)
        for each in having
        if (profile := each.index.committed.get(name))
        and profile.rows is not None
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

"""Rules that a project or a dataset asks not to hear of."""

from collections.abc import Collection, Iterable, Iterator

from catalog_core.check.rules import RULES
from catalog_core.model.finding import Finding, Place
from catalog_core.model.project import Project
from catalog_core.model.wording import did_you_mean


def is_ignored(finding: Finding, project: Project) -> bool:
    dataset = project.datasets.get(finding.dataset or "")
    return finding.rule in project.ignore or (dataset is not None and finding.rule in dataset.ignore)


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

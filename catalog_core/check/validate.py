"""Every mistake in the YAML of one environment."""

from catalog_core.check.graph import loops, two_producers
from catalog_core.check.ignoring import is_ignored
from catalog_core.model.finding import Finding, errors_in
from catalog_core.model.project import Project


def validate(project: Project) -> list[Finding]:
    fatal = set(errors_in(project.findings))  # They stop every command, so `ignore` cannot hide them here.
    found = [*project.findings, *two_producers(project), *loops(project)]
    return [finding for finding in found if finding in fatal or not is_ignored(finding, project)]

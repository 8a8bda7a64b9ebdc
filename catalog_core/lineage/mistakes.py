"""Findings for the columns that queries, checks and `from:` declarations name in vain."""

from collections.abc import Iterator, Mapping

from catalog_core.lineage.schemas import Schemas
from catalog_core.model.dataset import node_of
from catalog_core.model.finding import Finding, Place
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform
from catalog_core.model.wording import listed
from catalog_core.sql.analysis import Mistake, column_hint
from catalog_core.sql.tables import match_name, place_in
from catalog_core.store.store import Store


def mistaken_columns(schemas: Schemas) -> list[Finding]:
    queries = [each for one in schemas.project.transforms.values() for each in _in_query(schemas, one)]
    return [*queries, *_in_checks(schemas), *_in_declarations(schemas)]


def sql_findings(
    project: Project, profiles: Mapping[str, Profile], store: Store | None, transforms: list[Transform]
) -> list[Finding]:
    """The mistaken columns in the queries that a build is about to run."""
    schemas = Schemas(project, profiles, store, transforms, trusted=True)
    return [finding for transform in transforms for finding in _in_query(schemas, transform)]


def _in_query(schemas: Schemas, transform: Transform) -> Iterator[Finding]:
    if analysis := schemas.analyses.get(transform.name):
        for each in analysis.mistakes:
            place, output = place_in(transform, each.line, each.col), next(iter(transform.outputs), None)
            yield _finding(schemas, each, f"transform '{transform.name}'", output, place)


def _in_checks(schemas: Schemas) -> Iterator[Finding]:
    for dataset, check, analysis in schemas.of_checks():
        for each in analysis.mistakes:
            yield _finding(schemas, each, f"check '{check.name}'", dataset.name, check.place)


def _in_declarations(schemas: Schemas) -> Iterator[Finding]:
    for dataset in schemas.project.datasets.values():
        for column in dataset.columns:
            for source, name in column.derived_from or ():
                shape = schemas.whole(node_of(source))
                if not shape.open and match_name(name, shape.names) is None:
                    message = f"'{column.name}' is from the column '{name}', which '{source}' lacks"
                    hint = column_hint(name, shape.names)
                    yield Finding(
                        "unknown-column", message, "error", dataset.name, column.name, column.place, hint
                    )


def _finding(
    schemas: Schemas, mistake: Mistake, subject: str, dataset: str | None, place: Place | None
) -> Finding:
    name = mistake.name
    start = f"{subject} names the column '{name}', which"
    if mistake.ambiguous:
        message, hint = f"{start} more than one of its tables has", "put the table's name or alias before it"
        return Finding("ambiguous-column", message, "error", dataset, name, place, hint)
    message = f"{start} is not in {_searched(schemas, mistake)}"
    return Finding("unknown-column", message, "error", dataset, name, place, mistake.hint)


def _searched(schemas: Schemas, mistake: Mistake) -> str:
    """A dataset may have the column, and a subquery in between leave it out."""
    if holders := [each for each in mistake.datasets if match_name(mistake.name, schemas.whole(each).names)]:
        return f"what it selects from {listed(holders)}"
    return listed(mistake.datasets, "or") or "any of its tables"

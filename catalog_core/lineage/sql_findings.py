"""Queries, checks and `from:` declarations that name an absent column, or that DuckDB rejects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache

from catalog_core.lineage.schemas import Schemas
from catalog_core.model.dataset import node_of
from catalog_core.model.findings import Finding, Place
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project, Transform
from catalog_core.sql.analysis.result import (
    BadColumn,
    column_hint,
)
from catalog_core.sql.tables import match_name, place_in
from catalog_core.state.directory import StateDirectory
from catalog_core.util.text import did_you_mean, listed


def all_findings(schemas: Schemas) -> list[Finding]:
    queries = [each for one in schemas.project.transforms.values() for each in _in_query(schemas, one)]
    return [*queries, *_in_checks(schemas), *_in_declarations(schemas), *_rejected(schemas)]


def sql_findings(
    project: Project,
    profiles: Mapping[str, Profile],
    state: StateDirectory | None,
    transforms: list[Transform],
    *,
    trusted: bool = False,
) -> list[Finding]:
    """Wrong columns in these queries. `trusted` ones are about to run, and are bound without limits."""
    schemas = Schemas(project, profiles, state, transforms, trusted=trusted)
    return [finding for transform in transforms for finding in _in_query(schemas, transform)]


def _in_query(schemas: Schemas, transform: Transform) -> Iterator[Finding]:
    if analysis := schemas.analyses.get(transform.name):
        output = next(iter(transform.outputs), None)
        for each in analysis.errors:
            place = place_in(transform, each.line, each.col)
            yield _finding(schemas, each, f"transform '{transform.name}'", output, place)
        for name in () if analysis.shape.open else schemas.project.split(transform).columns:
            if name not in analysis.shape.names:
                message = f"nothing gives the placeholder {{{name}}} of '{transform.outputs[0]}'"
                fix = "select a column of that name, add an input that has it, or give the output `keys`"
                hint = did_you_mean(name, analysis.shape.names) or fix
                yield Finding("no-keys", message, dataset=output, place=transform.place, hint=hint)


def _rejected(schemas: Schemas) -> Iterator[Finding]:
    for transform in schemas.project.transforms.values():
        if (
            (analysis := schemas.analyses.get(transform.name))
            and analysis.bind_error
            and not transform.unresolved
        ):
            message = f"the query of '{transform.name}' cannot run: {analysis.bind_error}"
            output = next(iter(transform.outputs), None)
            yield Finding(
                "sql-error",
                message,
                dataset=output,
                place=place_in(transform, analysis.bind_line, analysis.bind_col),
            )


def _in_checks(schemas: Schemas) -> Iterator[Finding]:
    for dataset, check, analysis in schemas.of_checks():
        for each in analysis.errors:
            yield _finding(schemas, each, f"check '{check.name}'", dataset.name, check.place)
        if analysis.bind_error:
            message = f"the check '{check.name}' of '{dataset.name}' cannot run: {analysis.bind_error}"
            yield Finding("sql-error", message, dataset=dataset.name, place=check.place)


def _in_declarations(schemas: Schemas) -> Iterator[Finding]:
    @cache
    def known_names(node: str) -> dict[str, None] | None:
        shape = schemas.whole(node)
        return None if shape.open else dict.fromkeys(shape.names)

    for dataset in schemas.project.datasets.values():
        for column in dataset.columns:
            for source, name in column.derived_from or ():
                names = known_names(node_of(source))
                if names is not None and match_name(name, names) is None:
                    message = f"'{column.name}' is from the column '{name}', which '{source}' lacks"
                    hint = column_hint(name, list(names))
                    yield Finding(
                        "unknown-column", message, "error", dataset.name, column.name, column.place, hint
                    )


def _finding(
    schemas: Schemas, bad: BadColumn, subject: str, dataset: str | None, place: Place | None
) -> Finding:
    name = bad.name
    start = f"{subject} names the column '{name}', which"
    if bad.ambiguous:
        message, hint = f"{start} more than one of its tables has", "put the table's name or alias before it"
        return Finding("ambiguous-column", message, "error", dataset, name, place, hint)
    message = f"{start} is not in {_searched(schemas, bad)}"
    return Finding("unknown-column", message, "error", dataset, name, place, bad.hint)


def _searched(schemas: Schemas, bad: BadColumn) -> str:
    """A dataset may have the column, and a subquery in between leave it out."""
    if having := [each for each in bad.datasets if match_name(bad.name, schemas.whole(each).names)]:
        return f"what it selects from {listed(having)}"
    return listed(bad.datasets, "or") or "any of its tables"

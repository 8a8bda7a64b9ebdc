"""Making each view a part of the queries that use it. Such a query then reads the view's own inputs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from catalog_core.model.project import Project, Transform
from catalog_core.sql.tables import text_of
from catalog_core.sql.text import SqlText, parameters
from catalog_core.util.text import identifier


def with_views_inlined(project: Project) -> Project:
    if not any(each.is_view for each in project.datasets.values()):
        return project
    return replace(
        project, transforms={name: inlined(project, each) for name, each in project.transforms.items()}
    )


def inlined(project: Project, transform: Transform) -> Transform:
    views, inputs = project.through_views(transform)
    if not views:
        return transform
    params, parts = dict(transform.params), list[SqlText | str]()
    taken = {name.lower() for name in (*map(str, params), *project.partitioning(transform).columns)}
    for number, view in enumerate(views):
        renames = {
            name.lower(): _free_name(name, value, params, taken, number)
            for name, value in view.params.items()
        }
        params |= {renames[name.lower()]: value for name, value in view.params.items()}
        taken.update(map(str.lower, params))
        start = f"{', ' if number else 'with '}{identifier(view.outputs[0])} as not materialized ("
        parts += [
            start,
            (text := text_of(view).without_semicolon()).replacing(_renamed(text, renames)),
            "\n)",
        ]
    query = SqlText.join([*parts, " from (", text_of(transform).without_semicolon(), "\n)"])
    windows = {
        each: size
        for name, size in transform.window.items()
        for each in project.through_views(replace(transform, inputs=(name,)))[1]
        if each == name or project.mapping(transform, each).shared
    }
    unresolved = [why for each in (transform, *views) for why in each.unresolved]
    unresolved += filter(None, [project.window_conflict(transform)])
    return replace(
        transform,
        sql=query.sql,
        spans=query.spans,
        inputs=inputs,
        params=params,
        window=windows,
        views=tuple(each.outputs[0] for each in views),
        unresolved=tuple(dict.fromkeys(unresolved)),
    )


def _free_name(name: str, value: Any, params: dict[str, Any], taken: set[str], number: int) -> str:
    """A view's param keeps its name, unless the query has another value under it."""
    is_same = name in params and repr(params[name]) == repr(value)
    return name if is_same or name.lower() not in taken else f"{name}_of_view_{number + 1}"


def _renamed(text: SqlText, names: dict[str, str]) -> Iterator[tuple[int, int, str]]:
    for name, word in parameters(text.sql) if names else ():
        if new := names.get(name.lower()):
            yield word.start, word.end, new

"""Choosing datasets by name, regex, tag, layer, owner and type."""

import re
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.project import Project, Selection
from catalog_core.model.secrets import scrub
from catalog_core.search.query import squashed
from catalog_core.state.directory import StateDirectory

_FEW = 20
"""Up to one dataset in so many, reading their declarations is quicker than reading the listing of all."""

_SECONDS = 2


class Listed(NamedTuple):
    name: str
    type: str
    filepath: str | None
    format: str | None
    layer: str | None
    owner: str | None
    tags: list[str]
    """Its own and its columns'."""

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "type": self.type, "filepath": self.filepath}


def listing(
    project: Project, state: StateDirectory, selections: Sequence[Selection], *, patterns: bool = False
) -> list[Listed]:
    """The datasets, or else the factories, for which every selection holds, in declared order."""
    declared = project.factories if patterns else project.datasets
    names = _named(selections, list(declared))
    if patterns or len(names) <= max(100, len(declared) // _FEW):
        found = [_listed(declared[name]) for name in names]
    else:
        rows = remembered(project, state, "listing", lambda: [_listed(each) for each in declared.values()])
        wanted = set(names)
        found = [Listed._make(row) for row in rows if row[0] in wanted]
    for selection in filter(_has_filters, selections):
        found = _filtered(found, selection, inheriting_tags(project, state, selection.tags))
    return found


def selected(project: Project, state: StateDirectory, selections: Sequence[Selection]) -> list[str]:
    """As `listing`, for the names alone."""
    if any(map(_has_filters, selections)):
        return [each.name for each in listing(project, state, selections)]
    return _named(selections, list(project.datasets))


def _has_filters(selection: Selection) -> bool:
    return any((selection.tags, selection.layers, selection.owners, selection.types))


def _named(selections: Sequence[Selection], names: list[str]) -> list[str]:
    for selection in selections:
        if wanted := set(selection.names):
            names = [name for name in names if name in wanted]
        if unwanted := set(selection.excluded):
            names = [name for name in names if name not in unwanted]
        if selection.matches:
            names = matching(selection.matches, names)
    return names


def _listed(dataset: Dataset) -> Listed:
    filepath = dataset.filepath and scrub(dataset.filepath)
    tags = [*dataset.tags, *(tag for column in dataset.columns for tag in column.tags)]
    return Listed(dataset.name, dataset.type, filepath, dataset.format, dataset.layer, dataset.owner, tags)


def _filtered(found: list[Listed], selection: Selection, inheriting: Container[str]) -> list[Listed]:
    if tags := set(map(squashed, selection.tags)):
        found = [each for each in found if each.name in inheriting or _has_any(tags, each.tags)]
    if layers := set(map(squashed, selection.layers)):
        found = [each for each in found if _has_any(layers, [each.layer])]
    if owners := set(map(squashed, selection.owners)):
        found = [each for each in found if _has_any(owners, [each.owner])]
    if types := set(map(squashed, selection.types)):
        found = [each for each in found if _has_any(types, [each.type, each.format])]
    return found


def _has_any(wanted: set[str], values: Iterable[str | None]) -> bool:
    return not wanted.isdisjoint(map(squashed, filter(None, values)))


def matching(regexes: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names in which any of the regexes is found, without regard to case."""
    found: set[str] = set()
    for regex in regexes:
        pattern = _compiled(regex)
        with _time_limit(regex):
            found.update(filter(pattern.search, names))
    return [name for name in names if name in found]


def _compiled(regex: str) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="ignore"):  # `[[a]` is valid, whatever it may mean one day.
            return re.compile(regex, re.IGNORECASE)
    except re.error as fault:
        raise _bad_regex(regex, fault.msg, fault.pos) from None
    except (OverflowError, RecursionError, ValueError):
        raise _bad_regex(regex, "it is too large or its flags conflict", None) from None


def _bad_regex(regex: str, fault: str, position: int | None) -> CatalogError:
    message = f"'{regex}' is not a valid regex: {fault}"
    if position is not None:
        message += f" at character {position + 1}\n{regex}\n{' ' * position}^"
    if regex.startswith("*"):
        hint = "a regex is not a glob: `.*` stands for any text, and is implied at both ends"
    else:
        hint = "put a backslash before a character to match it as it is"
    return error("bad-regex", message, hint=hint)


@contextmanager
def _time_limit(regex: str) -> Iterator[None]:
    """Stop a regex that backtracks without end. Only a signal can, so only on Unix, in the main thread."""
    if set(regex).isdisjoint("*+?{"):
        yield
        return
    import signal
    import threading

    def give_up(*_: object) -> None:
        hint = "a repeat inside a repeat, as in `(a+)+`, can take for ever; write it with one"
        raise error("bad-regex", f"the regex '{regex}' was stopped after {_SECONDS} seconds", hint=hint)

    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGVTALRM, give_up)
    timer = signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
        signal.signal(signal.SIGVTALRM, handler)


def inheriting_tags(project: Project, state: StateDirectory, tags: Iterable[str]) -> dict[str, list[str]]:
    """The datasets that inherit any of the tags, each with where from. SQL is read only if need be."""
    wanted = set(map(squashed, tags))
    if not wanted or not project.transforms:
        return {}
    found: dict[str, list[str]] = {}
    traced = remembered(project, state, "transform tags", lambda: _from_transforms(project))
    if not wanted.isdisjoint(remembered(project, state, "column tags", lambda: _on_columns(project))):
        index = state.index.fingerprint()
        traced = [
            *traced,
            *remembered(project, state, "inherited tags", lambda: _traced(project, state), index),
        ]
    for tag, dataset, how in traced:
        if tag in wanted:
            found.setdefault(dataset, []).append(how)
    return found


def _from_transforms(project: Project) -> list[tuple[str, str, str]]:
    return [
        (squashed(tag), output, f"{tag} (from the transform {each.name})")
        for each in project.transforms.values()
        for tag in each.tags
        for output in each.outputs
    ]


def _on_columns(project: Project) -> list[str]:
    columns = (column for dataset in project.datasets.values() for column in dataset.columns)
    return sorted({squashed(tag) for column in columns for tag in column.tags})


def _traced(project: Project, state: StateDirectory) -> list[tuple[str, str, str]]:
    from catalog_core.lineage.tags import inherited_tags

    return [
        (
            squashed(each.tag),
            dataset,
            f"{each.tag} ({column}, {'possibly ' if each.possible else ''}from {each.dataset}.{each.column})",
        )
        for dataset, columns in inherited_tags(project, state.index.profiles(project), state).items()
        for column, tags in columns.items()
        for each in tags
    ]


def remembered(
    project: Project, state: StateDirectory, name: str, work: Callable[[], Any], *more: str
) -> Any:
    """What `work` gives, kept until the catalog or `more` changes. JSON must be able to hold it."""
    cache = state.cache("search")
    found = cache.memoize(f"{name} {project.env}", [project.fingerprint, *more], work)
    cache.flush()
    return found

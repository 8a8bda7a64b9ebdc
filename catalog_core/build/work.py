"""One step as a value that can be sent anywhere: it needs no store, and keeps no record."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.access.frames import convert
from catalog_core.access.write import Pending, staging
from catalog_core.build.compute import Computed, Program, computing
from catalog_core.build.feeds import Held, Stored
from catalog_core.build.staged import broken_contracts, broken_in_memory
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding, error, errors_in
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project

if TYPE_CHECKING:
    from catalog_core.sql.engine import Engine


class Work(NamedTuple):
    program: Program
    key: str | None
    inputs: tuple[Stored | Held, ...]
    writes: Project
    """The datasets that it stores, and the rules to ignore for them."""
    keeps: tuple[Dataset, ...]
    """Its `memory` outputs."""


class Done(NamedTuple):
    types: dict[str, Profile | None]
    """What each stored output is to be read back with."""
    classes: set[str]
    """The project's code that came inside pickles."""
    findings: list[Finding]


def perform(
    work: Work,
    held: Mapping[str, Any],
    engine: Engine | None = None,
    interrupted: threading.Event | None = None,
) -> tuple[Done, dict[str, Any]]:
    """Run a step on the `memory` values that it takes. Gives what it did, and the values that it made.

    No output is replaced until all are written aside and have kept their contracts.
    """
    feeds = [_filled(each, held) for each in work.inputs]
    with computing(work.program, feeds, engine) as computed, ExitStack() as stack:
        results = dict(zip(work.program.transform.outputs, computed.results, strict=True))
        kept = {each.name: _kept(work, results[each.name]) for each in work.keeps}
        staged = {
            name: stack.enter_context(_staging(work, dataset, results[name], computed))
            for name, dataset in work.writes.datasets.items()
        }
        findings = [each for pending in staged.values() for each in broken_contracts(pending, work.writes)]
        for dataset in work.keeps:
            findings += broken_in_memory(dataset, kept[dataset.name], work.writes)
        if errors_in(findings):
            raise CatalogError(*findings)
        classes = set(_classes(work, computed))
        if interrupted and interrupted.is_set():
            raise KeyboardInterrupt
        types = {name: pending.commit() for name, pending in staged.items()}
    return Done(types, classes, findings), kept


def _filled(feed: Stored | Held, held: Mapping[str, Any]) -> Stored | Held:
    return feed._replace(held=held[feed.name]) if isinstance(feed, Held) and feed.name in held else feed


def _kept(work: Work, result: Any) -> Any:
    """A query is run now, and not again for each consumer."""
    return result if work.program.sources else convert(result, "arrow")


def _staging(work: Work, dataset: Dataset, value: Any, computed: Computed) -> AbstractContextManager[Pending]:
    transform = work.program.transform
    if value is None:
        message = f"'{transform.python}' returned None for '{dataset.name}'"
        raise error(
            "bad-result", message, place=transform.place, hint="return the value that is to be stored"
        )
    behind = (each for feed in work.inputs if isinstance(feed, Held) for each in feed.made_from)
    return staging(dataset, work.writes.root, value, key=work.key, inputs=[*(computed.given or ()), *behind])


def _classes(work: Work, computed: Computed) -> Iterator[str]:
    sources = work.program.sources
    for feed, value in zip(work.inputs, computed.given or (), strict=False):
        if sources and isinstance(feed, Stored) and feed.found.dataset.format in ("pickle", None):
            from catalog_core.python.pickled import code_inside

            is_whole = feed.found.dataset.placeholder and feed.key is None
            for each in value.values() if is_whole else [value]:
                yield from code_inside(each, sources)

"""Running a transform's code on its inputs. `build`, a cluster's workers and `run` all come through here."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.build.feeds import Feed, Stored
from catalog_core.model.transform import Transform

if TYPE_CHECKING:
    from catalog_core.python.sources import Sources
    from catalog_core.sql.engine import Engine

# A large query takes every core and most of the memory, so two at once would gain nothing and may be killed.
_LARGE_BYTES = 128 << 20
_large_query = threading.Lock()


class Program(NamedTuple):
    """A transform, for one key, with all that it takes to run it but its inputs."""

    transform: Transform
    offered: Mapping[str, str]
    """The key, under the name of its placeholder."""
    sources: Sources | None = None
    alone: bool = False


class Computed(NamedTuple):
    results: list[Any]
    """One for each output. That of SQL is a query that has not run yet."""
    given: list[Any] | None = None
    """What a function got for its inputs."""


@contextmanager
def computing(program: Program, feeds: Sequence[Feed], engine: Engine | None) -> Iterator[Computed]:
    """Use the results inside the block: they may be lazy, or hold the project's classes."""
    if program.sources is None:
        with _large_query if _bytes_in(feeds) > _LARGE_BYTES else nullcontext():
            yield _query(program, feeds, engine)
        return
    from catalog_core.python.calling import Call
    from catalog_core.python.failures import blaming
    from catalog_core.python.functions import import_function
    from catalog_core.python.importing import importing

    transform, sources = program.transform, program.sources
    label = f"'{transform.name}'" + "".join(f" for '{key}'" for key in program.offered.values())
    tidying = _tidying_up() if program.alone else nullcontext()
    with importing(sources, alone=program.alone), blaming(sources.root, label), tidying:
        call = Call(import_function(sources, transform.python or ""), transform, program.offered)
        given = [feed.value(kind) for feed, kind in zip(feeds, call.kinds, strict=True)]
        yield Computed(call.results(given), given)


def _bytes_in(feeds: Sequence[Feed]) -> int:
    return sum(part.size for feed in feeds if isinstance(feed, Stored) for part in feed.found.parts)


def _query(program: Program, feeds: Sequence[Feed], engine: Engine | None) -> Computed:
    from catalog_core.sql.engine import shared_engine
    from catalog_core.sql.tables import place_in

    transform = program.transform
    tables = {name: feed.table() for name, feed in zip(transform.inputs, feeds, strict=True)}
    params, place = {**transform.params, **program.offered}, partial(place_in, transform)
    return Computed([(engine or shared_engine()).query(transform.sql or "", tables, params, place=place)])


@contextmanager
def _tidying_up() -> Iterator[None]:
    """No later step may start in this one's working directory, or draw on a figure that it left open."""
    before = set(_open_figures())
    try:
        with chdir(os.curdir):
            yield
    finally:
        for number in set(_open_figures()) - before:
            sys.modules["matplotlib.pyplot"].close(number)


def _open_figures() -> list[int]:
    return list(getattr(sys.modules.get("matplotlib.pyplot"), "get_fignums", list)())

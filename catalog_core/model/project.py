"""A project as it is declared in one environment: its transforms, and how they connect its datasets."""

import re
import shlex
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from catalog_core.model.binding import Binding
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.findings import CatalogError, Finding, Place, errors_in
from catalog_core.model.frozen import frozen
from catalog_core.model.input_partitions import PartitionMapping
from catalog_core.model.partitioning import Partitioning

N = TypeVar("N", bound=Hashable)
Words = str | Iterable[str]
_PLAIN_WORD = re.compile(r"[\w{}@%+=:,./-]+")


class Span(NamedTuple):
    """From this offset on, a query's text is what stands at this place."""

    offset: int
    file: str
    line: int
    col: int
    indent: int
    """The column at which its later lines start."""


class Macro(NamedTuple):
    name: str
    parameters: tuple[tuple[str, str | None, str | None], ...]
    """Each with its type and its default."""
    body: str
    is_table: bool
    spans: tuple[Span, ...]


@frozen
class Transform:
    """What makes its outputs from its inputs: code, or only the fact that something does."""

    name: str
    inputs: tuple[str, ...] = ()
    """Declared dataset names. Those of SQL are read off the query."""
    outputs: tuple[str, ...] = ()
    sql: str | None = None
    """The query, from `sql` or from `sql_file`, with its macros written out."""
    typed_sql: str | None = None
    """As it was typed, if that differs."""
    spans: tuple[Span, ...] = ()
    """Where the parts of the query come from, if they are several."""
    views: tuple[str, ...] = ()
    """Those that have been inlined in it."""
    sql_file: str | None = None
    sql_place: Place | None = None
    """Where the query's first character stands, so that a position in it can be found in its file."""
    python: str | None = None
    binding: Binding = Binding()
    cmd: tuple[str, ...] | None = None
    """The words of a command, with their braces."""
    deps: tuple[str, ...] = ()
    """More files that count as its code, as paths or globs from the root."""
    params: Mapping[str, Any] = field(default_factory=dict)
    window: Mapping[str, int] = field(default_factory=dict)
    """By input, how many keys a step gets of it: its own, and those before."""
    refresh: float | Literal["never"] | None = None
    """Seconds after which it is due again; 0 for `always`."""
    credentials_name: str | None = None
    credentials: Mapping[str, Any] = field(default_factory=dict, repr=False)
    description: str | None = None
    owner: str | None = None
    tags: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()
    """Why it cannot run, as one clause for each variable or credential that has no value."""
    place: Place | None = None
    now: float | None = None
    """What its clock shows, if not the real time."""

    @property
    def has_code(self) -> bool:
        return self.sql is not None or self.python is not None or self.cmd is not None

    @property
    def shown_cmd(self) -> str | None:
        if self.cmd is None:
            return None
        return " ".join(each if _PLAIN_WORD.fullmatch(each) else shlex.quote(each) for each in self.cmd)

    @property
    def shown_sql(self) -> str | None:
        return self.typed_sql or self.sql

    def unresolved_finding(self) -> Finding:
        message = f"'{self.name}' cannot run: {'; '.join(self.unresolved)}"
        return Finding("unresolved-value", message, place=self.place)


@frozen
class Project:
    """All that one environment declares, and what is wrong with it."""

    root: Path
    env: str | None = None
    """None for the base."""
    datasets: Mapping[str, Dataset] = field(default_factory=dict)
    """In declared order, then those that factories give for the names that transforms use."""
    factories: Mapping[str, Dataset] = field(default_factory=dict)
    """By pattern, in the order in which they are tried."""
    transforms: Mapping[str, Transform] = field(default_factory=dict)
    inherited: tuple[str | None, ...] = ()
    """The environments that this one inherits from, nearest first, ending with None for the base."""
    ignore: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    fingerprint: str = ""
    """Changes with anything that went into this value; caches that derive from it use it as their key."""
    ignore_place: Place | None = None
    data_root: str | None = None
    """Where the relative filepaths of sources start, if not at the root."""
    now: float | None = None
    index_counts: bool = True
    """Whether counts go into the committed index, and not just into `.catalog/`."""
    cache: str | None = None
    """Where builds share their outputs."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """Values for any query."""
    macros: tuple[Macro, ...] = ()
    edited_from: str | None = None
    """The fingerprint of an earlier model, if this one was made by editing it."""
    edited: tuple[str, ...] = ()
    """The datasets that may then differ from that one's in more than their places."""

    def at(self, now: float) -> "Project":
        """With the clock of its date ranges, queries and histories set to a time."""
        transforms = {name: replace(each, now=now) for name, each in self.transforms.items()}
        datasets = {
            name: replace(each, checks=tuple(replace(check, now=now) for check in each.checks))
            for name, each in self.datasets.items()
        }
        return replace(self, transforms=transforms, datasets=datasets, now=now)

    def time(self) -> float:
        return time.time() if self.now is None else self.now

    def without_errors(self) -> "Project":
        """Raises the errors that keep it from being used."""
        if errors := errors_in(self.findings):
            raise CatalogError(*errors)
        return self

    def producer(self, name: str) -> Transform | None:
        """The transform that writes a dataset."""
        return self._producers.get(node_of(name))

    def consumers(self, name: str) -> Sequence[Transform]:
        """The transforms that read a dataset."""
        return self._consumers.get(node_of(name), ())

    def built_from(self, name: str) -> list[str]:
        """The nodes that `build` makes directly from a dataset."""
        return [node_of(output) for each in self.consumers(name) if each.has_code for output in each.outputs]

    def sink(self, name: str) -> Transform | None:
        """The transform of that name, if it has code and no outputs, so that no dataset selects it."""
        found = None if name in self.datasets else self.transforms.get(name)
        return found if found and found.has_code and not found.outputs else None

    def is_built(self, name: str) -> bool:
        """Whether `build` writes the dataset, as opposed to a person or another tool."""
        producer = self.producer(name)
        return producer is not None and producer.has_code

    def partitioning(self, transform: Transform) -> Partitioning:
        """A transform has a step for each key of these: the placeholders that its inputs or `keys` give."""
        return self._partitionings(transform)[0]

    def split(self, transform: Transform) -> Partitioning:
        """The other placeholders of its outputs. The data of each step's result gives those."""
        return self._partitionings(transform)[1]

    def _partitionings(self, transform: Transform) -> tuple[Partitioning, Partitioning]:
        if (
            edges := (transform.inputs, transform.outputs, transform.python, transform.binding)
        ) not in self._known:
            self._known[edges] = self._find_partitionings(transform)
        return self._known[edges]

    @cached_property
    def _known(self) -> dict[object, tuple[Partitioning, Partitioning]]:
        return {}

    def _find_partitionings(self, transform: Transform) -> tuple[Partitioning, Partitioning]:
        if (output := self.collection_of(transform)) is None:
            return Partitioning(), Partitioning()
        if transform.binding.like_kedro:
            return Partitioning(), output.partitioning
        inputs = filter(None, map(self.datasets.get, self.through_views(transform)[1]))
        given = {
            *output.declared_key_columns,
            *(name for each in inputs for name in each.partitioning.columns),
        }
        return output.partitioning.only(given), output.partitioning.without(given)

    def through_views(self, transform: Transform) -> tuple[list[Transform], tuple[str, ...]]:
        """The views that a query uses, each after those that it uses, and all else that it and they read."""
        if transform.sql is None:
            return [], transform.inputs
        views, others, seen = list[Transform](), list[str](), set(transform.outputs)
        path, pending = list[Transform](), [iter(transform.inputs)]
        while pending:
            if (name := next(pending[-1], None)) is None:
                pending.pop()
                views += [path.pop()] if path else []
            elif name not in seen:
                seen.add(name)
                view = self.producer(name) if name in self.datasets and self.datasets[name].is_view else None
                if view and view.sql:
                    path.append(view)
                    pending.append(iter(view.inputs))
                else:
                    others.append(name)
        return views, tuple(others) if views else transform.inputs

    def window_conflict(self, transform: Transform) -> str | None:
        """Views are parts of one query, which gets each stored input once, and so with one window."""
        first: dict[str, str] = {}
        for name in transform.inputs if transform.window else ():
            for source in self.through_views(replace(transform, inputs=(name,)))[1]:
                other = first.setdefault(source, name)
                differs = transform.window.get(other) != transform.window.get(name)
                if differs and source in self.datasets and self.mapping(transform, source).shared:
                    return f"'{other}' and '{name}' both read '{source}', but with different windows"
        return None

    def collection_of(self, transform: Transform) -> Dataset | None:
        """The first of its outputs that is one. All must be partitioned alike."""
        outputs = map(self.datasets.get, transform.outputs)
        return next((each for each in outputs if each and each.partitioning), None)

    def mapping(self, transform: Transform, name: str) -> PartitionMapping:
        """Which partitions of this input each of its steps gets."""
        return PartitionMapping(
            self.partitioning(transform), self.datasets[name].partitioning, transform.window.get(name)
        )

    def step_mapping(self, transform: Transform, name: str) -> PartitionMapping:
        """The same for the steps that make this input, each of which may write many partitions."""
        mapping, producer = self.mapping(transform, name), self.producer(name)
        return mapping._replace(input=self.partitioning(producer)) if producer else mapping

    def output_mapping(self, transform: Transform, name: str) -> PartitionMapping:
        """Which partitions of this output each of its steps writes."""
        return PartitionMapping(self.partitioning(transform), self.datasets[name].partitioning)

    def driving_inputs(self, transform: Transform) -> list[Dataset]:
        """The inputs that give its steps their keys."""
        output = None if transform.binding.like_kedro else self.collection_of(transform)
        columns = set(output.partitioning.without(output.declared_key_columns).columns if output else ())
        inputs = map(self.datasets.__getitem__, self.through_views(transform)[1] if columns else ())
        return [each for each in inputs if not columns.isdisjoint(each.partitioning.columns)]

    def ignores(self, finding: Finding) -> bool:
        """Whether the project, or the finding's dataset, lists its rule under `ignore`."""
        dataset = self.datasets.get(finding.dataset or "")
        return finding.rule in self.ignore or (dataset is not None and finding.rule in dataset.ignore)

    @cached_property
    def _producers(self) -> dict[str, Transform]:
        return {node_of(name): each for each in self.transforms.values() for name in each.outputs}

    @cached_property
    def _consumers(self) -> dict[str, list[Transform]]:
        found: dict[str, list[Transform]] = {}
        for transform in self.transforms.values():
            for node in dict.fromkeys(map(node_of, transform.inputs)):
                found.setdefault(node, []).append(transform)
        return found

    @cached_property
    def nodes(self) -> dict[str, list[Dataset]]:
        """Each node's datasets: one, or several that are transcoded."""
        found: dict[str, list[Dataset]] = {}
        for name, dataset in self.datasets.items():
            found.setdefault(node_of(name), []).append(dataset)
        return found


class Selection(NamedTuple):
    """Names (all, if none), narrowed by every other field. Within a field any one value will do."""

    names: tuple[str, ...] = ()
    matches: tuple[str, ...] = ()
    """Regexes, searched for in names without regard to case."""
    tags: tuple[str, ...] = ()
    layers: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, *, match: Words = (), tag: Words = (), layer: Words = (), owner: Words = (), type: Words = ()
    ) -> "Selection":
        return cls((), *map(as_tuple, (match, tag, layer, owner, type)))


def as_tuple(words: Words | None) -> tuple[str, ...]:
    return (words,) if isinstance(words, str) else tuple(words or ())


def reachable(starts: Iterable[N], neighbours: Callable[[N], Iterable[N]]) -> set[N]:
    """The starts, their neighbours, the neighbours of those, and so on."""
    pending = list(found := set(starts))
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found

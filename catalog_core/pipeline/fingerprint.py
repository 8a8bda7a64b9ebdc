"""A step's fingerprint: all that its output is made from, and so why it must run again.

Prose, such as descriptions and tags, is left out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.datasets.registry import Datasets
from catalog_core.lineage.code_files import code_files
from catalog_core.lineage.dag import Dag
from catalog_core.model.dataset import Dataset, node_of
from catalog_core.model.partitioning import Key, Where, label
from catalog_core.model.project import Transform
from catalog_core.python.observer import Observer
from catalog_core.sql.fingerprint import sql_fingerprint
from catalog_core.state.cache import digest, value_digest
from catalog_core.util.threads import Once

if TYPE_CHECKING:
    from catalog_core.python.fingerprint import CodeFingerprints

Changing = Mapping[str, frozenset[Key]]
"""By node, the partitions that an earlier step is about to write or remove."""

Usage = Mapping[str, Any]
"""What a step was seen to use when it ran, as JSON."""

_AWAITED = "awaited"
_REASONS = {
    "forced": "forced",
    "never-built": "never built",
    "unfinished": "its last run did not finish",
    "output-missing": "output '{}' is missing",
    "output-changed": "output '{}' was changed outside the build",
    "output-unknown": "output '{}' cannot say whether it changed",
    "code": "code changed",
    "params": "params changed: {}",
    "input-changed": "input '{}' changed",
    "input-unknown": "input '{}' cannot say whether it changed",
    "file": "file '{}' changed",
    "folder": "the files that match '{}' changed",
    "variable": "environment variable '{}' changed",
    "library": "library '{}' changed",
    "unsteady": "a table changed while it last ran",
    "options": "options of '{}' changed",
    "types": "types of input '{}' changed",
    "refresh": "refresh is due",
    "upstream": "input '{}' may change",
    "contract": "the rules of '{}' changed",
    "clock": "it reads the clock or draws random numbers",
    "needed": "'{}' is needed in memory",
}


class Reason(NamedTuple):
    """Why a step runs."""

    cause: str
    subject: str | None = None
    """The dataset, params, file, variable or library that it is about."""

    def __str__(self) -> str:
        return _REASONS[self.cause].format(self.subject)


class InputFingerprint(NamedTuple):
    content: str | None
    """None if it cannot say whether it changed."""
    options: str = ""
    types: str = ""
    value: str = ""
    """Of a `memory` input, a digest of the value itself. The step that makes it may not repeat it."""

    def changes_since(self, old: InputFingerprint, name: str) -> Iterator[Reason]:
        if self.content is None:
            yield Reason("input-unknown", name)
        elif self.content != old.content:
            yield Reason("upstream" if self.content == _AWAITED else "input-changed", name)
        elif self.value != old.value:
            yield Reason("upstream" if self.value == _AWAITED else "input-changed", name)
        if self.options != old.options:
            yield Reason("options", name)
        if self.types not in (old.types, _AWAITED):
            yield Reason("types", name)


class Fingerprint(NamedTuple):
    """Of one output of one step. Each value is a digest."""

    code: str
    params: Mapping[str, str]
    output: str
    """How the output is written."""
    inputs: tuple[InputFingerprint, ...]

    def changes_since(self, old: Fingerprint, transform: Transform, output: str) -> Iterator[Reason]:
        if old.code != self.code or len(old.inputs) != len(self.inputs):
            yield Reason("code")
        if params := {name for name, _ in old.params.items() ^ self.params.items()}:
            yield Reason("params", ", ".join(sorted(params)))
        elif transform.python and list(old.params) != list(self.params):  # A function can see their order.
            yield Reason("params", ", ".join(self.params))
        if old.output != self.output:
            yield Reason("options", output)
        for name, before, now in zip(transform.inputs, old.inputs, self.inputs, strict=False):
            yield from now.changes_since(before, name)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Fingerprint:
        return cls(**stored)._replace(inputs=tuple(InputFingerprint(*each) for each in stored["inputs"]))


class Fingerprinter:
    """Fingerprints as they are now. It imports none of the project's code."""

    def __init__(self, dag: Dag, datasets: Datasets) -> None:
        self._dag, self._datasets, self._project = dag, datasets, dag.project
        self._once = Once()
        self._in_memory: dict[str, InputFingerprint] = {}

    @cached_property
    def python(self) -> CodeFingerprints:
        from catalog_core.python.fingerprint import CodeFingerprints
        from catalog_core.python.sources import Sources

        kept = self._datasets.state.cache("build")
        return CodeFingerprints(Sources(self._project.root), kept, watched=True)

    def code(self, transform: Transform) -> str:
        if transform.sql is not None:
            return self._once.get(transform.name, lambda: sql_fingerprint(transform.sql or ""))
        own = self.python.of(transform.python) if transform.python else ""
        own = digest([own, transform.binding]) if transform.binding else own
        if not (transform.cmd or transform.deps):
            return own
        # Braces name datasets, and the rest of the fingerprint knows those only by position.
        words = transform.cmd and [transform.cmd, transform.inputs, transform.outputs]
        return self._once.get(transform.name, lambda: digest([own, words, self.files(transform)]))

    def files(self, transform: Transform) -> dict[str, str]:
        """The digest of each file that counts as its code, as it was when the build began."""
        return self._once.get(("files", transform.name), lambda: self._files_now(transform))

    def as_run(self, transform: Transform, key: Key, output: str) -> Fingerprint:
        """If one of those files was edited meanwhile, nothing says which code ran."""
        found = self.of(transform, key, output, {})
        is_edited = (transform.cmd or transform.deps) and self.files(transform) != self._files_now(transform)
        return found._replace(code="") if is_edited else found

    def _files_now(self, transform: Transform) -> dict[str, str]:
        observer = Observer(root := self._project.root, self._datasets.state.hashes.content)
        return {path: observer.file(path) for path in code_files(root, transform)}

    def prepare(self, transform: Transform, changing: Changing, value: str | None) -> None:
        """Call it before asking about a transform, and after doing so for those that feed it.

        `value` is the digest of its `memory` outputs, or None if they are about to be made again.
        """
        for name in self._dag.memory_outputs(transform):
            made_from = _standing_for(self.of(transform, (), name, changing))
            self._in_memory[node_of(name)] = made_from._replace(value=_AWAITED if value is None else value)

    def of(self, transform: Transform, key: Key, output: str, changing: Changing) -> Fingerprint:
        """`output` is empty for a step that has none."""
        params = self._once.get(("params", transform.name), lambda: _params(transform))
        written = self._output(transform, key, output) if output else ""
        inputs = tuple(self._input(transform, key, name, changing) for name in transform.inputs)
        return Fingerprint(self.code(transform), params, written, inputs)

    def of_columns(self, transform: Transform, output: str) -> str:
        """A digest of what decides the columns of an output, whatever its rows."""
        types = [
            self._datasets[name].types_digest() for name in filter(self._dag.is_stored, transform.inputs)
        ]
        return digest(
            [self.code(transform), _params(transform), _written(self._project.datasets[output], ()), types]
        )

    def _output(self, transform: Transform, key: Key, output: str) -> str:
        dataset = self._project.datasets[output]
        written = self._once.get(("written", output, _alike(dataset, key)), lambda: _written(dataset, key))
        position = [key, transform.outputs.index(output), len(transform.outputs), *transform.window.items()]
        return digest([position, written])

    def read_options(self, name: str, where: Where) -> str:
        """A digest of the options that these partitions are read with."""
        dataset = self._project.datasets[name]
        key = dataset.partitioning.key(where) or ()
        return self._once.get(
            ("read", name, _alike(dataset, key)), lambda: value_digest(dataset.read_settings(key))
        )

    def _input(self, transform: Transform, key: Key, name: str, changing: Changing) -> InputFingerprint:
        if not self._dag.is_stored(name):
            inline = self._project.datasets[name].options.get("data")
            return self._in_memory.get(node_of(name)) or InputFingerprint(value_digest(inline))
        handle, mapping = self._datasets[name], self._project.mapping(transform, name)
        options = self.read_options(name, mapping.where(key))
        if (pending := changing.get(node_of(name))) is not None:
            asked = ("consumers", mapping, name, pending)
            if not mapping.shared or self._once.get(
                asked, lambda: mapping.consumers(pending, handle.partitions)
            )(key):
                return InputFingerprint(_AWAITED, options, _AWAITED)
        content = handle.version(handle.taken_by(mapping, key) if mapping.shared else None)
        return InputFingerprint(content, options, handle.types_digest() if pending is None else _AWAITED)

    def is_unused_change(self, transform: Transform, name: str, old: Fingerprint) -> bool:
        """Whether a collection has only gained or retyped columns that the transform does not use."""

        def find() -> bool:
            handle = self._datasets[name]
            before, now = map(handle.types_at, (mark, handle.types_digest()))
            used = used_columns(self._datasets, transform, name) if before and now else None
            return used is not None and _only(before, used, now) == _only(now, used, now)

        mark = old.inputs[transform.inputs.index(name)].types
        return self._once.get(("unused", transform.name, name, mark), find)


def _standing_for(step: Fingerprint) -> InputFingerprint:
    """A `memory` value is not kept, so its step stands for it."""
    if any(_AWAITED in (each.content, each.value) for each in step.inputs):
        return InputFingerprint(_AWAITED)
    return InputFingerprint(digest(step) if all(each.content for each in step.inputs) else None)


def _only(types: list[Any], used: set[str], now: list[Any]) -> list[Any]:
    """A column that is gone counts as used, since a `*` would have taken it."""
    columns, *notation = types
    names = {each[0] for each in now[0]}
    return [notation, [each for each in columns if each[0] in used or each[0] not in names]]


def _params(transform: Transform) -> dict[str, str]:
    return {str(name): value_digest(value) for name, value in transform.params.items()}


def _alike(dataset: Dataset, key: Key) -> Key | None:
    """Equal for all the keys that have no options of their own, so that one digest serves them."""
    return key if not key or label(key) in dataset.members else None


def _written(dataset: Dataset, key: Key) -> str:
    """Some `load_args` carry over to writing, so they count too."""
    saving = sorted(dataset.options_for(key, "save_args").items(), key=str)
    mode = [dataset.write, dataset.cursor, dataset.track, dataset.primary_key] if dataset.is_stateful else []
    return value_digest(
        [dataset.read_settings(key), saving, dataset.declared_types, dataset.versioned, *mode]
    )


def used_columns(datasets: Datasets, transform: Transform, name: str) -> set[str] | None:
    """Those of an input that a query uses, by the data as it is now. None if it may be any."""
    from catalog_core.lineage.schemas import Schemas

    alone = replace(datasets.project, transforms={transform.name: transform})
    stored = (each for each in map(datasets.__getitem__, transform.inputs) if each.dataset.is_stored)
    known = {each.dataset.name: profile for each in stored if (profile := each.profile())}
    analysis = Schemas(alone, known, datasets.state, slot="build").analyses.get(transform.name)
    if analysis is None or analysis.shape.open or analysis.errors or analysis.bind_error:
        return None
    origins = analysis.rows.union(analysis.rest, *analysis.origins)
    return {each.column for each in origins if each.dataset == node_of(name) and each.column}

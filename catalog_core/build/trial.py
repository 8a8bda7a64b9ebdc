"""`run`: one transform's outputs, with nothing written and nothing recorded."""

from collections.abc import Iterator
from typing import Any

from catalog_core.access.data import Data
from catalog_core.access.frames import convert, kind_of
from catalog_core.build.compute import Program, computing
from catalog_core.build.feeds import Feed, Held, Named, inline
from catalog_core.build.scope import key_for, placeholder_of
from catalog_core.model.dataset import node_of
from catalog_core.model.finding import error
from catalog_core.model.transform import Transform
from catalog_core.model.wording import did_you_mean
from catalog_core.python.sources import Sources
from catalog_core.scan.members import current_keys, driving_inputs


def run(data: Data, name: str, *, key: str | None = None) -> dict[str, Any]:
    """For a transform that runs once per key, and no `key`, each output is a mapping by key."""
    transform = _runnable(data, name)
    trial = _Trial(data)
    if placeholder_of(data.project, transform) is None:
        if key is not None:
            raise error("bad-key", f"'{transform.name}' does not write a collection, so it takes no key")
    elif key is None:
        by_key = {each: trial.frames(transform, each) for each in _keys(data, transform)}
        return {
            output: {each: results[output] for each, results in by_key.items()}
            for output in transform.outputs
        }
    return trial.frames(transform, key)


class _Trial:
    def __init__(self, data: Data) -> None:
        self._data, self._sources = data, Sources(data.project.root)
        self._held: dict[str, Held] = {}
        self._begun: set[str] = set()

    def frames(self, transform: Transform, key: str | None) -> dict[str, Any]:
        return self._results(transform, key, "pandas")

    def _results(self, transform: Transform, key: str | None, sql_as: str) -> dict[str, Any]:
        if transform.unresolved:
            message = f"'{transform.name}' cannot run: {'; '.join(transform.unresolved)}"
            raise error("unresolved-value", message, place=transform.place)
        offered = {} if key is None else {placeholder_of(self._data.project, transform) or "": key}
        program = Program(transform, offered, self._sources if transform.python else None)
        engine = None if transform.python else self._data.engine
        with computing(program, list(self._feeds(transform, key)), engine) as computed:
            results = [
                convert(each, sql_as) if kind_of(each) == "query" else each for each in computed.results
            ]
        return dict(zip(transform.outputs, results, strict=False))

    def _feeds(self, transform: Transform, key: str | None) -> Iterator[Feed]:
        data = self._data
        for name in transform.inputs:
            dataset, maker = data.dataset(name), data.project.producer(name)
            if name in data.values or dataset.format != "memory":
                yield Named(data, name, key_for(data.project, transform, key, name))
            elif maker and maker.has_code:
                yield self._memory(name, maker)
            else:
                yield inline(name, dataset.options) if "data" in dataset.options else Named(data, name, None)

    def _memory(self, name: str, maker: Transform) -> Held:
        """A `memory` input exists only while it is used, so its transform runs first."""
        if node_of(name) not in self._held:
            if maker.name in self._begun:
                raise error(
                    "cycle", f"'{maker.name}' needs '{name}', which it makes itself", place=maker.place
                )
            self._begun.add(maker.name)
            for output, value in self._results(maker, None, "arrow").items():
                self._held[node_of(output)] = Held(output, value, from_sql=maker.sql is not None, shared=True)
        return self._held[node_of(name)]


def _runnable(data: Data, name: str) -> Transform:
    transforms = data.project.transforms
    if name not in transforms:
        producer = data.project.producer(name)
        hint = f"'{name}' is made by '{producer.name}'" if producer else did_you_mean(name, transforms)
        raise error("unknown-name", f"there is no transform '{name}'", hint=hint)
    if not (transform := transforms[name]).has_code:
        raise error("no-code", f"'{name}' has no code to run; it is lineage only", place=transform.place)
    return transform


def _keys(data: Data, transform: Transform) -> list[str]:
    output = data.dataset(transform.outputs[0])
    overridden = [
        each.name for each in driving_inputs(data.project, transform) if each.name in data.overrides
    ]
    if overridden and output.keys is None:
        return list(data.load(overridden[0]))
    return current_keys(data.project, output) or []

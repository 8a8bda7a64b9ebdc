"""What a step would be made from now, and how that differs from what it was made from."""

import time
from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from catalog_core.build.once import Once
from catalog_core.build.reasons import Reason
from catalog_core.build.records import Record
from catalog_core.build.scope import Scope
from catalog_core.build.settings import alike, params_of, value_digest, written_with
from catalog_core.build.sql_code import sql_fingerprint
from catalog_core.build.state import State
from catalog_core.model.dataset import node_of
from catalog_core.model.finding import CatalogError
from catalog_core.model.transform import Transform
from catalog_core.store.digests import digest

if TYPE_CHECKING:
    from catalog_core.python.remembered import Remembered

Changing = Mapping[str, Container[str | None]]
"""By node, the keys that an earlier step is about to write or remove."""
_AWAITED = "awaited"


class Ingredient(NamedTuple):
    content: str | None
    """None if it cannot say whether it changed."""
    options: str
    types: str


class Recipes:
    def __init__(self, scope: Scope, state: State) -> None:
        self._scope, self._state = scope, state
        self._once = Once()
        self._in_memory: dict[str, Ingredient] = {}
        self._refresh: dict[str, float | None] = {}

    @cached_property
    def fingerprints(self) -> "Remembered":
        from catalog_core.python.remembered import Remembered
        from catalog_core.python.sources import Sources

        return Remembered(Sources(self._scope.project.root), self._state.memo)

    def code(self, transform: Transform) -> str:
        if transform.python:
            return self.fingerprints.of(transform.python).fingerprint
        return self._once.get(transform.name, lambda: sql_fingerprint(transform.sql or ""))

    def prepare(self, transform: Transform, changing: Changing) -> None:
        """Call it before asking about a transform, and after doing so for those that feed it."""
        feeders = [self._refresh[each.name] for _, each in self._scope.memory_inputs(transform)]
        periods = [each for each in (transform.refresh, *feeders) if each is not None]
        self._refresh[transform.name] = min(periods, default=None)
        for position, name in enumerate(transform.outputs):
            if not self._scope.is_stored(name):
                self._in_memory[node_of(name)] = self._memory_value(transform, position, changing)

    def recipe(self, transform: Transform, key: str | None, output: str) -> dict[str, Any]:
        inputs = [list(each) for each in self._ingredients(transform, key, {})]
        return {**self._own(transform, key, output), "inputs": inputs}

    def reason(self, transform: Transform, key: str | None, changing: Changing) -> Reason | None:
        """Why a step's stored outputs are out of date, if they are. A certain reason comes first."""
        found = (
            self._reasons(transform, key, name, changing) for name in self._scope.stored_outputs(transform)
        )
        doubt = None
        for reason in (reason for reasons in found for reason in reasons):
            if reason.cause != "upstream":
                return reason
            doubt = doubt or reason
        return doubt

    def _reasons(
        self, transform: Transform, key: str | None, name: str, changing: Changing
    ) -> Iterator[Reason]:
        holding = self._state.holding(name)
        if (record := self._state.records.get(holding.location(key))) is None:
            yield Reason("never-built")
        elif key not in holding.members:
            yield Reason("output-missing", name)
        elif holding.version(key) not in (None, record.version):
            yield Reason("output-changed", name)
        elif record.recipe is None:
            yield Reason("unsteady")
        else:
            yield from self._own_changes(transform, key, name, record, record.recipe)
            yield from self._input_changes(transform, key, record.recipe["inputs"], changing)
            refresh = self._refresh[transform.name]
            if refresh is not None and not 0 <= time.time() - record.started < refresh:
                yield Reason("refresh")
            if holding.version(key) is None:
                yield Reason("output-unknown", name)

    def _own_changes(
        self, transform: Transform, key: str | None, name: str, record: Record, old: Mapping[str, Any]
    ) -> Iterator[Reason]:
        new = self._own(transform, key, name)
        if old["code"] != new["code"] or any(self._class_changed(*each) for each in record.classes.items()):
            yield Reason("code")
        if params := {each for each, _ in old["params"].items() ^ new["params"].items()}:
            yield Reason("params", ", ".join(sorted(params)))
        if old["output"] != new["output"]:
            yield Reason("options", name)

    def _input_changes(
        self, transform: Transform, key: str | None, recorded: list[list[str]], changing: Changing
    ) -> Iterator[Reason]:
        if len(recorded) != len(transform.inputs):
            yield Reason("code")
            return
        current = self._ingredients(transform, key, changing)
        for name, old, new in zip(transform.inputs, map(Ingredient._make, recorded), current, strict=True):
            if new.content is None:
                yield Reason("input-unknown", name)
            elif new.content != old.content:
                yield Reason("upstream" if new.content == _AWAITED else "input-changed", name)
            if new.options != old.options:
                yield Reason("options", name)
            if new.types not in (old.types, _AWAITED):
                yield Reason("types", name)

    def _own(self, transform: Transform, key: str | None, output: str) -> dict[str, Any]:
        position = [key, transform.outputs.index(output), len(transform.outputs)]
        dataset = self._scope.project.datasets[output]
        written = self._once.get((output, alike(dataset, key)), lambda: written_with(dataset, key))
        params = self._once.get(("params", transform.name, None), lambda: params_of(transform))
        return {"code": self.code(transform), "params": params, "output": digest([position, written])}

    def _ingredients(self, transform: Transform, key: str | None, changing: Changing) -> Iterator[Ingredient]:
        for name in transform.inputs:
            if not self._scope.is_stored(name):
                yield self._in_memory.get(node_of(name)) or self._inline(name)
                continue
            member, pending = self._scope.key_for(transform, key, name), changing.get(node_of(name))
            awaited = pending is not None and (member is None or member in pending)
            yield Ingredient(
                _AWAITED if awaited else self._state.holding(name).version(member),
                self._state.reading(name, member),
                self._state.types(name) if pending is None else _AWAITED,
            )

    def _inline(self, name: str) -> Ingredient:
        return Ingredient(value_digest(self._scope.project.datasets[name].options.get("data")), "", "")

    def _memory_value(self, transform: Transform, position: int, changing: Changing) -> Ingredient:
        """It is never looked at, so its step stands for it."""
        inputs = list(self._ingredients(transform, None, changing))
        if any(each.content == _AWAITED for each in inputs):
            return Ingredient(_AWAITED, "", "")
        own = self._own(transform, None, transform.outputs[position])
        made_from = digest([own["code"], sorted(own["params"].items()), own["output"], inputs])
        return Ingredient(made_from if all(each.content for each in inputs) else None, "", "")

    def _class_changed(self, reference: str, fingerprint: str) -> bool:
        try:
            return self.fingerprints.of(reference).fingerprint != fingerprint
        except CatalogError:
            return True

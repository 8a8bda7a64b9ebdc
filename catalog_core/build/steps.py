"""Running one step: gather its inputs, have it performed, and record what it wrote."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from catalog_core.access.located import absent, holds_tables, stands_alone
from catalog_core.access.members import Members
from catalog_core.build.compute import Program
from catalog_core.build.feeds import Held, Stored, inline
from catalog_core.build.plan import Plan
from catalog_core.build.records import Record
from catalog_core.build.report import Step
from catalog_core.build.scope import placeholder_of
from catalog_core.build.settings import contract_of
from catalog_core.build.work import Done, Work
from catalog_core.build.workers import Workers
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform


class Made(NamedTuple):
    """What a step leaves for those that take its `memory` values."""

    values: dict[str, Any]
    steady: bool
    """No input changed while it ran."""
    classes: dict[str, str]
    collections: tuple[Members, ...]
    """Those that the values are made from, with their keys and no data."""
    findings: list[Finding]


class Steps:
    def __init__(self, plan: Plan, workers: Workers, shared: set[str]) -> None:
        """`shared` are the `memory` datasets that more than one step takes."""
        self._scope, self._state, self._recipes = plan.scope, plan.state, plan.recipes
        self._project, self._workers, self._shared = plan.scope.project, workers, shared

    def run(self, transform: Transform, key: str | None, fed: Mapping[str, Made], *, store: bool) -> Made:
        """`fed` has its `memory` inputs. Without `store`, only its `memory` outputs are wanted."""
        started = time.time()
        stored = self._scope.stored_outputs(transform) if store else []
        recipes = {name: self._recipes.recipe(transform, key, name) for name in stored}
        held = {name: made.values[name] for name, made in fed.items()}
        done, values = self._workers.perform(self._work(transform, key, fed, stored), held)
        steady = all(made.steady for made in fed.values()) and self._inputs_are_unchanged(transform, key)
        classes = {name: each for made in fed.values() for name, each in made.classes.items()}
        classes |= self._classes(done)
        records = {}
        for name in stored:
            holding = self._state.holding(name)
            holding.note_written(key)
            records[holding.location(key)] = Record(
                version=holding.version(key),
                recipe=recipes[name] if steady else None,
                started=started,
                classes=classes,
                types=types.to_json() if (types := done.types[name]) else None,
                contract=contract_of(holding.dataset),
                collection=None if key is None else holding.location(),
            )
        self._state.records.put(records)
        findings = done.findings if steady else [*done.findings, _unsteady(transform, key)]
        return Made(values, steady, classes, self._collections(transform, fed) if values else (), findings)

    def _work(
        self, transform: Transform, key: str | None, fed: Mapping[str, Made], stored: list[str]
    ) -> Work:
        project = self._project
        program = Program(transform, {} if key is None else {placeholder_of(project, transform) or "": key})
        if transform.python:
            fingerprints = self._recipes.fingerprints
            program = program._replace(
                sources=fingerprints.sources, alone=fingerprints.of(transform.python).alone
            )
        inputs = tuple(
            self._feed(name, self._scope.key_for(transform, key, name), fed) for name in transform.inputs
        )
        datasets = {name: _for_key(project.datasets[name], key) for name in stored}
        keeps = tuple(project.datasets[name] for name in transform.outputs if not self._scope.is_stored(name))
        return Work(
            program, key, inputs, Project(project.root, datasets=datasets, ignore=project.ignore), keeps
        )

    def _feed(self, name: str, key: str | None, fed: Mapping[str, Made]) -> Stored | Held:
        dataset = self._project.datasets[name]
        if not dataset.is_stored:
            producer = self._scope.producer(name)
            if producer is None:
                return inline(name, dataset.options)
            return Held(name, None, producer.sql is not None, name in self._shared, fed[name].collections)
        holding = self._state.holding(name)
        if not holding.members or (key is not None and key not in holding.members):
            raise absent(holding.located(key), key)
        if stands_alone(dataset) or not holds_tables(dataset):
            return Stored(holding.located(key), key)
        try:
            observation = self._state.observation(name)
        except CatalogError as unreadable:
            return Stored(holding.located(key), key, tuple(unreadable.findings))
        if key is None:
            return Stored(observation, None)
        member = observation.member(key)
        if isinstance(dataset.keys, tuple) or dataset.members:
            member = replace(member, storage=replace(member.storage, dataset=_for_key(dataset, key)))
        return Stored(member, key)

    def _collections(self, transform: Transform, fed: Mapping[str, Made]) -> tuple[Members, ...]:
        found = {each.name: each for made in fed.values() for each in made.collections}
        for name in filter(self._scope.is_stored, transform.inputs):
            if placeholder := (holding := self._state.holding(name)).dataset.placeholder:
                found[name] = Members(name, placeholder, holding.current_keys() or (), read=str)
        return tuple(found.values())

    def _inputs_are_unchanged(self, transform: Transform, key: str | None) -> bool:
        stored = filter(self._scope.is_stored, transform.inputs)
        with suppress(CatalogError):
            return all(
                self._state.holding(each).is_unchanged(self._scope.key_for(transform, key, each))
                for each in stored
            )
        return False

    def _classes(self, done: Done) -> dict[str, str]:
        found = {}
        for reference in sorted(done.classes):
            with suppress(CatalogError):  # A class that is made at run time has no source of its own.
                found[reference] = self._recipes.fingerprints.of(reference).fingerprint
        return found


def _for_key(dataset: Dataset, key: str | None) -> Dataset:
    """Without what it says of other keys, which would make each step's size grow with their number."""
    if key is None:
        return dataset
    members = {key: dataset.members[key]} if key in dataset.members else {}
    return replace(dataset, keys=dataset.keys and (key,), members=members)


def _unsteady(transform: Transform, key: str | None) -> Finding:
    message = f"an input of '{Step(transform.name, key)}' changed while it ran"
    return Finding(
        "input-changed", message, "warning", place=transform.place, hint="the next build runs it again"
    )

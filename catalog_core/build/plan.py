"""Deciding what is due. Nothing is written, and none of the project's code is imported."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from catalog_core.build.reasons import Reason
from catalog_core.build.recipes import Changing, Recipes
from catalog_core.build.report import BuildReport, Ran, Removed
from catalog_core.build.scope import Scope
from catalog_core.build.state import State
from catalog_core.build.strays import strays
from catalog_core.model.dataset import node_of
from catalog_core.model.finding import Finding
from catalog_core.model.transform import Transform

Due = dict[str | None, Reason]


@dataclass
class Plan:
    scope: Scope
    state: State
    recipes: Recipes
    force: bool
    due: dict[str, Due] = field(default_factory=dict)
    """By transform, the keys that will run, or may once those before them have."""
    obsolete: dict[str, list[str]] = field(default_factory=dict)
    """By dataset, the members to remove."""
    changing: dict[str, set[str | None]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def keys(self, transform: Transform) -> list[str | None]:
        stored = self.scope.stored_outputs(transform)
        keys = self.state.holding(stored[0]).keys if stored else None
        return [None] if keys is None else list(dict.fromkeys(keys))

    def decide(self, transform: Transform, changing: Changing) -> Due:
        """The steps that are due for their stored outputs."""
        self.recipes.prepare(transform, changing)
        if self.force and transform.name in self.scope.selected:
            return dict.fromkeys(self.keys(transform), Reason("forced"))
        reasons = ((key, self.recipes.reason(transform, key, changing)) for key in self.keys(transform))
        return {key: reason for key, reason in reasons if reason}

    def is_touched(self, transform: Transform) -> bool:
        """Whether the build may change one of its inputs."""
        return any(node_of(name) in self.changing for name in transform.inputs)

    def steps(self) -> Iterator[Ran]:
        return (Ran(name, key, reason) for name, due in self.due.items() for key, reason in due.items())

    def count(self) -> int:
        return sum(len(self.keys(each)) for each in self.scope.transforms)

    def report(self) -> BuildReport:
        removed = [Removed(name, key) for name, keys in self.obsolete.items() for key in keys]
        return BuildReport(list(self.steps()), removed=removed, findings=self.findings, steps=self.count())


def make_plan(scope: Scope, state: State, recipes: Recipes, *, force: bool) -> Plan:
    plan = Plan(scope, state, recipes, force)
    for transform in scope.transforms:
        plan.due[transform.name] = plan.decide(transform, plan.changing)
        for name in transform.outputs:
            _note_changes(plan, transform, name)
    for transform in reversed(scope.transforms):
        for name, producer in scope.memory_inputs(transform) if plan.due[transform.name] else ():
            plan.due[producer.name].setdefault(None, Reason("needed", name))
    return plan


def _note_changes(plan: Plan, transform: Transform, name: str) -> None:
    if not plan.scope.is_stored(name):
        if plan.is_touched(transform):
            plan.changing[node_of(name)] = {None}
        return
    removable, findings = strays(plan.state, name)
    plan.findings += findings
    plan.obsolete[name] = removable
    if keys := {*plan.due[transform.name], *removable}:
        plan.changing[node_of(name)] = keys

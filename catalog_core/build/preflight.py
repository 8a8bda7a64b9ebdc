"""What is refused before anything runs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from catalog_core.access.located import absent
from catalog_core.build.overwrites import collisions, over_sources
from catalog_core.build.plan import Plan, make_plan
from catalog_core.build.recipes import Recipes
from catalog_core.build.scope import Scope
from catalog_core.build.state import State
from catalog_core.check.outputs import inherited_outputs
from catalog_core.check.structure import structure_findings
from catalog_core.config.loader import Loader
from catalog_core.model.finding import CatalogError, Finding, errors_in
from catalog_core.model.profile import Profile
from catalog_core.model.project import Project
from catalog_core.model.transform import Transform


def checked_plan(loader: Loader, state: State, names: Sequence[str] | None, *, force: bool) -> Plan:
    """The plan, or a `CatalogError` with every reason why there can be none."""
    scope = Scope(state.project, names)
    recipes = Recipes(scope, state)
    stored = [name for name in scope.outputs if scope.is_stored(name)]
    _refuse([*_structure(scope), *inherited_outputs(loader, stored)])
    sources = [name for name in scope.sources if scope.is_stored(name)]
    state.hold_remote([*sources, *stored])
    unusable = [
        *_refusals(partial(_require_data, state, name) for name in sources),
        *(each for transform in scope.transforms for each in _code_faults(scope.project, recipes, transform)),
    ]
    _refuse(unusable or _refusals(partial(state.holding, name) for name in stored))
    plan = make_plan(scope, state, recipes, force=force)
    if any(each.python for each in scope.transforms):
        recipes.fingerprints.save()
    _refuse([*over_sources(plan), *collisions(plan), *_unknown_columns(plan)])
    return plan


def _refuse(findings: Iterable[Finding]) -> None:
    if errors := errors_in(dict.fromkeys(findings)):
        raise CatalogError(*errors)


def _refusals(attempts: Iterable[Callable[[], object]]) -> Iterator[Finding]:
    for attempt in attempts:
        try:
            attempt()
        except CatalogError as refusal:
            yield from refusal.findings


def _structure(scope: Scope) -> Iterator[Finding]:
    """`ignore` lifts none of these, since data would be lost. Sources may share a path."""
    outputs = set(scope.outputs)
    involved = outputs.union(scope.inputs)
    for finding in structure_findings(scope.project):
        if finding.dataset in (outputs if finding.rule == "shared-path" else involved):
            yield finding


def _require_data(state: State, name: str) -> None:
    if not (holding := state.holding(name)).members:
        producer = state.project.producer(name)
        raise absent(
            holding.located(), hint=f"'{producer.name}' makes it, outside `build`" if producer else None
        )


def _code_faults(project: Project, recipes: Recipes, transform: Transform) -> Iterator[Finding]:
    if transform.unresolved:
        message = f"'{transform.name}' cannot run: {'; '.join(transform.unresolved)}"
        yield Finding("unresolved-value", message, place=transform.place)
    else:
        output = project.datasets.get(transform.name)
        place = (output and output.origins.get("python")) or transform.place
        faults = _refusals([partial(recipes.code, transform)])
        yield from (replace(each, place=place) for each in faults)


def _unknown_columns(plan: Plan) -> list[Finding]:
    queries = [each for each in plan.scope.transforms if each.sql and plan.due[each.name]]
    if not queries:
        return []
    from catalog_core.lineage.mistakes import sql_findings

    known = {name: profile for name in plan.scope.inputs if (profile := _columns_ahead(plan, name))}
    return sql_findings(plan.scope.project, known, plan.state.store, queries)


def _columns_ahead(plan: Plan, name: str) -> Profile | None:
    """What an input will hold when it is read, where that is known.

    A column that a source lost still counts here, because that stops only the steps that read the source.
    """
    producer = plan.scope.producer(name)
    if not plan.scope.is_stored(name) or (producer and plan.due[producer.name]):
        return None
    now, indexed = plan.state.profile(name), plan.state.indexed.get(name)
    if producer or now is None or indexed is None:
        return now
    has = {column.name for column in now.columns}
    return replace(now, columns=(*now.columns, *(each for each in indexed.columns if each.name not in has)))

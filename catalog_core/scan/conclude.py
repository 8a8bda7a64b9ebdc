"""Joining the evidence of all a dataset's parts into one observation."""

from collections.abc import Sequence
from dataclasses import replace

from catalog_core.formats.storage.base import Part, Storage
from catalog_core.model.finding import CatalogError, Finding
from catalog_core.model.profile import Profile
from catalog_core.model.wording import counted
from catalog_core.scan import remarks
from catalog_core.scan.evidence import Evidence, Seen
from catalog_core.scan.observation import Observation
from catalog_core.scan.plan import Plan
from catalog_core.scan.recipe import Recipe
from catalog_core.scan.settle import settle
from catalog_core.scan.verdict import Verdict


class NotAsWritten(Exception):
    """Someone else has changed the file since we wrote it."""


def conclude(
    storage: Storage,
    parts: Sequence[Part],
    evidence: Sequence[Evidence],
    recipe: Recipe,
    prior: Profile | None,
) -> Observation:
    whole = evidence[0] if len(evidence) == 1 else _joined(evidence)
    if whole.rows is None:
        return Observation(storage, parts)
    if recipe.written is not None:
        whole = _with_written_names(whole, recipe)
    verdicts, decimal, assumed_point = settle(whole, recipe, prior, typed=storage.format.keeps_types)
    rows = tuple(each.rows or 0 for each in evidence)
    columns = tuple(verdict.plan for verdict in verdicts)
    names = [column.name for column in columns]
    plan = Plan(columns, rows, decimal, recipe.written is not None, _is_uniform(parts, evidence, verdicts))
    observation = Observation(storage, parts, plan)
    _refuse_misfits(observation, verdicts, recipe)
    notes = [
        *_once_each([note for each in evidence for note in each.notes]),
        *filter(None, (remarks.why_text(verdict, parts, rows) for verdict in verdicts)),
        *filter(None, (remarks.unproven_points(each, whole, parts) for each in verdicts if assumed_point)),
        *remarks.lacking_columns(names, parts, evidence),
    ]
    return replace(observation, findings=[replace(note, dataset=storage.dataset.name) for note in notes])


def _joined(evidence: Sequence[Evidence]) -> Evidence:
    whole = Evidence()
    for number, each in enumerate(evidence):
        whole.add(each, number)
    return whole


def _is_uniform(parts: Sequence[Part], evidence: Sequence[Evidence], verdicts: Sequence[Verdict]) -> bool:
    names = [each.plan.name for each in verdicts]
    as_stored = (
        len(each.plan.stored) == 1 and each.meanings.keys() <= {each.plan.type, "zoned"} for each in verdicts
    )
    same_columns = (list(each.columns) == names for each in evidence)
    return all(as_stored) and all(same_columns) and not any(part.partition for part in parts)


def _with_written_names(whole: Evidence, recipe: Recipe) -> Evidence:
    """JSON with no rows has no names either."""
    names = recipe.written or {}
    if whole.columns and whole.columns.keys() != names.keys():
        raise NotAsWritten
    return replace(whole, columns=whole.columns or {name: Seen() for name in names})


def _refuse_misfits(observation: Observation, verdicts: Sequence[Verdict], recipe: Recipe) -> None:
    faults: list[Finding] = []
    for col, verdict in enumerate(verdicts, 1):
        if verdict.misfit is None:
            continue
        if verdict.plan.name not in recipe.declared:
            raise NotAsWritten
        first = verdict.meanings[verdict.misfit]
        rows = observation.plan.rows or ()
        fault = remarks.wrong_type(verdict, verdict.misfit, observation.parts, col, rows[first.part] - 1)
        if not faults and first.line:  # Finding a cell reads the file again, so quote only one.
            row = sum(rows[: first.part]) + first.row
            fault = replace(fault, cells=(observation.reader().cell(row, verdict.plan.name) or "",))
        faults.append(fault)
    if faults:
        raise CatalogError(*faults)


def _once_each(notes: Sequence[Finding]) -> list[Finding]:
    """A note that holds for many members is given for the first."""
    by_rule: dict[str, list[Finding]] = {}
    for note in notes:
        by_rule.setdefault(note.rule, []).append(note)
    return [
        replace(first, message=f"{first.message} (likewise in {counted(len(more), 'more file')})")
        if more
        else first
        for first, *more in by_rule.values()
    ]

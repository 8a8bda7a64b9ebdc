"""Settling a table: which columns it has, the notation that they share, and then each one's type."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from catalog_core.model.profile import Profile
from catalog_core.scan.evidence import Evidence, Seen, regrouped
from catalog_core.scan.notation import NULLS, orders_in, plain_kinds, settle_mark, settle_order
from catalog_core.scan.recipe import Recipe
from catalog_core.scan.spellings import NUMBERS
from catalog_core.scan.verdict import NUMERIC, Case, Verdict, decide


class Settled(NamedTuple):
    verdicts: list[Verdict]
    decimal: str | None
    """The decimal mark, if numbers cannot be read without knowing it."""
    assumed_point: bool


def settle(whole: Evidence, recipe: Recipe, prior: Profile | None, *, typed: bool) -> Settled:
    """`typed` is `keeps_types`."""
    columns = {
        name: _unquoted(seen) if recipe.wanted(name) else seen for name, seen in _kept(whole.columns, recipe)
    }
    known = {column.name: column for column in prior.columns} if prior else {}
    voters = (seen.kinds for name, seen in columns.items() if "007" not in seen.kinds or recipe.wanted(name))
    shared = settle_mark(voters, whole.sep, prior.decimal if prior else None)
    in_file = orders_in(kind for seen in columns.values() if _are_dates(seen.kinds) for kind in seen.kinds)
    verdicts = []
    for name, seen in columns.items():
        before = known.get(name)
        order = settle_order(seen.kinds, before.dayfirst if before else None, in_file)
        notation = shared if order is None else shared._replace(dayfirst=order)
        stored = typed and bool(seen.stored)
        verdicts.append(decide(Case(name, seen, whole.rows or 0, notation, recipe, before, stored)))
    numeric = (columns[each.plan.name] for each in verdicts if each.plan.type in NUMERIC)
    spellings = {kind for seen in numeric for kind in seen.kinds if kind in NUMBERS}
    needed = None if spellings <= plain_kinds(shared.mark) else shared.mark
    return Settled(verdicts, needed, shared.mark is None and "1.234" in spellings)


def _kept(columns: Mapping[str, Seen], recipe: Recipe) -> list[tuple[str, Seen]]:
    kept = list(columns.items())
    while len(kept) > 1 and kept[-1][1].nameless and kept[-1][1].kinds.keys() <= {"blank"}:
        kept.pop()
    if used := recipe.options.get("usecols"):
        return [each for number, each in enumerate(kept) if each[0] in used or number in used]
    return kept


def _unquoted(seen: Seen) -> Seen:
    """Quotes around a number make it text, unless the column is meant to have a type."""
    return replace(
        seen, kinds=regrouped((kind.removeprefix("quoted "), each) for kind, each in seen.kinds.items())
    )


def _are_dates(kinds: Collection[str]) -> bool:
    return all(kind in NULLS or kind.startswith(("date", "zoned")) for kind in kinds)

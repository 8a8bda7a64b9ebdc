"""One column's type: the narrowest that fits every value, unless one is declared or known."""

from collections.abc import Mapping
from typing import NamedTuple

from catalog_core.model.profile import ColumnProfile
from catalog_core.scan.evidence import Seen, Tally, regrouped
from catalog_core.scan.notation import NULLS, Notation, meaning, plain_kinds
from catalog_core.scan.plan import ColumnPlan
from catalog_core.scan.recipe import Recipe

NUMERIC = ("integer", "float", "decimal")
# Each type with the meanings that it can hold, narrowest first.
HOLDS = (
    ("boolean", {"boolean"}),
    ("integer", {"integer", "long"}),
    ("decimal", {"integer", "decimal"}),
    ("float", {"integer", "decimal", "float"}),
    ("date", {"date"}),
    ("datetime", {"date", "datetime"}),
    ("datetime", {"zoned"}),
    ("time", {"time"}),
    *((name, {name}) for name in ("binary", "list", "struct", "other")),
)
_ALSO_WHEN_WANTED = {
    "integer": {"padded integer"},
    "float": {"long", "digits", "padded integer", "padded float"},
    "decimal": {"long", "digits", "float", "padded integer", "padded float"},
}

Meanings = Mapping[str, Tally]


class Verdict(NamedTuple):
    plan: ColumnPlan
    meanings: Meanings
    """What its values are, nulls and null words aside."""
    misfit: str | None
    """The first of those that the declared or written type cannot hold."""
    inferred: bool


class Case(NamedTuple):
    """All that bears on one column's type."""

    name: str
    seen: Seen
    rows: int
    notation: Notation
    recipe: Recipe
    prior: ColumnProfile | None
    stored: bool
    """Its format keeps types."""


def decide(case: Case) -> Verdict:
    kinds, wanted = case.seen.kinds, case.recipe.wanted(case.name)
    values = sum(tally.values for tally in kinds.values())
    filled = [(kind, tally) for kind, tally in kinds.items() if kind not in NULLS]
    meanings = _meanings(filled, case)
    misfit = _misfit(meanings, wanted, case.stored) if wanted else None
    if wanted is None and case.prior and not case.stored and _fits(meanings, case.prior.type):
        wanted = case.prior.type
    kind = wanted or (_narrowest(meanings) if meanings else "empty" if kinds.keys() <= {"blank"} else "text")
    is_plain = (
        kinds.keys() <= plain_kinds(case.notation.mark) if kind in NUMERIC else len(filled) == len(kinds)
    )
    plan = ColumnPlan(
        case.name,
        kind,
        nulls=case.rows - (values if kind == "text" else sum(tally.values for _, tally in filled)),
        dayfirst=case.notation.dayfirst if kind in ("date", "datetime") else None,
        detail=_detail(case, kind, meanings),
        stored=case.seen.stored,
        plain=is_plain,
    )
    return Verdict(plan, meanings, misfit, inferred=wanted is None)


def _meanings(filled: list[tuple[str, Tally]], case: Case) -> Meanings:
    meanings = regrouped((meaning(kind, case.notation), each) for kind, each in filled)
    if {"nanos", "distant"} <= set(case.seen.traits):
        return regrouped(("too fine", each) for each in meanings.values())
    if (
        "digits" in case.seen.traits
        and meanings.keys() & {"integer", "long"}
        and not case.recipe.wanted(case.name)
    ):
        return regrouped(
            ("integer" if name.startswith("date") else name, each) for name, each in meanings.items()
        )
    return meanings


def _narrowest(meanings: Meanings) -> str:
    return next((name for name, holds in HOLDS if meanings.keys() <= holds), "text")


def _fits(meanings: Meanings, kind: str) -> bool:
    if kind == "text":
        return _narrowest(meanings) not in ("list", "struct")
    return any(name == kind and meanings.keys() <= holds for name, holds in HOLDS)


def _misfit(meanings: Meanings, wanted: str, stored: bool) -> str | None:
    if wanted == "text" and not stored:
        return None
    also = _ALSO_WHEN_WANTED.get(wanted, set()) - ({"float"} if stored else set())
    in_order = sorted(
        (name for name, each in meanings.items() if each.values), key=lambda n: meanings[n].position
    )
    firsts = []
    for holds in [holds | also for name, holds in HOLDS if name == wanted] or [{wanted}]:
        if not (misfits := [name for name in in_order if name not in holds]):
            return None
        firsts.append(misfits[0])
    return max(firsts, key=in_order.index)


def _detail(case: Case, kind: str, meanings: Meanings) -> str | None:
    if kind not in ("decimal", "datetime", "time"):
        return None
    as_written = case.recipe.written is not None and case.prior and case.prior.type == kind
    written = (as_written and case.prior and case.prior.detail) or ""
    if kind == "decimal":
        return written or f"38,{case.seen.digits.get(case.recipe.mark or case.notation.mark or '.', 0)}"
    unit = "ns" if "ns" in written.split() or "nanos" in case.seen.traits else ""
    zone = written.removeprefix("ns").strip()
    if meanings:
        zone = (zone or "UTC") if "zoned" in meanings else ""
    return f"{unit} {zone}".strip() or None

"""From evidence to types: the narrowest type that fits every value, unless one is declared or known."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from catalog_core.model.profile import ColumnProfile, Profile
from catalog_core.scan.evidence import Evidence, Seen, Tally
from catalog_core.scan.notation import (
    NULLS,
    PLAIN_KINDS,
    Notation,
    meaning,
    orders_in,
    settle_mark,
    settle_order,
)
from catalog_core.scan.plan import ColumnPlan
from catalog_core.scan.recipe import Recipe
from catalog_core.scan.spellings import NUMBERS, formatted_kind

# Each type with the meanings that it can hold, narrowest first.
HOLDS = (
    ("boolean", {"boolean"}),
    ("integer", {"integer", "long"}),
    ("float", {"integer", "float"}),
    ("date", {"date"}),
    ("datetime", {"date", "datetime"}),
    ("datetime", {"zoned"}),
    ("time", {"time"}),
    ("decimal", {"integer", "decimal"}),
    *((name, {name}) for name in ("binary", "list", "struct", "other")),
)
_ALSO_WHEN_DECLARED = {
    "integer": {"padded integer"},
    "float": {"long", "padded integer", "padded float"},
    "decimal": {"long", "float", "padded integer", "padded float"},
}


class Verdict(NamedTuple):
    plan: ColumnPlan
    meanings: dict[str, Tally]
    """What its values are, nulls and null words aside."""
    misfit: tuple[str, Tally] | None
    """The first values that the declared or written type cannot hold."""
    inferred: bool


def settle(
    whole: Evidence, recipe: Recipe, prior: Profile | None, *, typed: bool
) -> tuple[list[Verdict], str | None]:
    """Each column's verdict, and the decimal mark if one had to be settled. `typed` is `keeps_types`."""
    columns = _kept(whole.columns, recipe)
    known = {column.name: column for column in prior.columns} if prior else {}
    kinds = {name: _kinds(name, seen, recipe) for name, seen in columns.items()}
    notation = settle_mark(kinds.values(), whole.sep, prior and prior.decimal)
    in_file = orders_in(kind for each in kinds.values() if _are_moments(each) for kind in each)
    verdicts = []
    for name, seen in columns.items():
        order = settle_order(kinds[name], known[name].dayfirst if name in known else None, in_file)
        column = _Column(name, seen, kinds[name], notation._replace(dayfirst=order), recipe)
        verdicts.append(column.verdict(whole.rows or 0, known.get(name), typed and bool(seen.stored)))
    numeric = (
        kinds[each.plan.name] for each in verdicts if each.plan.type in ("integer", "float", "decimal")
    )
    marked = any(
        kind in NUMBERS
        and kind not in ("integer", "long", "float")
        and (notation.mark == "," or kind not in PLAIN_KINDS)
        for each in numeric
        for kind in each
    )
    return verdicts, notation.mark if marked else None


def _kept(columns: Mapping[str, Seen], recipe: Recipe) -> dict[str, Seen]:
    kept = dict(columns)
    while (
        len(kept) > 1 and (last := next(reversed(kept.values()))).nameless and last.kinds.keys() <= {"blank"}
    ):
        kept.popitem()
    if used := recipe.options.get("usecols"):
        return {
            name: seen for number, (name, seen) in enumerate(kept.items()) if name in used or number in used
        }
    return kept


def _kinds(name: str, seen: Seen, recipe: Recipe) -> dict[str, Tally]:
    """Quotes around a number make it text, unless it is meant to be a number."""
    if recipe.wanted(name) is None:
        return seen.kinds
    return _regrouped((kind.removeprefix("quoted "), tally) for kind, tally in seen.kinds.items())


def _regrouped(tallies: Iterable[tuple[str, Tally]]) -> dict[str, Tally]:
    groups: dict[str, Tally] = {}
    for name, tally in tallies:
        if known := groups.get(name):
            tally = Tally(known.values + tally.values, *min(known, tally, key=position)[1:])
        groups[name] = tally
    return groups


def position(tally: Tally) -> tuple[int, int]:
    return tally.part, tally.row


def _are_moments(kinds: Collection[str]) -> bool:
    return all(kind in NULLS or kind.startswith(("date", "zoned")) for kind in kinds)


class _Column:
    def __init__(
        self, name: str, seen: Seen, kinds: dict[str, Tally], notation: Notation, recipe: Recipe
    ) -> None:
        self._name, self._seen, self._kinds, self._notation, self._recipe = (
            name,
            seen,
            kinds,
            notation,
            recipe,
        )
        self._values = sum(tally.values for tally in kinds.values())
        filled = [(kind, tally) for kind, tally in kinds.items() if kind not in NULLS]
        self._formatted = bool(filled) and 0 < seen.formatted == self._values
        if self._formatted and recipe.wanted(name) in (None, "date", "datetime", "time"):
            kind = formatted_kind(recipe.options.get("date_format", ""))
            self._meanings = _regrouped((kind, tally) for _, tally in filled)
        else:
            self._formatted = False
            self._meanings = _regrouped((meaning(kind, notation), tally) for kind, tally in filled)

    def verdict(self, rows: int, prior: ColumnProfile | None, stored: bool) -> Verdict:
        wanted = self._recipe.wanted(self._name)
        misfit = self._misfit(wanted, stored) if wanted else None
        if wanted is None and prior and not stored and self._fits(prior.type):
            wanted = prior.type
        kind = wanted or self._inferred()
        values = self._values if kind == "text" else sum(tally.values for tally in self._meanings.values())
        plan = ColumnPlan(
            self._name,
            kind,
            rows - values,
            self._notation.dayfirst if kind in ("date", "datetime") and not self._formatted else None,
            self._detail(kind, prior),
            tuple(self._seen.stored),
            self._is_plain(kind),
            self._formatted,
        )
        return Verdict(plan, self._meanings, misfit, wanted is None)

    def _inferred(self) -> str:
        if not self._meanings:
            return "text" if "null-word" in self._kinds else "empty"
        return next((name for name, holds in HOLDS if self._meanings.keys() <= holds), "text")

    def _fits(self, kind: str) -> bool:
        if kind == "text":
            return self._meanings.keys().isdisjoint(("list", "struct")) or self._inferred() == "text"
        return any(name == kind and self._meanings.keys() <= holds for name, holds in HOLDS)

    def _misfit(self, wanted: str, stored: bool) -> tuple[str, Tally] | None:
        if wanted == "text" and not stored:
            return None
        also = _ALSO_WHEN_DECLARED.get(wanted, set()) - ({"float"} if stored else set())
        choices = [holds | also for name, holds in HOLDS if name == wanted] or [{wanted}]
        firsts = [
            min(misfits, key=lambda each: position(each[1]), default=None)
            for holds in choices
            for misfits in [
                [each for each in self._meanings.items() if each[0] not in holds and each[1].values]
            ]
        ]
        found = [each for each in firsts if each]
        return max(found, key=lambda each: position(each[1])) if len(found) == len(firsts) else None

    def _is_plain(self, kind: str) -> bool:
        mark = self._recipe.mark or self._notation.mark
        cast_reads = {"integer", "long", "float"} if mark == "," else {*PLAIN_KINDS, "settled float"}
        return (
            self._kinds.keys() <= cast_reads
            if kind in ("integer", "float", "decimal")
            else NULLS.isdisjoint(self._kinds)
        )

    def _detail(self, kind: str, prior: ColumnProfile | None) -> str | None:
        written = prior.detail if prior and prior.type == kind and self._recipe.written is not None else None
        if kind == "decimal":
            return (
                written or f"38,{self._seen.digits.get(self._recipe.mark or self._notation.mark or '.', 0)}"
            )
        if kind not in ("datetime", "time"):
            return None
        parts = (written or "").split()
        zone = next((part for part in parts if part != "ns"), None)
        zone = (zone or "UTC") if "zoned" in self._meanings else None if self._meanings else zone
        return (
            " ".join(filter(None, ["ns" if "ns" in parts or ":" in self._seen.digits else None, zone]))
            or None
        )

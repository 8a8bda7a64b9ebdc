"""Which decimal mark and date order each column is read with, and whose evidence that rests on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from catalog_core.inference.dates import infer_dayfirst, orders_in
from catalog_core.inference.file_stats import ColumnStats, FileStats, ValueCount, regrouped
from catalog_core.inference.options import ReadOptions
from catalog_core.inference.patterns import NULLS, NUMBERS, Notation, meaning
from catalog_core.model.profile import Profile

_SPACED = {"1 234.5", "1 234,5"}
_EITHER_MARK = {"1.234", "1,234"}
_TWO_READINGS = {*_EITHER_MARK, "1,5", "date either", "datetime either", "zoned either"}
_INSISTS_ON = {
    kind: "." if point else ","
    for kind, (point, comma) in NUMBERS.items()
    if not (point and comma) and kind not in ("192.168.100.200", "007.5", "007,5")  # These may be codes.
}


def infer_notations(
    columns: Mapping[str, ColumnStats], sep: str | None, options: ReadOptions, indexed: Profile | None
) -> tuple[Notation, dict[str, Notation]]:
    """What the columns of one dialect share, and each column's own."""
    shared = _infer_mark(columns, sep, options, indexed.decimal if indexed else None)
    # A kind names an order in its second word.
    dated = {name: seen.kinds for name, seen in columns.items() if " " in "".join(seen.kinds)}
    in_file = orders_in(kind for kinds in dated.values() if _are_dates(kinds) for kind in kinds)
    known = {column.name: column.dayfirst for column in indexed.columns} if indexed else {}
    notations = dict.fromkeys(columns, shared)
    for name, kinds in dated.items():
        notations[name] = shared._replace(dayfirst=infer_dayfirst(kinds, known.get(name), in_file))
    return shared, notations


def _infer_mark(
    columns: Mapping[str, ColumnStats], sep: str | None, options: ReadOptions, known: str | None
) -> Notation:
    """A column of numbers votes for the marks that its cells insist on.

    One with a few words among them may be codes, so a comma in it only casts doubt. One that may be lists
    has no vote, and keeps its commas as decimal marks only where that bears on no other column.
    """
    votes, spaced, doubt, lists = Counter[str](), False, False, set()
    for name, seen in columns.items():
        kinds, is_wanted = seen.kinds, options.wanted(name)
        if ("007" in kinds and not is_wanted) or _INSISTS_ON.keys().isdisjoint(kinds):
            continue
        telling = kinds.keys() & _INSISTS_ON.keys() - ({"1.234.567"} if sep == "," else set())
        if "1,5" in telling and sep != ";" and "no list" not in seen.traits and not is_wanted:
            telling.remove("1,5")
            lists |= {name} if _is_mostly_numbers(kinds) else set()
        if telling and all(kind in NUMBERS or kind in NULLS for kind in kinds):
            votes.update({_INSISTS_ON[kind] for kind in telling})
            spaced |= not _SPACED.isdisjoint(kinds)
        elif sep != "," and any(_INSISTS_ON[kind] == "," for kind in telling):
            doubt |= _is_mostly_numbers(kinds)
    if doubt and not votes and not known:
        return Notation(",", doubtful=True)
    if known and (known in votes or not votes):
        mark: str | None = known
    elif len(votes) == 2:
        mark = "." if sep == "," or votes["."] > votes[","] else ","
    elif lists and not votes:
        others = (seen.kinds for name, seen in columns.items() if name not in lists)
        is_alone = sep != "," and all(_EITHER_MARK.isdisjoint(kinds) for kinds in others)
        return Notation("," if is_alone else None, may_be_lists=True)
    else:
        mark = next(iter(votes), None)
    return Notation(mark, spaced or mark == ",", doubtful=len(votes) == 2)


def _is_mostly_numbers(kinds: Mapping[str, ValueCount]) -> bool:
    filled = [(kind in NUMBERS, count.values) for kind, count in kinds.items() if kind not in NULLS]
    return sum(values if is_number else -values for is_number, values in filled) > 0


def _are_dates(kinds: Collection[str]) -> bool:
    return all(kind in NULLS or kind.startswith(("date", "zoned")) for kind in kinds)


def dialects_of(stats: Sequence[FileStats]) -> set[str]:
    """The separators of the files whose values depend on a mark or an order."""
    if len({each.sep for each in stats}) == 1:
        return set()
    return {
        each.sep or ""
        for each in stats
        if any(_depends_on_notation(kind) for seen in each.columns.values() for kind in seen.kinds)
    }


def _depends_on_notation(kind: str) -> bool:
    if kind in NUMBERS:
        return kind not in ("integer", "long", "float", "007")
    return kind.startswith(("date ", "datetime ", "zoned "))


def with_notations(stats: FileStats, notations: Mapping[str, Notation]) -> FileStats:
    """A file whose kinds no longer depend on the evidence of the files that it is joined with."""
    columns = dict(stats.columns)
    for name in columns.keys() & notations.keys():
        seen, notation = columns[name], notations[name]
        kinds = regrouped(
            (f"declared {meaning(kind, notation)}" if _depends_on_notation(kind) else kind, count)
            for kind, count in seen.kinds.items()
        )
        columns[name] = replace(seen, kinds=kinds, digits=seen.digits_after(notation.mark or "."))
    return replace(stats, columns=columns)


class Assumption(NamedTuple):
    """Values that can be read in two ways, and whose own column and file do not show which."""

    cause: str
    """`borrowed mark`, `borrowed order`, `point` or `comma`."""
    notation: Notation
    first: ValueCount


def assumptions(seen: ColumnStats, sep: str | None, notation: Notation) -> Iterator[Assumption]:
    """Of one column of one file."""
    kinds, mark = seen.kinds, notation.mark
    if _TWO_READINGS.isdisjoint(kinds):
        return iter(())
    causes = {}
    if notation.dayfirst is not None and not orders_in(kinds):
        causes = {kind: "borrowed order" for kind in kinds if kind.endswith(" either")}
    if not mark:
        if sep == ";" or (notation.may_be_lists and sep != ","):
            causes["1.234"] = "point"  # Such files mostly come from where 1.234 is more than a thousand.
    elif notation.may_be_lists:
        causes["1,5"] = "comma"
    elif all(_INSISTS_ON.get(kind) != mark for kind in kinds):
        causes |= dict.fromkeys(_EITHER_MARK if mark == "," else ["1,234"], "borrowed mark")
    elif mark == "," and sep == "," and "no list" not in seen.traits and "1.234,5" not in kinds:
        causes["1,5"] = "borrowed mark"
    return (
        Assumption(cause, notation, kinds[kind]) for kind, cause in sorted(causes.items()) if kind in kinds
    )

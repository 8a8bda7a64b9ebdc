"""Inferring each column's type from file statistics: the narrowest that fits, unless one is declared."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from catalog_core.inference.dates import infer_dayfirst, orders_in
from catalog_core.inference.file_stats import ColumnStats, FileStats, ValueCount, regrouped
from catalog_core.inference.options import ReadColumn, ReadOptions, ReadSchema
from catalog_core.inference.patterns import NULLS, NUMBERS, Notation, infer_decimal_mark, meaning, plain_kinds
from catalog_core.model.profile import ColumnProfile, Profile
from catalog_core.model.types import NUMERIC, TYPES, WIDENS_FROM
from catalog_core.storage.base import DataFile

# Each type with the meanings that it can hold, narrowest first.
HOLDS = (
    *(
        (name, {name, *WIDENS_FROM.get(name, ()), *(["long"] if name == "integer" else [])})
        for name in TYPES
        if name not in ("text", "empty")
    ),
    ("datetime", {"zoned"}),
)
_ALSO_WHEN_WANTED = {
    "integer": {"padded integer"},
    "float": {"long", "digits", "padded integer", "padded float"},
    "decimal": {"long", "digits", "float", "padded integer", "padded float"},
}
Meanings = Mapping[str, ValueCount]


class NotAsWritten(Exception):
    """Someone else has changed the file since we wrote it."""


class Inference(NamedTuple):
    schema: ReadSchema
    columns: list[InferredColumn]
    whole: FileStats
    assumed_point: bool
    """Nothing showed that the point in `1.234` is a decimal mark."""


def infer_schema(
    files: Sequence[DataFile],
    stats: Sequence[FileStats],
    options: ReadOptions,
    indexed: Profile | None,
    *,
    typed: bool,
) -> Inference | None:
    """One schema for all of a dataset's files; None if they hold objects. `typed` is `keeps_types`."""
    whole = stats[0] if len(stats) == 1 else _joined(stats)
    if whole.rows is None:
        return None
    if options.written is not None:
        if whole.columns and whole.columns.keys() != options.written.keys():
            raise NotAsWritten
        # JSON with no rows has no names either.
        whole = replace(whole, columns=whole.columns or {name: ColumnStats() for name in options.written})
    columns, decimal, assumed_point = _infer_columns(whole, options, indexed, typed=typed)
    if any(each.misfit and each.read_as.name not in options.declared for each in columns):
        raise NotAsWritten
    rows, uniform = tuple(each.rows or 0 for each in stats), _is_uniform(files, stats, columns)
    schema = ReadSchema(
        tuple(_with_absent(each.read_as, files, stats) for each in columns),
        rows,
        decimal,
        options.written is not None,
        uniform,
    )
    return Inference(schema, columns, whole, assumed_point)


def _with_absent(column: ReadColumn, files: Sequence[DataFile], stats: Sequence[FileStats]) -> ReadColumn:
    pairs = zip(files, stats, strict=True) if len(files) > 1 else ()
    lacking = {
        (file.key or file.location)
        for file, each in pairs
        if each.columns and column.name not in each.columns
    }
    return column._replace(absent=len(lacking)) if lacking else column


def _joined(stats: Sequence[FileStats]) -> FileStats:
    whole = FileStats()
    for number, each in enumerate(stats):
        whole.add(each, number)
    return whole


def _is_uniform(
    files: Sequence[DataFile], stats: Sequence[FileStats], columns: Sequence[InferredColumn]
) -> bool:
    names = [each.read_as.name for each in columns]
    as_stored = (
        len(each.read_as.stored) == 1 and each.meanings.keys() <= {each.read_as.type, "zoned"}
        for each in columns
    )
    same_columns = (list(each.columns) == names for each in stats)
    return all(as_stored) and all(same_columns) and not any(file.hive for file in files)


def _infer_columns(
    whole: FileStats, options: ReadOptions, indexed: Profile | None, *, typed: bool
) -> tuple[list[InferredColumn], str | None, bool]:
    """The columns, the decimal mark if reading needs it, and whether a point was assumed to be that."""
    columns = {
        name: _unquoted(seen) if options.wanted(name) else seen
        for name, seen in _kept(whole.columns, options)
    }
    known = {column.name: column for column in indexed.columns} if indexed else {}
    voters = (seen.kinds for name, seen in columns.items() if "007" not in seen.kinds or options.wanted(name))
    shared = infer_decimal_mark(voters, whole.sep, indexed.decimal if indexed else None)
    in_file = orders_in(kind for seen in columns.values() if _are_dates(seen.kinds) for kind in seen.kinds)
    inferred = []
    for name, seen in columns.items():
        before = known.get(name)
        order = infer_dayfirst(seen.kinds, before.dayfirst if before else None, in_file)
        notation = shared if order is None else shared._replace(dayfirst=order)
        stored = typed and bool(seen.stored)
        inferred.append(
            infer_column(ColumnFacts(name, seen, whole.rows or 0, notation, options, before, stored))
        )
    numeric = (columns[each.read_as.name] for each in inferred if each.read_as.type in NUMERIC)
    patterns = {kind for seen in numeric for kind in seen.kinds if kind in NUMBERS}
    needed = None if patterns <= plain_kinds(shared.mark) else shared.mark
    return inferred, needed, shared.mark is None and "1.234" in patterns


def _kept(columns: Mapping[str, ColumnStats], options: ReadOptions) -> list[tuple[str, ColumnStats]]:
    kept = list(columns.items())
    while len(kept) > 1 and kept[-1][1].nameless and kept[-1][1].kinds.keys() <= {"blank"}:
        kept.pop()
    if used := options.args.get("usecols"):
        return [each for number, each in enumerate(kept) if each[0] in used or number in used]
    return kept


def _unquoted(seen: ColumnStats) -> ColumnStats:
    """Quotes around a number make it text, unless the column is meant to have a type."""
    return replace(
        seen, kinds=regrouped((kind.removeprefix("quoted "), each) for kind, each in seen.kinds.items())
    )


def _are_dates(kinds: Collection[str]) -> bool:
    return all(kind in NULLS or kind.startswith(("date", "zoned")) for kind in kinds)


class InferredColumn(NamedTuple):
    read_as: ReadColumn
    meanings: Meanings
    """What its values are, nulls and null words aside."""
    misfit: str | None
    """The first of those that the declared or written type cannot hold."""
    inferred: bool


class ColumnFacts(NamedTuple):
    """All that bears on one column's type."""

    name: str
    seen: ColumnStats
    rows: int
    notation: Notation
    options: ReadOptions
    indexed: ColumnProfile | None
    stored: bool
    """Its format keeps types."""


def infer_column(facts: ColumnFacts) -> InferredColumn:
    kinds, wanted = facts.seen.kinds, facts.options.wanted(facts.name)
    values = sum(count.values for count in kinds.values())
    filled = [(kind, count) for kind, count in kinds.items() if kind not in NULLS]
    meanings = _meanings(filled, facts)
    misfit = _misfit(meanings, wanted, facts.stored) if wanted else None
    if wanted is None and facts.indexed and not facts.stored and _fits(meanings, facts.indexed.type):
        wanted = facts.indexed.type
    kind = wanted or (_narrowest(meanings) if meanings else "empty" if kinds.keys() <= {"blank"} else "text")
    is_plain = (
        kinds.keys() <= plain_kinds(facts.notation.mark) if kind in NUMERIC else len(filled) == len(kinds)
    )
    read_as = ReadColumn(
        facts.name,
        kind,
        nulls=facts.rows - (values if kind == "text" else sum(count.values for _, count in filled)),
        dayfirst=facts.notation.dayfirst if kind in ("date", "datetime") else None,
        detail=_detail(facts, kind, meanings),
        stored=facts.seen.stored,
        plain=is_plain,
    )
    return InferredColumn(read_as, meanings, misfit, inferred=wanted is None)


def _meanings(filled: list[tuple[str, ValueCount]], facts: ColumnFacts) -> Meanings:
    meanings = regrouped((meaning(kind, facts.notation), each) for kind, each in filled)
    if {"nanos", "distant"} <= set(facts.seen.traits):
        return regrouped(("too fine", each) for each in meanings.values())
    if (
        "digits" in facts.seen.traits
        and meanings.keys() & {"integer", "long"}
        and not facts.options.wanted(facts.name)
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


def _detail(facts: ColumnFacts, kind: str, meanings: Meanings) -> str | None:
    if kind not in ("decimal", "datetime", "time"):
        return None
    as_written = facts.options.written is not None and facts.indexed and facts.indexed.type == kind
    written = (as_written and facts.indexed and facts.indexed.detail) or ""
    if kind == "decimal":
        return written or f"38,{facts.seen.digits.get(facts.options.mark or facts.notation.mark or '.', 0)}"
    unit = "ns" if "ns" in written.split() or "nanos" in facts.seen.traits else ""
    zone = written.removeprefix("ns").strip()
    if meanings:
        zone = (zone or "UTC") if "zoned" in meanings else ""
    return f"{unit} {zone}".strip() or None

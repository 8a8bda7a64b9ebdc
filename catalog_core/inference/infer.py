"""Inferring each column's type from file statistics: the narrowest that fits, unless one is declared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from catalog_core.inference.file_stats import ColumnStats, FileStats, ValueCount, regrouped
from catalog_core.inference.notation import (
    Assumption,
    assumptions,
    dialects_of,
    infer_notations,
    with_notations,
)
from catalog_core.inference.options import ReadColumn, ReadOptions, ReadSchema
from catalog_core.inference.patterns import NO_UNIT, NULLS, NUMBERS, PERCENT, Notation, meaning, plain_kinds
from catalog_core.inference.sql_types import with_sql_types
from catalog_core.model.profile import ColumnProfile, Profile
from catalog_core.model.secrets import scrub
from catalog_core.model.types import MOST_DIGITS, NUMERIC, TYPES, WIDENS_FROM
from catalog_core.storage.base import DataFile

# `long` is an integer beyond 2^53, and `exact` a number in a column that a float would round.
_ALSO = {"integer": ["long"], "decimal": ["exact"]}
# Each type with the meanings that it can hold, narrowest first.
HOLDS = (
    *(
        (name, {name, *WIDENS_FROM.get(name, ()), *_ALSO.get(name, ())})
        for name in TYPES
        if name not in ("text", "empty")
    ),
    ("datetime", {"zoned"}),
)
_ALSO_WHEN_WANTED = {
    "integer": {"padded integer"},
    "float": {"long", "digits", "padded digits", "padded integer", "padded float"},
    "decimal": {"long", "digits", "padded digits", "float", "padded integer", "padded float"},
}
_BY_SIZE = {"float", "long", "digits"}
Meanings = Mapping[str, ValueCount]


class NotAsWritten(Exception):
    """Someone else has changed the file since we wrote it."""


class Inference(NamedTuple):
    schema: ReadSchema
    columns: list[InferredColumn]
    assumed: dict[tuple[str, str], Assumption]
    """The first of each cause in each column."""


def infer_schema(
    files: Sequence[DataFile],
    stats: Sequence[FileStats],
    options: ReadOptions,
    indexed: Profile | None,
    *,
    typed: bool,
) -> Inference | None:
    """One schema for all of a dataset's files; None if they hold objects. `typed` is `keeps_types`."""
    if any(each.rows is None for each in stats):
        return None
    # Files of another dialect come from another program or country, so their evidence says nothing here.
    dialects = _by_dialect(stats, options)
    parts = [with_notations(each, dialects.get(each.sep or "", {})) for each in stats] if dialects else stats
    whole = _joined(parts)
    if options.written is not None:
        if whole.columns and whole.columns.keys() != options.written.keys():
            raise NotAsWritten
        # JSON with no rows has no names either.
        whole = replace(whole, columns=whole.columns or {name: ColumnStats() for name in options.written})
    columns, decimal, notations = _infer_columns(whole, options, indexed, typed=typed)
    if any(each.misfit and each.read_as.name not in options.declared for each in columns):
        raise NotAsWritten
    from_folders = _from_folders(files, stats, columns) if typed else []
    rows = tuple(each.rows or 0 for each in stats)
    uniform = any(each.read_as.stored for each in columns) and _is_uniform(stats, columns, from_folders)
    schema = ReadSchema(
        tuple(_with_absent(each.read_as, files, stats) if files[1:2] else each.read_as for each in columns),
        rows,
        decimal,
        options.written is not None,
        uniform,
        totals=[number for number, each in enumerate(stats) if each.has_total],
        dialects={scrub(sep): _for_reading(each) for sep, each in dialects.items()},
        from_folders=from_folders,
    )
    schema = with_sql_types(schema, stats, whole.columns, options)
    typed_columns = {
        each.read_as.name for each in columns if each.read_as.type in (*NUMERIC, "date", "datetime")
    }
    assumed: dict[tuple[str, str], Assumption] = {}
    for number, file in enumerate(() if typed else stats):
        own = dialects.get(file.sep or "", notations)
        for name, seen in file.columns.items():
            for found in assumptions(seen, file.sep, own[name]) if name in typed_columns else ():
                placed = found._replace(first=found.first._replace(file=number))
                assumed.setdefault((name, found.cause), placed)
    return Inference(schema, columns, assumed)


def _by_dialect(stats: Sequence[FileStats], options: ReadOptions) -> dict[str, dict[str, Notation]]:
    """Each column's notation by separator, if the files have several."""
    seps = sorted(dialects_of(stats))
    groups = {sep: _joined([each for each in stats if (each.sep or "") == sep]) for sep in seps if seps[1:]}
    return {sep: infer_notations(each.columns, sep, options, None)[1] for sep, each in groups.items()}


def _for_reading(notations: Mapping[str, Notation]) -> tuple[str | None, dict[str, bool]]:
    orders = {name: each.dayfirst for name, each in notations.items() if each.dayfirst is not None}
    return next(iter(notations.values())).mark, orders


def _with_absent(column: ReadColumn, files: Sequence[DataFile], stats: Sequence[FileStats]) -> ReadColumn:
    pairs = zip(files, stats, strict=True)
    lacking = {
        (file.key or file.location)
        for file, each in pairs
        if each.columns and column.name not in each.columns
    }
    return column._replace(absent=len(lacking)) if lacking else column


def _joined(stats: Sequence[FileStats]) -> FileStats:
    if len(stats) == 1:
        return stats[0]
    whole = FileStats()
    for number, each in enumerate(stats):
        whole.add(each, number)
    return whole


def _from_folders(
    files: Sequence[DataFile], stats: Sequence[FileStats], columns: Sequence[InferredColumn]
) -> list[str]:
    """A file's own column has a stored type or, if that is the null type, no cells."""
    named = {name for file in files for name, _ in file.hive}
    names = (each.read_as.name for each in columns if each.read_as.name in named and not each.read_as.stored)
    return [
        name
        for name in names
        if all(
            each.columns[name].kinds or dict(file.hive).get(name) is None
            for file, each in zip(files, stats, strict=True)
            if name in each.columns
        )
    ]


def _is_uniform(
    stats: Sequence[FileStats],
    columns: Sequence[InferredColumn],
    from_folders: Sequence[str],
) -> bool:
    from catalog_core.inference.arrow_types import has_wide_decimal

    columns = [each for each in columns if each.read_as.name not in from_folders]
    names = [each.read_as.name for each in columns]
    as_stored = (
        len(each.read_as.stored) == 1
        and each.meanings.keys() <= {each.read_as.type, "zoned"}
        and not has_wide_decimal(each.read_as.stored)  # DuckDB would read it as a float.
        for each in columns
    )
    same_columns = ([name for name in each.columns if name not in from_folders] == names for each in stats)
    return all(as_stored) and all(same_columns)


def _infer_columns(
    whole: FileStats, options: ReadOptions, indexed: Profile | None, *, typed: bool
) -> tuple[list[InferredColumn], str | None, dict[str, Notation]]:
    """The columns, the decimal mark if reading needs it, and each column's notation."""
    columns = {
        name: _unquoted(seen) if options.wanted(name) else seen
        for name, seen in _kept(whole.columns, options)
    }
    known = {column.name: column for column in indexed.columns} if indexed else {}
    shared, notations = infer_notations(columns, whole.sep, options, indexed)
    inferred = []
    for name, seen in columns.items():
        before, notation = known.get(name), notations[name]
        stored = typed and bool(seen.stored)
        inferred.append(
            infer_column(ColumnFacts(name, seen, whole.rows or 0, notation, options, before, stored))
        )
    numeric = (columns[each.read_as.name] for each in inferred if each.read_as.type in NUMERIC)
    patterns = {kind for seen in numeric for kind in seen.kinds if kind in NUMBERS}
    needed = None if patterns <= plain_kinds(shared.mark) else shared.mark
    return inferred, needed, notations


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
    if not misfit and facts.seen.units and (strays := _other_units(facts.seen.units)):
        misfit, meanings = next(iter(strays)), {**meanings, **strays}
    if wanted is None and facts.indexed and not facts.stored and _still_fits(meanings, facts):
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
    renamed = _numbers_renamed(meanings, facts)
    return (
        regrouped((renamed.get(name, name), each) for name, each in meanings.items()) if renamed else meanings
    )


def _numbers_renamed(meanings: Meanings, facts: ColumnFacts) -> dict[str, str]:
    """What a column's numbers mean once all of them are seen together."""
    traits, wanted = facts.seen.traits, facts.options.wanted(facts.name)
    if facts.stored:
        from catalog_core.inference.arrow_types import has_signed

        return {"integer": "decimal"} if "beyond signed" in traits and has_signed(facts.seen.stored) else {}
    if wanted == "decimal" and sum(_decimal_size(facts)) > 2 * MOST_DIGITS:
        return dict.fromkeys(_BY_SIZE, "too long")
    if wanted or "float" not in meanings:
        return {}
    if "bare exponent" in traits and "marked" not in traits:
        return {"float": "code"}
    if "rounded" not in traits:
        return dict.fromkeys(_BY_SIZE, "float")
    return dict.fromkeys(_BY_SIZE, "exact" if sum(_decimal_size(facts)) <= MOST_DIGITS else "too long")


def _decimal_size(facts: ColumnFacts) -> tuple[int, int]:
    """The digits before and after the mark."""
    return facts.seen.whole_digits, facts.seen.digits.get(facts.options.mark or facts.notation.mark or ".", 0)


def _other_units(units: Mapping[str, ValueCount]) -> dict[str, ValueCount]:
    """Where a second unit first shows. A bare number may share a currency, but 0.5 among 12% is unclear."""
    kept = [each for unit, each in units.items() if unit != NO_UNIT or PERCENT in units]
    if len(kept) < 2:
        return {}
    second = sorted(kept, key=lambda each: each.position)[1]
    return {"mixed percent" if PERCENT in units else "mixed currency": second}


def _still_fits(meanings: Meanings, facts: ColumnFacts) -> bool:
    """Whether the indexed type holds it, even if a scan would now infer another."""
    kind, names = facts.indexed.type if facts.indexed else "empty", set(meanings)
    if kind == "text":
        return _narrowest(meanings) not in ("list", "struct")
    if kind == "decimal" and sum(_decimal_size(facts)) <= MOST_DIGITS:
        names -= _BY_SIZE
    elif kind == "float":
        names -= {"code"} if "rounded" in facts.seen.traits else {"code", "long"}
    return any(name == kind and names <= holds for name, holds in HOLDS)


def _narrowest(meanings: Meanings) -> str:
    return _narrowest_of(frozenset(meanings))


@cache
def _narrowest_of(meanings: frozenset[str]) -> str:
    return next((name for name, holds in HOLDS if meanings <= holds), "text")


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
        before, after = _decimal_size(facts)
        return written or f"{MOST_DIGITS * (1 if before + after <= MOST_DIGITS else 2)},{after}"
    unit = "ns" if "ns" in written.split() or "nanos" in facts.seen.traits else ""
    zone = written.removeprefix("ns").strip()
    if meanings:
        zone = (zone or "UTC") if "zoned" in meanings else ""
    return f"{unit} {zone}".strip() or None

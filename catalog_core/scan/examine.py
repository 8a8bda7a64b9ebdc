"""Reading one part, to gather its evidence."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from catalog_core.formats import arrays, cells, limits
from catalog_core.formats.ahead import ahead
from catalog_core.formats.kinds import type_name
from catalog_core.formats.seam import LINE, Format, NotATable, Source
from catalog_core.formats.storage.base import Part
from catalog_core.scan.arrow_types import serialized
from catalog_core.scan.evidence import Evidence, Seen, Tally, regrouped
from catalog_core.scan.lines import lines_of
from catalog_core.scan.moments import in_iso
from catalog_core.scan.notation import fixed
from catalog_core.scan.raw import as_findings, prepared, raw_batches
from catalog_core.scan.recipe import Recipe
from catalog_core.scan.survey import Counts, all_of_kind, is_long, survey

_TOTAL = re.compile(
    r"\W*((grand |sub-? ?)?(totals?|totale|totaal|totalt)\b.{0,30}|.{0,20} total|sum|summe|suma|somme|"
    r"(ins)?gesamt\w*|итого|合计|合計)\W*",
    re.IGNORECASE,
)
_LABELS = 3


def examine(format: Format, source: Source, part: Part, recipe: Recipe) -> Evidence:
    source = replace(source, verbatim=recipe.written is not None, notes=[])
    try:
        evidence = _from_counts(format, source, recipe) or _from_rows(format, source, recipe)
    except NotATable:
        return Evidence(rows=None)
    for name, value in part.partition:
        if name not in evidence.columns:
            seen = _column(cells.cell_field(name), arrays.texts([value]), recipe, format, (0, None))
            seen.kinds = {kind: each._replace(values=evidence.rows or 0) for kind, each in seen.kinds.items()}
            evidence.columns[name] = seen
    evidence.notes = source.notes
    return evidence


def _from_counts(format: Format, source: Source, recipe: Recipe) -> Evidence | None:
    with as_findings(source):
        counts = format.counts(source, recipe.options)
    if counts is None or len(set(counts.schema.names)) != len(counts.schema):
        return None
    _check_width(len(counts.schema), source)
    nulls = dict(counts.nulls)
    if unknown := [name for name in counts.schema.names if name not in nulls]:
        nulls |= dict.fromkeys(unknown, 0)
        for batch in raw_batches(format, replace(source, columns=unknown), recipe):
            for name in unknown:
                nulls[name] += batch[name].null_count
    columns = {
        field.name: _stored(field.type, Tally(counts.rows - nulls[field.name], 0, 0, None))
        for field in counts.schema
    }
    return Evidence(counts.rows, columns)


def _from_rows(format: Format, source: Source, recipe: Recipe) -> Evidence:
    def work(item: tuple[int, pa.RecordBatch]) -> tuple[Evidence, pa.RecordBatch]:
        with as_findings(source):
            return _batch(item[1], item[0], recipe, format), item[1]

    whole, last = None, None
    for evidence, batch in ahead(work, _numbered(raw_batches(format, source, recipe))):
        if whole is None:
            whole = evidence
        else:
            whole.add(evidence)
        last = batch if batch.num_rows else last
        _check_width(len(whole.columns), source)
    if whole and last is not None and "skipfooter" in format.load_options and not source.verbatim:
        _warn_of_total(last, whole, source)
    return whole or Evidence()


def _numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    row = 0
    for batch in batches:
        yield row, batch
        row += batch.num_rows


def _batch(batch: pa.RecordBatch, row: int, recipe: Recipe, format: Format) -> Evidence:
    lines = lines_of(batch)
    seen = {
        field.name: _column(field, column, recipe, format, (row, lines))
        for field, column in zip(batch.schema, batch.columns, strict=True)
        if field.name != LINE
    }
    sep = (batch.schema.metadata or {}).get(b"catalog.sep")
    return Evidence(batch.num_rows, seen, sep and sep.decode())


def _column(
    field: pa.Field,
    column: pa.Array,
    recipe: Recipe,
    format: Format,
    start: tuple[int, arrays.Numbers | None],
) -> Seen:
    column, flavour = prepared(field, column, recipe, typed=format.keeps_types)
    if flavour is None and format.keeps_types:
        return _stored(column.type, Tally(len(column) - column.null_count, 0, start[0], None))
    seen = Seen(nameless=cells.is_nameless(field))
    if column.null_count == len(column):
        return seen
    counts = _typed(column, seen) if flavour is None else _cells(field.name, column, recipe, seen)
    first, lines = start
    seen.kinds = regrouped(
        (
            kind if flavour is None else fixed(kind, flavour, recipe),
            Tally(values, 0, first + row, None if lines is None else int(lines[row])),
        )
        for kind, (values, row) in counts.items()
    )
    return seen


def _cells(name: str, column: pa.Array, recipe: Recipe, seen: Seen) -> Counts:
    wanted = recipe.wanted(name)
    if wanted == "text":
        return all_of_kind("prose", column)
    if (date_format := recipe.options.get("date_format")) and in_iso(column, date_format) is not None:
        seen.formatted = len(column) - column.null_count
    counts, seen.digits = survey(column, thorough=wanted is not None or bool(seen.formatted))
    return counts


def _typed(column: pa.Array, seen: Seen) -> Counts:
    """A format's own numbers, booleans, lists and objects."""
    counts = all_of_kind(type_name(column.type), column)
    if column.type == pa.int64() and (long := is_long(column)).any():
        return {"long": (counts["integer"][0], int(long.argmax()))}
    if not counts.keys() & {"integer", "float", "boolean"}:
        seen.stored = [serialized(column.type)]
    return counts


def _stored(kind: pa.DataType, tally: Tally) -> Seen:
    name = type_name(kind)
    if name == "empty":
        return Seen()
    return Seen({"zoned" if getattr(kind, "tz", None) else name: tally}, [serialized(kind)])


def _check_width(columns: int, source: Source) -> None:
    if columns > limits.COLUMNS:
        raise limits.too_many_columns(source)


def _warn_of_total(last: pa.RecordBatch, whole: Evidence, source: Source) -> None:
    worded = [name for name, seen in whole.columns.items() if "text" in seen.kinds or "prose" in seen.kinds]
    labels = (last[name][-1].as_py() for name in worded[:_LABELS])
    if (whole.rows or 0) > 1 and any(
        isinstance(label, str) and _TOTAL.fullmatch(label[:99]) for label in labels
    ):
        line = last[LINE][-1].as_py() if LINE in last.schema.names else None
        hint = "if it is no row of the table, set `load_args: {skipfooter: 1}`"
        source.note("totals-row", "the last row is labelled as a total", line, hint, "warning")

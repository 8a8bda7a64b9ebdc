"""The evidence in one part's rows, gathered batch by batch on several threads."""

from collections.abc import Iterator

import pyarrow as pa

from catalog_core.formats import arrays, cells, limits
from catalog_core.formats.ahead import AFTER_PARSING, ahead
from catalog_core.formats.kinds import type_name
from catalog_core.formats.seam import LINE, Format, Source
from catalog_core.formats.values import EXACT
from catalog_core.scan.arrow_types import serialized, stored_as
from catalog_core.scan.date_format import in_iso, is_all_digits
from catalog_core.scan.evidence import Evidence, Seen, Tally, regrouped
from catalog_core.scan.lines import lines_of
from catalog_core.scan.notation import fixed
from catalog_core.scan.prepare import prepared
from catalog_core.scan.raw import as_findings, raw_batches
from catalog_core.scan.recipe import Recipe
from catalog_core.scan.survey import Counts, all_of_kind, survey
from catalog_core.scan.totals import warn_of_total


def examine_rows(format: Format, source: Source, recipe: Recipe) -> Evidence:
    def work(item: tuple[int, pa.RecordBatch]) -> tuple[Evidence, pa.RecordBatch]:
        with as_findings(source):
            return _batch(item[1], item[0], recipe, format.keeps_types, codes), item[1]

    whole, last, codes = None, None, frozenset[str]()
    for evidence, batch in ahead(work, _numbered(raw_batches(format, source, recipe)), AFTER_PARSING):
        if whole is None:
            whole = evidence
        else:
            whole.add(evidence)
        codes |= {name for name, seen in evidence.columns.items() if "007" in seen.kinds}
        last = batch if batch.num_rows else last
        if len(whole.columns) > limits.COLUMNS:
            raise limits.too_many_columns(source)
    if whole and last is not None and "skipfooter" in format.load_options and not source.verbatim:
        warn_of_total(last, whole, source)
    return whole or Evidence()


def examine_constant(name: str, value: str | None, rows: int, recipe: Recipe) -> Seen:
    """A column that a hive folder gives."""
    seen = _column(cells.cell_field(name), arrays.texts([value]), recipe, True, 0, None)
    seen.kinds = {kind: each._replace(values=rows) for kind, each in seen.kinds.items()}
    return seen


def _numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    row = 0
    for batch in batches:
        yield row, batch
        row += batch.num_rows


def _batch(batch: pa.RecordBatch, first: int, recipe: Recipe, typed: bool, codes: frozenset[str]) -> Evidence:
    """`codes` are the columns that had a leading zero in an earlier batch."""
    lines = lines_of(batch)
    seen = {
        field.name: _column(field, column, recipe, typed, first, lines, is_code=field.name in codes)
        for field, column in zip(batch.schema, batch.columns, strict=True)
        if field.name != LINE
    }
    sep = (batch.schema.metadata or {}).get(b"catalog.sep")
    return Evidence(batch.num_rows, seen, sep and sep.decode())


def _column(
    field: pa.Field,
    column: pa.Array,
    recipe: Recipe,
    typed: bool,
    first: int,
    lines: arrays.Numbers | None,
    *,
    is_code: bool = False,
) -> Seen:
    column, flavour = prepared(field, column, recipe, typed=typed)
    if flavour is None and typed:
        return stored_as(column.type, len(column) - column.null_count, first)
    seen = Seen(nameless=cells.is_nameless(field))
    if column.null_count == len(column):
        return seen
    counts = (
        _own_values(column, seen) if flavour is None else _cells(field.name, column, recipe, seen, is_code)
    )
    seen.kinds = regrouped(
        (
            kind if flavour is None else fixed(kind, flavour, recipe),
            Tally(values, 0, first + row, None if lines is None else int(lines[row])),
        )
        for kind, (values, row) in counts.items()
    )
    return seen


def _cells(name: str, column: pa.Array, recipe: Recipe, seen: Seen, is_code: bool) -> Counts:
    wanted, date_format = recipe.wanted(name), recipe.option("date_format", name)
    if wanted == "text" or (is_code and not wanted):
        return all_of_kind("prose", column)
    if not date_format or wanted not in (None, "date", "datetime", "time"):
        return survey(column, seen, thorough=wanted is not None)
    respelt = in_iso(column, date_format)
    counts = survey(respelt, seen, thorough=wanted is not None)
    if date_format.startswith("%Y") and is_all_digits(date_format) and not respelt.equals(column):
        seen.traits.append("digits")
    return counts


def _own_values(column: pa.Array, seen: Seen) -> Counts:
    """A format's own numbers, booleans, lists and objects."""
    counts = all_of_kind(type_name(column.type), column)
    if column.type == pa.int64():
        values = arrays.numbers(column, "i8")
        if (long := ((values > EXACT) | (values < -EXACT)) & arrays.valid(column)).any():
            return {"long": (counts["integer"][0], int(long.argmax()))}
    elif not counts.keys() & {"float", "boolean"}:
        seen.stored = [serialized(column.type)]
    return counts

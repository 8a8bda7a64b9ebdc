"""Turning a raw column into its settled type."""

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, values
from catalog_core.formats.seam import PLAIN
from catalog_core.scan.date_format import in_iso
from catalog_core.scan.moments import read_moments
from catalog_core.scan.plan import ColumnPlan
from catalog_core.scan.recipe import Recipe
from catalog_core.scan.shapes import shapes_of
from catalog_core.scan.spellings import GROUP_MARKS, NULL_WORDS


def converted(
    column: pa.Array,
    flavour: bytes | None,
    plan: ColumnPlan,
    kind: pa.DataType,
    recipe: Recipe,
    mark: str | None,
) -> pa.Array:
    """`mark` is the dataset's decimal mark."""
    if column.null_count == len(column) or kind == pa.null():
        return column if column.type == kind else pa.nulls(len(column), kind)
    if flavour is None and plan.name in recipe.declared and kind == pa.float64():
        return column.cast(kind, safe=False)  # To declare a float is to accept its rounding.
    if flavour is None or plan.type == "text":
        return _conformed(column, kind)
    is_moment = plan.type in ("date", "datetime", "time")
    if is_moment and (date_format := recipe.option("date_format", plan.name)):
        column = in_iso(column, date_format)
    if plan.plain and plan.dayfirst is None and (mark := recipe.mark or mark) != ",":
        try:
            return column.cast(kind)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass  # Spaces, or another spelling.
    if is_moment:
        dayfirst = plan.dayfirst if recipe.dayfirst is None else recipe.dayfirst
        return read_moments(shapes_of(column), dayfirst=bool(dayfirst)).to_arrow(kind)
    column = _without_null_words(pc.utf8_trim_whitespace(column), recipe)
    if plan.type != "boolean":
        column = _plain_numbers(column, "." if flavour == PLAIN else recipe.mark or mark or ".")
    return column.cast(kind)


def _without_null_words(cells: pa.Array, recipe: Recipe) -> pa.Array:
    if recipe.written is not None:
        return cells
    absent = pc.is_in(pc.ascii_lower(cells), arrays.texts(["", *NULL_WORDS]))
    return pc.if_else(absent, arrays.text(None), cells)


def _plain_numbers(cells: pa.Array, mark: str) -> pa.Array:
    content = arrays.layout(cells)[1].tobytes()
    for group in (*GROUP_MARKS, "." if mark == "," else ","):
        if group.encode() in content:
            cells = pc.replace_substring(cells, group, "")
    cells = pc.ascii_ltrim(cells, "+") if b"+" in content else cells
    return pc.replace_substring(cells, ",", ".") if mark == "," else cells


def _conformed(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """A typed column in the wider type that other batches or members need."""
    if column.type == kind:
        return column
    if kind == pa.string() and pa.types.is_nested(column.type):
        return arrays.texts([values.spell(value) for value in column.to_pylist()])
    if pa.types.is_struct(kind) and pa.types.is_struct(column.type):
        have = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
        children = [_conformed(have.get(f.name, pa.nulls(len(column))), f.type) for f in kind]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=column.is_null())
    if pa.types.is_list(kind) and pa.types.is_list(column.type):
        whole = pa.concat_arrays([column])  # With no offset, which `from_arrays` needs.
        items = _conformed(whole.values, kind.value_type)
        return pa.ListArray.from_arrays(whole.offsets, items, kind, mask=whole.is_null())
    return pa.nulls(len(column), kind) if column.type == pa.null() else column.cast(kind)

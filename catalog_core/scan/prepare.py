"""What a dataset's options and declared types do to its cells, before they are surveyed or converted."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats import arrays, cells
from catalog_core.formats.kinds import type_name
from catalog_core.formats.seam import PLAIN
from catalog_core.scan.recipe import Recipe

_TRUTHS = {"true": "1|y|yes|t", "false": "0|n|no|f"}
_WHOLE = re.compile(r"(-?\d+)(\.0*)?")


def prepared(
    field: pa.Field, column: pa.Array, recipe: Recipe, *, typed: bool
) -> tuple[pa.Array, bytes | None]:
    """The column, and the flavour of its cells or None if it keeps its type. `typed` is `keeps_types`."""
    flavour, declared = cells.flavour_of(field), recipe.declared.get(field.name)
    kind = "text" if flavour else type_name(column.type)
    if flavour is None and (typed or kind not in ("boolean", "integer", "float")):
        return column, None
    if absent := recipe.option("na_values", field.name):
        column = _without(column, absent if isinstance(absent, list) else [absent])
    if flavour is None:
        if declared in (None, kind) and recipe.wanted(field.name) != "decimal":
            return column, None
        column, flavour = column.cast(pa.string()), PLAIN
    if declared == "boolean":
        for truth, spellings in _TRUTHS.items():
            column = pc.replace_substring_regex(column, rf"(?i)^\s*(?:{spellings})\s*$", truth)
    elif declared == "integer" and _has_mark(column):  # pandas writes 12.0 in a column with gaps.
        column = pc.replace_substring_regex(column, r"^(\s*-?\d(?:[\d.,]*\d)?)[.,]00?\s*$", r"\1")
    return column, flavour


def _without(column: pa.Array, absent: list[object]) -> pa.Array:
    """A number among `na_values` also stands for its other spellings: -999 for -999.0."""
    words = [str(word).strip() for word in absent]
    wholes = [found[1] for word in words if (found := _WHOLE.fullmatch(word))]
    words += [f"{whole}{zeros}" for whole in wholes for zeros in ("", ".0", ".00", ",0", ",00")]
    is_absent = pc.is_in(pc.utf8_trim_whitespace(column.cast(pa.string())), arrays.texts(words))
    return pc.if_else(is_absent, pa.nulls(1, column.type)[0], column)


def _has_mark(column: pa.Array) -> bool:
    content = arrays.layout(column)[1].tobytes()
    return b"." in content or b"," in content

"""Noticing a totals row below a table."""

import re

import pyarrow as pa

from catalog_core.formats.seam import Source
from catalog_core.scan.evidence import Evidence
from catalog_core.scan.lines import lines_of

_LABEL = re.compile(
    r"\W*((grand |sub-? ?)?(totals?|totale|totaal|totalt)\b.{0,60}|.{0,20} total|sum|summe|suma|somme|"
    r"(ins)?gesamt\w*|итого|合计|合計)\W*",
    re.IGNORECASE,
)


def warn_of_total(last: pa.RecordBatch, whole: Evidence, source: Source) -> None:
    """`last` holds the table's last row."""
    worded = (
        number for number, seen in enumerate(whole.columns.values()) if seen.kinds.keys() & {"text", "prose"}
    )
    labels = (last.column(number)[-1].as_py() for number in worded)
    if (whole.rows or 0) > 1 and any(
        isinstance(each, str) and _LABEL.fullmatch(each[:99]) for each in labels
    ):
        lines = lines_of(last)
        hint = "if it is no row of the table, set `load_args: {skipfooter: 1}`"
        line = None if lines is None else int(lines[-1])
        source.note("totals-row", "the last row is labelled as a total", line, hint, "warning")

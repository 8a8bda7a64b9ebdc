"""The lines on which rows start."""

import numpy as np
import pyarrow as pa

from catalog_core.formats import arrays
from catalog_core.formats.seam import LINE


def lines_of(batch: pa.RecordBatch) -> arrays.Numbers | None:
    """None if the format has no lines, or the batch no rows."""
    last = batch.num_columns - 1
    if last < 0 or not batch.num_rows or batch.schema.field(last).name != LINE:
        return None
    return arrays.numbers(batch.column(last).cast(pa.int64()), np.int64)


class EvenRuns:
    """The batches that had one row on each line. Knowing them spares a finding a second read of the file."""

    def __init__(self) -> None:
        self._first_lines: dict[tuple[str, range], int] = {}

    def note(self, location: str, first_row: int, batch: pa.RecordBatch) -> None:
        if (lines := lines_of(batch)) is not None and lines[-1] - lines[0] + 1 == len(lines):
            self._first_lines[location, range(first_row, first_row + len(lines))] = int(lines[0])

    def line(self, location: str, row: int) -> int | None:
        runs = self._first_lines.copy().items()
        return next(
            (line + rows.index(row) for (at, rows), line in runs if at == location and row in rows), None
        )

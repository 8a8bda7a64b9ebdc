"""Collecting one file's statistics: from its footer if it has one, and else from its rows.

Arrow is imported only where it is used: a small CSV file needs none of it, and a footer only a part.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalog_core.formats import limits, signatures
from catalog_core.formats.as_loaded import AsLoaded
from catalog_core.formats.csv.format import Csv
from catalog_core.formats.header import distinct
from catalog_core.formats.seam import LINE, Format, NotATable, Source
from catalog_core.inference.file_stats import ColumnStats, FileStats
from catalog_core.inference.options import ReadOptions
from catalog_core.model.findings import CatalogError
from catalog_core.storage.base import DataFile
from catalog_core.util.threads import AFTER_PARSING, ahead

if TYPE_CHECKING:
    import pyarrow as pa

_LARGE = 8 << 20


def collect_stats(format: Format, source: Source, file: DataFile, options: ReadOptions) -> FileStats:
    source = replace(source, verbatim=options.written is not None, notes=[], layout=[])
    signatures.refuse_pointer(source, file.size)
    try:
        quick = _from_small_csv(source, file.size, options) if type(format) is Csv else None
        stats = quick or _from_counts(format, source, options) or _from_rows(format, source, options)
    except NotATable:
        return FileStats(rows=None)
    for name, value in file.hive:
        stats.columns.setdefault(name, _constant(name, value, stats.rows or 0, options))
    stats.notes, stats.layout = source.notes, source.layout
    return stats


def _from_small_csv(source: Source, size: int, options: ReadOptions) -> FileStats | None:
    from catalog_core.formats.csv.small import read_small
    from catalog_core.inference.small_files import small_stats

    with as_findings(source):
        table = read_small(source, size, options.args)
        stats = small_stats(table, options) if table else None
    if not stats:
        source.notes.clear()
        source.layout.clear()
    return stats


def _from_counts(format: Format, source: Source, options: ReadOptions) -> FileStats | None:
    with signatures.naming_the_kind(source, format), as_findings(source):
        counts = format.counts(source, options.args)
    if counts is None or len(set(counts.schema.names)) != len(counts.schema):
        return None
    if len(counts.schema) > limits.COLUMNS:
        raise limits.too_many_columns(source)
    from catalog_core.inference.arrow_types import stored_as

    nulls = dict(counts.nulls)
    if unknown := [name for name in counts.schema.names if name not in nulls]:
        nulls |= dict.fromkeys(unknown, 0)
        for batch in raw_batches(format, replace(source, columns=unknown), options):
            for name in unknown:
                nulls[name] += batch[name].null_count
    columns = {
        name: stored_as(kind, counts.rows - nulls[name], beyond_signed=name in counts.beyond_signed)
        for name, kind in zip(counts.schema.names, counts.schema.types, strict=True)
    }
    return FileStats(counts.rows, columns)


def _from_rows(format: Format, source: Source, options: ReadOptions) -> FileStats:
    from catalog_core.inference.totals import TotalsFilter

    def work(item: tuple[int, pa.RecordBatch]) -> FileStats:
        with as_findings(source):
            return _batch(item[1], item[0], options, format.keeps_types, whole.columns if whole else {})

    totals = TotalsFilter(lambda each: raw_batches(format, each, options), source, options)
    own = format.own if isinstance(format, AsLoaded) else format
    may_have_total = "totals" in own.load_options and options.args.get("totals") != "keep"
    batches = (
        totals.batches() if may_have_total and not source.verbatim else raw_batches(format, source, options)
    )
    whole: FileStats | None = None
    for stats in ahead(work, _numbered(batches), AFTER_PARSING):
        if whole is None:
            whole = stats
        else:
            whole.add(stats)
        if len(whole.columns) > limits.COLUMNS:
            raise limits.too_many_columns(source)
    return replace(whole or FileStats(), has_total=totals.dropped)


def _constant(name: str, value: str | None, rows: int, options: ReadOptions) -> ColumnStats:
    """A column that a hive folder gives."""
    from catalog_core.formats import arrays, cells
    from catalog_core.inference.column_stats import column_stats

    seen = column_stats(cells.cell_field(name), arrays.texts([value]), options, typed=True)
    seen.kinds = {kind: each._replace(values=rows) for kind, each in seen.kinds.items()}
    return seen


def _numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    row = 0
    for batch in batches:
        yield row, batch
        row += batch.num_rows


def _batch(
    batch: pa.RecordBatch, first: int, options: ReadOptions, typed: bool, earlier: Mapping[str, ColumnStats]
) -> FileStats:
    from catalog_core.formats import cells
    from catalog_core.inference.column_stats import column_stats

    stats = partial(column_stats, options=options, typed=typed, first=first, lines=cells.lines_of(batch))
    seen = {
        field.name: stats(field, column, earlier=earlier.get(field.name))
        for field, column in zip(batch.schema, batch.columns, strict=True)
        if field.name != LINE
    }
    return FileStats(batch.num_rows, seen, cells.sep_of(batch))


def metered(source: Source, size: int, advance: Callable[[float], None] | None) -> Source:
    """A source that tells `advance` each share of the file that is read."""
    path = source.path
    if advance is None or path is None or size < _LARGE:
        return source
    return replace(
        source, open=lambda: io.BufferedReader(_MeteredFile(path, lambda count: advance(count / size)))
    )


class _MeteredFile(io.FileIO):
    def __init__(self, path: Path, tell: Callable[[int], None]) -> None:
        super().__init__(path)
        self._tell = tell

    def readinto(self, buffer: Any, /) -> int:
        count = super().readinto(buffer) or 0
        self._tell(count)
        return count


def raw_batches(format: Format, source: Source, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    with signatures.naming_the_kind(source, format), as_findings(source):
        for batch in format.read(source, options.args):
            names = batch.schema.names
            yield batch if len(set(names)) == len(names) else batch.rename_columns(distinct(names))


@contextmanager
def as_findings(source: Source) -> Iterator[None]:
    """Whatever a library raises over a file is the file's fault, or the system's."""
    try:
        yield
    except (CatalogError, NotATable):
        raise
    except MemoryError:
        raise source.error("out-of-memory", "there is not enough memory to read the file") from None
    except Exception as failure:
        if isinstance(failure, OSError) and failure.strerror:
            raise source.error("io-error", f"the file cannot be read: {failure.strerror}") from None
        cause = str(failure).partition("\n")[0][:300] or type(failure).__name__
        lead = "the file cannot be read"
        raise source.error("unreadable-data", f"{lead}: {cause}", redacted=lead) from None

"""Collecting one file's statistics: from its footer if it has one, and else from its rows."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from catalog_core.formats import arrays, cells, limits
from catalog_core.formats.cells import lines_of
from catalog_core.formats.header import distinct
from catalog_core.formats.seam import LINE, Format, NotATable, Source
from catalog_core.inference.arrow_types import stored_as
from catalog_core.inference.file_stats import ColumnStats, FileStats
from catalog_core.inference.options import ReadOptions
from catalog_core.model.findings import CatalogError
from catalog_core.storage.base import DataFile
from catalog_core.util.threads import AFTER_PARSING, ahead

_LFS_POINTER = b"version https://git-lfs."
_POINTER_SIZES = range(120, 140)

_LABEL = re.compile(
    r"\W*((grand |sub-? ?)?(totals?|totale|totaal|totalt)\b.{0,60}|.{0,20} total|sum|summe|suma|somme|"
    r"(ins)?gesamt\w*|итого|合计|合計)\W*",
    re.IGNORECASE,
)

_LARGE = 8 << 20


def collect_stats(format: Format, source: Source, file: DataFile, options: ReadOptions) -> FileStats:
    source = replace(source, verbatim=options.written is not None, notes=[])
    if source.path and file.size in _POINTER_SIZES and source.path.read_bytes().startswith(_LFS_POINTER):
        raise source.error("unreadable-data", "the file is only a Git LFS pointer", hint="run `git lfs pull`")
    try:
        stats = _from_counts(format, source, options)
        if stats is None or file.hive:
            stats = stats or _from_rows(format, source, options)
            for name, value in file.hive:
                stats.columns.setdefault(name, _constant(name, value, stats.rows or 0, options))
    except NotATable:
        return FileStats(rows=None)
    stats.notes = source.notes
    return stats


def _from_counts(format: Format, source: Source, options: ReadOptions) -> FileStats | None:
    with as_findings(source):
        counts = format.counts(source, options.args)
    if counts is None or len(set(counts.schema.names)) != len(counts.schema):
        return None
    if len(counts.schema) > limits.COLUMNS:
        raise limits.too_many_columns(source)
    nulls = dict(counts.nulls)
    if unknown := [name for name in counts.schema.names if name not in nulls]:
        nulls |= dict.fromkeys(unknown, 0)
        for batch in raw_batches(format, replace(source, columns=unknown), options):
            for name in unknown:
                nulls[name] += batch[name].null_count
    columns = {each.name: stored_as(each.type, counts.rows - nulls[each.name]) for each in counts.schema}
    return FileStats(counts.rows, columns)


def _from_rows(format: Format, source: Source, options: ReadOptions) -> FileStats:
    def work(item: tuple[int, pa.RecordBatch]) -> tuple[FileStats, pa.RecordBatch]:
        with as_findings(source):
            return _batch(item[1], item[0], options, format.keeps_types, codes), item[1]

    whole, last, codes = None, None, frozenset[str]()
    for stats, batch in ahead(work, _numbered(raw_batches(format, source, options)), AFTER_PARSING):
        if whole is None:
            whole = stats
        else:
            whole.add(stats)
        codes |= {name for name, seen in stats.columns.items() if "007" in seen.kinds}
        last = batch if batch.num_rows else last
        if len(whole.columns) > limits.COLUMNS:
            raise limits.too_many_columns(source)
    if whole and last is not None and "skipfooter" in format.load_options and not source.verbatim:
        warn_of_total(last, whole, source)
    return whole or FileStats()


def _constant(name: str, value: str | None, rows: int, options: ReadOptions) -> ColumnStats:
    """A column that a hive folder gives."""
    from catalog_core.inference.cast import prepared
    from catalog_core.inference.classify import column_stats

    field = cells.cell_field(name)
    seen = column_stats(
        field, *prepared(field, arrays.texts([value]), options, typed=True), options, True, 0, None
    )
    seen.kinds = {kind: each._replace(values=rows) for kind, each in seen.kinds.items()}
    return seen


def _numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    row = 0
    for batch in batches:
        yield row, batch
        row += batch.num_rows


def _batch(
    batch: pa.RecordBatch, first: int, options: ReadOptions, typed: bool, codes: frozenset[str]
) -> FileStats:
    """`codes` are the columns that had a leading zero in an earlier batch."""
    from catalog_core.inference.cast import prepared  # They are slow to import, and a footer needs neither.
    from catalog_core.inference.classify import column_stats

    lines = lines_of(batch)
    seen = {
        field.name: column_stats(
            field,
            *prepared(field, column, options, typed=typed),
            options,
            typed,
            first,
            lines,
            is_code=field.name in codes,
        )
        for field, column in zip(batch.schema, batch.columns, strict=True)
        if field.name != LINE
    }
    sep = (batch.schema.metadata or {}).get(b"catalog.sep")
    return FileStats(batch.num_rows, seen, sep and sep.decode())


def warn_of_total(last: pa.RecordBatch, whole: FileStats, source: Source) -> None:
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


def metered(source: Source, size: int, advance: Callable[[float], None] | None) -> Source:
    """A source that tells `advance` each share of the file that is read."""
    path = source.path
    if advance is None or path is None or size < _LARGE:
        return source
    return replace(source, open=lambda: io.BufferedReader(_Meter(path, lambda count: advance(count / size))))


class _Meter(io.FileIO):
    def __init__(self, path: Path, tell: Callable[[int], None]) -> None:
        super().__init__(path)
        self._tell = tell

    def readinto(self, buffer: Any, /) -> int:
        count = super().readinto(buffer) or 0
        self._tell(count)
        return count


def raw_batches(format: Format, source: Source, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    with as_findings(source):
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
        raise source.error("unreadable-data", f"the file cannot be read: {cause}") from None

"""Reading a Kedro entry so that a scan, a query and a contract see the rows and columns that it loads with.

Our own reader does it where the arguments and the file leave no room for a difference. Else the library does.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from catalog_core.formats.library import BY_PIECES, library_arguments, load_with_library, loaded_by_library
from catalog_core.formats.seam import LINE, Format, NotATable, Options, Source
from catalog_core.model.dataset import Dataset
from catalog_core.model.findings import CatalogError
from catalog_core.model.partitioning import Key

if TYPE_CHECKING:
    import pyarrow as pa

# These change how fast the library reads, or how it stores what it has read.
_IDLE = {*BY_PIECES, "engine", "low_memory", "memory_map", "use_threads", "rechunk", "use_pyarrow"}
_NOTATION = ("decimal", "thousands")
_UNDERSTOOD = {
    ("pandas", "csv"): {"sep", "delimiter", "quotechar", "encoding", "header", *_NOTATION},
    ("pandas", "excel"): {"sheet_name", "header"},
    ("pandas", "jsonl"): {"lines", "orient"},
    ("polars", "csv"): {"separator", "quote_char"},
}
# pandas' default `na_values`. It reads a sheet's errors as null too.
_NULL_WORDS = (
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)
_ERRORS = ("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")


def as_loaded(dataset: Dataset, own: Format, location: str) -> Format:
    """What reads the files of a dataset in the format `own`."""
    loaded = (
        loaded_by_library(dataset) if dataset.format in ("csv", "excel", "json", "jsonl", "parquet") else None
    )
    if loaded is None:
        return own
    given = chain(dataset.load_args, *(each.get("load_args", {}) for each in dataset.members.values()))
    return own if dataset.format == "parquet" and _IDLE.issuperset(given) else AsLoaded(loaded, own, location)


class AsLoaded(Format):
    keeps_types = False

    def __init__(self, dataset: Dataset, own: Format, location: str) -> None:
        self.own, self._dataset, self._location = own, dataset, location
        vars(self).update(extensions=own.extensions, save_options=own.save_options)

    def options(self, key: Key, understood: Options) -> Options:
        """For `read`. `understood` is what the entry's arguments mean to our own reader."""
        given = library_arguments(self._dataset, key, "load_args")
        understood = {"encoding": given["encoding"], **understood} if "encoding" in given else understood
        is_ours = self._understands(given, understood)
        notation = {name: understood[name] for name in _NOTATION if is_ours and name in understood}
        return {"given": given, "understood": understood, "is_ours": is_ours, **notation}

    def read(self, source: Source, options: Options) -> Iterator[pa.RecordBatch]:
        if "given" not in options:  # We wrote it, for a query.
            return self.own.read(source, options)
        if options["is_ours"] and (batches := self._read_ourselves(source, options)):
            return batches
        self.refuse_misreading(source, options)
        return self._read_by_library(source, options["given"])

    def write(self, batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
        self.own.write(batches, path, options)

    def refuse_misreading(self, source: Source, options: Options) -> None:
        """Raise what our own reader finds that the library would pass over, or run out of memory on."""
        given, understood = options["given"], options["understood"]
        rules = {"doubtful-header"} if given.keys().isdisjoint(("header", "has_header", "names")) else set()
        if self._dataset.format == "excel" and isinstance(sheet := given.get("sheet_name", 0), str | int):
            understood, rules = {**understood, "sheet_name": sheet}, {*rules, "unsaved-formula"}
            if "nrows" not in given:
                refuse(self.own, replace(source, verbatim=True), {"sheet_name": sheet}, {"limit"})
        elif self._dataset.format != "csv":
            return
        refuse(self.own, source, {"skiprows": 0, **understood}, rules)  # A library skips no preamble.

    def _understands(self, given: Options, understood: Options) -> bool:
        known = _UNDERSTOOD.get((str(self._dataset.loader), str(self._dataset.format)))
        if known is None or not given.keys() <= known | _IDLE:
            return False
        if self._dataset.format == "jsonl":
            return given.get("lines") is True and given.get("orient", "records") == "records"
        values = [each for name, each in given.items() if name not in _IDLE]
        return (
            all(each is not None and each in understood.values() for each in values if each != "infer")
            and given.get("header", 0) in (0, "infer")
            and len(understood.get("sep", ",").replace(r"\t", "\t")) == 1
        )

    def _read_ourselves(self, source: Source, options: Options) -> Iterator[pa.RecordBatch] | None:
        """With no title skipped and no separator guessed. None unless the top is a plain table."""
        from catalog_core.formats import first_row, frames

        format, understood = self._dataset.format, options["understood"]
        if format == "jsonl":
            return self.own.read(source, understood)
        try:
            literal = {"sep": ",", "sheet_name": 0, **understood}
            batches = self.own.read(replace(source, verbatim=True, notes=[]), literal)
            # Any row of a sheet may reach beyond its header.
            top = list(batches) if format == "excel" else [next(batches)]
        except (CatalogError, ValueError):
            return None
        names = [name for name in top[0].schema.names if name != LINE]
        if len(names) < 2 or len(set(names)) < len(names) or not all(map(str.strip, names)):
            return None
        if first_row.is_data(names, frames.text_rows(top[0], first_row.SAMPLE_ROWS)):
            self.refuse_misreading(source, options)
        batches = chain(top, batches)
        if self._dataset.loader != "pandas":
            return batches
        if format == "excel":
            return (frames.with_nulls(batch, (*_NULL_WORDS, *_ERRORS)) for batch in batches)
        blank = cache(partial(_blank_lines, source, understood))
        return (frames.with_nulls(frames.without_lines(batch, blank), _NULL_WORDS) for batch in batches)

    def _read_by_library(self, source: Source, given: Options) -> Iterator[pa.RecordBatch]:
        from catalog_core.formats import frames

        arguments = {name: each for name, each in given.items() if name not in BY_PIECES}
        with self._on_disk(source) as path:
            value = load_with_library(self._dataset, path, arguments)
            if isinstance(value, dict):  # Several sheets.
                raise NotATable
            table = frames.table_of(value, dict(self._dataset.declared_types))
        return frames.batches_of(table)

    @contextmanager
    def _on_disk(self, source: Source) -> Iterator[Path]:
        """A part of a hive folder comes in a folder of its own, so that filters find the columns above it."""
        inner = source.name.removeprefix(f"{self._location}/")
        is_part = (
            self._dataset.format == "parquet" and inner != source.name and "=" in inner.rpartition("/")[0]
        )
        if source.path and not is_part:
            yield source.path
            return
        import shutil
        import tempfile

        with tempfile.TemporaryDirectory(prefix="catalog-") as folder:
            copy = Path(folder, inner if is_part else source.name.partition("?")[0].rpartition("/")[2])
            copy.parent.mkdir(parents=True, exist_ok=True)
            with source.open() as origin, copy.open("wb") as target:
                shutil.copyfileobj(origin, target)
            yield Path(folder) if is_part else copy


def _blank_lines(source: Source, options: Options) -> list[int]:
    """pandas skips them, though a line of only separators is a row."""
    from catalog_core.formats.streams import line_blocks

    lines = chain.from_iterable(block.splitlines() for block in line_blocks(source, options))
    return [number for number, line in enumerate(lines, 1) if not line.strip(b" ")]


def refuse(format: Format, source: Source, options: Options, rules: set[str]) -> None:
    """Raise if reading the top of the file breaks one of these rules."""
    try:
        for _ in format.read(replace(source, notes=[]), options) if rules else ():
            break
    except CatalogError as failure:
        if failure.findings[0].rule in rules:
            raise
    except Exception:  # Whatever else we cannot read, the library may.
        return

"""Parquet."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catalog_core.formats.options import option
from catalog_core.formats.seam import Counts, Format, Options, Source
from catalog_core.model.findings import CatalogError, error
from catalog_core.util.threads import ahead

if TYPE_CHECKING:
    import pyarrow as pa


_GROUP_BYTES = 64 << 20
_SMALL_GROUP_BYTES = 16 << 20
_CODECS = ["snappy", "zstd", "gzip", "brotli", "lz4", "none", None]


class Parquet(Format):
    extensions = (".parquet", ".pq", ".parq")
    save_options = {
        "compression": {"enum": _CODECS, "description": "Default: snappy."},
        "compression_level": option("integer", "The codec's level."),
        "row_group_size": option("integer", "The most rows in a row group.", minimum=1),
    }

    def read(self, source: Source, options: Options) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        with pa.OSFile(str(source.path)) if source.path else source.open() as stream:
            file = _opened(stream)
            names = file.schema_arrow.names
            # To pyarrow a dot in a name is a path into a struct.
            narrow = source.columns and len(set(names)) == len(names) and "." not in "".join(source.columns)
            columns = [name for name in source.columns or () if name in names] if narrow else None
            if not file.metadata.num_rows:
                yield pa.RecordBatch.from_arrays(
                    [pa.nulls(0, field.type) for field in file.schema_arrow], schema=file.schema_arrow
                )
            if (
                source.path
                and file.num_row_groups > 1
                and _largest_group(file.metadata) <= _SMALL_GROUP_BYTES
            ):
                # Whole groups side by side keep the cores busier than the columns of one do.
                def whole(group: int) -> pa.Table:
                    own = _opened(stream, file.metadata)
                    return own.read_row_group(group, columns or None, use_threads=False)

                for table in ahead(whole, range(file.num_row_groups)):
                    yield from table.to_batches()
                return
            for group in range(file.num_row_groups):  # One call for all would keep all that it has read.
                yield from file.iter_batches(1 << 17, [group], columns or None)

    def counts(self, source: Source, options: Options) -> Counts:
        with source.open() as stream:
            file = _opened(stream)
            footer = file.metadata
        groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
        nulls, beyond_signed = {}, []
        for number in range(footer.num_columns):
            # A leaf of a nested column counts the nulls of all its levels together.
            if (leaf := footer.schema.column(number)).path == leaf.name and not leaf.max_repetition_level:
                known = [group.column(number).statistics for group in groups if group.num_rows]
                if not leaf.max_definition_level:
                    nulls[leaf.name] = 0
                elif all(each is not None and each.has_null_count for each in known):
                    nulls[leaf.name] = sum(each.null_count for each in known)
                if _is_unsigned(leaf) and any(map(_may_pass_signed, known)):
                    beyond_signed.append(leaf.name)
        return Counts(file.schema_arrow, footer.num_rows, nulls, beyond_signed)

    def write(self, batches: pa.RecordBatchReader, path: Path, options: Options) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        codec = {"compression": options.get("compression", "snappy") or "none"}
        level = options.get("compression_level")
        for field in batches.schema:
            if _has_coded_times(field.type):
                raise _unstorable(field)
        try:
            with pq.ParquetWriter(path, batches.schema, **codec, compression_level=level) as writer:
                for group in _grouped(batches):
                    _require_readable(table := pa.Table.from_batches(group))
                    writer.write_table(table, options.get("row_group_size"))
        except pa.ArrowNotImplementedError:
            for field in batches.schema:
                _require_storable(field)
            raise


def _opened(stream: Any, footer: Any = None) -> Any:
    """In nanoseconds, the INT96 times of Spark and Hive would wrap around outside the years 1678 to 2261."""
    import pyarrow.parquet as pq

    return pq.ParquetFile(stream, metadata=footer, coerce_int96_timestamp_unit="us")


def _is_unsigned(leaf: Any) -> bool:
    return bool(leaf.converted_type == "UINT_64")


def _may_pass_signed(statistics: Any) -> bool:
    if statistics is None:
        return True
    return bool(statistics.max >= 2**63 if statistics.has_min_max else statistics.num_values)


def _require_storable(field: pa.Field) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        pq.ParquetWriter(pa.MockOutputStream(), pa.schema([field])).close()
    except pa.ArrowNotImplementedError:
        raise _unstorable(field) from None


def _require_readable(table: pa.Table) -> None:
    """Before version 26, pyarrow writes a null among lists of a fixed size, but cannot read the file."""
    import pyarrow as pa

    for field in table.schema if pa.cpp_version_info.major < 26 else ():
        if field.type.num_fields and any(map(_lacks_a_fixed_list, table[field.name].chunks)):
            message = (
                f"column '{field.name}' has a null among lists of a fixed size, which pyarrow cannot read"
            )
            hint = "convert it to plain lists, or upgrade pyarrow to 26"
            raise error("unwritable-value", message, column=field.name, hint=hint)


def _lacks_a_fixed_list(values: pa.Array) -> bool:
    import pyarrow as pa

    if pa.types.is_fixed_size_list(values.type) and values.null_count:
        return True
    if pa.types.is_struct(values.type):
        return any(map(_lacks_a_fixed_list, values.flatten()))
    return hasattr(values, "values") and _lacks_a_fixed_list(values.values)


def _has_coded_times(kind: pa.DataType) -> bool:
    """Categories of times would come back without their unit or zone."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind):
        return hasattr(kind.value_type, "unit")
    return any(_has_coded_times(kind.field(number).type) for number in range(kind.num_fields))


def _unstorable(field: pa.Field) -> CatalogError:
    message = f"column '{field.name}' has the type {field.type}, which parquet cannot store"
    return error("unwritable-value", message, column=field.name, hint="convert it")


def _largest_group(footer: Any) -> int:
    return int(max(footer.row_group(number).total_byte_size for number in range(footer.num_row_groups)))


def _grouped(batches: pa.RecordBatchReader) -> Iterator[list[pa.RecordBatch]]:
    """A row group for each small batch would make the file slow to read."""
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        if (size := size + _size(batch)) >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _size(batch: pa.RecordBatch) -> int:
    import pyarrow as pa

    try:
        return int(batch.nbytes)
    except pa.ArrowTypeError:  # Older versions cannot measure a slice of views.
        return int(batch.get_total_buffer_size())

"""An Iceberg table, in any catalog that pyiceberg knows."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from catalog_core.formats.seam import Counts
from catalog_core.formats.storage.base import Part
from catalog_core.formats.storage.credentials import merged, s3_options
from catalog_core.formats.storage.database import Address
from catalog_core.formats.storage.lake import Lake, as_text
from catalog_core.formats.storage.loading import Load, empty_batch
from catalog_core.formats.storage.paths import is_remote, local_location
from catalog_core.model.extras import require
from catalog_core.store.digests import digest

_creating = threading.Lock()  # Two steps would both find a SQL catalog's own tables, or a namespace, absent.


class Iceberg(Lake):
    def location(self, key: str | None = None) -> str:
        """Catalogs of one name are told apart by a digest of where they are, which may be a secret."""
        address = Address.parse(self._settings.get("uri", ""))
        if address and address.scheme == "sqlite":
            where = address.file(self.root)
        else:
            server = address and address.rest.partition("?")[0].rstrip("/")
            # One server of any other kind can keep a catalog for each warehouse.
            is_sql = address and address.scheme.startswith("postgres")
            where = digest(
                [server, None if is_sql else self._settings.get("warehouse"), self._settings.get("glue.id")]
            )[:8]
        return f"iceberg:{where}:{self._catalog_name}#{self._table_name}"

    def counts(self) -> Counts | None:
        """From the manifests, unless rows were deleted from files that still count them."""
        scan = self._scan(None)
        tasks = list(scan.plan_files())
        if any(task.delete_files for task in tasks):
            return None
        nulls = {}
        for field in scan.projection().fields:
            counted = [(task.file.null_value_counts or {}).get(field.field_id) for task in tasks]
            if field.field_type.is_primitive and None not in counted:
                nulls[field.name] = sum(counted)
        return Counts(_schema(scan), sum(task.file.record_count for task in tasks), nulls)

    def read(self, wanted: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        scan = self._scan(wanted)
        schema = _schema(scan)
        yield empty_batch(schema)
        # One file at a time: left to itself, pyiceberg reads them all ahead into memory.
        files = require("pyiceberg.io.pyarrow", "iceberg").ArrowScan(
            scan.table_metadata, scan.io, scan.projection(), scan.row_filter
        )
        for task in scan.plan_files():
            for batch in files.to_record_batches([task]):
                yield batch.cast(schema)

    @property
    def _table_name(self) -> str:
        name = str(self.dataset.options.get("table_name") or "")
        if "." not in name:
            raise self._misdeclared("needs a `table_name` with its namespace, such as `sales.orders`")
        return name

    @property
    def _catalog_name(self) -> str:
        catalog = self.dataset.options.get("catalog")
        named = catalog if isinstance(catalog, str) else self._settings.get("name")
        return str(self.dataset.options.get("catalog_name") or named or "default")

    @property
    def _settings(self) -> dict[str, str]:
        catalog = self.dataset.options.get("catalog")
        given = merged(catalog if isinstance(catalog, Mapping) else {}, self.dataset.credentials)
        # To a REST catalog, `token` is its own login and not S3's.
        own = {name: given.pop(name) for name in ["token"] if name in given and "key" not in given}
        return as_text(s3_options("pyiceberg", given) | own)

    @property
    def _catalog_file(self) -> str | None:
        address = Address.parse(self._settings.get("uri", ""))
        return (
            os.fspath(self.root / address.file(self.root)) if address and address.scheme == "sqlite" else None
        )

    def _catalog(self) -> Any:
        properties = {name: value for name, value in self._settings.items() if name != "name"}
        if self._catalog_file:
            properties["uri"] = f"sqlite:///{self._catalog_file}"
        if (
            (warehouse := properties.get("warehouse"))
            and properties.get("uri", "").startswith(("sqlite", "postgres"))
            and not is_remote(warehouse)
        ):
            properties["warehouse"] = (
                f"file://{(self.root / local_location(warehouse, self.root)).as_posix()}"
            )
        if (
            "s3.endpoint" in properties
        ):  # Without a region, pyiceberg asks Amazon about a bucket that is elsewhere.
            properties.setdefault(
                "s3.region",
                os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1",
            )
        with _creating:
            return require("pyiceberg.catalog", "iceberg").load_catalog(self._catalog_name, **properties)

    def _existing(self, catalog: Any) -> Any:
        exceptions = require("pyiceberg.exceptions", "iceberg")
        with suppress(exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError):
            return catalog.load_table(self._table_name)
        return None

    def _find(self) -> Part | None:
        """The snapshot would not do as a version, since renaming a column keeps it."""
        require("pyiceberg", "iceberg")
        try:
            if self._catalog_file:
                os.stat(self._catalog_file)  # Connecting would create it.
        except FileNotFoundError:
            return None
        table = self._existing(self._catalog())
        return None if table is None else Part(self.location(), version=digest(table.metadata_location))

    def _scan(self, wanted: Sequence[str] | None) -> Any:
        scan = (
            self._catalog()
            .load_table(self._table_name)
            .scan(snapshot_id=self.dataset.load_args.get("snapshot_id"))
        )
        return scan.select(*self.chosen([field.name for field in scan.projection().fields], wanted))

    def _stored_as(self, kind: pa.DataType) -> pa.DataType | None:
        if pa.types.is_int8(kind) or pa.types.is_int16(kind):
            return pa.int32()
        return kind if pa.types.is_time(kind) else super()._stored_as(kind)

    def _replace(self, load: Load) -> None:
        if self._catalog_file:
            os.makedirs(os.path.dirname(self._catalog_file), exist_ok=True)
        catalog = self._catalog()
        if (table := self._existing(catalog)) is None:
            with _creating:
                catalog.create_namespace_if_not_exists(self._table_name.rpartition(".")[0])
            transaction = catalog.create_table_transaction(self._table_name, load.schema)
        else:
            transaction = table.transaction()
            if table.current_snapshot() and table.scan().plan_files():
                transaction.delete(require("pyiceberg.expressions", "iceberg").AlwaysTrue())
            _change_columns(transaction, load.schema)
        # pyiceberg can stream only into a table that has no partitions.
        streams = transaction.table_metadata.spec().is_unpartitioned()
        transaction.append(load.reader() if streams else load.reader().read_all())
        transaction.commit_transaction()


def _schema(scan: Any) -> pa.Schema:
    arrow = require("pyiceberg.io.pyarrow", "iceberg").schema_to_pyarrow(
        scan.projection(), include_field_ids=False
    )
    return pa.schema((field.name, field.type) for field in arrow)


def _change_columns(transaction: Any, schema: pa.Schema) -> None:
    """A column of the same name and type keeps its id, and so its comment and its partitioning."""
    convert = require("pyiceberg.catalog", "iceberg").Catalog._convert_schema_if_needed
    wanted = {field.name: field.field_type for field in convert(schema).fields}
    before = transaction.table_metadata.schema().fields
    kept = {each.name for each in before if _shape(each.field_type) == _shape(wanted.get(each.name))}
    with transaction.update_schema(allow_incompatible_changes=True) as update:
        for field in before:
            if field.name not in kept:
                update.delete_column((field.name,))
            elif field.required:
                update.make_column_optional((field.name,))
        for name in [name for name in wanted if name not in kept]:
            update.add_column((name,), wanted[name])
    if [field.name for field in transaction.table_metadata.schema().fields] != schema.names:
        with transaction.update_schema() as update:
            for name in reversed(schema.names):
                update.move_first((name,))


def _shape(kind: Any) -> Any:
    """A type without the ids of its inner fields."""
    return kind and require("pyiceberg.io.pyarrow", "iceberg").schema_to_pyarrow(
        kind, include_field_ids=False
    )

"""An Iceberg table, in any catalog that pyiceberg knows."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from catalog_core.formats.seam import Counts
from catalog_core.model.dataset import Dataset
from catalog_core.model.partitioning import Key
from catalog_core.state.cache import digest
from catalog_core.storage import aws
from catalog_core.storage.base import Address, DataFile, Seen, is_remote, local_location
from catalog_core.storage.credentials import merged, s3_options
from catalog_core.storage.remote import unless_silent
from catalog_core.storage.table_load import TableChange, TableLoad
from catalog_core.storage.table_types import holds_all
from catalog_core.storage.tables import Lake, as_text, empty_batch
from catalog_core.util.extras import require

_NESTED = ("auth", "ssl")  # The only properties that pyiceberg wants as mappings.
_TIMEOUT = 15
creating = threading.Lock()
"""Two steps would both find a SQL catalog's own tables, or a namespace, absent."""


class Iceberg(Lake):
    def location(self, key: Key = ()) -> str:
        return f"{self._catalog.location}#{self._table_name}"

    def local_location(self) -> str | None:
        path = self._catalog.file or self._catalog.folder
        return local_location(str(path), self.root) if path else None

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
                nulls[field.name] = sum(filter(None, counted))
        return Counts(_schema(scan), sum(task.file.record_count for task in tasks), nulls)

    def read(self, wanted: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        scan = self._scan(wanted)
        schema = _schema(scan)
        yield empty_batch(schema)
        # One file at a time: left to itself, pyiceberg reads them all ahead into memory.
        files = _files_of(scan)
        for task in scan.plan_files():
            for batch in files.to_record_batches([task]):
                yield batch.cast(schema)

    @property
    def _table_name(self) -> str:
        name = str(self.dataset.options.get("table_name") or "")
        if "." not in name:
            raise self._misdeclared("needs a `table_name` with its namespace, such as `sales.orders`")
        return name

    @cached_property
    def _catalog(self) -> IcebergCatalog:
        return IcebergCatalog(self.dataset, self.root)

    @property
    def _settings(self) -> Mapping[str, Any]:
        return self._catalog.properties

    def _existing(self, catalog: Any) -> Any:
        exceptions = require("pyiceberg.exceptions", "iceberg")
        with suppress(exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError):
            return catalog.load_table(self._table_name)
        return None

    def _find(self) -> DataFile | None:
        require("pyiceberg", "iceberg")
        try:
            if self._catalog.file:
                self._catalog.file.stat()  # Connecting would create it.
        except FileNotFoundError:
            return None
        with self._catalog.connected() as catalog:
            table = self._existing(catalog)
        return None if table is None else DataFile(self.location(), version=_version_of(table))

    def _scan(self, wanted: Sequence[str] | None) -> Any:
        with self._catalog.connected() as catalog:
            table = catalog.load_table(self._table_name)
        scan = table.scan(snapshot_id=self.dataset.load_args.get("snapshot_id"))
        return scan.select(*self.chosen([field.name for field in scan.projection().fields], wanted))

    def _stored_as(self, kind: pa.DataType) -> pa.DataType | None:
        if pa.types.is_int8(kind) or pa.types.is_int16(kind):
            return pa.int32()
        return kind if pa.types.is_time(kind) else super()._stored_as(kind)

    def _replace(self, load: TableLoad, seen: Seen | None) -> None:
        load.require_calendar()
        if self._catalog.file:
            self._catalog.file.parent.mkdir(parents=True, exist_ok=True)
        with self._catalog.connected() as catalog, self._as_seen(catalog, seen) as table:
            transaction = self._emptied(catalog, table, load)
            metadata = transaction.table_metadata
            load.require_values(_required(metadata))
            transaction.append(_writable(metadata, load.reader()))
            transaction.commit_transaction()

    def _apply(self, change: TableChange, seen: Seen) -> None:
        """One snapshot, in which only the files that hold a replaced row are written again.

        pyiceberg's own upsert makes a filter with a term for each row, and keeps all of them in memory.
        """
        with self._catalog.connected() as catalog, self._as_seen(catalog, seen) as table:
            self._require_whole(_schema(table.scan()).names)
            for load in change.loads:
                load.require_calendar()
                load.require_values(_required(table.metadata))
            transaction = table.transaction()
            update = transaction.update_snapshot()
            with update.overwrite() if change.replacing.rows else update.fast_append() as snapshot:
                write = partial(
                    require("pyiceberg.io.pyarrow", "iceberg")._dataframe_to_data_files,
                    table.metadata,
                    io=table.io,
                    write_uuid=snapshot.commit_uuid,
                    counter=count(),
                )
                for outdated, rest in _without_replaced(table, change):
                    snapshot.delete_data_file(outdated)
                    for file in write(rest) if rest.num_rows else ():
                        snapshot.append_data_file(file)
                for file in write(_writable(table.metadata, change.reader())):
                    snapshot.append_data_file(file)
            transaction.commit_transaction()

    @contextmanager
    def _as_seen(self, catalog: Any, seen: Seen | None) -> Iterator[Any]:
        """The table, if there is one. With `seen`, a commit that another has overtaken is not tried again."""
        table, exceptions = self._existing(catalog), require("pyiceberg.exceptions", "iceberg")
        self._require_version(seen, lambda: _version_of(table))
        if seen and table:  # Only our copy of the properties changes.
            properties = {**table.metadata.properties, "commit.retry.num-retries": "0"}
            table.metadata = table.metadata.model_copy(update={"properties": properties})
        try:
            yield table
        except (exceptions.CommitFailedException, exceptions.TableAlreadyExistsError):
            if seen:
                raise self._conflict() from None
            raise

    def _emptied(self, catalog: Any, table: Any, load: TableLoad) -> Any:
        """A transaction in which the table has the load's columns and no rows."""
        if table is None:
            with creating:
                catalog.create_namespace_if_not_exists(self._table_name.rpartition(".")[0])
            return catalog.create_table_transaction(self._table_name, load.schema)
        before = _schema(table.scan())
        self._require_whole(before.names)
        load.widen(dict(zip(before.names, before.types, strict=True)))
        transaction = table.transaction()
        if table.scan().plan_files():  # pyiceberg warns of a delete that finds nothing.
            transaction.delete("true")
        _change_columns(transaction, load.schema)
        return transaction


def _version_of(table: Any) -> str | None:
    """The snapshot would not do, since renaming a column keeps it."""
    return None if table is None else digest(table.metadata_location)


def _required(metadata: Any) -> list[str]:
    return [field.name for field in metadata.schema().fields if field.required]


def _writable(metadata: Any, rows: pa.RecordBatchReader) -> pa.RecordBatchReader | pa.Table:
    """pyiceberg can stream only into a table that has no partitions."""
    return rows if metadata.spec().is_unpartitioned() else rows.read_all()


def _without_replaced(table: Any, change: TableChange) -> Iterator[tuple[Any, pa.Table]]:
    """Each data file that holds a replaced row, with its other rows. One file is in memory at a time."""
    if not change.replacing.rows:
        return
    whole, names = table.scan(), [str(at) for at in range(len(change.key))]
    replaced = pa.Table.from_batches(change.replacing.batches(change.key)).rename_columns(names)
    for task in whole.plan_files():
        keys = _files_of(whole.select(*change.key)).to_table([task]).select(change.key)
        keys = keys.rename_columns(names).cast(replaced.schema)
        numbered = keys.append_column("row", pa.arange(0, keys.num_rows))
        kept = numbered.join(replaced, names, join_type="left anti")["row"]
        if len(kept) < keys.num_rows:
            yield task.file, _files_of(whole).to_table([task]).take(kept.sort())


def _files_of(scan: Any) -> Any:
    """What reads the files of a scan."""
    return require("pyiceberg.io.pyarrow", "iceberg").ArrowScan(
        scan.table_metadata, scan.io, scan.projection(), scan.row_filter
    )


def _schema(scan: Any) -> pa.Schema:
    arrow = require("pyiceberg.io.pyarrow", "iceberg").schema_to_pyarrow(
        scan.projection(), include_field_ids=False
    )
    return pa.schema((field.name, field.type) for field in arrow)


def _change_columns(transaction: Any, schema: pa.Schema) -> None:
    """A column of the same type, or a wider one, keeps its id, and so its comment and its partitioning."""
    convert = require("pyiceberg.catalog", "iceberg").Catalog._convert_schema_if_needed
    wanted = {field.name: field.field_type for field in convert(schema).fields}
    before = transaction.table_metadata.schema().fields
    kept = {each.name for each in before if _shape(each.field_type) == _shape(wanted.get(each.name))}
    with transaction.update_schema(allow_incompatible_changes=True) as update:
        for field in [each for each in before if each.name not in kept]:
            if field.name in wanted and _promotes(field.field_type, wanted[field.name]):
                update.update_column((field.name,), wanted[field.name])
                kept.add(field.name)
            else:
                update.delete_column((field.name,))
        for name in [name for name in wanted if name not in kept]:
            update.add_column((name,), wanted[name])
    if [field.name for field in transaction.table_metadata.schema().fields] != schema.names:
        with transaction.update_schema() as update:
            for name in reversed(schema.names):
                update.move_first((name,))


def _promotes(old: Any, new: Any) -> bool:
    """Iceberg widens a number in place, unless its scale would change."""
    same_scale = getattr(old, "scale", None) == getattr(new, "scale", None)
    return bool(old.is_primitive and same_scale and holds_all(_shape(new), _shape(old)))


def _shape(kind: Any) -> Any:
    """A type without the ids of its inner fields."""
    return kind and require("pyiceberg.io.pyarrow", "iceberg").schema_to_pyarrow(
        kind, include_field_ids=False
    )


class IcebergCatalog:
    def __init__(self, dataset: Dataset, root: Path) -> None:
        entry = dataset.options.get("catalog")
        given = merged(entry if isinstance(entry, Mapping) else {"name": entry}, dataset.credentials)
        named = given.pop("name", None)
        if "con" in given:  # As for a `table`, whose credentials may then serve the catalog too.
            given.setdefault("uri", given.pop("con"))
        # To a REST catalog, `token` is its own login and not S3's.
        own = {"token": str(given.pop("token"))} if given.get("token") and "key" not in given else {}
        self.name = str(dataset.options.get("catalog_name") or named or "default")
        own |= {name: given.pop(name) for name in _NESTED if isinstance(given.get(name), Mapping)}
        self.properties: dict[str, Any] = as_text(s3_options("pyiceberg", given)) | own
        self._root = root
        self._address = Address.parse(self.properties.get("uri", ""))

    @property
    def file(self) -> Path | None:
        """Of a catalog in SQLite."""
        address = self._address
        return self._root / address.file(self._root) if address and address.scheme == "sqlite" else None

    @property
    def folder(self) -> Path | None:
        """The warehouse, if it is on this machine. Other kinds of catalog take that word for a name."""
        warehouse = self.properties.get("warehouse")
        if not self._in_database or not warehouse or is_remote(warehouse):
            return None
        return self._root / local_location(warehouse, self._root)

    @property
    def location(self) -> str:
        """A server's address may be a secret, so a digest stands for it."""
        if self.file:
            return f"iceberg:{local_location(str(self.file), self._root)}:{self.name}"
        server = self._address and self._address.rest.partition("?")[0].rstrip("/")
        # Except in a database, one server can keep a catalog for each warehouse.
        within = [] if self._in_database else [self.properties.get(each) for each in ("warehouse", "glue.id")]
        return f"iceberg:{digest([server, within])[:8]}:{self.name}"

    @contextmanager
    def connected(self) -> Iterator[Any]:
        load = partial(require("pyiceberg.catalog", "iceberg").load_catalog, self.name, **self._resolved())
        with creating, unless_silent(self.location, {}):
            catalog = load() if self.file else _in_time(load)
        with catalog:
            catalog.properties |= self._s3_login(catalog.properties)
            yield catalog

    @property
    def _in_database(self) -> bool:
        return str(self.properties.get("uri")).startswith(("sqlite", "postgres"))

    def _resolved(self) -> dict[str, Any]:
        properties = dict(self.properties)
        if self.file:
            properties["uri"] = str(
                require("sqlalchemy", "iceberg").URL.create("sqlite", database=str(self.file))
            )
        elif self._in_database and self._address:  # Whichever driver it names, the extra has this one.
            require("psycopg", "db")
            properties["uri"] = f"postgresql+psycopg://{properties['uri'].partition('://')[2]}"
        if self.folder:  # With file:// before it, pyiceberg would cut the path at a # or ?.
            properties["warehouse"] = self.folder.as_posix()
        return properties

    def _s3_login(self, properties: Mapping[str, Any]) -> dict[str, str]:
        """What the catalog's properties, from wherever they came, leave open."""
        warehouse = str(properties.get("warehouse"))
        elsewhere = self.folder or (is_remote(warehouse) and not warehouse.startswith("s3"))
        own = {name: value for name, value in properties.items() if name.startswith(("s3.", "client."))}
        if elsewhere and not own and not any("ENDPOINT_URL" in name for name, _ in aws.environment()):
            return {}
        return s3_options("pyiceberg", aws.login(own)[0])


def _in_time(connect: Callable[[], Any]) -> Any:
    """pyiceberg would wait for ever on a server that does not answer."""
    outcome: Future[Any] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(connect())
        except Exception as failure:
            outcome.set_exception(failure)

    threading.Thread(target=attempt, daemon=True).start()  # A pool's thread would keep the process alive.
    if not wait([outcome], _TIMEOUT).done:
        raise TimeoutError(f"the catalog did not answer in {_TIMEOUT} seconds")
    return outcome.result()

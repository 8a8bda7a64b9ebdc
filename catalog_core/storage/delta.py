"""A Delta table."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catalog_core.formats.seam import Counts
from catalog_core.model.partitioning import Key
from catalog_core.storage import aws
from catalog_core.storage.base import DataFile, Seen, is_remote, local_location, without_password
from catalog_core.storage.credentials import merged, s3_options
from catalog_core.storage.table_load import TableChange, TableLoad
from catalog_core.storage.tables import Lake, as_text, empty_batch
from catalog_core.util.extras import require
from catalog_core.util.text import identifier, listed

_TIMEOUTS = {"max_retries": "3", "retry_timeout": "20s", "connect_timeout": "4s"}
_IN_ORDER = {"datafusion.execution.target_partitions": "1"}


class Delta(Lake):
    def location(self, key: Key = ()) -> str:
        location = self.dataset.location
        if location is None or self.dataset.partitioning or self.dataset.options.get("catalog_type"):
            raise self._misdeclared("is a Delta table, and needs the `filepath` of its one folder")
        return (
            without_password(location.rstrip("/"))
            if is_remote(location)
            else local_location(location, self.root)
        )

    def local_location(self) -> str | None:
        return None if is_remote(self.location()) else self.location()

    def counts(self) -> Counts | None:
        """From the log. It has nulls only for the first columns, and counts rows deleted in place."""
        table = self._open()
        schema, files = self._schema(table, None), pa.table(table.get_add_actions())
        if not files.num_rows:
            return Counts(schema, 0, dict.fromkeys(schema.names, 0))
        if files["num_records"].null_count or "deletionVectors" in (table.protocol().reader_features or ()):
            return None
        logged = files["null_count"].combine_chunks() if "null_count" in files.column_names else None
        known = {} if logged is None else dict(zip(logged.type.names, logged.flatten(), strict=True))
        flat = (field.name for field in schema if field.name in known and not pa.types.is_nested(field.type))
        nulls = {name: pc.sum(known[name]).as_py() for name in flat if not known[name].null_count}
        return Counts(schema, pc.sum(files["num_records"]).as_py(), nulls)

    def read(self, wanted: Sequence[str] | None) -> Iterator[pa.RecordBatch]:
        table = self._open()
        schema = self._schema(table, wanted)
        yield empty_batch(schema)
        for batch in pa.RecordBatchReader.from_stream(table.scan(schema.names, session_config=_IN_ORDER)):
            yield batch.select(schema.names).cast(schema)

    @property
    def _uri(self) -> str:
        uri = self.dataset.location if is_remote(self.location()) else self.root / self.location()
        if odd := sorted(set("[]|") & set(str(uri))):
            raise self._misdeclared(f"has {listed(odd)} in its path, where deltalake cannot keep a table")
        return str(uri)

    @property
    def _settings(self) -> Mapping[str, Any]:
        return merged(self.dataset.credentials, self.dataset.fs_args)

    @property
    def _options(self) -> dict[str, str]:
        if not self._uri.startswith(("s3://", "s3a://")):
            return as_text(self._settings)
        found, has_key = aws.login(self._settings)
        options = as_text(s3_options("deltalake", found) | s3_options("deltalake", self._settings))
        if not (has_key or aws.may_ask_metadata_service() or _names_a_role(options)):
            # deltalake would ask the metadata service all the same.
            raise self._failure("reach", "no credentials for S3 were found", denied=True)
        options.pop("aws_profile", None)  # It has given its key already.
        is_other_key = options.get("aws_access_key_id") not in (None, os.environ.get("AWS_ACCESS_KEY_ID"))
        if is_other_key and "AWS_SESSION_TOKEN" in os.environ:
            options.setdefault("aws_session_token", "")  # Or else it would go with the environment's token.
        if endpoint := options.get("aws_endpoint_url"):
            options["aws_endpoint_url_s3"] = endpoint  # Or else the variable of that name would win.
            if endpoint.startswith("http://"):
                options.setdefault("aws_allow_http", "true")
        return _TIMEOUTS | options

    def _open(self) -> Any:
        for option in self.dataset.load_args.keys() & {"filters", "partitions"}:  # Kedro's class takes these.
            hint = "select the rows in a transform"
            raise self._misdeclared(f"has `{option}` in its `load_args`, but a table is read whole", hint)
        version = self.dataset.load_args.get("version")
        return require("deltalake", "delta").DeltaTable(self._uri, version, self._options)

    def _existing(self) -> Any:
        deltalake = require("deltalake", "delta")
        try:
            if not is_remote(self._uri):  # deltalake takes a folder that it may not read for an absent one.
                os.scandir(os.path.join(self._uri, "_delta_log")).close()
            return self._open()
        except (FileNotFoundError, deltalake.exceptions.TableNotFoundError):
            return None

    def _find(self) -> DataFile | None:
        version = _version_of(self._existing())
        return DataFile(self.location(), version=version) if version else None

    def _schema(self, table: Any, wanted: Sequence[str] | None) -> pa.Schema:
        whole = pa.schema(table.schema().to_arrow())
        return pa.schema((name, whole.field(name).type) for name in self.chosen(whole.names, wanted))

    def _replace(self, load: TableLoad, seen: Seen | None) -> None:
        table, partition_by = self._existing(), self.dataset.save_args.get("partition_by")
        self._require_version(seen, lambda: _version_of(table))
        same = self._prepare(table, load, partition_by) and "partition_by" not in self.dataset.save_args
        with self._committing(seen) as settings:
            require("deltalake", "delta").write_deltalake(
                table if seen and table else self._uri,
                load.reader(),
                mode="error" if seen and table is None else "overwrite",
                schema_mode=None if same or table is None else "overwrite",
                partition_by=partition_by,
                storage_options=self._options,
                **settings,
            )

    def _apply(self, change: TableChange, seen: Seen) -> None:
        table, deltalake = self._existing(), require("deltalake", "delta")
        self._require_version(seen, lambda: _version_of(table))
        for load in change.loads:
            self._prepare(table, load, None)
        with self._committing(seen) as settings:
            if not change.replacing.rows:
                deltalake.write_deltalake(table, change.reader(), mode="append", **settings)
                return
            same_key = " and ".join(f"t.{name} = s.{name}" for name in map(identifier, change.key))
            values = {name: f"s.{name}" for name in map(identifier, change.added.schema.names)}
            merge = table.merge(change.reader(), same_key, "s", "t", **settings)
            merge.when_matched_update(values).when_not_matched_insert(values).execute()

    def _prepare(self, table: Any, load: TableLoad, partition_by: str | Sequence[str] | None) -> bool:
        """Fit a load to the table. Gives whether the columns stay as they are."""
        before = pa.schema([] if table is None else table.schema().to_arrow())
        self._require_whole(before.names)
        load.widen(dict(zip(before.names, before.types, strict=True)))
        partitions = partition_by or (table.metadata().partition_columns if table else [])
        _refuse_altered_partitions(load, [partitions] if isinstance(partitions, str) else partitions)
        load.require_values(
            [each.name for each in before if not each.nullable and each.name in load.schema.names]
        )
        same = bool(before.equals(load.schema))
        for at, field in enumerate(load.schema):  # A column that stays keeps its comment and its expression.
            if field.name in before.names and before.field(field.name).type == field.type:
                load.schema = load.schema.set(at, before.field(field.name))
        return same

    @contextmanager
    def _committing(self, seen: Seen | None) -> Iterator[dict[str, Any]]:
        """The settings of a write. With no retries, it can only follow the version that it read."""
        deltalake = require("deltalake", "delta")
        once = deltalake.CommitProperties(max_commit_retries=0) if seen else None
        try:
            yield {"session_config": _IN_ORDER, "commit_properties": once}
        except deltalake.exceptions.DeltaError:
            if seen:
                self.require_as_seen((), seen)
            raise


def _version_of(table: Any) -> str | None:
    """The id tells a table from an earlier one at the same place and version."""
    return None if table is None else f"{table.metadata().id}@{table.version()}"


def _names_a_role(options: Mapping[str, str]) -> bool:
    """One whose token the entry itself tells deltalake how to get."""
    return any(word in name.lower() for name in options for word in ("web_identity", "container_credentials"))


def _refuse_altered_partitions(load: TableLoad, partitions: Sequence[str]) -> None:
    """Delta keeps a partition's value as text: empty text is null, and deltalake leaves bytes escaped."""
    kinds = {each.name: each.type for each in load.schema if each.name in partitions}
    texts, binaries = ([name for name in kinds if kinds[name] == kind] for kind in (pa.string(), pa.binary()))
    fault = "the table is partitioned by it, so Delta would"
    load.refuse(texts, lambda column: pc.equal(column, ""), f"{fault} turn its empty text into null")
    load.refuse(binaries, pc.is_valid, f"{fault} give back other bytes", "cast it to text")

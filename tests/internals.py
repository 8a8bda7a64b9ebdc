"""The one place where tests reach below the public API, so that moving code changes no test."""

from pkgutil import resolve_name

from catalog_core.check.inherited_outputs import inherited_outputs
from catalog_core.check.structure import writes_on_source
from catalog_core.cli.main import COMMANDS, EXIT_CODES, SECTIONS, cli
from catalog_core.config import schema
from catalog_core.config.compile import from_entry
from catalog_core.config.credentials import SecretMasker
from catalog_core.config.editor_schema import json_schema
from catalog_core.config.environments import Layers
from catalog_core.config.files import ProjectFiles
from catalog_core.config.interpolation import Context
from catalog_core.config.loader import Loader, plain_params, typed_params
from catalog_core.config.lookup import find, provides
from catalog_core.config.schema import KEDRO
from catalog_core.config.validation import Validator
from catalog_core.config.yaml.nodes import Map
from catalog_core.datasets.kedro import _save_workbook
from catalog_core.diff.tables import compare_tables
from catalog_core.edit.yaml_text import adding, dropping, outline, spliced
from catalog_core.formats.registry import BUILT_IN, format_for, format_names, get_format
from catalog_core.formats.seam import Source
from catalog_core.inference.collect import collect_stats
from catalog_core.inference.options import ReadOptions
from catalog_core.lineage.columns import ColumnLineage
from catalog_core.lineage.dag import in_order
from catalog_core.lineage.graph import cycles
from catalog_core.lineage.sql_findings import sql_findings
from catalog_core.lineage.tags import inherited_tags
from catalog_core.model.dataset import Column, Dataset
from catalog_core.model.findings import Place, error, errors_in
from catalog_core.model.partitioning import Partitioning
from catalog_core.model.rule_help import rule_help
from catalog_core.model.rules import RULES
from catalog_core.model.secrets import scrub
from catalog_core.pipeline.scheduler import any_abandoned
from catalog_core.publish.locations import shown_location
from catalog_core.python.fingerprint import CodeFingerprints
from catalog_core.python.importer import load_function
from catalog_core.python.sources import Sources
from catalog_core.sql.analysis.analyze import begin_analysis
from catalog_core.sql.analysis.binder import bind
from catalog_core.sql.analysis.result import ALL_ROWS, VIA, QueryColumn, Shape
from catalog_core.sql.engine.query import SMALL_ROWS, Engine
from catalog_core.sql.parser import SqlError, sandbox
from catalog_core.sql.tables import match_name, parameters, tables
from catalog_core.state.cache import Cache
from catalog_core.state.directory import StateDirectory
from catalog_core.state.hashes import FileHashes
from catalog_core.storage.base import DataFile, open_storage
from catalog_core.storage.local import LocalFiles
from catalog_core.storage.overlap import LocationIndex
from catalog_core.storage.remote import RemoteFiles
from catalog_core.util import atomic

# What tests replace: sizes and waits that would make them slow, and calls that they watch or break.
_PATCHABLE = {
    "binder_most_defined": "catalog_core.sql.analysis.binder_worker._MOST_DEFINED",
    "block_bytes": "catalog_core.formats.streams.BLOCK_BYTES",
    "changed_ns": "catalog_core.util.disks.changed_ns",
    "collect_stats": "catalog_core.inference.collect.collect_stats",
    "csv_bytes_per_column": "catalog_core.formats.csv.reader.BYTES_PER_COLUMN",
    "csv_parser": "catalog_core.formats.csv.reader._parser",
    "csv_piece_bytes": "catalog_core.formats.csv.reader._PIECE_BYTES",
    "csv_read_small": "catalog_core.formats.csv.small.read_small",
    "csv_top_bytes": "catalog_core.formats.csv.dialect._TOP_BYTES",
    "csv_top_lines": "catalog_core.formats.csv.dialect._TOP_LINES",
    "dask_connect_seconds": "catalog_core.pipeline.executors.dask.CONNECT_SECONDS",
    "dask_vacant_seconds": "catalog_core.pipeline.executors.dask.VACANT_SECONDS",
    "delta_partitions": "catalog_core.storage.delta._refuse_altered_partitions",
    "diff_least_range": "catalog_core.diff.tables._LEAST_RANGE",
    "diff_range_cells": "catalog_core.diff.tables._RANGE_CELLS",
    "disks_os": "catalog_core.util.disks.os",
    "few_cells": "catalog_core.inference.arrow_cells._FEW",
    "fewest_to_keep": "catalog_core.config.edits._FEWEST",
    "file_digest": "catalog_core.state.hashes.file_digest",
    "iceberg_required": "catalog_core.storage.iceberg._required",
    "iceberg_timeout": "catalog_core.storage.iceberg._TIMEOUT",
    "is_on_own_disk": "catalog_core.util.disks.is_on_own_disk",
    "kernel32": "catalog_core.util.disks._kernel32",
    "known_secrets": "catalog_core.model.secrets._known",
    "least_kept": "catalog_core.config.edits._LEAST_KEPT",
    "most_nodes": "catalog_core.config.yaml.limits.MOST_NODES",
    "mounts": "catalog_core.util.disks._MOUNTS",
    "open_state_folder": "catalog_core.state.directory.open_folder",
    "postgres_batch_bytes": "catalog_core.storage.postgres._BATCH_BYTES",
    "postgres_to_csv": "catalog_core.storage.postgres_types.to_csv",
    "profile_many": "catalog_core.describe.statistics._MANY",
    "profile_sample": "catalog_core.describe.statistics._SAMPLE",
    "profile_waiting_bytes": "catalog_core.describe.statistics._WAITING_BYTES",
    "regex_seconds": "catalog_core.search.filters._SECONDS",
    "relative_path": "catalog_core.util.disks.relative_path",
    "remote_silence": "catalog_core.storage.remote._SILENCE",
    "render_index": "catalog_core.state.index.render_index",
    "replace_pauses": "catalog_core.util.atomic._PAUSES",
    "s3_put_over": "catalog_core.storage.remote.RemoteFiles._put_over",
    "small_stats": "catalog_core.inference.small_files.small_stats",
    "sql_most_columns": "catalog_core.sql.analysis.scope.MOST_COLUMNS",
    "sql_most_steps": "catalog_core.sql.analysis.scope.MOST_STEPS",
    "small_rows": "catalog_core.sql.engine.query.SMALL_ROWS",
    "stable_ns": "catalog_core.state.hashes._STABLE_NS",
    "sqlite_uri": "catalog_core.util.disks.sqlite_uri",
    "staged_commit": "catalog_core.datasets.write.StagedWrite.commit",
    "sqlite_stable_ns": "catalog_core.storage.sqlite._STABLE_NS",
    "steps_for_worker": "catalog_core.pipeline.build._STEPS_FOR_WORKER",
    "system": "catalog_core.util.disks._SYSTEM",
}


def patch(monkeypatch, name, value):
    monkeypatch.setattr(_PATCHABLE[name], value)


def original(name):
    return resolve_name(_PATCHABLE[name])

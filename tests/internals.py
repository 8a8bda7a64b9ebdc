"""The one place where tests reach below the public API, so that moving code changes no test."""

from pkgutil import resolve_name

from catalog_core.access.libraries import _save_workbook
from catalog_core.build.threads import any_abandoned
from catalog_core.check.outputs import inherited_outputs
from catalog_core.check.places import Places
from catalog_core.check.rules import RULES
from catalog_core.check.structure import writes_on_source
from catalog_core.cli.main import COMMANDS, cli
from catalog_core.config.conform import Reading
from catalog_core.config.definitions import KEDRO
from catalog_core.config.editors import json_schema
from catalog_core.config.layers import Layers
from catalog_core.config.loader import Loader, plain_params, typed_params
from catalog_core.config.lookup import find, from_entry, provides
from catalog_core.config.nodes import Map
from catalog_core.config.secrecy import Secrecy
from catalog_core.config.sources import Sources as ProjectFiles
from catalog_core.config.variables import Context
from catalog_core.edit.outline import outline
from catalog_core.edit.text import adding, dropping, spliced
from catalog_core.formats.registry import format_for, format_names, get_format
from catalog_core.formats.storage import open_storage
from catalog_core.formats.storage.local import LocalFiles
from catalog_core.formats.storage.remote import RemoteFiles
from catalog_core.lineage.columns import ColumnLineage
from catalog_core.lineage.datasets import cycles
from catalog_core.lineage.mistakes import sql_findings
from catalog_core.lineage.order import in_order
from catalog_core.lineage.tags import inherited_tags
from catalog_core.model.dataset import Column, Dataset
from catalog_core.model.finding import Place, error, errors_in
from catalog_core.model.secrets import scrub
from catalog_core.publish.locations import shown_location
from catalog_core.python.fingerprints import Fingerprints
from catalog_core.python.functions import load_function
from catalog_core.python.sources import Sources
from catalog_core.sql.analysis import ALL_ROWS, VIA, Shape
from catalog_core.sql.analysis import Column as QueryColumn
from catalog_core.sql.binder import bind
from catalog_core.sql.columns import begin_analysis
from catalog_core.sql.engine import SMALL_ROWS, Engine
from catalog_core.sql.engine_inputs import ParquetFiles
from catalog_core.sql.sandbox import sandbox
from catalog_core.sql.tables import SqlError, match_name, parameters, tables
from catalog_core.store import atomic
from catalog_core.store.cache import Cache
from catalog_core.store.digests import Digests
from catalog_core.store.store import Store

# What tests replace: sizes and waits that would make them slow, and calls that they watch or break.
_PATCHABLE = {
    "binder_most_defined": "catalog_core.sql.binding._MOST_DEFINED",
    "block_bytes": "catalog_core.formats.streams.BLOCK_BYTES",
    "collect_stats": "catalog_core.scan.examine.examine",
    "csv_bytes_per_column": "catalog_core.formats.delimited.reader._BYTES_PER_COLUMN",
    "csv_piece_bytes": "catalog_core.formats.delimited.blocks._PIECE_BYTES",
    "csv_top_bytes": "catalog_core.formats.delimited.top._TOP_BYTES",
    "csv_top_lines": "catalog_core.formats.delimited.top._TOP_LINES",
    "dask_connect_seconds": "catalog_core.build.cluster.CONNECT_SECONDS",
    "dask_vacant_seconds": "catalog_core.build.cluster.VACANT_SECONDS",
    "few_cells": "catalog_core.scan.shapes._FEW",
    "file_digest": "catalog_core.store.digests.file_digest",
    "iceberg_timeout": "catalog_core.formats.storage.iceberg_catalog._PATIENCE",
    "known_secrets": "catalog_core.model.secrets._known",
    "open_state_folder": "catalog_core.store.store.open_home",
    "postgres_batch_bytes": "catalog_core.formats.storage.postgres._BATCH_BYTES",
    "postgres_to_csv": "catalog_core.formats.storage.postgres_types.to_csv",
    "regex_seconds": "catalog_core.search.regexes._SECONDS",
    "remote_silence": "catalog_core.formats.storage.filesystems._SILENCE",
    "render_index": "catalog_core.store.index_file.render",
    "sql_most_columns": "catalog_core.sql.relation.MOST_COLUMNS",
    "sql_most_steps": "catalog_core.sql.scope.MOST_STEPS",
    "sqlite_stable_ns": "catalog_core.formats.storage.sqlite_file._SETTLED_NS",
}


def patch(monkeypatch, name, value):
    monkeypatch.setattr(_PATCHABLE[name], value)


def original(name):
    return resolve_name(_PATCHABLE[name])

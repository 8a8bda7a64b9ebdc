"""Each of dbt's tables and exposures as an entry: where its rows are, or the query that makes them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from catalog_core.edit.importers.dbt import files, incremental, snapshots
from catalog_core.edit.importers.dbt.manifest import Manifest, Node, Unsupported, label
from catalog_core.edit.importers.dbt.names import NodeNames
from catalog_core.edit.importers.dbt.relations import Relations, identifier, own_code
from catalog_core.model.findings import error
from catalog_core.sql.tables import tables
from catalog_core.util.text import listed

QUERIES = "conf/transforms/dbt"
_OUTPUTS = "data/from_dbt"
_TYPES = {"view": "view", "ephemeral": "view"} | dict.fromkeys(
    ["table", "incremental", "external"], "parquet"
)
_SETTINGS = {"pre-hook": "pre-hook", "post-hook": "post-hook", "sql_header": "SQL header", "grants": "grants"}


@dataclass
class Translation:
    """`start` is the folder where relative filepaths start."""

    manifest: Manifest
    names: NodeNames
    start: Path
    entries: dict[str, dict[str, Any]] = field(default_factory=dict)
    queries: dict[str, str] = field(default_factory=dict)
    """By file."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.relations = Relations(self.manifest, self.names)

    def add_datasets(self) -> None:
        if self.manifest.is_duckdb:
            require_compiled(self.manifest.of("model", "snapshot"))
        else:
            self.notes.append(f"the SQL is for {self.manifest.adapter}, so models and sources are `external`")
        for name, node in self.names.first.items():
            try:
                self.entries[name] = self._entry(name, node)
            except Unsupported as reason:
                self.entries[name] = self._external(node)
                self.notes.append(f"{label(node)} is `external`, so nothing is built from it: {reason}")
            if name != node["name"] and "version" not in node:
                self.notes.append(f"{label(node)} is named '{name}' here")
        for kind, names in self.manifest.unsupported():
            self.notes += [f"{kind} are left out: {listed(names, most=len(names))}"] if names else []

    def _entry(self, name: str, node: Node) -> dict[str, Any]:
        kind = node["resource_type"]
        if kind == "exposure" or not (self.manifest.is_duckdb or kind == "seed"):
            return self._external(node)
        if unused := [words for key, words in _SETTINGS.items() if node["config"].get(key)]:
            self.notes.append(f"{label(node)} is imported without its {' and '.join(unused)}")
        if kind == "seed":
            return self._seed(name, node)
        if kind == "source":
            return self._source(name, node)
        if node.get("language", "sql") != "sql":
            raise Unsupported(f"it is written in {node['language'].title()}")
        return self._snapshot(name, node) if kind == "snapshot" else self._model(name, node)

    def _external(self, node: Node) -> dict[str, Any]:
        inputs = list(dict.fromkeys(self.names[each] for each in self.manifest.parents(node)))
        return {"type": "external"} | ({"inputs": sorted(inputs)} if inputs else {})

    def _seed(self, name: str, node: Node) -> dict[str, Any]:
        entry = files.seed_entry(node, self.manifest, self.start)
        if node["config"].get("enabled") is False:
            self.notes.append(
                f"{label(node)} is disabled, but is used as the data of the source with its table"
            )
        types = {key: each for key, each in files.rounding_types(node).items() if key in entry["columns"]}
        if not (types and self.manifest.is_duckdb):
            return entry
        file = self.names.beside(name, "csv")
        self.entries[file] = entry
        casts = ", ".join(f"{identifier(key)}::{each} as {identifier(key)}" for key, each in types.items())
        return self._built(name, "view", f"select * replace ({casts}) from {identifier(file)}")

    def _source(self, name: str, node: Node) -> dict[str, Any]:
        entry = files.source_entry(node, self.manifest, self.start)
        if "{dbt_file}" not in entry["filepath"]:
            return entry
        # Over a collection, a query would run once for each file, and have a column for the file's key.
        collection = self.names.beside(name, "files")
        self.entries[collection] = entry
        rows = f"select * exclude (dbt_file) from {identifier(collection)}"
        return self._built(name, "view", f"{rows}\nwhere dbt_file not like '%/%'  -- `*` spans no folders.")

    def _model(self, name: str, node: Node) -> dict[str, Any]:
        how = node["config"].get("materialized", "view")
        if how not in _TYPES:
            raise Unsupported(f"it has the materialization '{how}'")
        if how != "incremental":
            return self._built(name, _TYPES[how], self._query(name, own_code(node)))
        keys = {}
        if incremental.is_upsert(node, self.manifest):
            keys = {"write": "merge", "primary_key": snapshots.column_names(node["config"]["unique_key"])}
        entry = self._built(
            name, "parquet", self._query(name, incremental.full_refresh_code(node, self.manifest))
        )
        what = (
            "starts without the rows that dbt has kept" if keys else "is built whole, as by `--full-refresh`"
        )
        self.notes.append(f"{label(node)} is incremental, and {what}")
        return entry | keys

    def _snapshot(self, name: str, node: Node) -> dict[str, Any]:
        keys, query = snapshots.history_keys(node), self._query(name, own_code(node))
        history = self.names.beside(name, "history")
        view = snapshots.view_of(node, history)
        self.entries[history] = self._built(history, "parquet", query) | keys
        self.notes.append(f"{label(node)} starts anew in '{history}', without the versions that dbt has kept")
        return self._built(name, "view", view)

    def _query(self, name: str, code: str) -> str:
        query = self.relations.rewritten(code)
        if any(each.name == name for each in tables(query)):
            raise Unsupported("it reads its own table")
        return query

    def _built(self, name: str, type: str, query: str) -> dict[str, Any]:
        file = f"{QUERIES}/{name}.sql"
        self.queries[file] = query + "\n"
        place = {} if type == "view" else {"filepath": f"{_OUTPUTS}/{name}.parquet"}
        return {"type": type, **place, "sql_file": file}


def require_compiled(nodes: list[Node]) -> None:
    """To go on without them would drop what an earlier import brought."""
    if names := [each["name"] for each in nodes if "compiled_code" not in each]:
        hint = "run `dbt compile --full-refresh` with no selection, and import again"
        raise error("import-failed", f"dbt has not compiled {listed(names)}", hint=hint)

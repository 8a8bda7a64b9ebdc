"""What dbt wrote about a project: manifest.json, and catalog.json and run_results.json if they are there."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from catalog_core.model.findings import CatalogError, error
from catalog_core.model.project import reachable
from catalog_core.util.text import listed

Node = dict[str, Any]
"""An entry of the manifest, without its null values."""

_OLDEST = 7  # dbt 1.3, the first with `compiled_code`.
_TABLES = ("model", "snapshot", "seed", "source")
_UNSUPPORTED = {
    "analysis": "analyses",
    "operation": "on-run hooks",
    "function": "functions",
    "metric": "metrics",
    "semantic_model": "semantic models",
    "saved_query": "saved queries",
}
_SECTIONS = ("nodes", "sources", "exposures", "unit_tests", "functions")
_SEMANTIC_LAYER = ("metrics", "semantic_models", "saved_queries")


class Unsupported(Exception):
    """Why something has no equivalent here."""


class Manifest:
    def __init__(self, target: Path) -> None:
        self.target = target.parent if target.is_file() else target
        self._file = target if target.is_file() else target / "manifest.json"
        if not self._file.is_file():
            hint = "run `dbt compile` in the dbt project, and name its target folder"
            raise error("import-failed", f"there is no manifest.json in '{target}'", hint=hint)
        self._whole = _read(self._file)
        self._metadata = self._whole.get("metadata") or {}
        version = re.search(r"/manifest/v(\d+)", str(self._metadata.get("dbt_schema_version")))
        if not version or int(version[1]) < _OLDEST:
            raise unreadable(target, "it is not a manifest of dbt 1.3 or later")
        self.adapter: str = self._metadata.get("adapter_type") or "another warehouse"
        self.project: str | None = self._metadata.get("project_name")
        found = (each for key in (*_SECTIONS, *_SEMANTIC_LAYER) for each in self._section(key).items())
        # dbt's own order changes from one parse to the next.
        self.nodes = {id: _without_nulls(node) for id, node in sorted(found)}
        self._disabled = [each for versions in self._section("disabled").values() for each in versions]
        self.nodes |= {each["unique_id"]: each for each in self._seeds_behind_sources()}

    @property
    def is_duckdb(self) -> bool:
        return self.adapter == "duckdb"

    @cached_property
    def folder(self) -> Path:
        """The dbt project's. The manifest's own paths are those of the machine that wrote it."""
        above = self.target.absolute().parents
        return next((each for each in above if (each / "dbt_project.yml").is_file()), above[0])

    def require_current(self) -> None:
        """A manifest may come without its project, so only the files that are there can be compared."""
        edited = []
        for node in self.of("model", "snapshot", "test"):
            name, code = node.get("original_file_path", "").replace("\\", "/"), node.get("raw_code", "")
            is_own = code and node.get("package_name") == self.project and name.endswith(".sql")
            if is_own and (file := self.folder / name).is_file():
                then, now = (" ".join(each.split()) for each in (code, file.read_text("utf-8", "replace")))
                # A snapshot's code is one block of its file.
                if then not in now if node["resource_type"] == "snapshot" else then != now:
                    edited.append(name)
        if edited:
            message = f"{listed(dict.fromkeys(edited))} changed after dbt wrote its manifest"
            raise error("import-failed", message, hint="run `dbt compile --full-refresh`, and import again")

    def of(self, *kinds: str) -> list[Node]:
        return [each for kind in kinds for each in self.nodes.values() if each["resource_type"] == kind]

    def tables(self) -> list[Node]:
        return self.of(*_TABLES)

    def parents(self, node: Node) -> list[Node]:
        ids = dict.fromkeys(node.get("depends_on", {}).get("nodes", ()))
        return [self.nodes[id] for id in ids if self.nodes.get(id, {}).get("resource_type") in _TABLES]

    def macros_under(self, node: Node) -> set[str]:
        """All that the macros which it calls go on to call."""
        macros = self._section("macros")

        def calls(name: str) -> list[str]:
            return list(macros.get(name, {}).get("depends_on", {}).get("macros", ()))

        return reachable(chain(*map(calls, node.get("depends_on", {}).get("macros", ()))), calls)

    def owner(self, node: Node) -> str | None:
        groups = (each for each in self._section("groups").values() if each["name"] == node.get("group"))
        group: Node = next(groups, {})
        owner = node.get("owner") or meta(node).get("owner") or group.get("owner")
        owner = owner.get("name") or owner.get("email") if isinstance(owner, dict) else owner
        return ", ".join(map(str, owner)) if isinstance(owner, list) else str(owner) if owner else None

    def warehouse_columns(self, node: Node) -> list[str] | None:
        """As `dbt docs generate` found them."""
        section = self._catalog.get("sources" if node["resource_type"] == "source" else "nodes") or {}
        return list(section.get(node["unique_id"], {}).get("columns", ())) or None

    @cached_property
    def is_full_refresh(self) -> bool:
        run = self._beside("run_results.json")
        is_same = run.get("metadata", {}).get("invocation_id", "") == self._metadata.get("invocation_id")
        return is_same and bool(run.get("args", {}).get("full_refresh"))

    def unsupported(self) -> Iterator[tuple[str, list[str]]]:
        """Whole kinds of things, each with their names."""
        for kind, plural in _UNSUPPORTED.items():
            yield plural, [each["name"] for each in self.of(kind)]
        disabled = (each for each in self._disabled if each["unique_id"] not in self.nodes)
        yield "disabled nodes", sorted({each["name"] for each in disabled})

    def _seeds_behind_sources(self) -> Iterator[Node]:
        """Some projects load their sources from seeds once, and keep those disabled afterwards."""
        made = {_table(each) for each in self.of("model", "snapshot", "seed")}
        sources = {_table(each): each for each in self.of("source") if "external_location" not in meta(each)}
        for seed in (_without_nulls(each) for each in self._disabled if each["resource_type"] == "seed"):
            if _table(seed) not in made and (source := sources.pop(_table(seed), None)):
                yield seed | {"relation_name": source["relation_name"]}

    @cached_property
    def _catalog(self) -> Node:
        return self._beside("catalog.json")

    def _beside(self, name: str) -> Node:
        return _read(self.target / name) if (self.target / name).is_file() else {}

    def _section(self, key: str) -> dict[str, Any]:
        return self._whole.get(key) or {}


def unreadable(target: Path, reason: str) -> CatalogError:
    message = f"cannot import the manifest at '{target}': {reason}"
    return error("import-failed", message, hint="write it again with `dbt compile`")


def meta(node: Node) -> dict[str, Any]:
    return {**node.get("source_meta", {}), **node.get("meta", {}), **(node["config"].get("meta") or {})}


def label(node: Node) -> str:
    """As in `the model 'orders'`."""
    name = ".".join(filter(None, [node.get("source_name"), node["name"]]))
    version = f" v{node['version']}" if "version" in node else ""
    return f"the {node['resource_type'].replace('_', ' ')} '{name}'{version}"


def _table(node: Node) -> tuple[str, ...]:
    parts = node.get("database"), node.get("schema"), node.get("identifier") or node.get("alias")
    return tuple(str(each).lower() for each in parts)


def _without_nulls(node: Node) -> Node:
    config = {key: each for key, each in (node.get("config") or {}).items() if each is not None}
    return {key: each for key, each in node.items() if each is not None} | {"config": config}


def _read(file: Path) -> Node:
    try:
        found = json.loads(file.read_bytes())
    except ValueError as fault:
        hint = "write it again with dbt"
        raise error("import-failed", f"'{file}' is not JSON: {fault}", hint=hint) from None
    return found if isinstance(found, dict) else {}

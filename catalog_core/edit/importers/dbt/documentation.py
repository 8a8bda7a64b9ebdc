"""What dbt says of each table, added to its entry: descriptions, owners, constraints and tests."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

from catalog_core.edit.importers.dbt import tests
from catalog_core.edit.importers.dbt.datasets import Translation, require_compiled
from catalog_core.edit.importers.dbt.manifest import Node, Unsupported, label, meta
from catalog_core.edit.importers.dbt.relations import own_code
from catalog_core.model.project import reachable
from catalog_core.sql.parser import fold
from catalog_core.util.text import listed, numbered

_FLAGS = {"not_null": "required", "unique": "unique"}
_RULES = {*_FLAGS.values(), "values", "references"}


class Documentation:
    """`columns_of` gives a dataset's columns, if they are known."""

    def __init__(self, work: Translation, columns_of: Callable[[str], list[str] | None]) -> None:
        self._work, self._columns_of = work, columns_of
        self._manifest, self._names, self._entries = work.manifest, work.names, work.entries

    def add(self) -> None:
        for node in [*self._manifest.tables(), *self._manifest.of("exposure")]:
            self._describe(node)
            self._describe_columns(node)
            self._add_constraints(node)
            with self._or_noted(f"the freshness of {label(node)}"):
                self._add_freshness(node)
        # A column has one severity, so its errors are the contract and its warnings then become checks.
        data_tests = sorted(self._manifest.of("test"), key=tests.severity)
        others = [each for each in data_tests if not self._added_as_contract(each)]
        if self._manifest.is_duckdb:
            require_compiled(others)
        for test in others:
            with self._or_noted(label(test)):
                self._add_check(test)
        for test in self._manifest.of("unit_test"):
            with self._or_noted(label(test)):
                self._add_unit_test(test)
        for name, entry in self._entries.items():
            for key in entry.keys() & {"primary_key", "track"}:
                entry[key] = [self._column(name, each) or each for each in entry[key]]

    @contextmanager
    def _or_noted(self, what: str) -> Iterator[None]:
        try:
            yield
        except Unsupported as reason:
            self._work.notes.append(f"{what} is left out: {reason}")

    def _describe(self, node: Node) -> None:
        entry = self._entries[self._names[node]]
        folders = PurePosixPath(node.get("path", "").replace("\\", "/")).parts[:-1]
        notes = {key: node[key] for key in ("type", "url", "maturity", "label") if node.get(key)} | meta(node)
        notes = {key: each for key, each in notes.items() if key not in ("owner", "external_location")}
        about = {
            "description": (node.get("description") or node.get("source_description", "")).strip(),
            "owner": self._manifest.owner(node),
            "layer": folders[0] if folders and node["resource_type"] == "model" else None,
            "tags": sorted(set(node.get("tags", ()))),
            "metadata": notes and {"dbt": notes},
        }
        entry |= {key: each for key, each in about.items() if each and key not in entry}

    def _describe_columns(self, node: Node) -> None:
        name, absent = self._names[node], []
        for written, column in node.get("columns", {}).items():
            about = {"description": (column.get("description") or "").strip(), "tags": column.get("tags")}
            if not (real := self._column(name, written)):
                absent.append(written)
            elif about := {key: each for key, each in about.items() if each}:
                self._keys(name, real).update(about)
        if absent:
            names = listed(absent, most=len(absent))
            self._work.notes.append(
                f"{label(node)} describes columns that it lacks, which are left out: {names}"
            )

    def _add_constraints(self, node: Node) -> None:
        if not (node["config"].get("contract") or {}).get("enforced"):
            return
        name = self._names[node]
        columns = node.get("columns", {}).items()
        on_columns = (each | {"columns": [key]} for key, column in columns for each in column["constraints"])
        others = {"data type"}
        for each in chain(node.get("constraints", ()), on_columns):
            names = [self._column(name, column) or column for column in each.get("columns", ())]
            if each["type"] == "primary_key" and "write" not in self._entries[name]:
                self._entries[name]["primary_key"] = names
            elif each["type"] in _FLAGS and len(names) == 1:
                self._keys(name, names[0])[_FLAGS[each["type"]]] = True
            else:
                others.add(each["type"])
        self._work.notes.append(
            f"the contract of {label(node)} is imported without its {', '.join(sorted(others))} rules"
        )

    def _add_freshness(self, node: Node) -> None:
        if node["resource_type"] != "source" or not (limits := tests.freshness(node)):
            return
        name = self._names[node]
        if self._entries[name]["type"] == "external":
            raise Unsupported("the source is `external`")
        if "column" in limits:
            limits["column"] = self._column(name, limits["column"]) or limits["column"]
        elif self._entries[name]["type"] == "view":
            raise Unsupported("it has several files, and no `loaded_at_field`")
        self._entries[name]["freshness"] = limits

    def _added_as_contract(self, test: Node) -> bool:
        with suppress(Unsupported):
            if (kind := tests.generic_name(test)) and (rule := self._rule(test, kind)):
                name = self._names[self._subject(test)]
                if column := self._column(name, str(tests.arguments(test).get("column_name"))):
                    return _added(self._keys(name, column), rule, tests.severity(test))
        return False

    def _rule(self, test: Node, kind: str) -> dict[str, Any] | None:
        if kind in _FLAGS:
            return {_FLAGS[kind]: True}
        if kind == "accepted_values":
            return {"values": values} if (values := tests.allowed_values(test)) else None
        given = tests.arguments(test)
        target = self._names[tests.named(given["to"], self._manifest.parents(test))]
        column = self._column(target, given["field"])
        return {"references": f"{target}.{column}"} if column else None

    def _add_check(self, test: Node) -> None:
        entry = self._entries[self._names[self._subject(test)]]
        if not self._manifest.is_duckdb:
            raise Unsupported(f"its SQL is for {self._manifest.adapter}")
        self._require_rows(self._manifest.parents(test))
        query = _tidied(self._work.relations.rewritten(own_code(test)))
        for suffix, check in tests.checks_of(test, query).items():
            _put(entry.setdefault("checks", {}), test["name"] + suffix, check)

    def _add_unit_test(self, test: Node) -> None:
        model = self._subject(test)
        self._require_rows([model])
        made = tests.unit_test(test, self._manifest, self._names)
        name = self._names[model]
        given = {each: self._with_real_names(each, rows) for each, rows in made["given"].items()}
        made = {"given": given, "expect": self._with_real_names(name, made["expect"])}
        _put(self._entries[name].setdefault("tests", {}), test["name"], made)

    def _require_rows(self, nodes: list[Node]) -> None:
        for name in (self._names[each] for each in nodes):
            if self._entries[name]["type"] == "external":
                raise Unsupported(f"'{name}' is `external`")

    def _subject(self, test: Node) -> Node:
        """Of the tables that a singular test reads, one that is built after the others."""
        if attached := self._manifest.nodes.get(test.get("attached_node", "")):
            return attached
        if not (parents := self._manifest.parents(test)):
            raise Unsupported("it reads no model, seed or source")
        if call := re.search(r"\b(ref|source)\([^)]*\)", str(tests.arguments(test).get("model"))):
            return tests.named(call[0], parents)
        return parents[0] if test["resource_type"] == "unit_test" else max(parents, key=self._ancestors)

    def _ancestors(self, node: Node) -> int:
        def parents(id: str) -> list[str]:
            return [each["unique_id"] for each in self._manifest.parents(self._manifest.nodes[id])]

        return len(reachable(parents(node["unique_id"]), parents))

    def _column(self, name: str, written: str) -> str | None:
        """As the table spells it. To dbt, case does not matter, and a column may be an expression."""
        if (columns := self._columns_of(name)) is None:
            return written.strip('"') if re.fullmatch(r'[\w.]+|"[^"]+"', written) else None
        return next((each for each in columns if fold(each) == fold(written.strip('"'))), None)

    def _with_real_names(self, name: str, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [{self._column(name, key) or key: each for key, each in row.items()} for row in rows]

    def _keys(self, name: str, column: str) -> dict[str, Any]:
        keys: dict[str, Any] = self._entries[name].setdefault("columns", {}).setdefault(column, {})
        return keys


def _added(keys: dict[str, Any], rule: dict[str, Any], severity: str) -> bool:
    """Not if the column has rules of another severity, or the same rule with another value."""
    has_rules = not _RULES.isdisjoint(keys) or "type" in keys
    if (has_rules and keys.get("severity", "error") != severity) or rule | keys != keys | rule:
        return False
    keys |= rule | ({} if severity == "error" else {"severity": severity})
    return True


def _put(named: dict[str, Any], name: str, value: Any) -> None:
    named[next(each for each in numbered(name) if each not in named)] = value


def _tidied(query: str) -> str:
    """Without the blank lines that Jinja leaves, unless one could be inside quotes."""
    is_safe = "$" not in query and not any(line.count(q) % 2 for line in query.split("\n") for q in "'\"")
    return re.sub(r"\s*\n", "\n", query) if is_safe else query

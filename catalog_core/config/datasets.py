"""From a YAML entry to a `Dataset`: its storage, columns and checks."""

from functools import partial
from typing import Any

from catalog_core.config import kedro
from catalog_core.config.environments import RawEntry
from catalog_core.config.kedro import FOREIGN
from catalog_core.config.kedro_storage import class_storage
from catalog_core.config.names import Names
from catalog_core.config.paths import (
    default_filepath,
    fault_in_placeholders,
    is_relative,
    located,
    with_placeholders,
)
from catalog_core.config.schema import CLASS, CODE, DOCUMENTATION, NOT_FILES, Schema, dataset_schema
from catalog_core.config.unit_tests import unit_tests
from catalog_core.config.validation import Validator, suggestion
from catalog_core.config.write_modes import implied_by_mode
from catalog_core.config.yaml.nodes import Map, Unresolved, is_null, place_of, real
from catalog_core.formats.registry import format_names
from catalog_core.model.dataset import Check, Column, Dataset, Freshness
from catalog_core.model.findings import CatalogError, Severity
from catalog_core.model.keys import fault_in_range
from catalog_core.model.partitioning import Grid, Partitioning
from catalog_core.model.project import Transform, as_tuple
from catalog_core.util.text import did_you_mean, listed

_AS_GIVEN = {
    "load_args",
    "save_args",
    "fs_args",
    "members",
    "retain",
    "versioned",
    "write",
    "cursor",
    "description",
    "owner",
    "layer",
}
_NOT_STORAGE = {*DOCUMENTATION, *CODE, "metadata"}
_NOT_OPTIONS = {*_AS_GIVEN, *_NOT_STORAGE, "type", "filepath", "keys", "track", "credentials"}
_CLASS_KEYS = tuple(CLASS["properties"])


_COLUMN_AS_GIVEN = {"type", "description", "required", "unique", "min", "max", "severity"}


def read_entry(validator: Validator, name: str, entry: RawEntry) -> dict[str, Any]:
    """The entry's sound keys. Where its `type` is not among them, it gives no dataset."""
    validator.start(name)
    schema = _schema_for(validator, entry.keys)
    if schema is None:
        rest = Map.of(entry.keys)
        del rest["type"]
        _report_misspelt_keys(validator, name, rest, "error")
        return validator.entry(rest, CLASS, name, entry.place)
    if schema is CLASS:
        _report_class(validator, name, entry.keys)
    keys = validator.entry(entry.keys, schema, name, entry.place)
    if own := kedro.own_type(keys.get("type", "")):
        keys["type"] = own
    return keys


def dataset_of(
    validator: Validator, names: Names, name: str, entry: RawEntry, keys: dict[str, Any], root: str | None
) -> Dataset:
    """`root` is where its filepath starts, if that is relative."""
    fields = {key: keys[key] for key in keys.keys() & _AS_GIVEN}
    fields |= _storage_fields(validator, name, entry.keys, keys, root)
    fields |= implied_by_mode(keys, is_collection="partitioning" in fields)
    reasons = [reason for key, reason in validator.unresolved if key not in _NOT_STORAGE]
    if isinstance(root, Unresolved) and is_relative(fields.get("filepath") or "/"):
        reasons += root.reasons
    return Dataset(
        name,
        keys["type"],
        **fields,
        **contract_fields(validator, names, entry.keys, keys),
        **credential_fields(validator, entry.keys, keys, as_mapping=fields.get("loader") != "kedro"),
        options={str(key).removeprefix(FOREIGN): keys[key] for key in keys if key not in _NOT_OPTIONS},
        tests=unit_tests(validator, names, name, entry.keys, keys),
        track=words(keys.get("track")),
        freshness=_freshness(validator, entry.keys, keys, fields),
        tags=words(keys.get("tags")),
        ignore=words(keys.get("ignore")),
        unresolved=tuple(dict.fromkeys(reasons)),
        place=entry.place,
        origins=_origins(entry.keys),
    )


def credential_fields(
    validator: Validator, node: Map, keys: dict[str, Any], *, as_mapping: bool
) -> dict[str, Any]:
    if keys.get("credentials") is None and not isinstance(node.get("credentials"), str):
        return {}
    given, found = node["credentials"], keys.get("credentials") if validator.masker.revealed else None
    if as_mapping and isinstance(found, str) and "://" in found:
        found = {"con": found}
    elif as_mapping and not isinstance(found, dict | None):
        validator.report(
            "invalid-value", "these credentials must be a mapping", node.value_place("credentials")
        )
    name = validator.masker.text(str(given)) if isinstance(given, str) and not is_null(given) else None
    return {"credentials_name": name, "credentials": found or {}}


def _origins(node: Map) -> dict[str, Any]:
    return {str(key).removeprefix(FOREIGN): place_of(node.marks[key][0]) for key in node if key in node.marks}


def _schema_for(validator: Validator, node: Map) -> Schema | None:
    given = node.get("type")
    if not isinstance(given, str):
        validator.report("invalid-value", "'type' must be text", node.key_place("type"))
        return None
    type = real(given)
    if own := kedro.own_type(type):
        return dataset_schema(own)
    if kedro.is_class(type):
        return CLASS
    validator.note_plugin(type)
    try:
        if type in format_names():
            return dataset_schema(type)
    except CatalogError as failure:
        validator.report("bad-plugin", failure.findings[0].message, node.value_place("type"))
        return None
    known = [*format_names(), *NOT_FILES]
    hint = suggestion(type, known) or f"the types are {listed(known, 'and', 30)}, and Kedro's classes"
    validator.report("unknown-type", f"unknown type '{given}'", node.value_place("type"), hint)
    return None


def _report_class(validator: Validator, name: str, node: Map) -> None:
    """Only the class knows its keys, so a near miss is certain only for the classes that we know."""
    is_known = kedro.class_name(real(node["type"])) in kedro.CLASSES
    if not is_known and (hint := kedro.misspelt(real(node["type"]))):
        validator.report(
            "unknown-type", f"unknown type '{node['type']}'", node.value_place("type"), hint, "warning"
        )
    _report_misspelt_keys(validator, name, node, "error" if is_known else "warning")


def _report_misspelt_keys(validator: Validator, name: str, node: Map, severity: Severity) -> None:
    for key in node:
        if key not in _CLASS_KEYS and key[:1] != FOREIGN and (meant := kedro.intended_key(key, _CLASS_KEYS)):
            message, hint = f"unknown key '{key}' in '{name}'", f"did you mean '{meant}'?"
            validator.report("unknown-key", message, node.key_place(key), hint, severity)


def _storage_fields(
    validator: Validator, name: str, node: Map, keys: dict[str, Any], root: str | None
) -> dict[str, Any]:
    type = keys["type"]
    fields = {"format": type, "filepath": keys.get("filepath")}
    if kedro.is_class(type):
        fields = class_storage(type, keys)
    if fields["format"] in ("memory", "view", "external", "table", "iceberg"):
        return fields
    if fields["filepath"] is None:
        if fields["format"] is None or not is_null(node.get("filepath")):
            return fields
        fields["filepath"] = default_filepath(name, fields["format"])
    path = fields["filepath"]
    # What `*` and braces mean in the path of a class that we do not know is up to that class.
    if fields.get("loader") != "kedro" and "partitioning" not in fields:
        path, found = with_placeholders(path, name)
        if fault := fault_in_placeholders(fields["filepath"], path, found):
            validator.unresolved.append(("filepath", fault[0]))
            severity: Severity = "warning" if kedro.is_class(type) else "error"
            validator.report("invalid-value", fault[0], node.value_place("filepath"), fault[1], severity)
        elif found:
            fields["partitioning"] = Partitioning(tuple(dict.fromkeys(found)))
    return fields | _collection_fields(validator, node, keys, fields) | {"location": located(path, root)}


def _collection_fields(
    validator: Validator, node: Map, keys: dict[str, Any], fields: dict[str, Any]
) -> dict[str, Any]:
    if "partitioning" not in fields and fields.get("loader") != "kedro" and not validator.unresolved:
        for key in sorted(keys.keys() & {"keys", "members", "retain"}):
            hint = "put a placeholder in the filepath, such as {month}"
            validator.report(
                "invalid-value", f"only a collection can have '{key}'", node.key_place(key), hint
            )
    given = keys.get("keys")
    if isinstance(given, dict) and "partitioning" in fields:
        return {"keys": _grid(validator, node["keys"], given, fields["partitioning"]) or None}
    return {"keys": tuple(dict.fromkeys(given)) if isinstance(given, list) else given}


def _grid(validator: Validator, node: Map, given: dict[str, Any], partitioning: Partitioning) -> Grid:
    if given.keys() == {"from", "to"} and len(partitioning.columns) == 1:
        node, given = Map.of(node), {partitioning.columns[0]: given}
        node.marks[partitioning.columns[0]] = node.marks["from"]
    grid: dict[str, Any] = {}
    for column, values in given.items():
        if column not in partitioning.columns:
            message, hint = (
                f"the filepath has no placeholder {{{column}}}",
                did_you_mean(column, partitioning.columns),
            )
            validator.report("invalid-value", message, node.key_place(column), hint)
        elif not isinstance(values, dict):
            grid[column] = list(words(values))
        elif values.keys() == {"from", "to"}:
            grid[column] = [] if (fault := fault_in_range(values)) else values
            if fault:
                validator.report("invalid-value", f"the range of '{column}' {fault}", node.key_place(column))
    return grid


def contract_fields(validator: Validator, names: Names, node: Map, keys: dict[str, Any]) -> dict[str, Any]:
    if keys.keys().isdisjoint(("columns", "checks", "primary_key")):
        return {}
    columns = (_column(validator, names, node["columns"], *each) for each in keys.get("columns", {}).items())
    checks = (_check(names, node["checks"], *each) for each in keys.get("checks", {}).items())
    return {
        "columns": tuple(columns),
        "checks": tuple(filter(None, checks)),
        "primary_key": words(keys.get("primary_key")),
    }


def _freshness(
    validator: Validator, node: Map, keys: dict[str, Any], fields: dict[str, Any]
) -> Freshness | None:
    if "freshness" not in keys:
        return None
    rule, place = Freshness(**keys["freshness"]), node.key_place("freshness")
    if node["freshness"].keys().isdisjoint(("warn_after", "error_after")):
        validator.report("missing-key", "`freshness` needs 'warn_after' or 'error_after'", place)
    elif fields["format"] in ("memory", "external"):
        validator.report("invalid-value", "`freshness` needs data that is stored", place, severity="warning")
    elif not rule.column and fields["format"] in ("view", "table", "delta", "iceberg"):
        validator.report("missing-key", "`freshness` needs a 'column' where there are no files", place)
    return rule


def words(given: str | list[str] | None) -> tuple[str, ...]:
    """A list, also where its brackets were left out."""
    if isinstance(given, str):
        given = [word.strip() for word in given.split(",") if word.strip()]
    return tuple(dict.fromkeys(given)) if given else ()


def _column(validator: Validator, names: Names, columns: Map, name: str, keys: Any) -> Column:
    place, node = columns.key_place(name), columns[name]
    if isinstance(keys, str):
        return Column(name, None if isinstance(node, Unresolved) else keys, place=place)
    fields = {key: keys[key] for key in keys.keys() & _COLUMN_AS_GIVEN}
    if "values" in keys:
        fields["values"] = tuple(keys["values"])
    if "references" in keys:
        fields["references"] = names.column(keys["references"], partial(node.value_place, "references"))
    if "from" in keys:
        sources = as_tuple(keys["from"])
        fields["derived_from"] = tuple(names.column(s, partial(node.value_place, "from", s)) for s in sources)
    low, high = keys.get("min"), keys.get("max")
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        validator.report("invalid-value", f"'min' of '{name}' is above its 'max'", node.value_place("min"))
    return Column(name, **fields, tags=words(keys.get("tags")), place=place)


def _check(names: Names, checks: Map, name: str, keys: Any) -> Check | None:
    node, key = (checks, name) if isinstance(keys, str) else (checks[name], "sql")
    keys = {"sql": keys} if isinstance(keys, str) else keys
    if "sql" not in keys or isinstance(node[key], Unresolved):
        return None
    query, _ = names.completed(
        Transform(name, sql=keys["sql"], sql_place=node.value_place(key)), real(node[key])
    )
    severity, place = keys.get("severity", "error"), checks.key_place(name)
    return Check(name, query.sql or "", query.inputs, severity, place, query.params)

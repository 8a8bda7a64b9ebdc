"""From an entry to a dataset."""

from typing import Any

from catalog_core.config import kedro, storage
from catalog_core.config.conform import Reading
from catalog_core.config.contracts import contract_fields, words
from catalog_core.config.definitions import CODE, DOCUMENTATION, Schema
from catalog_core.config.metadata import FOREIGN
from catalog_core.config.names import Names
from catalog_core.config.nodes import Map, Unresolved, is_null, place_of, real
from catalog_core.config.objections import suggestion
from catalog_core.config.overlay import Entry
from catalog_core.config.schema import CLASS, NOT_FILES, dataset_schema
from catalog_core.formats.registry import BUILT_IN, format_names
from catalog_core.model.dataset import Dataset
from catalog_core.model.finding import CatalogError, Severity
from catalog_core.model.wording import listed

_AS_GIVEN = {"load_args", "save_args", "fs_args", "members", "versioned", "description", "owner", "layer"}
_NOT_STORAGE = {*DOCUMENTATION, *CODE, "metadata"}
_NOT_OPTIONS = {*_AS_GIVEN, *_NOT_STORAGE, "type", "filepath", "keys", "credentials"}
_CLASS_KEYS = tuple(CLASS["properties"])


def read_entry(reading: Reading, name: str, entry: Entry) -> dict[str, Any]:
    """The entry's sound keys. Where its `type` is not among them, it gives no dataset."""
    reading.start(name)
    schema = _schema_for(reading, entry.keys)
    if schema is None:
        rest = Map.of(entry.keys)
        del rest["type"]
        _report_slips(reading, name, rest, "error")
        return reading.entry(rest, CLASS, name, entry.place)
    if schema is CLASS:
        _report_class(reading, name, entry.keys)
    return reading.entry(entry.keys, schema, name, entry.place)


def dataset_of(
    reading: Reading, names: Names, name: str, entry: Entry, keys: dict[str, Any], root: str | None
) -> Dataset:
    """`root` is where its filepath starts, if that is relative."""
    fields = {key: keys[key] for key in keys.keys() & _AS_GIVEN}
    fields |= _storage_fields(reading, name, entry.keys, keys, root)
    gaps = [reason for key, reason in reading.gaps if key not in _NOT_STORAGE]
    if isinstance(root, Unresolved) and storage.is_relative(fields.get("filepath") or "/"):
        gaps += root.reasons
    return Dataset(
        name,
        keys["type"],
        **fields,
        **contract_fields(reading, names, entry.keys, keys),
        **credential_fields(reading, entry.keys, keys, as_mapping=fields.get("loader") != "kedro"),
        options={str(key).removeprefix(FOREIGN): keys[key] for key in keys if key not in _NOT_OPTIONS},
        tags=words(keys.get("tags")),
        ignore=words(keys.get("ignore")),
        unresolved=tuple(dict.fromkeys(gaps)),
        place=entry.place,
        origins=_origins(entry.keys),
    )


def credential_fields(
    reading: Reading, node: Map, keys: dict[str, Any], *, as_mapping: bool
) -> dict[str, Any]:
    if keys.get("credentials") is None and not isinstance(node.get("credentials"), str):
        return {}
    given, found = node["credentials"], keys.get("credentials") if reading.secrecy.revealed else None
    if as_mapping and isinstance(found, str) and "://" in found:
        found = {"con": found}
    elif as_mapping and not isinstance(found, dict | None):
        reading.report(
            "invalid-value", "these credentials must be a mapping", node.value_place("credentials")
        )
    name = reading.secrecy.text(str(given)) if isinstance(given, str) and not is_null(given) else None
    return {"credentials_name": name, "credentials": found or {}}


def _origins(node: Map) -> dict[str, Any]:
    return {str(key).removeprefix(FOREIGN): place_of(node.marks[key][0]) for key in node if key in node.marks}


def _schema_for(reading: Reading, node: Map) -> Schema | None:
    given = node.get("type")
    if not isinstance(given, str):
        reading.report("invalid-value", "'type' must be text", node.key_place("type"))
        return None
    type = real(given)
    if type in BUILT_IN or type in NOT_FILES:
        return dataset_schema(type)
    if kedro.is_class(type) and type.lower() not in (*BUILT_IN, *NOT_FILES):
        return CLASS
    reading.note_plugin(type)
    try:
        if type in format_names():
            return dataset_schema(type)
    except CatalogError as refusal:
        reading.report("bad-plugin", refusal.findings[0].message, node.value_place("type"))
        return None
    known = [*format_names(), *NOT_FILES]
    hint = suggestion(type, known) or f"the types are {listed(known, 'and', 30)}, and Kedro's classes"
    reading.report("unknown-type", f"unknown type '{given}'", node.value_place("type"), hint)
    return None


def _report_class(reading: Reading, name: str, node: Map) -> None:
    """Only the class knows its keys, so a near miss is certain only for the classes that we know."""
    is_known = kedro.class_name(real(node["type"])) in kedro.CLASSES
    if not is_known and (hint := kedro.misspelt(real(node["type"]))):
        reading.report(
            "unknown-type", f"unknown type '{node['type']}'", node.value_place("type"), hint, "warning"
        )
    _report_slips(reading, name, node, "error" if is_known else "warning")


def _report_slips(reading: Reading, name: str, node: Map, severity: Severity) -> None:
    for key in node:
        if key not in _CLASS_KEYS and key[:1] != FOREIGN and (meant := kedro.slip_for(key, _CLASS_KEYS)):
            message, hint = f"unknown key '{key}' in '{name}'", f"did you mean '{meant}'?"
            reading.report("unknown-key", message, node.key_place(key), hint, severity)


def _storage_fields(
    reading: Reading, name: str, node: Map, keys: dict[str, Any], root: str | None
) -> dict[str, Any]:
    type = keys["type"]
    fields = {"format": type, "filepath": keys.get("filepath")}
    if kedro.is_class(type):
        fields = storage.class_storage(type, keys)
    if fields["format"] in ("memory", "external", "table", "iceberg"):
        return fields
    if fields["filepath"] is None:
        if fields["format"] is None or not is_null(node.get("filepath")):
            return fields
        fields["filepath"] = storage.default_filepath(name, fields["format"])
    path = fields["filepath"]
    # What `*` and braces mean in the path of a class that we do not know is up to that class.
    if fields.get("loader") != "kedro" and "placeholder" not in fields:
        path, found = storage.with_placeholders(path, name)
        if len(found) == 1 and path.count(f"{{{found[0]}}}") == 1:
            fields["placeholder"] = found[0]
        elif found:
            _report_placeholders(reading, node, is_ours=not kedro.is_class(type))
    return (
        fields | _collection_fields(reading, node, keys, fields) | {"location": storage.located(path, root)}
    )


def _report_placeholders(reading: Reading, node: Map, *, is_ours: bool) -> None:
    message, hint = "a filepath may have only one placeholder", "one can span folders, as in `2026/02`"
    reading.gaps.append(("filepath", message))
    reading.report(
        "invalid-value", message, node.value_place("filepath"), hint, "error" if is_ours else "warning"
    )


def _collection_fields(
    reading: Reading, node: Map, keys: dict[str, Any], fields: dict[str, Any]
) -> dict[str, Any]:
    if "placeholder" not in fields and fields.get("loader") != "kedro" and not reading.gaps:
        for key in sorted(keys.keys() & {"keys", "members"}):
            hint = "put a placeholder in the filepath, such as {month}"
            reading.report("invalid-value", f"only a collection can have '{key}'", node.key_place(key), hint)
    given = keys.get("keys")
    return {"keys": tuple(dict.fromkeys(given)) if isinstance(given, list) else given}

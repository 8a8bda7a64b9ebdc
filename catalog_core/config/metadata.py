"""Sorting our keys from others': out of `metadata`, and apart from those of a Kedro class."""

from collections.abc import Iterator
from typing import Any

from catalog_core.config import kedro
from catalog_core.config.conform import Reading
from catalog_core.config.definitions import CODE, DOCUMENTATION, LANGUAGES, Schema
from catalog_core.config.nodes import Map, Noted, is_null
from catalog_core.config.objections import kinds_of
from catalog_core.config.schema import CLASS
from catalog_core.model.profile import TYPES

_COLLECTION = ("keys", "members")
_OURS = {key: CLASS["properties"][key] for key in (*DOCUMENTATION, *CODE, *_COLLECTION)}
FOREIGN = "\0"
"""Put before a key that has one of our names but is meant for a Kedro class."""


def sorted_keys(reading: Reading, keys: Map, under: Map | None = None) -> Map:
    """An entry with all our keys at its top. `under` is the entry that it overrides."""
    type = keys.get("type", under.get("type") if under else None)
    has_code = under is not None and any(key in under for key in LANGUAGES)
    is_class = isinstance(type, str) and kedro.is_class(type)
    foreign = _foreign(keys, str(type), has_code) if is_class else []
    notes = keys.get("metadata")
    if not foreign and not isinstance(notes, Map):
        return keys
    made = Map.of(keys)
    for key in foreign:
        made[FOREIGN + key] = made.pop(key)
        made.marks[FOREIGN + key] = made.marks.pop(key)
    if isinstance(notes, Map):
        del made["metadata"]
        for key in _ours_among(reading, notes, made, has_code):
            made.take(Noted(key) if is_class else key, notes)
        viz = notes.get("kedro-viz")
        if isinstance(viz, Map) and isinstance(viz.get("layer"), str) and "layer" not in notes:
            made.take("layer", viz)
    return made


def _ours_among(reading: Reading, notes: Map, made: Map, has_code: bool) -> Iterator[str]:
    """`metadata` is free, so what does not have the shape of our key is somebody else's."""
    for key, value in notes.items():
        if key not in _OURS:
            if meant := kedro.slip_for(key, tuple(_OURS)):
                message, hint = f"'{key}' under 'metadata' is not one of our keys", f"did you mean '{meant}'?"
                reading.report("unknown-key", message, notes.key_place(key), hint, "warning")
        elif key in made:
            message = f"'{key}' under 'metadata' is ignored, because the entry has it too"
            if made[key] != value:
                reading.report("duplicate-key", message, notes.key_place(key), severity="warning")
        elif _has_shape(value, _OURS[key]) and (
            key not in CODE or has_code or any(each in notes or each in made for each in LANGUAGES)
        ):
            yield key


def _foreign(keys: Map, type: str, has_code: bool) -> list[str]:
    """`sql` is the source to `pandas.SQLQueryDataset`, and `params` are a request's to `api.APIDataset`."""
    kind = kedro.CLASSES.get(name := kedro.class_name(type))
    holds_files = kind.format != "table" if kind else name in kedro.BY_FILE_FORMAT
    if not keys.keys().isdisjoint(LANGUAGES):
        has_code = holds_files or "sql" not in keys
    found = [] if has_code else [key for key in keys if key in CODE]
    if not kind:
        found += [key for key in keys if key not in found and _is_unlike_ours(key, keys, name)]
    return found


def _is_unlike_ours(key: str, keys: Map, class_name: str) -> bool:
    value = keys[key]
    if key in _COLLECTION:
        return not class_name.endswith(kedro.PARTITIONED)
    if key == "columns" and isinstance(value, Map):
        return not all(isinstance(each, Map) or is_null(each) or each in TYPES for each in value.values())
    checked = key in CLASS["properties"] and key not in ("credentials", "versioned")
    return checked and not _has_shape(value, CLASS["properties"][key])


def _has_shape(value: Any, schema: Schema) -> bool:
    if isinstance(value, list):
        return "array" in kinds_of(schema) and all(isinstance(each, str) for each in value)
    return ("object" if isinstance(value, dict) else "string") in kinds_of(schema) or is_null(value)

"""Kedro's class names and `metadata`. No class is imported to find out what it means."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from catalog_core.config.schema import (
    CHECK,
    CLASS,
    CODE,
    DOCUMENTATION,
    LANGUAGES,
    NOT_FILES,
    WRITING,
    Schema,
)
from catalog_core.config.validation import Validator, kinds_of
from catalog_core.config.yaml.nodes import Map, Noted, is_null
from catalog_core.formats.registry import BUILT_IN
from catalog_core.model.types import TYPES
from catalog_core.util.text import did_you_mean

_PREFIX = re.compile(r"^(kedro_datasets|kedro\.io|kedro\.extras\.datasets)\.")
BY_FILE_FORMAT = {"pandas.GenericDataset": "pandas", "polars.EagerPolarsDataset": "polars"}
"""Classes that load through a library whatever `file_format` names."""
PARTITIONED = ("PartitionedDataset", "IncrementalDataset")
ALWAYS_VERSIONED = ("tracking.MetricsDataset", "tracking.JSONDataset")
CONSTRUCTOR_KEYS = frozenset(
    {"version", "filename", "table", "column", "schema", "data", "format", "key"}
    | {"bq_credentials", "fs_credentials"}
)
"""Keys that Kedro's classes do take, though they look like misspellings of ours."""

_COLLECTION = ("keys", "members", "retain")
_OURS = {key: CLASS["properties"][key] for key in (*DOCUMENTATION, *CODE, *WRITING, *_COLLECTION)}
_QUERY = re.compile(r"[\s(]*(--|/\*|\$\{|(select|from|with|pivot|unpivot)\b)", re.IGNORECASE)
FOREIGN = "\0"
"""Put before a key that has one of our names but is meant for a Kedro class."""


class KedroClass(NamedTuple):
    format: str | None
    loader: str | None = None


UNKNOWN = KedroClass(None, "kedro")
CLASSES = {
    "pandas.CSVDataset": KedroClass("csv", "pandas"),
    "pandas.ParquetDataset": KedroClass("parquet", "pandas"),
    "pandas.ExcelDataset": KedroClass("excel", "pandas"),
    "pandas.JSONDataset": KedroClass("json", "pandas"),
    "pandas.SQLTableDataset": KedroClass("table"),
    "pandas.DeltaTableDataset": KedroClass("delta"),
    "polars.CSVDataset": KedroClass("csv", "polars"),
    "json.JSONDataset": KedroClass("json"),
    "yaml.YAMLDataset": KedroClass("yaml"),
    "pickle.PickleDataset": KedroClass("pickle"),
    "text.TextDataset": KedroClass("text"),
    "matplotlib.MatplotlibDataset": KedroClass("file"),
    "matplotlib.MatplotlibWriter": KedroClass("file"),
    "MemoryDataset": KedroClass("memory"),
}


@cache
def class_name(typed: str) -> str:
    """Today's short spelling: `kedro_datasets.pandas.csv_dataset.CSVDataSet` is `pandas.CSVDataset`."""
    short = _PREFIX.sub("", typed).replace("DataSet", "Dataset")
    return re.sub(r"(^|(?<=\.))\w+_(dataset|writer)\.|^partitions\.(\w+\.)?", "", short)


@cache
def own_type(typed: str) -> str | None:
    """The built-in type that this spells, in any letter case."""
    return typed.lower() if typed.lower() in (*BUILT_IN, *NOT_FILES) else None


@cache
def is_class(typed: str) -> bool:
    """What has a capital, a module or a variable. A lower-case word, or `csv.gz`, is meant as one of ours."""
    if own_type(typed):
        return False
    is_dotted = re.fullmatch(r"\w+(\.\w+)+", typed) and typed.partition(".")[0] not in BUILT_IN
    return typed != typed.lower() or "{" in typed or bool(is_dotted)


@cache
def misspelt(typed: str) -> str | None:
    """A hint, if an unknown class is one typo away from a known one."""
    from difflib import SequenceMatcher

    name = class_name(typed).lower()[:100]
    near = [
        known
        for known in CLASSES
        if len(known) - 2 <= len(name) <= len(known) + 1
        and SequenceMatcher(None, known.lower(), name).ratio() > 0.92
    ]
    return did_you_mean(name, near[:1])


@cache
def intended_key(key: str, known: tuple[str, ...]) -> str | None:
    """The known key that this is a near miss of. Stricter than a suggestion, since it may well be right."""
    from difflib import get_close_matches

    near = get_close_matches(key[:100].lower(), known, n=1, cutoff=0.83)
    return near[0] if near and key not in CONSTRUCTOR_KEYS else None


def sorted_keys(validator: Validator, keys: Map, under: Map | None = None) -> Map:
    """An entry with all our keys at its top. `under` is the entry that it overrides."""
    type = keys.get("type", under.get("type") if under else None)
    has_code = under is not None and any(key in under for key in LANGUAGES)
    is_kedros = isinstance(type, str) and is_class(type)
    foreign = _foreign(keys, str(type), has_code) if is_kedros else []
    notes = keys.get("metadata")
    if not foreign and notes is None:
        return keys
    made = Map.of(keys)
    for key in foreign:
        made[FOREIGN + key] = made.pop(key)
        made.marks[FOREIGN + key] = made.marks.pop(key)
    made.pop("metadata", None)
    if isinstance(notes, Map):
        if is_kedros:
            notes = _without_foreign_checks(validator, notes)
        for key in _ours_among(validator, notes, made, has_code):
            made.take(Noted(key) if is_kedros else key, notes)
        viz = notes.get("kedro-viz")
        if isinstance(viz, Map) and isinstance(viz.get("layer"), str) and "layer" not in notes:
            made.take("layer", viz)
    return made


def _without_foreign_checks(validator: Validator, notes: Map) -> Map:
    """Each of ours is a query. A null one removes an inherited check."""
    if not isinstance(checks := notes.get("checks"), Map):
        return notes
    made, ours = Map.of(notes), Map.of()
    for name, check in checks.items():
        if isinstance(check, Map):
            is_ours = "sql" in check or all(key in CHECK["properties"] for key in check)
        else:
            is_ours = is_null(check) or (isinstance(check, str) and bool(_QUERY.match(check)))
        if is_ours:
            ours.take(name, checks)
        else:
            message = f"the check '{name}' under 'metadata' is no query, so it is left to other tools"
            validator.report("invalid-value", message, checks.key_place(name), severity="warning")
    made["checks"] = ours
    return made


def _ours_among(validator: Validator, notes: Map, made: Map, has_code: bool) -> Iterator[str]:
    """`metadata` is free, so what does not have the shape of our key is somebody else's."""
    for key, value in notes.items():
        if key not in _OURS:
            if meant := intended_key(key, tuple(_OURS)):
                message, hint = f"'{key}' under 'metadata' is not one of our keys", f"did you mean '{meant}'?"
                validator.report("unknown-key", message, notes.key_place(key), hint, "warning")
        elif key in made:
            message = f"'{key}' under 'metadata' is ignored, because the entry has it too"
            if made[key] != value:
                validator.report("duplicate-key", message, notes.key_place(key), severity="warning")
        elif _has_shape(value, _OURS[key]) and (
            key not in CODE or has_code or any(each in notes or each in made for each in LANGUAGES)
        ):
            yield key


def _foreign(keys: Map, type: str, has_code: bool) -> list[str]:
    """`sql` is the source to `pandas.SQLQueryDataset`, and `params` are a request's to `api.APIDataset`."""
    kind = CLASSES.get(name := class_name(type))
    holds_files = kind.format != "table" if kind else name in BY_FILE_FORMAT
    if not keys.keys().isdisjoint(LANGUAGES):
        has_code = holds_files or "sql" not in keys
    found = [] if has_code else [key for key in keys if key in CODE]
    if not kind:
        found += [key for key in keys if key not in found and _is_unlike_ours(key, keys, name)]
    return found


def _is_unlike_ours(key: str, keys: Map, class_name: str) -> bool:
    value = keys[key]
    if key in _COLLECTION:
        return not class_name.endswith(PARTITIONED)
    if key == "columns" and isinstance(value, Map):
        return not all(isinstance(each, Map) or is_null(each) or each in TYPES for each in value.values())
    checked = key in CLASS["properties"] and key not in ("credentials", "versioned", "metadata")
    return checked and not _has_shape(value, CLASS["properties"][key])


def _has_shape(value: Any, schema: Schema) -> bool:
    if isinstance(value, list):
        return "array" in kinds_of(schema) and all(isinstance(each, str) for each in value)
    return ("object" if isinstance(value, dict) else "string") in kinds_of(schema) or is_null(value)

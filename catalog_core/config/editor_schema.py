"""The JSON Schema of the whole file, as editors use it. catalog_core/schema.json is a copy."""

from typing import Any

from catalog_core.config import kedro
from catalog_core.config.schema import CLASS, NOT_FILES, SETTINGS, TRANSFORM, Schema, dataset_schema, named
from catalog_core.config.validation import kinds_of
from catalog_core.formats.registry import format_names

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_OPTIONS = ("load_args", "save_args")
_SHARED = {
    key: each
    for key, each in dataset_schema("file")["properties"].items()
    if key not in (*_OPTIONS, "members")
}


def json_schema() -> Schema:
    """With the installed formats. An override has no `type`, so none is required."""
    ours = [*format_names(), *NOT_FILES]
    types = [{"enum": [*ours, *kedro.CLASSES]}, {"type": "string", "pattern": "[A-Z.{]"}]
    # A class may give one of our keys a meaning of its own, so only our own types are validated against them.
    offered = {key: {"description": each["description"]} for key, each in CLASS["properties"].items()}
    dataset = {
        "type": "object",
        "properties": offered | {"type": _link("type")},
        "allOf": [*map(_when, ours)],
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "catalog-core catalog file",
        "type": ["object", "null"],
        "properties": {
            "transforms": _for_editors(named("The steps between datasets, by name.", TRANSFORM)),
            "_catalog": _for_editors(SETTINGS),
        },
        "patternProperties": {"^_": {"description": "A template or variable."}},
        "additionalProperties": {"if": _VARIABLE, "else": dataset},
        "$defs": {
            **{key: _for_editors(each) for key, each in _SHARED.items()},
            "type": {"description": _SHARED["type"]["description"], "anyOf": types},
            **{f"type-{name}": _entry(name) for name in ours},
        },
    }


def _link(path: str) -> Schema:
    return {"$ref": f"#/$defs/{path}"}


def _when(name: str) -> Schema:
    return {
        "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
        "then": _link(f"type-{name}"),
    }


def _entry(name: str) -> Schema:
    """With links in place of what stands elsewhere too."""
    schema = dataset_schema(name)
    made: Schema = _for_editors(schema)
    keys = made["properties"]
    keys |= {key: _link(key) for key, each in schema["properties"].items() if each == _SHARED.get(key)}
    if "members" in keys:
        partition = keys["members"]["additionalProperties"]
        partition["properties"] = {key: _link(f"type-{name}/properties/{key}") for key in _OPTIONS}
    return made


def _for_editors(schema: Any) -> Any:
    """Editors see `010` and `no` already typed and variables not filled in, and must accept both."""
    if not isinstance(schema, dict):
        return schema
    made = {key: each for key, each in schema.items() if key != "format"}
    for key in made.keys() & {"items", "additionalProperties", "then"}:
        made[key] = _for_editors(made[key])
    if "properties" in made:
        made["properties"] = {key: _for_editors(each) for key, each in made["properties"].items()}
    kinds = kinds_of(made)
    if "enum" in made:
        made["anyOf"] = [{"enum": made.pop("enum")}, _VARIABLE]
    elif "string" in kinds:
        scalars = [] if "object" in kinds or "pattern" in made else ["number", "boolean"]
        made["type"] = list(dict.fromkeys([*kinds, *scalars, "null"]))
        if "pattern" in made:
            made["pattern"] += f"|{_VARIABLE['pattern']}"
    elif kinds:
        made |= {"type": list(dict.fromkeys([*kinds, "string", "null"])), "pattern": _VARIABLE["pattern"]}
    return made

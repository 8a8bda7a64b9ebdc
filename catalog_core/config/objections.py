"""What the schema has against one value, in words."""

from typing import Any, NamedTuple

from catalog_core.config.definitions import Schema
from catalog_core.config.nodes import Map
from catalog_core.model.wording import did_you_mean, listed

_KINDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping of keys to values",
    "null": "null",
}
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "maxLength": "must have at most {} characters",
}


class Objection(NamedTuple):
    """It never holds the value, which may be a secret."""

    complaint: str
    hint: str | None = None


def kinds_of(schema: Schema) -> list[str]:
    kinds = schema.get("type", [])
    return [kinds] if isinstance(kinds, str) else kinds


def wrong_kind(value: Any, schema: Schema) -> Objection:
    hint = None
    if isinstance(value, Map) and "string" in kinds_of(schema):
        hint = "put quotes around text that starts with `{` or holds `: `"
    elif isinstance(value, list) and "object" in kinds_of(schema):
        hint = "write each item as `name:` or `name: value`, with no dash or square brackets"
    elif value is None:
        hint = "put quotes around a character such as `#`"
    return Objection(f"must be {' or '.join(_KINDS[kind] for kind in kinds_of(schema))}", hint)


def objection(value: Any, schema: Schema) -> Objection | None:
    # Importing it takes longer than checking a small catalog, most of whose values need only be text.
    from jsonschema import Draft202012Validator

    failure = next(Draft202012Validator(schema).iter_errors(value), None)
    if failure is None:
        return None
    keyword, wanted = str(failure.validator), failure.validator_value
    if keyword == "type":
        return wrong_kind(value, {"type": wanted})
    if keyword == "enum" and isinstance(wanted, list):
        words = ["null" if each is None else str(each) for each in wanted]
        return Objection(f"must be {listed(words, 'or', 20)}", suggestion(str(value), words))
    if keyword == "pattern" and "examples" in schema:
        return Objection(f"must be written like {listed(schema['examples'], 'or')}")
    if keyword == "minLength" and wanted == 1:
        return Objection("may not be empty", "put quotes around a character such as `|`")
    if keyword == "maxLength" and wanted == 1:
        return Objection("must be a single character")
    return Objection(_BOUNDS.get(keyword, f"does not meet `{keyword}: {{}}`").format(wanted))


_ELSEWHERE: dict[str, str] = {
    **dict.fromkeys(("str", "string", "varchar", "object"), "text"),
    **dict.fromkeys(("int", "int32", "int64", "bigint"), "integer"),
    **dict.fromkeys(("double", "number", "real"), "float"),
    "bool": "boolean",
    "timestamp": "datetime",
    "numeric": "decimal",
    "warn": "warning",
    "path": "filepath",
    "file": "filepath",
    "delimiter": "sep",
    "separator": "sep",
    "sheet": "sheet_name",
    "not_null": "required",
    "enum": "values",
    "query": "sql",
    "table": "table_name",
    "xlsx": "excel",
    "minimum": "min",
    "maximum": "max",
    "tsv": "csv",
    "desc": "description",
}


def suggestion(word: str, known: Any) -> str | None:
    """A suggestion that also knows what other tools call the same thing."""
    meant = _ELSEWHERE.get(word.lower())
    if meant and meant in known:
        return did_you_mean(meant, [meant])
    # Two letters that changed places leave too little of a short word for it to count as near.
    jumbled = [each for each in known if sorted(each) == sorted(word[:100].lower())]
    return did_you_mean(word[:100], known) or (did_you_mean(jumbled[0], jumbled) if jumbled else None)

"""Validating an entry against its schema: each value gets its type, and each error its place."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from catalog_core.config.credentials import SecretMasker, looks_secret
from catalog_core.config.schema import KEDRO, NAME, PATH, ROW, Schema
from catalog_core.config.yaml.nodes import (
    Hidden,
    Map,
    Mark,
    Noted,
    Plain,
    Typing,
    Unresolved,
    as_kedro,
    as_key,
    as_param,
    as_wanted,
    is_null,
    place_of,
    real,
)
from catalog_core.model.findings import Finding, Place, Severity
from catalog_core.model.rules import Rule
from catalog_core.util.text import did_you_mean, listed

_DROPPED: Any = object()
_CONTROL = re.compile("[\x00-\x1f\x85\u2028\u2029]")
# The keywords that this walk sees to, since it must follow them anyway. jsonschema validates all others.
_STRUCTURE = {
    *("description", "format", "examples", "title", "default"),
    *("type", "properties", "additionalProperties", "required", "items"),
}
_FOR_SCALARS = {"pattern", "minimum", "if", "then"}
_NO_MARKS = (None, None)
_PYTHON_TYPES = {"string": (str,), "boolean": (bool,), "integer": (int,), "number": (int, float)}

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
    "dtype": "type",
    "not_null": "required",
    "enum": "values",
    "query": "sql",
    "table": "table_name",
    "xlsx": "excel",
    "minimum": "min",
    "maximum": "max",
    "tsv": "csv",
    "desc": "description",
    **dict.fromkeys(("function", "func", "script"), "python"),
    **dict.fromkeys(("depends_on", "depends", "upstream", "needs"), "inputs"),
    "materialized": "type",
    "unique_key": "primary_key",
    "accepted_values": "values",
    "relationships": "references",
}


class Validator:
    """One pass over an environment. `start` names the entry that findings are about."""

    def __init__(
        self, findings: list[Finding], masker: SecretMasker, note_plugin: Callable[[str], None]
    ) -> None:
        self.note_plugin = note_plugin
        self.findings = findings
        self.masker = masker
        self.dataset: str | None = None
        self.unresolved: list[tuple[str, str]] = []
        """For each value that is missing, the entry's key above it and the reason."""
        self._top = ""
        self._takes_any_text: dict[int, bool] = {}
        self._schema_errors: dict[tuple[int, str], SchemaError | None] = {}

    def start(self, dataset: str | None) -> None:
        self.dataset, self.unresolved = dataset, []

    def report(
        self,
        rule: Rule,
        message: str,
        place: Place | None,
        hint: str | None = None,
        severity: Severity = "error",
    ) -> None:
        self.findings.append(Finding(rule, message, severity, self.dataset, place=place, hint=hint))

    def entry(self, entry: Map, schema: Schema, name: str, place: Place | None) -> dict[str, Any]:
        """Its sound keys as plain values. One that is null or wrong is left out."""
        return self._mapping(entry, schema, name, place, top=True)

    def _note_unresolved(self, value: Unresolved, mark: Mark | None) -> None:
        for reason in value.reasons:
            self.unresolved.append((self._top, reason))
            self.report("unresolved-value", reason, place_of(mark), value.hint, "warning")

    def _mapping(
        self, node: Map, schema: Schema, label: str, place: Place | None, top: bool = False
    ) -> dict[str, Any]:
        made: dict[Any, Any] = {}
        known, others = schema.get("properties", {}), schema.get("additionalProperties", True)
        for key, value in node.items():
            if top:
                self._top = key
            mark = node.marks.get(key, _NO_MARKS)[1]
            if (inner := known.get(key, others)) is False:
                self._unknown(key, node, known, label)
            elif inner is True or (key == "credentials" and key in known):
                typed = as_kedro if schema.get("format") == KEDRO else as_param
                made |= self._free_pair(key, value, mark, typed)
            elif key not in known and is_null(value):
                made[str(key)] = self._mapping(Map.of(), inner, key, node.key_place(key))
            elif (value := self._value(value, inner, key, mark)) is not _DROPPED:
                made[str(key)] = value
        for key in schema.get("required", ()):
            if is_null(node.get(key)):
                severity = "error" if top else self._severity()
                self.report("missing-key", f"'{label}' has no '{key}'", place, severity=severity)
        return made

    def _unknown(self, key: str, node: Map, known: Schema, label: str) -> None:
        near = _misplaced(key, known) or suggestion(str(key), known)
        hint = near or f"it takes {listed(known, 'and', 30) if known else 'no keys'}"
        is_typo = near and str(key).lower() not in _ELSEWHERE
        severity = "error" if is_typo else self._severity()
        self.report("unknown-key", f"unknown key '{key}' in '{label}'", node.key_place(key), hint, severity)

    def _severity(self) -> Severity:
        """Notes that a Kedro project keeps for another tool must not stop its catalog from loading."""
        return "warning" if isinstance(self._top, Noted) else "error"

    def _value(self, value: Any, schema: Schema, label: str, mark: Mark | None, item: bool = False) -> Any:
        if type(value) is str and self._is_just_text(value, schema):
            return value
        kinds = kinds_of(schema)
        if isinstance(value, Unresolved):
            self._note_unresolved(value, mark)
            return self.masker.text(value) if "string" in kinds and "pattern" not in schema else _DROPPED
        if isinstance(value, Map) and "object" in kinds:
            if schema.get("format") == ROW:
                return value
            made: Any = self._mapping(value, schema, label, place_of(mark))
        elif isinstance(value, list | tuple) and "array" in kinds and "items" in schema:
            marks = getattr(value, "marks", [mark] * len(value))
            pairs = zip(value, marks, strict=True)
            items = (self._value(each, schema["items"], label, at, item=True) for each, at in pairs)
            made = [each for each in items if each is not _DROPPED]
        elif not isinstance(value, dict | list | tuple):
            return self._scalar(value, schema, label, mark, item)
        elif kinds and ("object" if isinstance(value, dict) else "array") not in kinds:
            return self._refuse(wrong_kind(value, schema), label, mark, item)
        else:
            made = self._free(value, mark, as_param)
        if not schema.keys() - _STRUCTURE - _FOR_SCALARS:
            return made
        against = schema_error(made, {key: schema[key] for key in schema.keys() - _STRUCTURE})
        return self._refuse(against, label, mark, item) if against else made

    def _is_just_text(self, value: str, schema: Schema) -> bool:
        """The commonest case by far: text that is wanted as text, with no secret in it."""
        if (takes_any := self._takes_any_text.get(id(schema))) is None:
            is_open = not schema.keys() - _STRUCTURE - {"minLength"} and schema.get("minLength", 1) == 1
            takes_any = self._takes_any_text[id(schema)] = is_open and "string" in kinds_of(schema)
        return takes_any and value != "" and "@" not in value and "?" not in value and value.isprintable()

    def _scalar(self, value: Any, schema: Schema, label: str, mark: Mark | None, item: bool) -> Any:
        kinds = kinds_of(schema)
        if is_null(value) and not (item and "string" in kinds):
            if "null" in kinds or None in schema.get("enum", ()):
                return None
            # `comment: #` looks like no value at all.
            if not item and (value != "" or "minLength" not in schema or "format" in schema):
                return _DROPPED
            return self._refuse(wrong_kind(None, schema), label, mark, item)
        typed = (
            as_wanted(real(value), type(value) is Plain, kinds, schema.get("enum"))
            if isinstance(value, str)
            else value
        )
        if against := self._against(typed, schema, kinds):
            return self._refuse(against, label, mark, item)
        if isinstance(value, Hidden) and schema.get("format") not in (PATH, NAME):
            shown = self.masker.text(value)
            return typed if self.masker.revealed else shown if isinstance(typed, str) else _DROPPED
        if isinstance(value, Hidden) and isinstance(typed, str):
            return self.masker.location(value)
        return self.masker.text(typed) if isinstance(typed, str) else typed

    def _against(self, value: Any, schema: Schema, kinds: list[str]) -> SchemaError | None:
        if schema.get("format") == PATH and isinstance(value, str) and _CONTROL.search(value):
            hint = "in double quotes a backslash starts an escape; write the path with forward slashes"
            return SchemaError("holds a control character", hint)
        if not schema.keys() - _STRUCTURE and any(type(value) in _PYTHON_TYPES.get(k, ()) for k in kinds):
            return None
        if (key := (id(schema), repr(value))) not in self._schema_errors:
            self._schema_errors[key] = schema_error(value, schema)
        return self._schema_errors[key]

    def _refuse(self, against: SchemaError, label: str, mark: Mark | None, item: bool) -> Any:
        subject = f"each item of '{label}'" if item else f"'{label}'"
        message = f"{subject} {against.complaint}"
        self.report("invalid-value", message, place_of(mark), against.hint, self._severity())
        return _DROPPED

    def _free(self, value: Any, mark: Mark | None, typed: Typing, in_list: bool = False) -> Any:
        """A value that no schema describes."""
        if isinstance(value, Map):
            made: dict[Any, Any] = {}
            for key, each in value.items():
                made |= self._free_pair(key, each, value.marks.get(key, (None, mark))[1], typed, in_list)
            return made
        if isinstance(value, list):
            return [self._free(each, mark, typed, in_list=True) for each in value]
        if isinstance(value, Unresolved):
            self._note_unresolved(value, mark)
        value = typed(value) if type(value) is Plain else value
        return self.masker.text(value) if isinstance(value, str) else value

    def _free_pair(
        self, key: Any, value: Any, mark: Mark | None, typed: Typing, in_list: bool = False
    ) -> dict[Any, Any]:
        # Kedro looks up no name in a list or among parameters: there it is for the code to use.
        is_text = isinstance(value, str) and (in_list or self._top == "params")
        if key == "credentials" and not is_null(value) and not is_text:
            found, missing = self.masker.credentials(value)
            for part in missing:
                self._note_unresolved(part, mark)
        elif looks_secret(key, value):
            found = self.masker.secret(value)
        else:
            found = self._free(value, mark, typed, in_list)
        return {as_key(key): found}


def _misplaced(key: str, known: Schema) -> str | None:
    homes = [each for each in ("load_args", "save_args") if key in known.get(each, {}).get("properties", ())]
    return f"indent it under {listed(homes, 'or')}" if homes else None


class SchemaError(NamedTuple):
    """It never holds the value, which may be a secret."""

    complaint: str
    hint: str | None = None


def kinds_of(schema: Schema) -> list[str]:
    kinds = schema.get("type", [])
    return [kinds] if isinstance(kinds, str) else kinds


def wrong_kind(value: Any, schema: Schema) -> SchemaError:
    hint = None
    if isinstance(value, Map) and "string" in kinds_of(schema):
        hint = "put quotes around text that starts with `{` or holds `: `"
    elif isinstance(value, list) and "object" in kinds_of(schema):
        hint = "write each item as `name:` or `name: value`, with no dash or square brackets"
    elif value is None:
        hint = "put quotes around a character such as `#`"
    return SchemaError(f"must be {' or '.join(_KINDS[kind] for kind in kinds_of(schema))}", hint)


def schema_error(value: Any, schema: Schema) -> SchemaError | None:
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
        return SchemaError(f"must be {listed(words, 'or', 20)}", suggestion(str(value), words))
    if keyword == "pattern" and "examples" in schema:
        return SchemaError(f"must be written like {listed(schema['examples'], 'or')}")
    if keyword == "minLength" and wanted == 1:
        return SchemaError("may not be empty", "put quotes around a character such as `|`")
    if keyword == "maxLength" and wanted == 1:
        return SchemaError("must be a single character")
    return SchemaError(_BOUNDS.get(keyword, f"does not meet `{keyword}: {{}}`").format(wanted))


def suggestion(word: str, known: Any) -> str | None:
    """A suggestion that also knows what other tools call the same thing."""
    meant = _ELSEWHERE.get(word.lower())
    if meant and meant in known:
        return did_you_mean(meant, [meant])
    # Two letters that changed places leave too little of a short word for it to count as near.
    jumbled = [each for each in known if sorted(each) == sorted(word[:100].lower())]
    return did_you_mean(word[:100], known) or (did_you_mean(jumbled[0], jumbled) if jumbled else None)

"""What an entry says of its columns and rows."""

from functools import partial
from typing import Any

from catalog_core.config.conform import Reading
from catalog_core.config.names import Names
from catalog_core.config.nodes import Map, Unresolved, real
from catalog_core.model.dataset import Check, Column
from catalog_core.model.transform import Transform

_AS_GIVEN = {"type", "description", "required", "unique", "min", "max"}


def contract_fields(reading: Reading, names: Names, node: Map, keys: dict[str, Any]) -> dict[str, Any]:
    if keys.keys().isdisjoint(("columns", "checks", "primary_key")):
        return {}
    columns = (_column(reading, names, node["columns"], *each) for each in keys.get("columns", {}).items())
    checks = (_check(names, node["checks"], *each) for each in keys.get("checks", {}).items())
    return {
        "columns": tuple(columns),
        "checks": tuple(filter(None, checks)),
        "primary_key": words(keys.get("primary_key")),
    }


def as_list(given: str | list[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def words(given: str | list[str] | None) -> tuple[str, ...]:
    """A list, also where its brackets were left out."""
    if isinstance(given, str):
        given = [word.strip() for word in given.split(",") if word.strip()]
    return tuple(dict.fromkeys(given)) if given else ()


def _column(reading: Reading, names: Names, columns: Map, name: str, keys: Any) -> Column:
    place, node = columns.key_place(name), columns[name]
    if isinstance(keys, str):
        return Column(name, None if isinstance(node, Unresolved) else keys, place=place)
    fields = {key: keys[key] for key in keys.keys() & _AS_GIVEN}
    if "values" in keys:
        fields["values"] = tuple(keys["values"])
    if "references" in keys:
        fields["references"] = names.column(keys["references"], partial(node.value_place, "references"))
    if "from" in keys:
        sources = as_list(keys["from"])
        fields["derived_from"] = tuple(names.column(s, partial(node.value_place, "from", s)) for s in sources)
    low, high = keys.get("min"), keys.get("max")
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        reading.report("invalid-value", f"'min' of '{name}' is above its 'max'", node.value_place("min"))
    return Column(name, **fields, tags=words(keys.get("tags")), place=place)


def _check(names: Names, checks: Map, name: str, keys: Any) -> Check | None:
    node, key = (checks, name) if isinstance(keys, str) else (checks[name], "sql")
    keys = {"sql": keys} if isinstance(keys, str) else keys
    if "sql" not in keys or isinstance(node[key], Unresolved):
        return None
    inputs, _ = names.in_query(Transform(name, sql=real(node[key]), sql_place=node.value_place(key)))
    return Check(name, keys["sql"], inputs, keys.get("severity", "error"), checks.key_place(name))

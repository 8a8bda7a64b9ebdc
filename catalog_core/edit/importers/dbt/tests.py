"""dbt's tests as contracts, `checks`, `tests` and `freshness`."""

import ast
import re
from typing import Any

from catalog_core.edit.importers.dbt.manifest import Manifest, Node, Unsupported
from catalog_core.edit.importers.dbt.names import NodeNames

_DEFAULTS = {"fail_calc": "count(*)", "warn_if": "!= 0", "error_if": "!= 0"}
_UNITS = {"minute": "m", "hour": "h", "day": "d"}


def severity(test: Node) -> str:
    return "warning" if test["config"].get("severity", "error").lower() == "warn" else "error"


def arguments(test: Node) -> dict[str, Any]:
    given: dict[str, Any] = test.get("test_metadata", {}).get("kwargs", {})
    return {**given, **given.get("arguments", {})}


def generic_name(test: Node) -> str | None:
    """That of one of dbt's own four, if it has no setting that a contract lacks."""
    name: str | None = test.get("test_metadata", {}).get("name")
    is_dbts = f"macro.dbt.test_{name}" in test.get("depends_on", {}).get("macros", ())
    config = test["config"]
    return (
        name if is_dbts and _counts_rows(test) and not (config.get("where") or config.get("limit")) else None
    )


def allowed_values(test: Node) -> list[str] | None:
    """None if one is SQL, and not just a value."""
    given = arguments(test)
    if not isinstance(values := given.get("values"), list):
        return None
    plain = r"[^']*" if given.get("quote", True) else r"-?[\d.]+|true|false|True|False"
    texts = [str(each) for each in values]
    return texts if all(re.fullmatch(plain, each) and "{{" not in each for each in texts) else None


def checks_of(test: Node, query: str) -> dict[str, dict[str, str]]:
    """By what to add to the test's name. With thresholds, a test both warns and fails."""
    level, config = severity(test), _DEFAULTS | test["config"]
    if _counts_rows(test):
        return {"": {"sql": query} | ({} if level == "error" else {"severity": level})}
    limit = f"\nlimit {config['limit']}" if "limit" in config else ""
    counted = (
        f"select * from (\nselect {config['fail_calc']} as failures from (\n{query}{limit}\n)\n)\nwhere "
    )
    fails, warns = f"failures {config['error_if']}", f"failures {config['warn_if']}"
    if level == "warning":
        return {"": {"sql": counted + warns, "severity": level}}
    warning = {"sql": f"{counted}{warns} and not ({fails})", "severity": "warning"}
    return {"": {"sql": counted + fails}} | ({} if fails == warns else {"_warning": warning})


def unit_test(test: Node, manifest: Manifest, names: NodeNames) -> dict[str, Any]:
    overrides = {key: each for key, each in test.get("overrides", {}).items() if each}
    if overrides not in ({}, {"macros": {"is_incremental": False}}):
        raise Unsupported(f"it overrides {' and '.join(overrides)}, which are compiled into the SQL")
    parents = manifest.parents(manifest.parents(test)[0])
    given = [each for each in test["given"] if each["input"].strip() != "this"]
    return {
        "given": {names[named(each["input"], parents)]: _rows(each) for each in given},
        "expect": _rows(test["expect"]),
    }


def named(call: str, among: list[Node]) -> Node:
    """The node that a `ref(...)` or `source(...)` means."""
    try:
        tree = ast.parse(call.strip("{} \n"), mode="eval").body
        if not isinstance(tree, ast.Call):
            raise ValueError(call)
        *scope, name = map(ast.literal_eval, tree.args)
        versions = [str(ast.literal_eval(each.value)) for each in tree.keywords]
    except (SyntaxError, ValueError):
        raise Unsupported(f"`{call}` is not a `ref` or `source`") from None
    for node in among:
        if (
            node["name"] == name
            and ("source_name" in node) == (ast.unparse(tree.func) == "source")
            and scope in ([], [node.get("source_name", node["package_name"])])
            and str(node.get("version")) == (versions or [str(node.get("latest_version"))])[0]
        ):
            return node
    raise Unsupported(f"`{call}` is not among its inputs")


def freshness(source: Node) -> dict[str, str]:
    given = source.get("freshness", {})
    limits = {
        key: f"{limit['count']}{_UNITS[limit['period']]}"
        for key in ("warn_after", "error_after")
        if (limit := given.get(key)) and limit.get("count") is not None and limit.get("period")
    }
    if not limits:
        return {}
    column = source.get("loaded_at_field", "")
    if given.get("filter") or source.get("loaded_at_query") or not re.fullmatch(r'\w*|"[^"]+"', column):
        raise Unsupported("it uses a filter, a query or an expression, where a column is needed")
    return ({"column": column.strip('"')} if column else {}) | limits


def _counts_rows(test: Node) -> bool:
    return all(
        "".join(test["config"].get(key, each).split()) == each.replace(" ", "")
        for key, each in _DEFAULTS.items()
    )


def _rows(fixture: dict[str, Any]) -> list[dict[str, Any]]:
    """dbt has read those in CSV already, from its fixture files too."""
    rows = fixture.get("rows") or []
    if not isinstance(rows, list):
        raise Unsupported(f"it has a fixture in {str(fixture.get('format')).upper()}")
    return rows

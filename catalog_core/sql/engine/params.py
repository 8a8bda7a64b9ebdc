"""The values of a query's `$parameters`."""

from collections.abc import Mapping, Set
from typing import Any

from catalog_core.model.findings import Place, error
from catalog_core.util.text import listed


def values_for(names: set[str], params: Mapping[str, Any], start: Place | None) -> dict[str, Any]:
    """DuckDB refuses a value that the query does not use."""
    folded = {name.lower(): value for name, value in params.items()}
    if absent := sorted(f"${name}" for name in names if name.lower() not in folded):
        raise error("sql-error", f"the query has no value for {listed(absent)}", place=start)
    return {name: _plain(params.get(name, folded[name.lower()])) for name in names}


def _plain(value: Any) -> Any:
    """DuckDB binds Python's own values and lists, and not the columns and values of a frame."""
    if type(value).__module__ == "numpy":
        return (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).tolist()
    for method in ("tolist", "to_list", "to_pylist", "as_py"):
        if hasattr(value, method):
            return _plain(getattr(value, method)())
    return [_plain(each) for each in value] if isinstance(value, list | tuple | Set | range) else value

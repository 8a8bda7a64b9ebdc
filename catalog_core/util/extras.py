"""Optional libraries: what to say when one is absent, and recognising their frames without importing them."""

import importlib
import json
import sys
from types import ModuleType
from typing import Any

from catalog_core.model.findings import error

_FRAMES = {
    "pandas": ("pandas", "DataFrame", "Series"),
    "polars": ("polars", "DataFrame", "LazyFrame", "Series"),
    "arrow": ("pyarrow", "Table", "RecordBatch", "RecordBatchReader"),
    "query": ("catalog_core.sql.engine.query", "Query"),
}


def require(module: str, extra: str) -> ModuleType:
    """Import a library that comes with an extra."""
    try:
        return importlib.import_module(module)
    except ImportError as absent:
        raise error(
            "missing-extra", f"{absent.name or module} is not installed; run: {_install_command(extra)}"
        ) from None


def _install_command(extra: str) -> str:
    """The package is on no index, so name the place that this copy came from (PEP 610)."""
    from importlib import metadata

    try:
        origin = json.loads(metadata.distribution("catalog-core").read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return f'pip install ".[{extra}]" in a clone of catalog-core'
    if origin.get("dir_info", {}).get("editable"):
        return f'pip install -e "{origin["url"]}[{extra}]"'
    vcs = origin.get("vcs_info")
    url = origin["url"].replace("file:///", "file://localhost/")  # An older pip wants a host.
    url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
    return f'pip install "catalog-core[{extra}] @ {url}"'


def kind_of(value: Any) -> str | None:
    """The library of a table. A value cannot come from one that is not imported, so none is imported."""
    for kind, (module, *classes) in _FRAMES.items():
        if isinstance(value, tuple(getattr(sys.modules.get(module), name, ()) for name in classes)):
            return kind
    return None


def is_frame(value: Any) -> bool:
    return kind_of(value) is not None


def rows_in(value: Any) -> int | None:
    """None for an object, and for a table that is lazy or a stream."""
    return len(value) if is_frame(value) and hasattr(type(value), "shape") else None

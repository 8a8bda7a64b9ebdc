"""An agent's query runs in a process of its own, since only that can be stopped whatever it is doing."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from catalog_core.agents.address import Address
from catalog_core.model.findings import CatalogError, Finding, error
from catalog_core.model.secrets import scrub
from catalog_core.sql.engine.memory import VARIABLE

ROWS = 1000
_SECONDS = 30
_SECONDS_VARIABLE = "CATALOG_MCP_QUERY_SECONDS"
_MEMORY = "2GB"


def ask(address: Address, sql: str, limit: int) -> tuple[list[Any], list[str]]:
    """The first rows, and notes on what is missing from them."""
    seconds = _seconds()
    with tempfile.TemporaryDirectory(prefix="catalog-query-") as folder:
        try:
            subprocess.run(
                [sys.executable, "-P", "-m", __name__],
                input=pickle.dumps((address, sql, limit, Path(folder))),
                stdout=subprocess.DEVNULL,
                env={VARIABLE: _MEMORY, **os.environ},
                timeout=seconds,
                check=True,
            )
        except subprocess.TimeoutExpired:
            message = f"the query was stopped after {seconds:g} s"
            raise error("sql-error", message, hint="read fewer rows or partitions") from None
        except subprocess.CalledProcessError:
            raise error("sql-error", "the query's process failed", hint="see the server's log") from None
        reply = json.loads(Path(folder, "reply.json").read_bytes())
    if "findings" in reply:
        raise CatalogError(*map(Finding.from_json, reply["findings"]))
    return reply["rows"], reply["notes"]


def _seconds() -> float:
    try:
        if 0 < (seconds := float(os.environ.get(_SECONDS_VARIABLE) or _SECONDS)) <= 86_400:
            return seconds
    except ValueError:
        pass
    raise error("bad-argument", f"{_SECONDS_VARIABLE} must be a number of seconds, up to a day")


def _reply() -> None:
    from catalog_core.agents.query import first_rows

    address, sql, limit, folder = pickle.load(sys.stdin.buffer)
    try:
        rows, notes = first_rows(address, sql, limit, folder)
        reply: dict[str, Any] = {"rows": rows, "notes": notes}
    except CatalogError as failure:
        reply = {"findings": [each.to_json() for each in failure.findings]}
    except OSError as failure:
        reply = {"findings": [Finding("io-error", scrub(str(failure))).to_json()]}
    (folder / "reply.json").write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    _reply()

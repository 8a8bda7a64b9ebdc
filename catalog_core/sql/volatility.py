"""Whether a query can give another result on the same data, because it reads the clock or draws at random."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from catalog_core.sql.parser import Node, SqlError, descendants, parse

Volatility = Literal["never", "daily", "always"]

_DAILY = {"current_date", "today"}
_ALWAYS = {
    *("now", "ago", "current_time", "current_timestamp", "localtime", "localtimestamp"),
    *("current_localtime", "current_localtimestamp", "get_current_time", "get_current_timestamp"),
    *("transaction_timestamp", "pg_conf_load_time", "pg_postmaster_start_time"),
    *("random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid"),
}
# These are written without brackets.
KEYWORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
# Most queries have none of these words, and a build with nothing to do need not start DuckDB for them.
_MAY_BE = re.compile(rf"\b({'|'.join(_DAILY | _ALWAYS)}|age|sample|tablesample)\b", re.IGNORECASE)


@lru_cache(maxsize=1024)
def volatility(query: str) -> Volatility:
    try:
        found = set(map(_of_node, descendants(parse(query).root))) if _MAY_BE.search(query) else set()
    except SqlError:
        return "never"  # Running it says what is wrong.
    return "always" if "always" in found else "daily" if "daily" in found else "never"


def _of_node(node: Node) -> Volatility:
    if "sample_size" in node:
        return "always" if node.get("seed", -1) < 0 else "never"
    name = node.get("function_name", "").lower()
    if not name and (column := ".".join(node.get("column_names", ())).lower()) in KEYWORDS:
        name = column
    if name in _DAILY or (name == "age" and len(node.get("arguments", ())) == 1):
        return "daily"
    return "always" if name in _ALWAYS else "never"


def stopped_clock(now: float) -> str:
    """Statements that set a connection's clock to this time: temporary macros hide the built-in functions."""
    moment = f"timestamptz '{datetime.fromtimestamp(now, UTC).isoformat()}'"
    shown = {
        **dict.fromkeys(("now", "get_current_timestamp", "transaction_timestamp"), moment),
        **dict.fromkeys(_DAILY, f"{moment}::date"),
        "current_localtimestamp": f"{moment}::timestamp",
        "current_localtime": f"{moment}::timestamp::time",
        "get_current_time": f"{moment}::timetz",
    }
    macros = [f'"{name}"() as {value}' for name, value in shown.items()]
    macros += [f"ago(span) as {moment} - span::interval"]
    macros += [
        f"age(since) as system.main.age({moment}::date::timestamp, since), (a, b) as system.main.age(a, b)"
    ]
    return "".join(f"create temp macro {each};" for each in macros)

"""The write modes in each store, and splits. A batch of 10,000 rows meets a table that grows."""

import json
import sys
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import count
from pathlib import Path

from measure import Job, catalog, python, removing, run, settle
from report import Work
from tables import MIXED, declare, write_table

BATCH = 10_000
STORES = {
    "Parquet": {"type": "parquet"},
    "SQLite": {"type": "table", "table_name": "out", "con": "sqlite:///shop.db"},
    "PostgreSQL": {"type": "table", "table_name": "out"},
    "Delta": {"type": "delta", "filepath": "data/out"},
}
MODES = {
    "merge": {"primary_key": "id", "sql": "from feed"},
    "append": {"cursor": "id", "sql": "from feed where $cursor is null or id > $cursor"},
    "history": {"primary_key": "id", "sql": "from feed"},
}
COLUMNS = {name: MIXED[name] for name in ("id", "customer", "day", "price", "status", "email")}
SPLIT = """
feed: {type: parquet, filepath: feed.parquet}
parts: {type: parquet, filepath: "data/{part}.parquet", sql: from feed}
"""


class Feed:
    """Each batch changes some rows and adds as many. A history is given all rows each time."""

    def __init__(self, folder, mode, rows):
        self._file, self._mode, self._round = folder / "feed.parquet", mode, count(1)
        self.keys = self.rows = rows
        self._half = min(BATCH, rows) // 2
        write_table(self._file, COLUMNS, rows)

    def arrive(self):
        old, self.keys = self.keys, self.keys + self._half
        price = f"if(i >= {old - self._half}, {-next(self._round)}, {COLUMNS['price']})"
        if self._mode == "history":
            price = f"if(i < {self._half}, {-next(self._round)}, {COLUMNS['price']})"
        first = 0 if self._mode == "history" else old - self._half
        write_table(self._file, COLUMNS | {"price": price}, self.keys - first, first=first)
        self.rows += self._half * (2 if self._mode == "history" else 1)

    def is_built(self, _):
        return _count(self._file.parent, "out") == self.rows


def write_mode(folder, rows, *, store, mode):
    with _postgres() if store == "PostgreSQL" else nullcontext({}) as connection:
        feed = Feed(folder, mode, rows)
        entry = STORES[store] | connection | MODES[mode] | {"write": mode}
        declare(folder, json.dumps({"feed": {"type": "parquet", "filepath": "feed.parquet"}, "out": entry}))
        run(catalog("build"), folder)
        yield Work(f"`write: {mode}` in {store}", Job(catalog("build"), folder, feed.is_built, feed.arrive))


def split(folder, parts):
    write_table(folder / "feed.parquet", COLUMNS | {"part": f"i % {parts}"}, parts * 500)
    declare(folder, SPLIT)
    settle()
    cold = removing(folder, ".catalog", "data", "conf/index.json")
    job = Job(catalog("build"), folder, lambda _: _count(folder, "parts") == parts * 500, cold)
    yield Work("`build` of a split", job, steps=parts)
    again = python("from catalog_core import Catalog; print(Catalog.open().build('parts', force=True).ok)")
    yield Work(
        "`build(force=True)` of the same", Job(again, folder, lambda out: "True" in out, warm_up=False)
    )


def _count(folder, name):
    return json.loads(run(catalog("query", f"select count(*) as n from {name}", "--format=json"), folder))[0][
        "n"
    ]


@contextmanager
def _postgres():
    """The tests' server, on loopback."""
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from servers import running_postgres

    with running_postgres() as database:
        yield {"con": database.url}


SCALINGS = {
    f"{mode}-{store.lower()}": (partial(write_mode, store=store, mode=mode), 100_000, "rows")
    for store in STORES
    for mode in MODES
}
SCALINGS["split"] = (split, 365, "partitions")

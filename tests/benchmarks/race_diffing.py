"""`diff --data` beside datacompy. We build the new side too, and it is given both files."""

import json

import duckdb
from measure import Job, catalog, run, settle
from peers import program
from report import Race, Rival
from tables import write_text

SOURCE = """
select range as id, range % 5000 as customer, 'item ' || range % 977 as item,
       date '2026-01-01' + (range % 365)::int as day, (hash(range) % 100000) / 100 as amount
from range({})
"""
CATALOG = """
orders: {{type: parquet, filepath: orders.parquet}}
sales: {{type: parquet, filepath: sales.parquet, primary_key: id, sql: "{}"}}
"""
OLD = "select * from {}"
NEW = "select * replace (if(id % 100 = 0, amount + 1, amount) as amount) from {}"
DATACOMPY = """
import polars as pl
from datacompy import PolarsCompare
found = PolarsCompare(pl.read_parquet("sales.parquet"), pl.read_parquet("new.parquet"), join_columns="id")
print(len(found.intersect_rows) - found.count_matching_rows())
"""


def diff_data(folder, rows):
    write_text(folder / ".gitignore", "*.parquet\n")
    write_text(folder / "conf/catalog.yml", CATALOG.format(OLD.format("orders")))
    duckdb.sql(SOURCE.format(rows)).to_parquet(source := str(folder / "orders.parquet"))
    duckdb.sql(NEW.format(f"'{source}'")).to_parquet(str(folder / "new.parquet"))
    settle()
    run(catalog("build"), folder)
    for arguments in (["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "--message=Start"]):
        run(["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments], folder)
    write_text(folder / "conf/catalog.yml", CATALOG.format(NEW.format("orders")))
    settle()
    changed = len(range(0, rows, 100))

    def datacompy():
        return Job([program("datacompy"), "-c", DATACOMPY], folder, lambda printed: int(printed) == changed)

    def is_right(printed):
        return json.loads(printed)[-1]["data"]["columns"] == {"amount": changed}

    job = Job(catalog("diff", "--data", "--format=json"), folder, is_right)
    yield Race(
        f"`diff --data` of {rows:,} rows by key", job, [Rival("datacompy on polars", datacompy, 1)], 475
    )


RACES = {"diff-data": (diff_data, 3_000_000)}

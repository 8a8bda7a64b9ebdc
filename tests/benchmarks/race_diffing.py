"""`diff --data` beside datacompy. We build the new side too, and it is given both files."""

import json

import duckdb
from measure import Job, catalog, run, settle
from peers import program
from report import Race, Rival
from tables import write_table, write_text

CATALOG = """
orders: {{type: parquet, filepath: orders.parquet}}
sales: {{type: parquet, filepath: sales.parquet, primary_key: id, sql: "{}"}}
"""
OLD = "select * from {}"
NEW = "select * replace (if(id % 100 = 0, code + 1, code) as code) from {}"
DATACOMPY = """
import polars as pl
from datacompy import PolarsCompare
found = PolarsCompare(pl.read_parquet("sales.parquet"), pl.read_parquet("new.parquet"), join_columns="id")
print(len(found.intersect_rows) - found.count_matching_rows())
"""


def diff_data(folder, rows, mix):
    write_text(folder / ".gitignore", "*.parquet\n")
    write_text(folder / "conf/catalog.yml", CATALOG.format(OLD.format("orders")))
    write_table(source := folder / "orders.parquet", mix.columns, rows)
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
        return json.loads(printed)[-1]["data"]["columns"] == {"code": changed}

    job = Job(catalog("diff", "--data", "--format=json"), folder, is_right)
    yield Race(
        f"`diff --data` of {rows:,} rows by key", job, [Rival("datacompy on polars", datacompy, 1)], 475
    )


RACES = {"diff-data": (diff_data, 3_000_000)}

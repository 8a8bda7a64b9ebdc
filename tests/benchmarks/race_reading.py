"""`load`, `profile` and contracts, beside the bare libraries doing the same."""

import json
from functools import partial

from measure import Job, catalog, python, run, settle
from peers import program
from report import Race, Rival
from tables import MIXED, declare, write_table

CUSTOMERS = 100_000
CONTRACT = """
  columns:
    id: {type: integer, required: true, unique: true}
    customer: {required: true, references: customers.id}
    price: {type: float, min: 0, max: 1000}
    status: {values: [new, packed, shipped, returned]}
    day: {type: date, min: 2020-01-01}
    email: {required: true}
"""
BY_HAND = """
    select count(*) - count(id), count(id) - count(distinct id), count(*) - count(customer),
        count(*) filter (customer not in (select id from customers)), count(*) filter (price < 0),
        count(*) filter (price > 1000), count(*) filter (day < date '2020-01-01'), count(*) - count(email),
        count(*) filter (status not in ('new', 'packed', 'shipped', 'returned'))
    from orders
"""
DUCKDB = """
import duckdb, pathlib
db = duckdb.connect(config={{"autoinstall_known_extensions": False}})
db.execute("set enable_progress_bar = false")
for file in pathlib.Path("sources").iterdir() if {views} else ():
    db.execute(f"create view {{file.stem}} as from '{{file}}'")
print(db.execute({sql!r}).fetchall())
"""


def load(folder, rows, *, format, mix):
    write_orders(folder, rows, format, columns=mix.columns)
    answer = "print(frame.shape, frame['id'].sum())"

    def is_loaded(printed):
        return printed.strip() == f"({rows}, {len(mix.columns)}) {rows * (rows - 1) // 2}"

    def pandas():
        source = f"import pandas; frame = pandas.read_{format}('sources/orders.{format}'); {answer}"
        return Job([program("libraries"), "-c", source], folder, is_loaded)

    source = f"from catalog_core import Catalog; frame = Catalog.open().load('orders'); {answer}"
    ours = Job(python(source), folder, is_loaded)
    yield Race(f"`load` of {rows:,} rows of {format}", ours, [Rival("pandas", pandas, within=1)])


def profile(folder, rows, *, format, mix):
    def is_exact(printed):
        found = json.loads(printed)
        return found["rows"] == found["columns"][0]["distinct"] == rows

    write_orders(folder, rows, format, columns=mix.columns)
    ours = Job(catalog("profile", "orders", "--format=json"), folder, is_exact)
    sql = f"summarize from 'sources/orders.{format}'"
    rival = duckdb_rival(folder, sql, lambda printed: f" {rows}, " in printed, 1, views=False)
    yield Race(f"`profile` of {rows:,} rows of {format}", ours, [rival])


def contracts(folder, rows, *, format):
    write_orders(folder, rows, format, contract=CONTRACT)
    ours = Job(catalog("check", "--format=json"), folder, lambda printed: json.loads(printed) == [])
    rival = duckdb_rival(folder, BY_HAND, lambda printed: printed.strip() == str([(0,) * 9]), 2)
    yield Race(f"`check` of contracts on {rows:,} rows of {format}", ours, [rival])


def write_orders(folder, rows, format, contract="\n", more="", columns=MIXED):
    """A scanned project with orders and their customers."""
    options = "(array true)" if format == "json" else ""
    write_table(folder / f"sources/orders.{format}", columns, rows, options)
    write_table(folder / "sources/customers.parquet", {"id": "i", "region": "'r' || hash(i) % 20"}, CUSTOMERS)
    orders = f"orders:\n  type: {format}\n  filepath: sources/orders.{format}{contract}"
    declare(folder, f"{orders}customers: {{type: parquet, filepath: sources/customers.parquet}}\n{more}")
    settle()
    run(catalog("scan"), folder)


def duckdb_rival(folder, sql, is_right, within, *, views=True):
    def job():
        return Job([program("libraries"), "-c", DUCKDB.format(sql=sql, views=views)], folder, is_right)

    return Rival("DuckDB", job, within=within)


RACES = {
    f"{work.__name__}-{format}": (partial(work, format=format), 3_000_000)
    for work in (load, profile, contracts)
    for format in ("parquet", "csv")
}

"""A heavy join, `load` and contracts, beside the bare libraries doing the same."""

import json
from functools import partial

from measure import Job, catalog, python, run, settle
from peers import program
from report import Race, Rival
from tables import MIXED, ask, declare, write_table

CUSTOMERS = 100_000
JOIN = """
    select c.region, o.day, count(distinct o.email) as buyers, count(*) as orders, max(o.price) as top
    from orders o join customers c on c.id = o.customer join payments p on p.order_id = o.id
    where p.amount >= 0 group by all
"""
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
for file in pathlib.Path("sources").iterdir():
    db.execute(f"create view {{file.stem}} as from '{{file}}'")
print(db.execute({sql!r}).fetchall())
"""


def join(folder, rows):
    payments = {"order_id": f"{rows - 1} - i", "amount": "hash(i) % 1000"}
    write_table(folder / "sources/payments.parquet", payments, rows)
    more = "payments: {type: parquet, filepath: sources/payments.parquet}\n"
    write_orders(folder, rows, "parquet", more=f"{more}joined: {{type: parquet, sql: {json.dumps(JOIN)}}}\n")

    def has_all_orders(file):
        return lambda _: ask("select sum(orders) from read_parquet($1)", folder / file) == (rows,)

    ours = Job(catalog("build", "joined", "--force"), folder, has_all_orders("data/joined.parquet"))
    rival = _duckdb(folder, f"copy ({JOIN}) to 'plain.parquet'", has_all_orders("plain.parquet"), 1.25)
    yield Race(f"`build` of a join of {rows:,} rows", ours, [rival])
    sql = f"select sum(orders)::bigint as orders, max(buyers) as buyers, max(top) as top from ({JOIN})"
    ours = Job(
        catalog("query", sql, "--format=json"), folder, lambda out: json.loads(out)[0]["orders"] == rows
    )
    yield Race("`query` of the same", ours, [_duckdb(folder, sql, lambda out: f"({rows}, " in out, 1.25)])


def load(folder, rows, *, format):
    write_orders(folder, rows, format)
    answer = "print(frame.shape, frame['id'].sum())"

    def is_loaded(printed):
        return printed.strip() == f"({rows}, {len(MIXED)}) {rows * (rows - 1) // 2}"

    def pandas():
        source = f"import pandas; frame = pandas.read_{format}('sources/orders.{format}'); {answer}"
        return Job([program("libraries"), "-c", source], folder, is_loaded)

    source = f"from catalog_core import Catalog; frame = Catalog.open().load('orders'); {answer}"
    ours = Job(python(source), folder, is_loaded)
    yield Race(f"`load` of {rows:,} rows of {format}", ours, [Rival("pandas", pandas, within=1)])


def contracts(folder, rows, *, format):
    write_orders(folder, rows, format, contract=CONTRACT)
    ours = Job(catalog("check", "--format=json"), folder, lambda printed: json.loads(printed) == [])
    rival = _duckdb(folder, BY_HAND, lambda printed: printed.strip() == str([(0,) * 9]), 2)
    yield Race(f"`check` of contracts on {rows:,} rows of {format}", ours, [rival])


def write_orders(folder, rows, format, contract="\n", more=""):
    """A scanned project with orders and their customers."""
    write_table(folder / f"sources/orders.{format}", MIXED, rows)
    write_table(folder / "sources/customers.parquet", {"id": "i", "region": "'r' || hash(i) % 20"}, CUSTOMERS)
    orders = f"orders:\n  type: {format}\n  filepath: sources/orders.{format}{contract}"
    declare(folder, f"{orders}customers: {{type: parquet, filepath: sources/customers.parquet}}\n{more}")
    settle()
    run(catalog("scan"), folder)


def _duckdb(folder, sql, is_right, within):
    def job():
        return Job([program("libraries"), "-c", DUCKDB.format(sql=sql)], folder, is_right)

    return Rival("DuckDB", job, within=within)


RACES = {
    "join": (join, 10_000_000),
    "load-parquet": (partial(load, format="parquet"), 3_000_000),
    "load-csv": (partial(load, format="csv"), 3_000_000),
    "contracts-parquet": (partial(contracts, format="parquet"), 3_000_000),
    "contracts-csv": (partial(contracts, format="csv"), 3_000_000),
}

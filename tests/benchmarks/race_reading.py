"""A heavy join, partitions, `load` and contracts, beside the bare libraries doing the same."""

import json
from ast import literal_eval
from datetime import date, timedelta
from functools import partial

from measure import Job, catalog, python, run, settle
from peers import program
from report import Race, Rival, Work
from tables import MIXED, ask, declare, write_small_files, write_table, write_text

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
ON_FILES = """
import duckdb
db = duckdb.connect(config={{"autoinstall_known_extensions": False}})
db.execute("set enable_progress_bar = false")
print(db.execute({sql!r}).fetchall())
"""
DAYS = 667
FIRST_DAY = date(2020, 1, 1)
SUMMARY = "select status, count(*) as n, max(price) as top from {} group by all"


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


def daily_parquet(folder, rows):
    each = rows // DAYS
    columns = {name: sql for name, sql in MIXED.items() if name != "day"}
    for number in range(DAYS):
        day = FIRST_DAY + timedelta(number)
        write_table(folder / f"days/day={day}/0.parquet", columns, each, first=number * each)
    hive = "hive: {type: parquet, filepath: days/}\n"
    declare(folder, hive + "days: {type: parquet, filepath: 'days/day={day}/0.parquet'}\n")
    settle()
    run(catalog("scan"), folder)
    files, one = "'days/*/*.parquet'", " where day = '2020-06-01'"
    for name, what in (("hive", "a hive folder"), ("days", "a collection")):
        yield _summary(f"`query` of one day of {DAYS} in {what}", folder, name + one, files + one, each, 1.4)
    work = f"`query` of all {DAYS} Parquet files, {each * DAYS:,} rows"
    yield _summary(work, folder, "days", files, each * DAYS, 1.4)


def small_csvs(folder, files):
    write_small_files(folder / "parts", files, 2000)
    declare(folder, "parts: {type: csv, filepath: 'parts/{part}.csv'}\n")
    settle()
    run(catalog("scan"), folder)
    yield _summary(
        f"`query` of {files} CSVs of 2,000 rows", folder, "parts", "'parts/*.csv'", files * 2000, 1
    )


def _summary(work, folder, ours, theirs, rows, within):
    def rival():
        command = [program("libraries"), "-c", ON_FILES.format(sql=SUMMARY.format(theirs))]
        return Job(command, folder, lambda out: sum(row[1] for row in literal_eval(out)) == rows)

    command = catalog("query", SUMMARY.format(ours), "--format=json")
    job = Job(command, folder, lambda out: sum(row["n"] for row in json.loads(out)) == rows)
    return Race(work, job, [Rival("DuckDB", rival, within=within)])


def one_partition(folder, days):
    for number in range(days):
        write_text(folder / f"days/{FIRST_DAY + timedelta(number)}.csv", f"n\n{number}\n")
    declare(folder, "days: {type: csv, filepath: 'days/{day}.csv'}\n")
    settle()
    run(catalog("scan"), folder)
    command = catalog("query", "select n from days where day = '2020-01-08'")
    yield Work("`query` of one partition", Job(command, folder, lambda out: out.split() == ["n", "7"]))
    source = "from catalog_core import Catalog; print(Catalog.open().load('days', key='2020-01-08')['n'][0])"
    yield Work("`load` of one partition", Job(python(source), folder, lambda out: out.strip() == "7"))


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
    "query-days": (daily_parquet, 20_000_000),
    "query-csvs": (small_csvs, 365),
    "load-parquet": (partial(load, format="parquet"), 3_000_000),
    "load-csv": (partial(load, format="csv"), 3_000_000),
    "contracts-parquet": (partial(contracts, format="parquet"), 3_000_000),
    "contracts-csv": (partial(contracts, format="csv"), 3_000_000),
}
SCALINGS = {"one-partition": (one_partition, 3650, "days")}

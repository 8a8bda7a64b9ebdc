"""`query` of files, partitions and views, beside plain DuckDB."""

import json
from ast import literal_eval
from datetime import date, timedelta
from functools import partial

from measure import Job, catalog, python, run, settle
from race_reading import duckdb_rival, write_orders
from report import Race, Work
from tables import MIXED, MIXES, ask, declare, write_small_files, write_table, write_text

JOIN = """
    select c.region, o.day, count(distinct o.email) as buyers, count(*) as orders, max(o.price) as top
    from orders o join customers c on c.id = o.customer join payments p on p.order_id = o.id
    where p.amount >= 0 group by all
"""
DAYS = 667
FIRST_DAY = date(2020, 1, 1)
THROUGH_PYTHON = """
from catalog_core import Catalog
catalog = Catalog.open()
for _ in range({times}):
    rows = {call}
print(sum(row[1] for row in rows))
"""
CALLS = {"select": "list(catalog.select({!r}).rows())", "query": "catalog.query({!r}).to_numpy()"}


def join(folder, rows):
    payments = {"order_id": f"{rows - 1} - i", "amount": "hash(i) % 1000"}
    write_table(folder / "sources/payments.parquet", payments, rows)
    more = "payments: {type: parquet, filepath: sources/payments.parquet}\n"
    write_orders(folder, rows, "parquet", more=f"{more}joined: {{type: parquet, sql: {json.dumps(JOIN)}}}\n")

    def has_all_orders(file):
        return lambda _: ask("select sum(orders) from read_parquet($1)", folder / file) == (rows,)

    ours = Job(catalog("build", "joined", "--force"), folder, has_all_orders("data/joined.parquet"))
    rival = duckdb_rival(folder, f"copy ({JOIN}) to 'plain.parquet'", has_all_orders("plain.parquet"), 1.25)
    yield Race(f"`build` of a join of {rows:,} rows", ours, [rival])
    sql = f"select sum(orders)::bigint as orders, max(buyers) as buyers, max(top) as top from ({JOIN})"
    ours = Job(
        catalog("query", sql, "--format=json"), folder, lambda out: json.loads(out)[0]["orders"] == rows
    )
    yield Race(
        "`query` of the same", ours, [duckdb_rival(folder, sql, lambda out: f"({rows}, " in out, 1.25)]
    )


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


def one_file(folder, rows, *, format, within, mix):
    write_orders(folder, rows, format, columns=mix.columns)
    what = {"json": "records in a JSON array", "jsonl": "JSON lines", "csv": "rows of csv"}[format]
    yield _summary(
        f"`query` of {rows:,} {what}", folder, "orders", f"'sources/orders.{format}'", rows, within, mix
    )


def _summary(work, folder, ours, theirs, rows, within, mix=MIXES["mixed"]):
    def is_right(printed):
        return sum(row[1] for row in literal_eval(printed)) == rows

    command = catalog("query", _grouped(ours, mix), "--format=json")
    job = Job(command, folder, lambda out: sum(row["n"] for row in json.loads(out)) == rows)
    return Race(work, job, [duckdb_rival(folder, _grouped(theirs, mix), is_right, within, views=False)])


def _grouped(table, mix=MIXES["mixed"]):
    return f"select {mix.group}, count(*) as n, max({mix.number}) as top from {table} group by all"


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


def views(folder, rows):
    """Through the command and the API. A view of a view should cost what its query does."""
    more = "priced: {type: view, sql: from orders where price >= 0}\nknown: {type: view, sql: from priced}\n"
    write_orders(folder, rows, "parquet", more=more)
    command = catalog("query", _grouped("known"), "--format=json")
    job = Job(command, folder, lambda out: sum(row["n"] for row in json.loads(out)) == rows)
    yield Work("`query` of a view of a view", job)
    for name, call in CALLS.items():
        source = THROUGH_PYTHON.format(times=20, call=call.format(_grouped("known")))
        yield Work(
            f"20 calls of `Catalog.{name}` on it", Job(python(source), folder, lambda out: int(out) == rows)
        )
    source = "from catalog_core import Catalog; print(len(Catalog.open().load('known')))"
    yield Work("`load` of it", Job(python(source), folder, lambda out: int(out) == rows))


RACES = {
    "join": (join, 10_000_000),
    "query-days": (daily_parquet, 20_000_000),
    "query-csvs": (small_csvs, 365),
    "query-csv": (partial(one_file, format="csv", within=1.4), 3_000_000),
    "query-jsonl": (partial(one_file, format="jsonl", within=1.4), 2_000_000),
    "query-json": (partial(one_file, format="json", within=2), 500_000),
}
SCALINGS = {"one-partition": (one_partition, 3650, "days"), "views": (views, 300_000, "rows")}

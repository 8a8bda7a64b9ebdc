"""`build` of daily partitions: beside dbt's microbatch models, and at ten times as many days."""

import json
import random
from datetime import date, timedelta

from measure import Job, catalog, removing, run, settle
from peers import program
from race_building import DBT_PROFILES, DBT_PROJECT, TOTAL
from report import Race, Rival, Work
from tables import declare, write_text

FIRST = date(1950, 1, 1)
QUERY = "select shop, sum(amount) as amount from {} group by all"
DAILY = f"""
orders: {{type: csv, filepath: "raw/{{day}}/{{region}}.csv"}}
daily: {{type: parquet, filepath: "data/daily/{{day}}.parquet", sql: "{QUERY.format("orders")}"}}
"""
ROLLING = f"""
rolling:
  type: parquet
  filepath: data/rolling/{{day}}.parquet
  sql: {QUERY.format("daily")}
  window: {{daily: 7}}
"""
DBT_SOURCE = """{{ config(event_time='day') }}
select *, parse_path(filename)[2]::timestamp as day from read_csv('raw/*/*.csv', filename = true)
"""
DBT_DAILY = """{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='day',
  batch_size='day', begin='1950-01-01') }}
select day, shop, sum(amount) as amount from {{ ref('orders') }} group by all
"""


class Feed:
    """A file of 200 rows for each day, and one more that arrives late with another amount each time."""

    def __init__(self, folder, days):
        self.folder, self._amounts, self._late = folder, 0, 0
        self.days = [FIRST + timedelta(each) for each in range(days)]
        self.late_day, rng = self.days[days // 2], random.Random(days)
        for day in self.days:
            amounts = [rng.randrange(1000) for _ in range(200)]
            self._amounts += sum(amounts)
            self._write(day, "north", amounts)

    @property
    def total(self):
        return self._amounts + self._late

    def arrive_late(self):
        self._late += 1
        self._write(self.late_day, "south", [self._late])

    def is_built(self, _):
        found = run(
            catalog("query", "select sum(amount)::bigint as n from daily", "--format=json"), self.folder
        )
        return json.loads(found) == [{"n": self.total}]

    def _write(self, day, region, amounts):
        rows = "".join(f"s{at % 20},{each}\n" for at, each in enumerate(amounts))
        write_text(self.folder / f"raw/{day}/{region}.csv", f"shop,amount\n{rows}")


def race(folder, days):
    ours, theirs = Feed(folder / "ours", days), Feed(folder / "dbt", days)
    declare(ours.folder, DAILY)
    settle()

    def dbt(first, last, before):
        home = theirs.folder
        write_text(home / "dbt_project.yml", DBT_PROJECT)
        write_text(home / "profiles.yml", DBT_PROFILES)
        write_text(home / "models/orders.sql", DBT_SOURCE)
        write_text(home / "models/daily.sql", DBT_DAILY)
        span = ["--event-time-start", first, "--event-time-end", last + timedelta(1)]

        def is_right(_):
            return run([program("dbt"), "-c", TOTAL.format("daily")], home).strip() == str([(theirs.total,)])

        return lambda: Job(
            [program("dbt", "dbt"), "--no-version-check", "run", *span], home, is_right, before
        )

    job = Job(catalog("build"), ours.folder, ours.is_built, removing(ours.folder, ".catalog", "data"))
    rival = dbt(theirs.days[0], theirs.days[-1], removing(theirs.folder, "db.duckdb", "target"))
    yield Race(f"`build` of {days} daily partitions", job, [Rival("dbt, microbatch", rival, 12)])
    job = Job(catalog("build"), ours.folder, ours.is_built, ours.arrive_late)
    rival = dbt(theirs.late_day, theirs.late_day, theirs.arrive_late)
    yield Race("`build` of one late file among them", job, [Rival("dbt, told which day", rival, 10)])


def scaling(folder, days):
    feed = Feed(folder, days)
    declare(folder, DAILY + ROLLING)
    settle()
    job = Job(catalog("build"), folder, feed.is_built, removing(folder, ".catalog", "data"))
    yield Work("`build` of a roll-up and a window", job, steps=2 * days)
    settle()
    again = Job(catalog("build", "--format=json"), folder, lambda out: json.loads(out)["ran"] == [])
    yield Work("`build` of the same, with nothing to do", again)
    yield Work("`build` of one late file", Job(catalog("build"), folder, feed.is_built, feed.arrive_late))


RACES = {"build-partitions": (race, 365)}
SCALINGS = {"partitions": (scaling, 3650, "days")}

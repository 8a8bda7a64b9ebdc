"""Random series of new, late, corrected and removed files, with kills between, against a plain model."""

import random
import subprocess
import sys
from collections import Counter
from datetime import date, timedelta

import pytest

PARTITIONED = """
orders: {type: csv, filepath: "raw/{day}/{region}.csv"}
daily:
  {type: parquet, filepath: "daily/{day}.parquet", retain: false, sql: select sum(n)::int as n from orders}
rolling:
  type: csv
  filepath: rolling/{day}.csv
  retain: false
  sql: select sum(n)::int as n from daily
  window: {daily: 3}
by_shop:
  {type: parquet, filepath: "shops/{shop}.parquet", sql: "select shop, n from orders order by all"}
totals:
  {type: csv, filepath: "totals/{shop}.csv", retain: false, sql: select sum(n)::int as n from by_shop}
"""
STATEFUL = """
_each_day: &each_day {primary_key: day, sql: "select day, n from daily"}
latest: {<<: *each_day, type: csv, write: merge}
versions: {<<: *each_day, type: parquet, write: history}
log:
  type: table
  con: sqlite:///log.db
  table_name: log
  write: append
  cursor: day
  sql: select day, n from daily where $cursor is null or day > $cursor
"""
KILLED_BUILD = """
import itertools, os, sys
from catalog_core import Catalog

renames, rename = itertools.count(), os.replace

def dying(*paths):
    rename(*paths)
    if next(renames) == int(sys.argv[1]):
        os.kill(os.getpid(), 9)

os.replace = dying
Catalog.open().build(now=sys.argv[2])
"""
DAYS = [str(date(2026, 2, 25) + timedelta(each)) for each in range(8)]


def expected(files):
    """By dataset and key, what its step gets; and then what it gives."""
    days = sorted({day for day, _ in files})
    drops = {day: {region: rows for (at, region), rows in files.items() if at == day} for day in days}
    daily = {day: sum(n for rows in drops[day].values() for _, n in rows) for day in days}
    windows = {
        day: {each: daily[each] for each in days if 0 <= DAYS.index(day) - DAYS.index(each) < 3}
        for day in days
    }
    shops = {}
    for shop, n in sorted(row for rows in files.values() for row in rows):
        shops.setdefault(shop, []).append(n)
    inputs = {"daily": drops, "rolling": windows, "by_shop": {None: dict(files)}, "totals": shops}
    outputs = {
        "daily": [(n, day) for day, n in daily.items()],
        "rolling": [(sum(each.values()), day) for day, each in windows.items()],
        "by_shop": [(n, shop) for shop, each in shops.items() for n in each],
        "totals": [(sum(each), shop) for shop, each in shops.items()],
    }
    return {(name, key): each for name, steps in inputs.items() for key, each in steps.items()}, outputs


class State:
    """What each write mode should hold, given the results so far."""

    def __init__(self):
        self.latest, self.log, self.versions = {}, {}, []

    def take(self, daily, now):
        self.latest |= daily
        cursor = max(self.log, default="")
        self.log |= {day: n for day, n in daily.items() if day > cursor}
        for version in self.versions:
            if version[3] is None and daily.get(version[0]) != version[1]:
                version[3] = now
        current = {day for day, _, _, ended in self.versions if ended is None}
        self.versions += [[day, n, now, None] for day, n in daily.items() if day not in current]

    def by_query(self):
        return {
            "from latest": self.latest.items(),
            "from log": self.log.items(),
            "select day, n, valid_from::date::text, valid_to::date::text from versions": map(
                tuple, self.versions
            ),
        }


def change(project, files, rng):
    day, region = key = rng.choice(DAYS), rng.choice("ns")
    if len(files) > 2 and rng.random() < 0.3:
        day, region = key = rng.choice(sorted(files))
        del files[key]
        (project.root / f"raw/{day}/{region}.csv").unlink()
    else:
        files[key] = [(rng.choice("abcde"), rng.randrange(1, 4)) for _ in range(rng.randrange(1, 3))]
        project.write(
            f"raw/{day}/{region}.csv", "shop,n\n" + "".join(f"{shop},{n}\n" for shop, n in files[key])
        )


@pytest.mark.parametrize("seed", range(3))
def test_outputs_equal_the_model_and_only_what_an_edit_reaches_runs(project, seed):
    rng, files, before = random.Random(seed), {}, {}
    project.declare(PARTITIONED + STATEFUL)
    state = State()
    for round in range(10):
        now = f"2026-04-{round + 1:02}"
        for _ in range(rng.randrange(1, 4)):
            change(project, files, rng)
        if is_killed := round % 4 == 2:
            subprocess.run([sys.executable, "-c", KILLED_BUILD, str(rng.randrange(8)), now], cwd=project.root)
        report = project.open().build(now=now)
        assert report.ok, report.findings
        inputs, outputs = expected(files)
        state.take({day: n for n, day in outputs["daily"]}, now)
        for query, rows in (
            {f"from {name}": rows for name, rows in outputs.items()} | state.by_query()
        ).items():
            assert Counter(project.open().select(query).rows()) == Counter(list(rows)), query
        ran, reached = (
            {each[:2] for each in report.ran if each.transform in outputs},
            {step for step in inputs if inputs[step] != before.get(step)},
        )
        assert ran <= reached if is_killed else ran == reached
        assert {path.stem for path in project.root.glob("totals/*")} == {
            shop for _, shop in outputs["totals"]
        }
        before = inputs

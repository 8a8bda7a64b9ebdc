"""Several placeholders, roll-ups, windows, keys from lists and from data, backfills and the clock."""

import random
import shutil
from datetime import date

import pandas as pd
import pytest

from catalog_core import CatalogError

ORDERS = "orders: {type: csv, filepath: 'raw/{day}/{region}.csv'}\n"
DAILY = "daily: {type: parquet, filepath: 'daily/{day}.parquet', sql: select sum(n)::int as n from orders}\n"
ROLLING = """
rolling:
  type: parquet
  filepath: 'rolling/{day}.parquet'
  sql: select sum(n)::int as n from daily
  window: {daily: 3}
"""
SHOPS = """
sales: {type: csv, filepath: sales.csv}
by_shop: {type: parquet, filepath: 'shops/{shop}.parquet', sql: from sales}
totals: {type: csv, filepath: 'totals/{shop}.csv', sql: select sum(n)::int as n from by_shop, retain: false}
"""


def ran(project, *arguments, code=0):
    steps = project.run("build", *arguments, "--format", "json", code=code).json["ran"]
    return [each["transform"] + (f"[{each['key']}]" if each["key"] else "") for each in steps]


def select(project, sql):
    return list(project.open().select(sql).rows())


def drop(project, **days):
    for name, regions in days.items():
        for region, n in regions.items():
            project.write(f"raw/2026-03-{name[1:]:0>2}/{region}.csv", f"n\n{n}\n")


@pytest.fixture
def feed(project):
    drop(project, d1={"north": 1, "south": 2}, d2={"north": 10}, d4={"north": 100}, d5={"south": 1000})
    project.declare(ORDERS + DAILY + ROLLING)
    return project


def test_a_step_gets_all_that_agrees_with_its_key_and_a_window_goes_by_the_calendar(feed):
    feed.run("build")
    assert select(feed, "select n from daily order by day") == [(3,), (10,), (100,), (1000,)]
    assert select(feed, "select n from rolling order by day") == [(3,), (13,), (110,), (1100,)]
    assert ran(feed) == []
    feed.run("check", "--strict")


def test_a_late_file_reruns_exactly_what_it_reaches(feed):
    feed.run("build")
    drop(feed, d1={"west": 4})
    expected = ["daily[2026-03-01]", "rolling[2026-03-01]", "rolling[2026-03-02]"]
    assert ran(feed, "--dry-run") == ran(feed) == expected
    drop(feed, d3={"west": 5})
    assert ran(feed) == ["daily[2026-03-03]", *(f"rolling[2026-03-0{day}]" for day in (3, 4, 5))]


def test_load_and_save_take_a_whole_key_or_a_part(feed):
    catalog = feed.open()
    assert catalog.load("orders", key={"region": "south", "day": date(2026, 3, 1)})["n"].tolist() == [2]
    assert catalog.load("orders", key="2026-03-01/south")["n"].tolist() == [2]
    assert list(catalog.load("orders", key={"region": "south"})) == ["2026-03-01", "2026-03-05"]
    assert not catalog.exists("orders", key={"day": "2026-03-03"})
    catalog.save("orders", {"east": pd.DataFrame({"n": [7]})}, key={"day": "2026-03-03"})
    catalog.save("orders", pd.DataFrame({"region": ["a", "b"], "n": [8, 9]}), key={"day": "2026-03-03"})
    assert select(feed, "select region, n from orders where day = '2026-03-03'") == [
        ("a", 8),
        ("b", 9),
        ("east", 7),
    ]
    with pytest.raises(CatalogError, match="no placeholder 'city'"):
        catalog.load("orders", key={"city": "x"})


def test_a_placeholder_has_its_declared_type(feed):
    typed = "columns: {day: date}}"
    feed.declare(
        ORDERS.replace("'}", f"', {typed}")
        + "out: {type: csv, filepath: 'o/{day}.csv', sql: 'select $day + 1 as next', inputs: orders, "
        + typed
    )
    feed.run("build")
    assert select(feed, "select max(day) - min(day) from orders") == [(4,)]
    assert select(feed, "select day, next from out limit 1") == [(date(2026, 3, 1), date(2026, 3, 2))]
    feed.run("check", "--strict")
    feed.write("raw/misc/north.csv", "n\n1\n")
    assert "'misc' is not one" in feed.run("query", "from orders", code=1).err


def test_a_query_may_name_the_column_that_its_key_fixes(feed):
    feed.declare(
        ORDERS
        + "a: {type: csv, filepath: 'a/{day}.csv', sql: 'select day d, sum(n) n from orders group by 1'}\n"
        + "b: {type: csv, filepath: 'b/{day}.csv', sql: from orders}"
    )
    feed.run("build")
    feed.run("check", "--strict")
    assert (feed.read("a/2026-03-02.csv"), feed.read("b/2026-03-02.csv")) == (
        "d,n\n2026-03-02,10\n",
        "n,region\n10,north\n",
    )


@pytest.mark.parametrize(
    ("path", "keys", "sums"),
    [
        ("{year}/{month}/{day}", ["2025/12/30", "2025/12/31", "2026/1/1", "2026/1/3"], [1, 3, 6, 8]),
        ("{month}", ["2025-11", "2025-12", "2026-01", "2026-03"], [1, 3, 6, 8]),
        ("{day}", ["20260227", "20260228", "20260301", "20260303"], [1, 3, 6, 8]),
        ("{batch}", ["1", "9", "10", "50"], [1, 3, 6, 12]),
        ("{name}", ["a", "c", "d", "x"], [1, 3, 6, 12]),
        ("{day}/{site}", ["2026-03-01/a", "2026-03-02/a", "2026-03-02/b", "2026-03-03/b"], [1, 3, 4, 12]),
    ],
)
def test_a_window_over_keys_of_each_kind(project, path, keys, sums):
    for at, key in enumerate(keys):
        project.write(f"in/{key}.csv", f"n\n{2**at}\n")
    project.declare(f"""
        a: {{type: csv, filepath: 'in/{path}.csv'}}
        b: {{type: csv, filepath: 'out/{path}.csv', sql: select sum(n) as n from a, window: {{a: 2}}}}
    """)
    project.run("build")
    assert [project.read(f"out/{key}.csv") for key in keys] == [f"n\n{each}\n" for each in sums]


def test_a_function_gets_its_partitions_by_what_is_left_of_their_keys(feed):
    feed.write("steps.py", "def regions(orders, day):\n    return {day: list(orders)}\n")
    feed.declare(
        ORDERS + "seen: {type: json, filepath: 'seen/{day}.json', python: 'steps:regions', inputs: orders}"
    )
    feed.run("build")
    assert feed.open().load("seen", key="2026-03-01") == {"2026-03-01": ["north", "south"]}
    given = pd.DataFrame({"day": ["x", "x"], "region": ["r", "q"], "n": [1, 2]})
    assert feed.open().override(orders=given).run("seen") == {"seen": {"x": {"x": ["q", "r"]}}}


def test_keys_give_a_product_and_join_with_those_of_inputs(feed):
    feed.write("ml.py", "def fit(depth: int, rate):\n    return {'depth': depth, 'rate': rate}\n")
    feed.declare(
        ORDERS
        + """
trials: {type: json, filepath: 't/{depth}/{rate}.json', keys: {depth: [2, 4], rate: [0.10, 0.01]},
  python: 'ml:fit'}
scaled: {type: csv, filepath: 's/{day}/{k}.csv', keys: {k: [2, 3]},
  sql: 'select sum(n) * $k::int as n from orders'}
"""
    )
    assert len(ran(feed)) == 4 + 8
    assert feed.open().load("trials", key={"depth": 4, "rate": "0.10"}) == {"depth": 4, "rate": "0.10"}
    assert feed.read("s/2026-03-01/3.csv") == "n\n9\n"
    assert feed.run("show", "trials", "--format", "json").json["keys"]["depth"] == ["2", "4"]


def test_a_range_of_dates_grows_with_the_clock(project):
    project.declare("""
        days: {type: csv, filepath: 'd/{day}.csv', keys: {day: {from: 2026-02-27, to: today}},
          sql: select 1 as n}
        months: {type: csv, filepath: 'm/{m}.csv', keys: {from: 2025-12, to: yesterday}, sql: select 1 as n}
    """)
    assert ran(project, "--now", "2026-02-28") == [
        *("days[2026-02-27]", "days[2026-02-28]", "months[2025-12]", "months[2026-01]", "months[2026-02]")
    ]
    assert ran(project, "--now", "2026-03-01T23:00Z") == ["days[2026-03-01]"]


def test_now_sets_the_clock_of_queries_checks_and_refresh(project):
    clock = "current_date as a, now()::date as b, current_timestamp::date as c, today() as d, "
    clock += "localtimestamp::date as e"
    project.declare(f"""
        t: {{type: csv, sql: 'select {clock}', checks: {{recent: "from t where a < current_date - 1"}}}}
        hourly: {{type: csv, sql: select 1 as n, refresh: 1h}}
    """)
    project.run("build", "--now", "2020-05-06T10:00")
    assert project.read("data/t.csv").splitlines()[1] == ",".join(["2020-05-06"] * 5)
    assert ran(project, "hourly", "--now", "2020-05-06T12:30+02:00") == []
    assert ran(project, "hourly", "--now", "2020-05-06T11:01") == ["hourly"]
    project.run("check", "--now", "2020-05-07")
    project.run("check", "--now", "2020-05-08", code=1)
    assert "is not a time" in project.run("build", "--now", "noon", code=1).err
    assert select(project, "select year(current_date) > 2020") == [(True,)]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("filepath: '{a}{b}.csv'", "text between"),
        ("filepath: '*/*.csv'", "only one `*`"),
        ("filepath: '{a}.csv', keys: {b: [1]}", "no placeholder {b}"),
        ("filepath: '{a}.csv', keys: {a: {from: 2026-02-30, to: today}}", "that exist"),
        ("filepath: '{a}.csv', keys: {a: {from: 2026-02-03, to: 2026-02-01}}", "ends before"),
        ("filepath: '{a}.csv', keys: {a: {from: 2026-02-03}}", "has no 'to'"),
        ("filepath: 'x/{day}.csv', sql: from orders, window: {order: 2}", "not one of its inputs"),
        ("filepath: 'x/{day}.csv', sql: from orders, window: {orders: 0}", "at least 1"),
        ("filepath: x.csv, sql: from orders, window: {orders: 2}", "shares no placeholder"),
    ],
)
def test_a_mistake_in_the_yaml_is_named(project, entry, cause):
    project.declare(ORDERS + f"t: {{type: csv, {entry}}}")
    assert cause in project.run("check", "--no-data", code=1).text


def test_placeholders_in_one_name_must_tell_where_each_ends(project):
    project.write("in/2026-03-01-north-east.csv", "n\n1\n")
    project.declare("t: {type: csv, filepath: 'in/{day}-{region}.csv'}")
    assert "both as" in project.run("query", "from t", code=1).err
    project.declare("t: {type: csv, filepath: 'in/{day}-{region}.csv', columns: {day: date}}")
    assert select(project, "select day, region from t") == [(date(2026, 3, 1), "north-east")]


def test_a_placeholder_may_stand_twice(project):
    project.write("in/a/part_a.csv", "n\n1\n")
    project.write("in/a/part_b.csv", "n\n2\n")
    project.declare("t: {type: csv, filepath: 'in/{k}/part_{k}.csv'}")
    assert select(project, "from t") == [(1, "a")]


# Backfills


def test_a_backfill_runs_just_those_keys(feed):
    feed.run("build")
    assert ran(feed, "daily", "--key", "day=2026-03-02..2026-03-04", "--force") == [
        "daily[2026-03-02]",
        "daily[2026-03-04]",
    ]
    assert ran(feed, "daily[2026-03-05]", "rolling[2026-03-01]", "--force") == [
        "daily[2026-03-05]",
        "rolling[2026-03-01]",
    ]
    report = feed.open().build("rolling", key={"day": [date(2026, 3, 2)]}, force=True)
    assert [each[:2] for each in report.ran] == [("rolling", "2026-03-02")]


def test_a_key_builds_upstream_only_what_it_needs(feed):
    assert ran(feed, "rolling[2026-03-04]") == [
        "daily[2026-03-02]",
        "daily[2026-03-04]",
        "rolling[2026-03-04]",
    ]
    assert ran(feed, "--key", "day=..2026-03-01") == ["daily[2026-03-01]", "rolling[2026-03-01]"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["daily[2026-03-03]"], "no step for day=2026-03-03"),
        (["--key", "dya=1"], "are 'day'"),
        (["--key", "day"], "like day="),
    ],
)
def test_a_key_that_selects_nothing_is_an_error(feed, arguments, cause):
    done = feed.run("build", *arguments, code=None)
    assert done.code and cause in done.text


def test_a_new_column_reruns_only_the_steps_that_it_can_change(feed):
    feed.declare(ORDERS + DAILY + "copy: {type: csv, filepath: 'c/{day}.csv', sql: from orders}")
    feed.run("build")
    feed.write("raw/2026-03-06/north.csv", "n,coupon\n1,x\n")
    steps = ran(feed)
    assert [each for each in steps if each.startswith("daily")] == ["daily[2026-03-06]"]
    assert len(steps) == 1 + 5
    feed.write("raw/2026-03-06/north.csv", "n,coupon\n1.5,x\n")
    feed.run("scan")
    assert len(ran(feed, "daily")) == 5


# Keys from the data


@pytest.fixture
def shops(project):
    project.write("sales.csv", "shop,n\na,1\nb,2\na,3\n")
    project.declare(SHOPS)
    return project


def test_the_result_is_split_and_unchanged_partitions_spare_what_follows(shops):
    assert ran(shops) == ["by_shop", "totals[a]", "totals[b]"]
    assert select(shops, "from totals") == [(4, "a"), (2, "b")]
    assert ran(shops) == []
    shops.write("sales.csv", "shop,n\nc,7\na,1\na,3\n")
    assert ran(shops) == ["by_shop", "totals[c]"]
    assert select(shops, "from by_shop") == [(1, "a"), (3, "a"), (7, "c")]
    assert sorted(each.name for each in (shops.root / "totals").iterdir()) == ["a.csv", "c.csv"]
    (shops.root / "shops/a.parquet").unlink()
    assert ran(shops) == ["by_shop"]
    shops.run("check", "--strict")
    reached = shops.run("lineage", "sales", "--column", "shop", "--format", "json").json
    assert {"dataset": "totals", "column": "shop"}.items() <= reached["columns"][-1].items()


@pytest.mark.parametrize("value", ["../up", "/etc/x", "..", ".hidden", "", "a/../../b", "A"])
def test_a_value_never_leads_out_of_the_folder_or_onto_another(shops, value):
    shops.run("build")
    files = {path: path.read_bytes() for path in shops.root.parent.rglob("*.parquet")}
    shops.write("sales.csv", f"shop,n\na,5\n{value},2\n")
    assert "bad-key" in shops.run("build", code=1).text
    assert {path: path.read_bytes() for path in shops.root.parent.rglob("*.parquet")} == files


def test_a_split_never_deletes_what_no_build_wrote(shops):
    shops.run("build")
    shutil.copy(shops.root / "shops/a.parquet", shops.root / "shops/mine.parquet")
    assert "foreign-output" in shops.run("build", code=1).text
    shops.declare(SHOPS + "other: {type: parquet, filepath: shops/all.parquet, sql: from sales}")
    assert "shared-path" in shops.run("check", "--no-data", code=1).text


@pytest.mark.parametrize("options", [(), ("--force",)])
def test_a_split_deletes_no_stranger_after_its_records_are_lost(shops, options):
    shops.run("build")
    shutil.copy(shops.root / "shops/a.parquet", mine := shops.root / "shops/mine.parquet")
    shutil.rmtree(shops.root / ".catalog")
    assert "orphan-partition" in shops.run("build", *options, code=1).text
    assert mine.exists() and not (shops.root / "totals/mine.csv").exists()
    shops.run("build", code=1)
    shops.run("build", "by_shop", "--force", "--prune")
    assert not mine.exists()


def test_a_key_that_the_data_gives_cannot_narrow_its_step(shops):
    assert "the data gives {shop}" in shops.run("build", "by_shop", "--key", "shop=a", code=1).text
    assert ran(shops, "totals", "--key", "shop=a") == ["by_shop", "totals[a]"]


def test_the_contract_of_a_split_output_is_checked(shops):
    shops.run("build")
    shops.declare(SHOPS.replace("sql: from sales", "sql: from sales, columns: {n: {max: 2}}"))
    assert "[max]" in shops.run("check", code=1).text


def test_a_view_lets_no_other_partitions_into_a_step(feed):
    view = ORDERS + "seen: {type: view, sql: from orders}\n"
    feed.write("steps.py", "def join(orders, seen):\n    return seen\n")
    for code, told in [
        ("sql: from orders union all from seen, window: {seen: 2}", "different windows"),
        ("python: 'steps:join', inputs: [orders, seen]", "would get all of the view 'seen'"),
    ]:
        feed.declare(view + f"both: {{type: csv, filepath: 'both/{{day}}.csv', {code}}}")
        assert told in feed.run("check", "--no-data", code=1).text
        assert told in feed.run("build", code=1).text


def test_a_retained_split_keeps_values_that_left(shops):
    shops.declare(SHOPS.replace("sql: from sales", "sql: from sales, retain: true"))
    shops.run("build")
    shops.write("sales.csv", "shop,n\na,9\n")
    assert ran(shops) == ["by_shop", "totals[a]"]
    assert (select(shops, "from totals"), ran(shops)) == ([(9, "a"), (2, "b")], [])


def test_a_key_may_move_to_another_partition(shops):
    shops.declare(SHOPS.replace("sql: from sales", "sql: from sales, primary_key: n"))
    shops.run("build")
    shops.write("sales.csv", "shop,n\na,1\nc,2\n")
    shops.run("build")
    shops.write("sales.csv", "shop,n\na,1\nd,1\n")
    assert "was not written" in shops.run("build", code=1).text
    assert select(shops, "from by_shop") == [(1, "a"), (2, "c")]


def test_a_mapping_splits_and_so_does_each_step_of_a_partitioned_transform(feed):
    feed.write("steps.py", "def stats(orders):\n    return {'count': {'n': len(orders)}, 7: {'n': 0}}\n")
    feed.declare(
        ORDERS
        + """
stats: {type: json, filepath: 'stats/{day}/{what}.json', python: 'steps:stats', inputs: orders, retain: false}
sized: {type: csv, filepath: 'z/{size}/{day}.csv',
  sql: "select n, if(n > 1, 'big', 'small') as size from orders", retain: false}
"""
    )
    assert len(ran(feed)) == 8
    assert feed.open().load("stats", key={"day": "2026-03-01"}) == {"7": {"n": 0}, "count": {"n": 2}}
    drop(feed, d1={"north": 5})
    shutil.rmtree(feed.root / "raw/2026-03-05")
    assert ran(feed) == ["stats[2026-03-01]", "sized[2026-03-01]"]
    assert select(feed, "select size, count(*) from sized group by all") == [("big", 4)]
    assert not list(feed.root.glob("z/*/2026-03-05.csv"))


def test_a_large_result_is_split_as_a_small_one(project):
    pd.DataFrame({"n": range(300_000)}).to_parquet(project.root / "n.parquet")
    project.declare("""
        a: {type: parquet, filepath: n.parquet}
        b: {type: parquet, filepath: 'b/{k}.parquet', sql: 'select n, n % 3 as k from a',
          columns: {k: integer}}
    """)
    project.run("build")
    assert project.open().load("b", key={"k": 1})["n"].tolist() == list(range(1, 300_000, 3))


def test_a_result_that_lacks_the_column_fails_the_check(shops):
    shops.run("scan")
    shops.declare(SHOPS.replace("sql: from sales", "sql: select n from sales"))
    assert "nothing gives the placeholder {shop}" in shops.run("check", "--no-data", code=1).text


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_split_of_no_rows_has_the_types_that_it_has_with_rows(project, build, format):
    project.declare(f"""
        sales: {{type: csv, filepath: sales.csv}}
        by_shop:
          type: {format}
          filepath: shops/{{shop}}.{format}
          sql: select shop, n, n::int as i, n::utinyint as u, n::float as f from sales where n > 5
        later: {{type: parquet, sql: "select * from by_shop"}}
    """)
    schemas = []
    for n in (1, 7, 1):
        project.write("sales.csv", f"shop,n\na,{n}\n")
        build()
        schemas += [project.open().query(f"from {name}", as_="arrow").schema for name in ("by_shop", "later")]
    assert all(each == schemas[2 + number % 2] for number, each in enumerate(schemas))


@pytest.mark.parametrize("had_rows", [False, True])
def test_a_split_of_no_rows_reads_as_its_columns_with_no_rows(project, build, had_rows):
    project.declare("""
        sales: {type: csv, filepath: sales.csv}
        by_shop:
          type: parquet
          filepath: shops/{shop}.parquet
          sql: "select *, {a: n} as s from sales where n > 5"
        frames: {type: csv, filepath: 'frames/{shop}.csv', python: 'steps:large', inputs: [sales]}
        totals: {type: csv, filepath: 't/{shop}.csv', sql: select sum(s.a) as n from by_shop, retain: false}
        overall:
          type: parquet
          sql: select count(shop) as n, sum(n) as total from (from totals union all by name from frames)
        shops: {type: json, python: 'steps:shops', inputs: [by_shop]}
    """)
    project.write(
        "steps.py",
        """
        def large(sales):
            return sales[sales.n > 5]

        def shops(by_shop):
            return {"all": [*by_shop]}
        """,
    )
    if had_rows:
        project.write("sales.csv", "shop,n\na,7\n")
        build()
    project.write("sales.csv", "shop,n\na,1\n")
    build()
    assert select(project, "from overall") == [(0, None)] and project.open().load("shops") == {"all": []}
    assert project.open().query("select s.a, shop from by_shop", as_="arrow").num_rows == 0
    assert dict(project.open().load("by_shop")) == {}
    assert project.open().scan().unbuilt == []
    project.run("check")
    assert build() == {} and {each.state for each in project.open().status()} == {"fresh"}

    project.write("sales.csv", "shop,n\na,1\nb,8\n")
    build()
    assert select(project, "from overall") == [(2, 16)]
    shutil.rmtree(project.root / "shops")
    with pytest.raises(CatalogError, match="has no data"):
        select(project, "from by_shop")


def test_a_collection_with_no_steps_takes_its_columns_from_its_edited_query(project, build):
    text = """
        none: {type: parquet, filepath: 'none/{shop}.parquet', sql: "select 'a' as shop, 1 as n limit 0"}
        each: {type: parquet, filepath: 'each/{shop}.parquet', sql: 'select %s from none'}
        whole: {type: csv, filepath: whole.csv, sql: from each}
    """
    project.declare(text % "n")
    build()
    project.declare(text % "n, 2 as more")
    assert [each.state for each in project.open().status()] == ["fresh", "stale", "stale"]
    build()
    assert project.read("whole.csv") == "n,more,shop\n"
    assert {each.state for each in project.open().status()} == {"fresh"}
    project.declare(text % "absent")
    assert "absent" in project.run("build", code=1).err


def test_a_step_whose_key_gave_a_split_no_rows_gets_none(feed, build):
    feed.declare(
        ORDERS
        + "large: {type: parquet, filepath: 'large/{day}/{n}.parquet', sql: from orders where n > 5}\n"
        + "share: {type: csv, filepath: 's/{day}.csv', sql: select count() as n from orders cross join large}"
    )
    build()
    assert select(feed, "select distinct n from share where day = '2026-03-01'") == [(0,)]


def test_a_key_that_left_the_source_of_a_split_is_missing_and_not_empty(project, build):
    project.declare("""
        sales: {type: csv, filepath: 'sales/{day}.csv'}
        costs: {type: csv, filepath: 'costs/{day}.csv'}
        shops: {type: parquet, filepath: 'shops/{day}/{shop}.parquet', sql: from sales, retain: false}
        net: {type: csv, filepath: 'net/{day}.csv', sql: from costs left join shops using (n)}
    """)
    for path in ("sales/1", "sales/2", "costs/1", "costs/2"):
        project.write(f"{path}.csv", "shop,n\na,1\n" if "sales" in path else "n\n1\n")
    build()
    (project.root / "sales/2.csv").unlink()
    assert "'shops' has no partition '2'" in project.run("build", code=1).err


def test_status_takes_a_step_as_it_is_printed(feed, build):
    build()
    drop(feed, d4={"south": 3})
    [fresh], [stale] = (feed.open().status(f"daily[2026-03-0{day}]") for day in (2, 4))
    assert (fresh.dataset, fresh.state, fresh.rows, stale.state) == ("daily", "fresh", 1, "stale")
    feed.run("status", "rolling[2026-03-02]", "daily[2026-03-01]", "--exit-code")
    feed.run("status", "rolling[2026-03-05]", "--exit-code", code=1)
    assert "has no step for" in feed.run("status", "daily[2026-04-01]", code=1).err


@pytest.mark.parametrize(
    "sql",
    [
        "select g, sum(n) as n, list(x order by n, x) as xs from parts group by all",
        "select a.n, b.x from parts a join parts b using (g) join names using (g) limit 40",
        "select $part as given, part, x from parts",
        "select * from parts limit 1",
        "select if(n = 13, error('unlucky'), n) as n from parts",
        "select count(columns(*)) from (pivot parts on g using sum(n))",
    ],
)
def test_steps_that_share_a_bound_query_write_what_each_would_alone(project, sql):
    rng = random.Random(1)
    project.declare(f"""
        parts: {{type: csv, filepath: 'parts/{{part}}.csv'}}
        names: {{type: csv, filepath: names.csv}}
        out: {{type: parquet, filepath: 'out/{{part}}.parquet', sql: "{sql}"}}
    """)
    project.write("names.csv", "g\n" + "".join(f"g{at}\n" for at in range(6)))
    for part, rows in enumerate([3, 200, 1, 0, 30]):
        lines = (
            f"g{rng.randrange(8)},{rng.randrange(14, 99) if part != 2 else 13},x{at}\n" for at in range(rows)
        )
        project.write(f"parts/{part}.csv", "g,n,x\n" + "".join(lines))

    def built(*groups):
        failed = [
            each for names in groups for each in project.open().build(*names, force=True, jobs=1).failed
        ]
        return failed, {file.name: file.read_bytes() for file in project.root.glob("out/*")}

    together = built(["out"])
    assert len(together[1]) >= 4 and together == built(*([f"out[{part}]"] for part in range(5)))


def test_a_step_that_fails_among_quick_ones_fails_alone(project):
    project.declare("""
        parts: {type: csv, filepath: 'parts/{part}.csv'}
        out:
          type: csv
          filepath: out/{part}.csv
          sql: select if(n = 7, error('unlucky'), n) as n from parts
          columns: {n: {max: 17}}
    """)
    for part in range(20):
        project.write(f"parts/{part:02}.csv", f"n\n{part}\n")
    report = project.open().build(jobs=2)
    assert [each.key for each in report.failed] == ["07", "18", "19"] and len(report.ran) == 17
    assert select(project, "select count(*) from out where n = part::int") == [(17,)]


def test_a_clone_opens_only_the_partitions_of_the_source_that_its_key_needs(feed, build):
    feed.run("scan")
    shutil.rmtree(feed.root / ".catalog")
    drop(feed, d6={"north": 7})
    feed.write("raw/2026-03-01/north.csv", 'n\n"never closed\n')
    assert list(build("daily[2026-03-06]")) == ["daily[2026-03-06]"]
    drop(feed, d1={"north": 1}, d4={"north": "text"})
    assert not feed.open().build("daily[2026-03-04]").ok
    drop(feed, d4={"north": 100})
    assert "daily[2026-03-06]" not in build()


def test_a_large_split_keeps_the_order_of_rows_through_its_pieces(project, build, monkeypatch):
    monkeypatch.setenv("CATALOG_MEMORY_LIMIT", "500MB")
    project.declare("""
        numbers: {type: parquet, sql: select range as n from range(150000)}
        parts:
          type: parquet
          filepath: parts/{odd}/{rest}.parquet
          sql: select n, repeat('x', 100) as text, n % 2 = 1 as odd, 'r' || n % 3 as rest from numbers
    """)
    build()
    assert len(parts := project.open().load("parts", as_="arrow")) == 6
    assert parts["true/r2"]["n"].to_pylist() == list(range(5, 150000, 6))

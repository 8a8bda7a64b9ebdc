"""A filter on a key opens only those partitions, and never changes the result."""

import ctypes
import io
import json
import os
import random
import shutil
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import date

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from internals import patch
from projects import Project

DAYS = [f"2026-03-0{each}" for each in range(1, 7)]
CATALOG = """
    drops: {type: csv, filepath: "drops/{day}/{shop}.csv", columns: {day: date, shop: integer}}
    parts: {type: parquet, filepath: "parts/{day}/{shop}.parquet", columns: {day: date, shop: integer}}
    hive: {type: parquet, filepath: hive/}
    own: {type: parquet, filepath: own/}
    named: {type: parquet, filepath: "named/{day}/{shop}.parquet", columns: {shop: integer}}
"""
NULL = "__HIVE_DEFAULT_PARTITION__"


def parquet(**columns):
    pq.write_table(pa.table(columns), sink := io.BytesIO())
    return sink.getvalue()


def write_all(project):
    """`own` and `named` have files with a column `day` that disagrees with their paths."""
    project.declare(CATALOG)
    for at, day in enumerate(DAYS):
        for shop in (1, 2):
            n = [10 * at + shop, 100 + 10 * at + shop]
            other = [date(2026, 3, 6 - at), None]
            project.write(f"drops/{day}/{shop}.csv", "n\n{}\n{}\n".format(*n))
            project.write(f"parts/{day}/{shop}.parquet", parquet(n=n))
            project.write(f"hive/day={day if at else NULL}/shop={shop}/0.parquet", parquet(n=n))
            project.write(f"own/day={day}/shop={shop}/0.parquet", parquet(n=n, day=other))
            project.write(f"named/{day}/{shop}.parquet", parquet(n=n, day=other))


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    write_all(project := Project(tmp_path_factory.mktemp("pruning")))
    time.sleep(2.1)  # A younger file is hashed on every use.
    project.run("scan")
    return project


@pytest.fixture
def clone(scanned, project):
    shutil.copytree(scanned.root, project.root, ignore=shutil.ignore_patterns(".catalog"), dirs_exist_ok=True)
    return project


@contextmanager
def opened_in(folder):
    """The files that any process opens, as the kernel reports them."""
    if sys.platform != "linux":
        pytest.skip("needs inotify")
    libc, found = ctypes.CDLL(None), set()
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        watched = {
            libc.inotify_add_watch(events.fileno(), os.fsencode(at), 0x20): at for at, *_ in os.walk(folder)
        }
        yield found
        data = io.BytesIO(events.read(1 << 20) or b"")
    while head := data.read(16):
        watch, _, _, size = struct.unpack("iIII", head)
        if os.path.isfile(path := os.path.join(watched[watch], os.fsdecode(data.read(size).rstrip(b"\0")))):
            found.add(os.path.relpath(path, folder))


def condition(rng, prefixes, depth=2):
    if depth and rng.random() < 0.5:
        one, other = condition(rng, prefixes, depth - 1), condition(rng, prefixes, depth - 1)
        return rng.choice([f"({one} and {other})"] * 3 + [f"({one} or {other})"] * 2 + [f"not ({one})"])
    at, first, last = rng.choice(prefixes), *sorted(rng.sample(DAYS, 2))
    day, shop = f"{at}day", f"{at}SHOP"
    return rng.choice(
        [
            *(f"{day} = '{first}'", f"{day} between '{first}' and date '{last}'", f"{day} > $day"),
            *(f"{day} in ('{first}', '{last}')", f"{day} not in ('{first}', null)", f"{day} is null"),
            *(f"dayofweek({day}) % 3 = {shop}", f"{day}::text like '%{first[-1]}'", f"{shop} < 1.5"),
            *(f"coalesce({day}, '{first}') = '{first}'", f"{shop} in $shops", f"{at}n < 40", f"{shop} = 9"),
            *(f"{day} is distinct from '{last}'", f"{day} < current_date - interval 40 years"),
            *(f"{day} = (select max(day) from parts)", f"{at}n % 10 = {shop}"),
        ]
    )


def source(rng, depth):
    table = rng.choice(["drops", "parts", "hive", "hive", "own", "named"])
    if not depth or rng.random() < 0.5:
        return table
    inner = source(rng, depth - 1)
    return rng.choice(
        [
            f"(from {inner} where {condition(rng, [''])})",
            f"(select n, day, shop from {inner})",
            f"(select n, day + 1 as day, shop from {inner})",
            f"(select shop as n, day, n as shop from {inner})",
            f"(select * replace (3 - shop as shop) from {inner})",
            f"(select n, day, shop from {inner} order by all limit 9)",
            f"(select count(*) over () as n, day, shop from {inner})",
            f"(select max(n) as n, day, shop from {inner} group by rollup (day, shop))",
            f"(select n, day, shop from {inner} qualify n = max(n) over (partition by shop))",
            f"(select n, day, shop from {inner} union all select n, day, shop from {table})",
            f"(with {table} as (select n, day - 1 as day, shop from {inner}) from {table})",
        ]
    )


def random_query(rng):
    one, other, where = source(rng, 2), source(rng, 1), condition(rng, ["a.", "b."])
    join, bare = rng.choice(["", "left", "right", "full"]), condition(rng, ["", "a."])
    return rng.choice(
        [
            f"from {one} a where {bare}",
            f"from {one} a where {bare}",
            f"from {one} a {join} join {other} b on a.n = b.n where {where}",
            f"from {one} a {join} join {other} b on a.n = b.n and {where}",
            f"from {one} a {join} join {other} b using (n, day, shop) where {bare}",
            f"from {one} a {rng.choice(['semi', 'anti'])} join {other} b on a.n = b.n and {where}",
            f"from {one} a asof join {other} b on a.n >= b.n + 1 and a.shop = b.shop where b.day = $day"
            if "(" not in other
            else f"from {one} a where exists (from {other} b where a.n = b.n and {where})",
            f"with c as (from {one}) from c a {join} join c b on a.n = b.n + 10 where {where}",
            f"with c as (from {one}) from c a where {bare} union all from c a where {condition(rng, [''])}",
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_results_are_those_of_the_whole_tables(scanned, clone, tmp_path, seed):
    rng, catalog, params = random.Random(seed), scanned.open(), {"day": date(2026, 3, 4), "shops": [2, 3]}
    plain = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in ("drops", "parts", "hive", "own", "named"):
        plain.register("whole", catalog.query(f"from {name}", as_="arrow"))
        plain.execute(f"create table {name} as from whole")
    for number in range(30):
        sql = random_query(rng)
        used = {name: value for name, value in params.items() if f"${name}" in sql}
        expected = plain.sql(f"from ({sql})", params=used or None).to_arrow_table()
        if number % 3 == 0:
            found = catalog.query(sql, params=params, as_="arrow")
        elif number % 3 == 1:  # DuckDB then reads Parquet by itself.
            catalog.select(sql, params=params).to_parquet(tmp_path / "result")
            found = pq.read_table(tmp_path / "result")
        else:
            shutil.rmtree(clone.root / ".catalog", ignore_errors=True)
            found = clone.open().query(sql, params=params, as_="arrow")
        assert found.schema.types == expected.schema.types, sql
        rows = [sorted(str([*row.values()]) for row in each.to_pylist()) for each in (found, expected)]
        assert rows[0] == rows[1], sql


@pytest.mark.parametrize("name", ["drops", "parts", "hive"])
@pytest.mark.parametrize("where", ["scanned", "clone"])
def test_a_query_opens_only_its_partitions(request, where, name):
    project = request.getfixturevalue(where)
    sql = f"with t as (from {name}) from t where day = $day and shop + 1 = 3 and n > 0"
    with opened_in(project.root / name) as opened:
        printed = project.spawn("query", sql, "--param", "day=2026-03-02", "--format=csv")
    assert printed.lines == ["n,day,shop", "12,2026-03-02,2", "112,2026-03-02,2"]
    assert len(opened) == 1


@pytest.mark.parametrize(
    ("sql", "files"),
    [
        ("from drops where day in ('2026-03-01', '2026-03-03') or (day > '2026-03-05' and n > 1)", 6),
        ("from drops a join drops b using (n) where a.day = '2026-03-01' and b.day = '2026-03-02'", 4),
        ("from parts p left join drops d on d.n = p.n and d.shop = 1", 6),
        ("from (select day as d from drops) where d >= current_date + 40000", 0),
        ("from drops where day = '2026-03-01' or n > 1", 12),
        ("from drops where shop + random() > 2.5", 12),
    ],
)
def test_which_filters_rule_partitions_out(scanned, sql, files):
    with opened_in(scanned.root / "drops") as opened:
        scanned.run("query", sql)
    assert len(opened) == files


@pytest.mark.parametrize("where", ["scanned", "clone"])
def test_load_opens_only_its_partition(request, where):
    project = request.getfixturevalue(where)
    with opened_in(project.root / "drops") as opened:
        assert project.open().load("drops", key="2026-03-02/1")["n"].tolist() == [11, 111]
    assert opened == {"2026-03-02/1.csv"}


def test_a_step_of_a_build_opens_only_its_partitions(project):
    project.declare("""
        drops: {type: csv, filepath: "drops/{day}.csv"}
        last: {type: csv, filepath: last.csv, sql: "from drops where day = $day", params: {day: b}}
    """)
    for day in "abc":
        project.write(f"drops/{day}.csv", f"word\n{day * 2}\n")
    time.sleep(2.1)
    project.run("build")
    with opened_in(project.root / "drops") as opened:
        project.run("build", "--force")
    assert (opened, project.read("last.csv")) == ({"b.csv"}, "word,day\nbb,b\n")


@pytest.mark.parametrize("name", ["parts", "hive"])
def test_parquet_with_keys_needs_no_arrow(scanned, name):
    source = f"""if True:
        import sys, catalog_core
        print(*catalog_core.Catalog.open().select("select day::text, shop from {name} where n = 32").rows())
        print({{"pyarrow", "pandas"}} & sys.modules.keys())
    """
    done = subprocess.run([sys.executable, "-c", source], cwd=scanned.root, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["('2026-03-04', 2)", "set()"], done.stderr


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("csv", ["n\n1\n", "n\n1.5\n", "n\n2\n"]),
        ("csv", ["n\n1\n", "n\n007\n", "n\n2\n"]),
        ("csv", ["n\n1\n", "n,m\n2,x\n", "n\n2\n"]),
        ("csv", ["n\n03/04/2026\n", "n\n25/04/2026\n", "n\n26/04/2026\n"]),
        (
            "csv",
            ["n\n2026-01-01 10:00:00\n", "n\n2026-01-01 10:00:00.123456789\n", "n\n2026-01-01 10:00:00\n"],
        ),
        ("parquet", [parquet(n=pa.array([1], kind)) for kind in ("int8", "int64", "int8")]),
        ("parquet", [parquet(n=[None]), parquet(n=[1]), parquet(n=[2])]),
        ("parquet", [parquet(file_index=[2]), parquet(file_index=[0]), parquet(file_index=[1])]),
        ("parquet", [parquet(KEY=["b"]), parquet(KEY=["a"]), parquet(KEY=["c"])]),
    ],
)
def test_one_partition_has_the_types_of_all(project, kind, files):
    project.declare(f"t: {{type: {kind}, filepath: 't/{{key}}.{kind}'}}")
    for key, content in zip("abc", files, strict=True):
        project.write(f"t/{key}.{kind}", content)
    project.run("scan")
    expected = project.open().query("from t where key = (select 'a')", as_="arrow")
    assert project.open().query("from t where key = 'a'", as_="arrow") == expected
    shutil.rmtree(project.root / ".catalog")
    assert project.open().query("from t where key = 'a'", as_="arrow") == expected


@pytest.mark.parametrize(
    "values", [["1", "NA", "2"], ["1.5", "2", "1e3"], ["01", "", "a%2Fb"], ["True", "false"]]
)
def test_folders_give_the_values_that_load_gives(project, values):
    project.declare("t: {type: parquet, filepath: t/}")
    for n, value in enumerate(values):
        project.write(f"t/k={value}/0.parquet", parquet(n=[n]))
    whole = project.open().load("t", as_="arrow").to_pylist()
    assert project.spawn("query", "from t", "--format=json").json == whole
    for row in whole:
        found = project.open().query("from t where k is not distinct from $k", params=row, as_="arrow")
        assert found.to_pylist() == [row]


def test_durations_in_a_list_stay_durations(project):
    project.declare("t: {type: parquet, filepath: 't/{key}.parquet'}")
    project.write("t/a.parquet", parquet(waits=pa.array([[60]], pa.list_(pa.duration("s")))))
    for _ in ("new", "cached"):
        assert project.spawn("query", "select waits[1] as wait from t").lines == ["wait", "00:01:00"]


def test_a_file_s_own_column_wins_over_its_folder(scanned):
    found = scanned.run("query", "select n from own where day = '2026-03-05' order by n")
    assert found.lines == ["n", "11", "12"]


def test_a_column_that_is_newer_than_the_index_is_found(clone):
    clone.write("hive/day=2026-03-09/shop=1/0.parquet", parquet(n=[1], note=["new"]))
    assert clone.run("query", "select note from hive where day = '2026-03-02'", "--format=json").json == (
        [{"note": None}] * 4
    )


@pytest.mark.parametrize("path", ["day={day}/0.parquet", ""])
def test_only_the_needed_objects_are_requested(project, s3, path):
    s3.put({f"t/day={day}/0.parquet": parquet(n=[n]) for n, day in enumerate(DAYS)})
    project.write("conf/credentials.yml", json.dumps({"bucket": s3.credentials}))
    project.declare(f't: {{type: parquet, filepath: "{s3.url}/t/{path}", credentials: bucket}}')
    project.run("scan")
    for _ in ("scanned", "cloned"):
        s3.requests()
        assert project.run("query", "select n from t where day = '2026-03-03'").lines == ["n", "2"]
        asked = [each.path for each in s3.requests()]
        assert {each for each in asked if "0.parquet" in each and "03-03" not in each} == set()
        assert len(asked) < 10
        shutil.rmtree(project.root / ".catalog")


def test_a_change_to_one_of_many_other_partitions_is_noticed(project, monkeypatch):
    patch(monkeypatch, "stable_ns", 0)
    project.declare("t: {type: csv, filepath: 't/{key}.csv'}")
    for key in range(60):
        project.write(f"t/{key}.csv", "n\n100\n")
    project.run("scan")
    assert project.run("query", "select n from t where key = '7'").lines == ["n", "100"]
    before = (project.root / "t/30.csv").stat()
    os.utime(project.write("t/30.csv", "n\n1.5\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.run("query", "select n from t where key = '7'").lines == ["n", "100.0"]

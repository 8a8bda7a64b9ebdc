import csv
import io
import os
import signal
import subprocess
import sys
from datetime import timedelta
from subprocess import PIPE

import duckdb
import pytest
from projects import COMMAND

from catalog_core import CatalogError


@pytest.fixture
def shop(project):
    project.write("data/products.csv", "id,price,added\n007,2.5,2024-01-31\nsecret,,\n")
    project.write("data/orders/01.csv", "id,qty\n007,4\n")
    project.write("data/orders/02.csv", "id,qty\n007,1\n")
    project.write("data/price.csv", b"\xff\xfe broken")
    project.declare("""
        products: {type: csv}
        orders: {type: csv, filepath: "data/orders/{month}.csv"}
        price: {type: csv}
        model: {type: pickle}
        raw.shop.Items: {type: csv, filepath: data/products.csv}
        'odd "name"; --': {type: csv, filepath: data/products.csv}
    """)
    return project


def rows(project, sql, *more):
    return project.run("query", sql, "--format", "json", *more).json


def test_a_join_with_a_collection_reads_only_what_it_names(shop):
    sql = "select month, sum(qty * price) as total from orders join products using (id) group by 1 order by 1"
    assert rows(shop, sql) == [{"month": "01", "total": 10.0}, {"month": "02", "total": 2.5}]


@pytest.mark.parametrize(
    "name", ["PRODUCTS", "raw.shop.Items", "RAW.shop.items", '"raw.shop.Items"', '"odd ""name""; --"']
)
def test_names(shop, name):
    assert rows(shop, f"select count(*) as n from {name} a join {name} b using (id);") == [{"n": 2}]


def test_pivot_describe_and_common_tables(shop):
    assert rows(shop, "pivot orders on month using sum(qty)") == [{"id": "007", "01": 4, "02": 1}]
    assert [each["column_type"] for each in rows(shop, "describe products")] == ["VARCHAR", "DOUBLE", "DATE"]
    assert rows(shop, "select 'é;' as x, sum(1) as n /* ; */ ;; -- ;") == [{"x": "é;", "n": 1}]
    assert rows(shop, "with price as (select 1 as n) from price; -- the end") == [{"n": 1}]


def test_json_is_exact_and_valid(shop):
    sql = """select sum(n) as "it's", 0.10 as d, 'nan'::double as nan, date '2024-01-31' as day,
             [sum(n)] as list, e'a"\\n' as text, 1 as a, 2 as a from (values (9007199254740993), (2)) t(n)"""
    big = 2**53 + 3
    assert rows(shop, sql) == [
        {
            "it's": big,
            "d": 0.1,
            "nan": None,
            "day": "2024-01-31",
            "list": [big],
            "text": 'a"\n',
            "a": 1,
            "a_1": 2,
        }
    ]
    assert rows(shop, "from products where false") == []


def test_csv_gives_back_every_text(shop):
    texts = ["a,b", 'say "hi"', "two\nlines", "", " x ", "=1+1", "\x1b[31mred", "é"]
    sql = "select unnest([" + ", ".join(f"'{each}'" for each in texts) + ']) as "x,y", null as gap'
    out = shop.run("query", sql, "--format", "csv").out
    assert list(csv.reader(io.StringIO(out))) == [["x,y", "gap"], *([each, ""] for each in texts)]


def test_text_is_tab_separated_when_piped(shop):
    assert shop.run("query", "from products").lines == [
        "id\tprice\tadded",
        "007\t2.5\t2024-01-31",
        "secret\t\t",
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_table_of_the_first_rows(shop):
    ours, theirs = os.openpty()
    sql = "select range as n, chr(27) || '[2J' as text from range(1_000_000_000_000)"
    with subprocess.Popen([*COMMAND, "query", sql], stdout=theirs, stderr=PIPE) as process:
        shown = b""
        while b"199" not in shown:
            shown += os.read(ours, 1 << 16)
        assert b"the first 200 rows" in process.stderr.read()
    os.close(ours), os.close(theirs)
    assert b"  9  \\x1b[2J" in shown


def test_rows_stream_and_a_reader_may_stop_early(shop):
    with subprocess.Popen(
        [*COMMAND, "query", "from range(1_000_000_000_000)"], stdout=PIPE, stderr=PIPE
    ) as process:
        assert [process.stdout.readline() for _ in range(2)] == [b"range\n", b"0\n"]
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_a_running_query_quietly(shop):
    sql = "from range(1_000_000_000_000) where range < 1_000_000 or hash(range) = 0"
    with subprocess.Popen([*COMMAND, "query", sql], stdout=PIPE, stderr=PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"interrupted\n", 130)


def test_params_are_bound_and_never_pasted(shop):
    assert rows(shop, "select $x as x, $n + 1 as n", "--param", "x=a'; drop", "--param", "n=2") == [
        {"x": "a'; drop", "n": 3}
    ]
    assert rows(shop, "select qty from orders where month = $month", "--param", "month=02") == [{"qty": 1}]
    assert "'y'" in shop.run("query", "select 1", "--param", "y=1", code=1).err
    assert shop.open().query("from products where id = $id", params={"id": "007"}).price.tolist() == [2.5]


@pytest.mark.parametrize(
    "sql",
    [
        "from 'data/products.csv'",
        "from read_csv('data/products.csv')",
        "from read_text('conf/catalog.yml')",
        "copy products to 'out.csv'",
        "select 1; copy products to 'out.csv'",
        "install httpfs",
        "attach 'out.csv'",
        "set enable_external_access = true",
    ],
)
def test_only_a_query_over_datasets_runs(shop, sql):
    result = shop.run("query", sql, code=1)
    assert (result.out, "error[sql-" in result.err) == ("", True)
    assert not (shop.root / "out.csv").exists()


def test_errors_are_findings_without_cells(shop, snapshot):
    shop.write("data/model.pkl", b"never unpickled")
    mistakes = [
        "selec 1",
        "from product",
        "select prise from products",
        "select id + price from products",
        "select lenght(id) from products",
        "select id::int from products",
        "select strptime(id, '%Y') from products where id > 'a'",
        "select sum(9223372036854775807) from orders",
        "select $absent",
        "from model",
    ]
    shown = {sql: shop.run("query", sql, code=1).text for sql in mistakes}
    assert shown == snapshot
    assert "secret" not in "".join(shown.values())


def test_the_python_api(shop):
    catalog = shop.open()
    assert catalog.query("select sum(qty) as n from orders").n.dtype == "int64"
    assert catalog.query("select $n + 1 as n", params={"n": catalog.load("orders")["01"].qty.max()}).n[0] == 5
    assert catalog.query("select interval 36 hour as span", as_="polars")["span"][0] == timedelta(hours=36)
    assert sum(len(batch) for batch in catalog.select("from range(300000)").batches()) == 300_000
    with pytest.raises(CatalogError, match="cannot be converted"):
        catalog.select("select if(range < 900000, '1', 'x')::int from range(1000000)").batches().read_all()


def test_parquet_needs_no_library_but_duckdb(project):
    for name, count in (("r[1]", 3), ("r1", 5)):
        duckdb.sql(f"from range({count})").to_parquet(str(project.write(f"year=2024/{name}.parquet", b"")))
    project.declare("r: {type: parquet, filepath: 'year=2024/r[1].parquet'}")
    project.spawn("query", "from r")
    done = project.spawn(
        "query", "select count(columns(*)) from r", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert done.lines[1:] == ["3"]
    assert not {"pyarrow", "pandas", "sqlglot"} & {
        line.rpartition("|")[2].strip() for line in done.err.splitlines()
    }


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")
def test_duckdb_is_kept_within_ulimit(shop):
    sql = "select parse_formatted_bytes(current_setting('memory_limit')) as bytes from products limit 1"
    capped = ["sh", "-c", 'ulimit -v 4000000 && exec "$@"', "sh", *COMMAND, "query", sql]
    assert 0 < int(subprocess.check_output(capped).split()[1]) < 2e9


def test_a_sort_larger_than_the_memory_limit_spills(project, monkeypatch):
    path = project.write("data/big.csv", b"")
    duckdb.sql("select range as n, repeat(md5(range::text), 8) as text from range(400000)").to_csv(str(path))
    project.declare("big: {type: csv}\nsorted: {type: parquet, sql: from big order by text}")
    assert path.stat().st_size > 100e6
    sql = "select count(*) as n, max(r) as last from (select row_number() over (order by text) as r from big)"
    assert rows(project, sql, "--memory-limit", "90MB") == [{"n": 400_000, "last": 400_000}]
    monkeypatch.setenv("CATALOG_MEMORY_LIMIT", "90MB")
    project.run("build")
    assert project.index()["sorted"]["rows"] == 400_000
    assert not list(project.root.rglob("spill-*"))
    assert "500MB" in project.run("query", "select 1", "--memory-limit", "lots", code=2).err


def test_columns_that_differ_in_the_case_of_an_accented_letter_keep_their_names(shop):
    printed = shop.run("query", 'select 1 as "É", 2 as "é", 3 as a, 4 as "A"', "--format", "csv").out
    assert printed.splitlines()[0] == "É,é,a,A_1"

import os

import duckdb
from projects import without_times


def test_the_text_says_what_ran_and_why(months, following, snapshot):
    texts = [months.run("build", "--dry-run").out, months.run("build").out, months.run("build").out]
    (months.root / "raw/03.csv").unlink()
    months.write("raw/04.csv", "qty\n-4\n")
    assert without_times("\n".join([*texts, months.run("build", code=1).out])) == snapshot


def test_json_stays_json_whatever_a_step_prints(project):
    project.declare("out: {type: text, python: 'steps:talk'}")
    project.write("steps.py", "import os\ndef talk():\n print('hello')\n os.write(1, b'again')\n return 'x'")
    result = project.spawn("build", "--format", "json")
    (ran,) = result.json["ran"]
    assert ran.pop("seconds") > 0 and ran.pop("rows") is None
    assert ran == {
        "transform": "out",
        "key": None,
        "reason": "never built",
        "cause": "never-built",
        "subject": None,
    }
    assert (result.json["failed"], result.json["findings"], result.err) == ([], [], "hello\nagain")


def test_a_sql_step_sorts_a_csv_larger_than_its_memory(project):
    query = "select range as n, md5(range::text) || repeat('x', 300) as text from range(500000)"
    duckdb.sql(query).to_csv(str(project.root / "large.csv"))
    assert (project.root / "large.csv").stat().st_size > 160e6
    project.declare("""
        large: {type: csv, filepath: large.csv}
        sorted: {type: parquet, sql: from large order by text}
    """)
    project.spawn("build", env={**os.environ, "CATALOG_MEMORY_LIMIT": "128MB"})
    (project.root / "large.csv").unlink()
    texts = project.open().query("select text[:8] as start from sorted").start
    (project.root / "data/sorted.parquet").unlink()
    assert len(texts) == 500_000 and texts.is_monotonic_increasing


def test_a_step_whose_source_went_wrong_is_said_to_be_blocked(shop):
    shop.run("build")
    shop.write("raw/orders.csv", "id,qty\n1,many\n")
    assert shop.run("build", "total", code=1).lines == [
        "blocked  priced  input 'orders' has errors",
        "skipped  total",
        "2 steps: 1 blocked, 1 skipped",
    ]
    report = shop.run("build", "total", "--format", "json", code=1).json
    assert report["failed"] == [{"transform": "priced", "key": None}]
    assert report["blocked"] == [{"transform": "priced", "input": "orders"}]

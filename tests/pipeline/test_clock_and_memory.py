"""Steps whose result can differ although nothing that they are made from changed."""

import time

import duckdb
import pytest


@pytest.mark.parametrize(
    "query",
    [
        "select now()",
        "select current_timestamp",
        "select random()",
        "from range(9) using sample 3",
        "select uuid()",
    ],
)
def test_a_query_that_reads_the_clock_or_draws_is_always_due(project, build, edit, query):
    project.declare(f"o: {{type: parquet, sql: {query}}}")
    build()
    assert build() == {"o": "it reads the clock or draws random numbers"}
    edit("conf/catalog.yml", "sql:", "refresh: never, sql:")
    assert build() == {}
    assert "never" in project.run("show", "o").out


def test_words_that_only_look_like_it_are_not(project, build):
    query = "select 'now()' as now, age(date '2020-01-01', date '2000-01-01')::text "
    query += "from range(9) using sample 3 (reservoir, 1)"
    project.declare(f'o: {{type: parquet, sql: "{query}"}}')
    build()
    assert build() == {}


def test_every_volatile_function_of_duckdb_was_considered(project, build):
    found = duckdb.connect().sql(
        "select distinct function_name from duckdb_functions() "
        "where stability = 'VOLATILE' and len(parameters) = 0"
    )
    names = [name for (name,) in found.fetchall() if not name.startswith("current_")]
    project.declare("\n".join(f"{name}: {{type: csv, sql: 'select {name}()::text as x'}}" for name in names))
    assert list(build()) == list(build()) == names


def test_a_query_that_reads_the_date_is_due_each_day_also_through_memory(project, build, monkeypatch):
    project.declare("day: {type: memory, sql: select current_date as day}\no: {type: csv, sql: from day}")
    noon = time.time() // 86_400 * 86_400 + 43_200
    for hours, ran in ((0, ["day", "o"]), (11, []), (13, ["day", "o"])):
        monkeypatch.setattr(time, "time", lambda now=noon + hours * 3600: now)
        assert list(build()) == ran


def test_a_check_that_reads_the_clock_is_tested_on_every_build(project, build):
    project.write("data/s.csv", "a\n1\n")
    project.declare("s: {type: csv}\no: {type: csv, sql: from s}")
    build()
    deadline = time.time() + 2
    project.declare(
        f"""
        s: {{type: csv, checks: {{fresh: from s where epoch(now()) > {deadline}}}}}
        o: {{type: csv, sql: from s}}
    """
    )
    project.open().build()
    time.sleep(max(0, deadline - time.time()) + 0.05)
    assert not project.open().build().ok


def test_a_new_rule_on_a_memory_dataset_is_tested(project, build, edit):
    project.declare("mid: {type: memory, sql: select 1 as a}\no: {type: csv, sql: from mid}")
    build()
    edit("conf/catalog.yml", "type: memory,", "type: memory, columns: {a: {min: 0}},")
    assert list(build()) == ["mid"]
    edit("conf/catalog.yml", "min: 0", "min: 5")
    assert not project.open().build().ok
    assert not project.open().build().ok


@pytest.mark.parametrize("test_ids", ["memory", "pickle"])
@pytest.mark.parametrize("edited", ['{"leaked"', "sorted(ids)"])
def test_all_consumers_of_a_random_split_see_the_same_one(project, build, edit, test_ids, edited):
    project.write(
        "ml.py",
        """
        import random
        def split():
            ids = random.sample(range(100), 100)
            return ids[:50], ids[50:]
        def train(ids): return sorted(ids)
        def evaluate(model, ids): return {"leaked": len(set(model) & set(ids))}
        """,
    )
    project.declare(f"""
        train_ids: {{type: memory}}
        test_ids: {{type: {test_ids}}}
        model: {{type: pickle, python: 'ml:train', inputs: train_ids}}
        metrics: {{type: json, python: 'ml:evaluate', inputs: [model, test_ids]}}
        transforms:
          split: {{python: 'ml:split', outputs: [train_ids, test_ids]}}
    """)
    build()
    edit("ml.py", edited, f"0 or {edited}")
    build()
    assert (project.open().load("metrics"), build()) == ({"leaked": 0}, {})


def test_consumers_all_run_if_the_value_cannot_be_compared_and_catch_up_after_a_selection(
    project, build, edit
):
    project.write(
        "m.py", "def make(): return lambda: 1\ndef left(f): return [f()]\ndef right(f): return [f()]"
    )
    project.declare("""
        f: {type: memory, python: 'm:make'}
        left: {type: yaml, python: 'm:left', inputs: f}
        right: {type: yaml, python: 'm:right', inputs: f}
    """)
    build()
    edit("m.py", "left(f): return [f()]", "left(f): return [f(), 2]")
    assert list(build("left")) == ["f", "left"]
    assert list(build()) == ["f", "left", "right"]
    assert build() == {}


def test_a_step_whose_value_nobody_takes_runs_when_it_is_due(project, build, edit):
    project.write("ml.py", "def train(): return 1\ndef judge(model): assert model > 1, 'below the bar'")
    project.declare(
        "model: {type: pickle, python: 'ml:train'}\nok: {type: memory, python: 'ml:judge', inputs: model}"
    )
    assert "below the bar" in project.run("build", code=1).text
    edit("ml.py", "return 1", "return 2")
    assert (list(build()), build()) == (["model", "ok"], {})


def test_the_order_of_a_functions_params_counts(project, build, edit):
    project.write("m.py", "def f(**bands): return list(bands)")
    project.declare("o: {type: yaml, python: 'm:f', params: {low: 1, high: 2}}")
    build()
    edit("conf/catalog.yml", "low: 1, high: 2", "high: 2, low: 1")
    build()
    assert project.open().load("o") == ["high", "low"]

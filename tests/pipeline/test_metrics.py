"""An object of numbers is one row to queries and contracts, and still an object to Python."""

import pytest

STEPS = """
def fit(depth: int, bias):
    return {"auc": 0.5 + depth / 10 + bias, "loss": {"test": depth}, "name": "tree"}

def best(bias):
    return {"auc": 0.8 + bias}
"""


@pytest.fixture(params=["json", "yaml"])
def sweep(project, request):
    project.write("steps.py", STEPS)
    project.declare(f"""
        trials:
          type: {request.param}
          filepath: trials/{{depth}}.{request.param}
          keys: [1, 3]
          python: steps:fit
          params: {{bias: 0}}
          columns: {{auc: {{max: 1}}}}
        ranked: {{type: csv, sql: "select depth, auc, loss.test from trials order by auc desc"}}
        metrics:
          type: {request.param}
          python: steps:best
          params: {{bias: 0}}
          checks: {{good_enough: from metrics where auc < 0.75}}
    """)
    return project


def test_a_sweep_is_one_table(sweep):
    assert sweep.run("build", "--format", "json").json["findings"] == []
    assert sweep.read("data/ranked.csv") == "depth,auc,test\n3,0.8,3\n1,0.6,1\n"
    assert sweep.open().load("metrics") == {"auc": 0.8}
    assert sweep.run("query", "from metrics", "--format", "json").json == [{"auc": 0.8}]
    sweep.run("check", "--strict")
    assert "auc" not in str(sweep.index()["metrics"])


def test_a_check_gates_a_metric_before_it_is_published(sweep):
    sweep.run("build")
    assert "good_enough" in sweep.run("build", "--param", "metrics.bias=-0.1", code=1).text
    assert sweep.open().load("metrics") == {"auc": 0.8}
    assert "above its maximum" in sweep.run("build", "--param", "trials.bias=0.3", code=1).text


def test_a_first_scan_of_a_kedro_project_has_one_line_for_what_is_not_built(project):
    project.write("data/01_raw/a.csv", "n\n1\n")
    places = {"a": "01_raw", "b": "02_intermediate", "c": "03_primary"}
    entries = (
        f"{name}: {{type: pandas.CSVDataset, filepath: data/{at}/{name}.csv}}\n"
        for name, at in places.items()
    )
    project.write("conf/base/catalog.yml", "".join(entries))
    assert project.run("scan").text == "a  1 row, 1 column\n1 scanned, 0 unchanged, 2 not built yet\n"

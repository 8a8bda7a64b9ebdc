"""Kedro's parameters, `--param` for one transform or a nested value, and docstrings as descriptions."""

import pytest

STEPS = '''
def echo(**params):
    """Gives back
    what it got.

    Args: any.
    """
    return params
'''


@pytest.fixture
def model(project):
    project.write("steps.py", STEPS)
    project.write(
        "conf/base/parameters.yml", "fit: {depth: 2, rate: 1e-3, early: no}\nseed: 7\nsame: ${seed}"
    )
    project.write("conf/base/parameters/more.yml", "fit: {features: [a, b]}")
    project.write("conf/prod/parameters_prod.yml", "fit: {depth: 9}")
    project.declare("""
        a: {type: json, python: 'steps:echo', params: {options: "${params:fit}", n: 1}}
        b: {type: json, python: 'steps:echo', params: {seed: "${params:same}", n: 1, deep: {x: 1, y: 2}}}
        c: {type: csv, filepath: "out_${params:fit.depth}.csv", sql: select 1, description: Mine.}
    """)
    return project


def got(project, name, env=None, **params):
    return project.open(env, params=params).run(name)[name]


def test_parameters_are_read_as_kedro_reads_them(model):
    assert got(model, "a")["options"] == {"depth": 2, "rate": 0.001, "early": False, "features": ["a", "b"]}
    assert got(model, "a", "prod")["options"] == {"depth": 9}
    assert (got(model, "b")["seed"], model.open()["c"].filepath) == (7, "out_2.csv")
    model.write("conf/base/parameters_again.yml", "fit: {depth: 3}")
    assert "'depth' is written twice" in model.run("validate", code=1).text


def test_editing_one_value_reruns_only_the_steps_that_take_it(model):
    model.run("build")
    model.write("conf/base/parameters.yml", model.read("conf/base/parameters.yml").replace("7", "8"))
    assert [each.transform for each in model.open().build().ran] == ["b"]


def test_a_param_may_name_a_transform_or_a_nested_value(model):
    assert [got(model, name, **{"n": 3, "a.n": 5})["n"] for name in "ab"] == [5, 3]
    assert got(model, "b", **{"b.deep.x": 5, "deep.y": 6})["deep"] == {"x": 5, "y": 6}
    assert got(model, "a", **{"fit.depth": 4})["options"]["depth"] == 4
    assert "unused-param" in model.run("build", "--param", "a.m=1", code=1).text


def test_a_docstring_describes_what_has_no_description(model):
    catalog = model.open()
    assert (catalog["a"].description, catalog["c"].description) == ("Gives back what it got.", "Mine.")
    model.write("steps.py", STEPS.replace("Gives back", "Echoes"))
    assert [hit.name for hit in catalog.search("echoes")] == ["a", "b"]

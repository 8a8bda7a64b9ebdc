import pytest

STEPS = """
from pathlib import Path

def pair(unit, left: Path, right):
    return {"name": left.name + unit, "text": right, "unused": 0}

def listed(*values):
    return [repr(values)]

def chunks(text):
    yield text
"""


def declare(project, transform):
    project.write("steps.py", STEPS)
    project.write("a.txt", "A")
    project.write("b.txt", "B")
    datasets = "".join(f"{name}: {{type: text, filepath: {name}.txt}}\n" for name in "abxy")
    project.declare(f"{datasets}transforms:\n  step: {{{transform}}}\n")


def test_inputs_and_outputs_go_by_name_and_rebinding_them_reruns_the_step(project):
    step = "python: 'steps:pair', params: {unit: '!'}, outputs: {text: x, name: y}"
    declare(project, f"{step}, inputs: {{right: a, left: b}}")
    project.run("build")
    project.run("check")
    assert (project.read("x.txt"), project.read("y.txt")) == ("A", "b.txt!")
    declare(project, f"{step}, inputs: {{left: a, right: b}}")
    project.run("build")
    assert (project.read("x.txt"), project.read("y.txt")) == ("B", "a.txt!")


def test_a_param_and_an_output_may_have_a_position(project):
    declare(project, "python: 'steps:listed', inputs: [a, b], params: {$2: 5}, outputs: {$1: x}")
    project.run("build")
    assert project.read("x.txt") == "('A', 5, 'B')"


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ("python: 'steps:listed', inputs: a, params: {$3: 5}, outputs: x", "a position before '$3'"),
        ("python: 'steps:pair', inputs: {unit: a}, params: {unit: 5}, outputs: x", "under both"),
        ("python: 'steps:pair', inputs: {lift: a}, outputs: x", "cannot be called"),
        ("python: 'steps:pair', inputs: [a, a, b], outputs: {nome: x}", "asks for 'nome'"),
        ("python: 'steps:chunks', call: kedro, inputs: a, outputs: x", "in chunks"),
        ("python: 'steps:listed[fit]', outputs: x", "not a pipeline"),
        ("sql: select 1, outputs: {one: x}", "only for a Python function"),
    ],
)
def test_a_binding_that_does_not_fit_is_named(project, transform, message):
    declare(project, transform)
    assert message in project.run("build", code=None).text
    assert not (project.root / "x.txt").exists()

import html
import json
import re
from itertools import pairwise

import pytest
from internals import Loader, cycles, in_order

from catalog_core import CatalogError

DIAMOND = {
    "clean": (["raw"], ["tidy"]),
    "split": (["tidy"], ["left", "right"]),
    "join": (["left", "right", "rates"], ["mart"]),
    "mail": (["mart", "tidy"], ["report"]),
}


def declare(project, transforms, alone=()):
    names = [*alone, *(name for sides in transforms.values() for side in sides for name in side)]
    entries = {name: {"type": "external"} for name in names}
    edges = {name: {"inputs": inputs, "outputs": outputs} for name, (inputs, outputs) in transforms.items()}
    project.declare(json.dumps({**entries, "transforms": edges}, indent=1))


def depths(project, *arguments):
    found = project.run("lineage", *arguments, "--format", "json").json
    return {each["name"]: each["depth"] for each in found["datasets"]}


def test_directions_and_depth(project):
    declare(project, DIAMOND)
    assert depths(project, "raw") == {"tidy": 1, "left": 2, "right": 2, "report": 2, "mart": 3}
    assert depths(project, "mart", "--direction", "upstream", "--depth", 1) == {
        "left": 1,
        "right": 1,
        "rates": 1,
    }
    assert depths(project, "left", "--direction", "both") == {"tidy": 1, "raw": 2, "mart": 1, "report": 2}
    assert depths(project, "raw", "--depth", 0) == {}
    assert project.open().upstream("left") == {"tidy", "raw"}


def test_edges_point_from_source_to_derived_in_either_direction(project):
    declare(project, DIAMOND)
    found = project.run("lineage", "left", "--direction", "upstream", "--format", "json").json
    assert found["edges"] == [
        {"source": "tidy", "transform": "split", "derived": "left"},
        {"source": "raw", "transform": "clean", "derived": "tidy"},
    ]
    assert found["columns"] == []


def test_the_shortest_path(project):
    declare(project, DIAMOND)
    assert depths(project, "raw", "--to", "report") == {"tidy": 1, "report": 2}
    assert depths(project, "report", "--to", "raw", "--direction", "both") == {"tidy": 1, "raw": 2}
    assert depths(project, "raw", "--to", "report", "--depth", 1) == {}
    assert "no path from 'report' to 'raw'" in project.run("lineage", "report", "--to", "raw").out


@pytest.mark.parametrize("format", ["text", "mermaid", "dot"])
def test_wording(project, snapshot, format):
    declare(project, DIAMOND)
    assert project.run("lineage", "tidy", "--direction", "both", "--format", format).out == snapshot


def test_a_dataset_alone_and_an_unknown_one(project):
    declare(project, DIAMOND, alone=["lonely"])
    assert project.run("lineage", "lonely").lines == ["lonely  (nothing downstream)"]
    assert "did you mean 'report'" in project.run("lineage", "raw", "--to", "reprot", code=1).err
    with pytest.raises(CatalogError, match="'sideways'"):
        project.open().lineage("raw", direction="sideways")


def test_loops_end(project):
    declare(project, {"ab": (["a"], ["b"]), "bc": (["b"], ["c"]), "ca": (["c"], ["a"]), "dd": (["d"], ["d"])})
    assert depths(project, "a") == {"b": 1, "c": 2}
    assert depths(project, "a", "--direction", "both") == {"b": 1, "c": 1}
    assert depths(project, "a", "--column", "x") == {"b": 1, "c": 2}
    assert project.run("lineage", "d").lines == ["d", "└── d  via dd  (loop)"]
    model = Loader.open().project()
    assert cycles(model) == [["ab", "bc", "ca"], ["dd"]]
    assert sorted(each.name for each in in_order(model)) == ["ab", "bc", "ca", "dd"]


def test_transcoded_names_are_one_node(project):
    declare(project, {"write": (["a"], ["b@spark"]), "read": (["b@pandas"], ["c"])})
    assert depths(project, "a") == {"b": 1, "c": 2}
    assert depths(project, "b") == depths(project, "b@spark") == {"c": 1}


def test_a_deep_chain_neither_recurses_nor_indents_for_ever(project):
    names = [f"d{at}" for at in range(3001)]
    declare(project, {f"t_{b}": ([a], [b]) for a, b in reversed(list(pairwise(names)))})
    lines = project.run("lineage", "d0").lines
    assert max(map(len, lines)) < 120
    assert [found[1] for line in lines if (found := re.search(r"── (\w+)", line))] == names[1:]
    assert project.open().lineage("d3000", direction="upstream", column="x").datasets[-1].depth == 3000
    assert [each.outputs[0] for each in in_order(Loader.open().project())] == names[1:]


def test_stacked_diamonds_take_a_line_for_each_edge(project):
    declare(project, {f"t{at}": ([f"a{at}", f"b{at}"], [f"a{at + 1}", f"b{at + 1}"]) for at in range(60)})
    assert sum("── " in line for line in project.run("lineage", "a0").lines) == 2 + 59 * 4


def test_names_stay_text_in_diagrams(project):
    name = '<script>"x" | `y` &amp; __z__ \\'
    declare(project, {name: (["end"], [name])})
    mermaid = project.run("lineage", "end", "--format", "mermaid").lines
    for label in (
        re.fullmatch(r'  n1\["(.*)"\]', mermaid[2]),
        re.fullmatch(r'  n0 -->\|"(.*)"\| n1', mermaid[3]),
    ):
        assert not re.search(r'[<>"|`&\\]|__', label[1])
        assert html.unescape(label[1].replace("#", "&#")) == name
    edge = project.run("lineage", "end", "--format", "dot").lines[-2]
    quoted = re.fullmatch(r'  "end" -> "((?:[^"\\]|\\.)*)" \[label="\1"\];', edge)
    assert html.unescape(re.sub(r"\\(.)", r"\1", quoted[1])) == name

import random
import re

from internals import Loader
from projects import REPOSITORY

RICH = """
_root: data
_csv: &csv {type: csv, load_args: {sep: ";", header: 0, names: [a, b]}}
_catalog: {data_root: "${_root}", ignore: [cycle]}
a: {<<: *csv, filepath: "${globals:x, in}/{k}.csv", keys: [1, 2], members: {1: {load_args: {skipfooter: 1}}}}
b:
  type: pandas.CSVDataset
  credentials: {key: "${oc.env:UNSET_NAME,x}"}
  metadata:
    {kedro-viz: {layer: raw}, columns: {n: {min: 0, from: [a.n], values: [1]}}, checks: {c: from a}}
"{n}_part": {type: partitions.PartitionedDataset, path: "p/{n}", dataset: {type: pandas.JSONDataset}}
c: {type: CachedDataset, dataset: {type: spark.SparkDataset, filepath: c, file_format: csv}}
d: {type: table, table_name: t, sql: select $p from a, params: {p: 1}, refresh: 1d}
transforms:
  t: {python: "m:f", inputs: [x_part, b], outputs: c, params: {q: "${runtime_params:q, [1, {a: b}]}"}}
"""
PIECES = [*(bytes([each]) for each in b"{}[]:,-&*!|>'\"#%@`\\\t\n \x00\xff"), b"${", b"<<: ", b"? "]
VALUES = [
    b"null",
    b"[]",
    b"{}",
    b"[[a]]",
    b"{a: b}",
    b"1",
    b"''",
    b"'${x}'",
    b"'${_csv}'",
    b"'${oc.env:PATH}'",
    b"true",
    b"x",
]


def mutated(content, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content))
        if chance.random() < 0.3:
            content = content[:at] + chance.choice(PIECES) + content[at + chance.randint(0, 3) :]
        elif found := re.compile(rb'(?<=: )("[^"]*"|\[[^][]*\]|\{[^{}]*\}|[^,{}\[\]\n]+)').search(
            content, at
        ):
            content = content[: found.start()] + chance.choice(VALUES) + content[found.end() :]
    return content


def test_mutated_catalogs_give_a_model_or_findings(project):
    """Through `over`, which reads from memory and skips the cache."""
    project.declare("")
    files = {
        f"conf/{each.relative_to(REPOSITORY / 'conf').as_posix()}": each.read_bytes()
        for each in (REPOSITORY / "conf").rglob("*.*")
        if each.is_file()
    }
    seeds = [files["conf/catalog.yml"], RICH.encode(), RICH.encode(), RICH.encode()]
    loader, chance = Loader.open(project.root), random.Random(7)
    outcomes = set()
    for _ in range(400):
        content = mutated(chance.choice(seeds), chance)
        model = loader.over({**files, "conf/catalog.yml": content})
        outcomes.add(any(each.severity == "error" for each in model.findings))
        assert all(each.file for each in model.findings), content
    assert outcomes == {True, False}

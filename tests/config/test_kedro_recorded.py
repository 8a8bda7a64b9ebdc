"""Small configurations, with what Kedro 1.7.0 made of each. We agree, or the reason why not stands here."""

import json
from pathlib import Path

import pytest
from internals import (
    KEDRO,
    Context,
    Layers,
    Loader,
    Map,
    ProjectFiles,
    SecretMasker,
    Validator,
    errors_in,
    find,
    provides,
)

from catalog_core import CatalogError

CASES = {
    each["name"]: each for each in json.loads(Path(__file__).with_name("kedro_recorded.json").read_text())
}


def changed(name, key, *dropped, **values):
    result = CASES[name]["result"]
    return {**result, key: {k: v for k, v in result.get(key, {}).items() if k not in dropped} | values}


OTHER_RESULT = {
    # Kedro does not read transforms.yml, which is why it is a safe place for our entries.
    "file patterns": changed("file patterns", "transforms.yml", type="T"),
    # Relative keys are reported as unsupported.
    "interp forms": changed("interp forms", "a", rel="${.i}", up="${.._n}"),
    # A key is the characters typed.
    "yaml scalars": changed("yaml scalars", "d", "true", on=1),
    # The rest are refused by Kedro.
    "anchor redefined": {"a": {"x": 2}},
    "interp cross env": {"a": {"type": "T"}, "b": {"filepath": "x"}},
    "unused bad template": {"a": {"type": "T"}},
    "bad base entry overridden by env": {"a": {"filepath": "y"}},
    "globals.yaml ignored": {"d": {"f": "x"}},
    "globals underscore": {"d": {"f": "x"}},
    "legacy ${x} global": {"d": {"f": "x"}},
    "legacy ${x|default}": {"d": {"f": "x"}},
    "runtime in globals": {"d": {"type": "T"}},
    "oc.env in catalog": {"d": {"a": "v"}},
    "int key": {"2020": {"type": "T"}},
    # An unset variable is a warning, and stays in the text.
    "globals destructive": {"d": {"f": "${globals:a.c}"}},
    "runtime missing": {"d": {"a": "${runtime_params:x}"}},
}
# An entry without a type changes only the keys that it names, as in Kedro's soft merging.
OVERLAYS = {"destructive": {"type": "T", "filepath": "y"}, "soft": CASES["soft"]["result"]["a"]}
UNOPENED = {"missing env dir": "unknown-environment", "no files": "no-project"}
# What Kedro refuses when it makes datasets, and we give for one name.
ACCEPTED = {
    "factory typed, plain use": ("m_7", {"type": "T", "filepath": "7"}),
    "two catch-alls": ("any", {"type": "T", "filepath": "x"}),
    "unknown placeholder": ("a_x", {"type": "T", "filepath": "{b}"}),
    "_transforms with own ${} syntax": ("a", {"type": "T"}),
    "credentials missing": ("a", {"type": "T"}),
}
# `transforms` is our key, and SQL under `metadata` is our code, which a factory cannot have.
RULES = {"top-level transforms map": "unknown-name"}


@pytest.fixture
def case(project, request, monkeypatch):
    monkeypatch.setenv("PROBE", "v")
    case = CASES[request.param]
    for path, text in case.get("files", {}).items():
        project.write(f"conf/{path}", text)
    if "credentials" in case:
        project.write("conf/base/credentials.yml", json.dumps(case["credentials"]))
    project.write("conf/local/.gitkeep", "")
    return case


def configuration(project, case):
    """The step that Kedro's config loader stands for, before any entry is taken for a dataset."""
    findings, layers = [], Layers(ProjectFiles(project.root))
    context = Context(layers.sources, case.get("args", {}).get("runtime_params", {}), findings)
    chain = layers.chain(case["env"], findings)
    context.globals = Map.of(*layers.resolved(chain, "globals", context))
    keys = Map.of(*layers.resolved(chain, case["key"], context))
    values = Validator(findings, SecretMasker(Map.of(), Path(), revealed=True), print).entry(
        keys, {"format": KEDRO}, "", None
    )
    return {str(key): each for key, each in values.items() if not str(key).startswith("_")}, errors_in(
        findings
    )


def entry(dataset):
    found = {"type": dataset.type, "filepath": dataset.filepath, "credentials": dataset.credentials}
    return {key: each for key, each in found.items() if each} | dict(dataset.options)


def named(wanted):
    return pytest.mark.parametrize(
        "case", [name for name, case in CASES.items() if wanted(name, case)], indirect=True
    )


@named(lambda name, case: "resolve" not in case and name not in {*OVERLAYS, *UNOPENED})
def test_configuration(project, case):
    values, errors = configuration(project, case)
    expected = OTHER_RESULT.get(case["name"], case.get("result"))
    if expected is None:
        assert errors
        assert all(each.line for each in errors)
    else:
        assert (values, errors) == (expected, [])


@named(lambda name, case: name in OVERLAYS)
def test_overlays(sound, case):
    assert entry(sound().datasets["a"]) == OVERLAYS[case["name"]]


@named(lambda name, case: name in UNOPENED)
def test_what_cannot_be_opened(project, case):
    with pytest.raises(CatalogError) as refusal:
        Loader.open(project.root, case["env"])
    assert refusal.value.findings[0].rule == UNOPENED[case["name"]]


@named(lambda name, case: "resolve" in case and "result" in case)
def test_datasets(sound, case):
    model, expected = sound(secrets=True), case["result"]
    assert [*model.factories, "{default}"] == expected["order"]
    for name in case["resolve"]:
        # A name that nothing declares never becomes a silent in-memory dataset.
        if expected[name] == {"type": "kedro.io.MemoryDataset"}:
            assert not provides(model, name)
        else:
            assert entry(find(model, name)) == expected[name]


@named(lambda name, case: "resolve" in case and "error" in case)
def test_datasets_that_kedro_refuses(load, case):
    model = load()
    if case["name"] in ACCEPTED:
        name, expected = ACCEPTED[case["name"]]
        assert (entry(find(model, name)), errors_in(model.findings)) == (expected, [])
    else:
        assert [each.rule for each in model.findings] == [RULES.get(case["name"], "invalid-value")]

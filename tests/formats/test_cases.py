"""Small files, each standing for a kind that peers misread. The answers are model-labelled."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_bytes())


def says(finding, words):
    return all(word in f"{finding.message} {finding.hint}".lower() for word in words)


@pytest.mark.parametrize("name", EXPECTED)
def test_case(scanned, name):
    case = EXPECTED[name]
    found = scanned((CASES / name).read_bytes(), name, **case.get("load_args", {}))
    if wanted := case.get("error"):
        (error,) = found.errors
        assert says(error, wanted["mentions"])
        assert error.line == wanted.get("line", error.line)
        return
    assert found.entry["rows"] == case["rows"]
    for wanted, got in zip(case["columns"], found.entry["columns"], strict=True):
        assert {key: got[key] for key, value in wanted.items() if value is not None}.items() <= wanted.items()
    if words := case.get("note_mentions"):
        assert any(says(finding, words) for finding in found.findings)
    loaded = found.values
    assert [values.count(None) for values in loaded.values()] == [
        each["nulls"] for each in found.entry["columns"]
    ]


@pytest.mark.parametrize(
    ("late", "kind"), [("0.5", "float"), ("word", "text"), ("02134", "text"), ('"7"', "integer")]
)
def test_the_last_of_many_values_counts(scanned, late, kind):
    found = scanned("lane,n\n" + "1,1234567\n" * 500_000 + f"2,{late}\n")
    assert (found.entry["rows"], found.types["n"]) == (500_001, kind)

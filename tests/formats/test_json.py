import datetime as dt
import json

import pytest


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.mark.parametrize("size", [10, 1 << 20])
@pytest.mark.parametrize(
    ("given", "kind", "values"),
    [
        ([1, 2.5], "float", [1, 2.5]),
        ([1.0, 2.0], "float", [1, 2]),
        (["60614", "73301"], "text", ["60614", "73301"]),
        ([1, "2"], "text", ["1", "2"]),
        ([1, "N/A"], "integer", [1, None]),
        ([0.5, 0.5, 0.5, 0.5, float("nan")], "float", [0.5, 0.5, 0.5, 0.5, None]),
        ([1, True], "text", ["1", "true"]),
        ([1, 2**64], "text", ["1", str(2**64)]),
        ([0.5, 0.5, 0.5, 0.5, 0.5, 2**53 + 1], "decimal", [*[0.5] * 5, 2**53 + 1]),
        (["", "a"], "text", ["", "a"]),
        (["2024-01-31", None], "date", [dt.date(2024, 1, 31), None]),
        ([[], [1], [2.5]], "list", [[], [1], [2.5]]),
        ([{"a": 1}, None, {"b": [1]}], "struct", [{"a": 1, "b": None}, None, {"a": None, "b": [1]}]),
        ([{"a": 1}, {"a": "x"}], "struct", [{"a": "1"}, {"a": "x"}]),
        ([[1], "x"], "text", ["[1]", "x"]),
    ],
)
def test_values_keep_their_type_wherever_the_batches_end(scanned, block_size, size, given, kind, values):
    block_size(size)
    found = scanned(lines(*({"x": value} for value in given)), "d.jsonl")
    assert (found.types["x"], found.values["x"]) == (kind, values)


def test_objects_whose_keys_are_ids_do_not_fill_memory(scanned):
    assert scanned(lines(*({"s": {f"u{n}": 1}} for n in range(2000))), "d.jsonl").types == {"s": "struct"}


def test_a_late_key_is_a_column(scanned):
    found = scanned(lines({"n": 1}) * 400_000 + lines({"n": 2, "flag": "x"}), "d.jsonl")
    assert found.entry["columns"][1] == {"name": "flag", "type": "text", "nulls": 400_000}


def test_numbers_in_quotes_are_read_as_declared(scanned):
    content = lines({"x": "12"}, {"x": 13})
    assert "declare" in scanned(content, "d.jsonl").finding("stray-value").hint
    assert scanned(content, "d.jsonl", columns={"x": "integer"}).values == {"x": [12, 13]}


@pytest.mark.parametrize("value", [{"auc": 0.9}, [1, 2], [{"a": 1}, 2], "text"])
def test_other_json_is_an_object(scanned, value):
    found = scanned(json.dumps(value), "d.json")
    assert (found.entry, found.catalog.load("d")) == ({}, value)


@pytest.mark.parametrize(
    ("name", "content", "line", "mentions"),
    [
        ("d.jsonl", '{"a": 1}\n\n{"a": }\n', 3, "not valid"),
        ("d.jsonl", '{"a": 1}\n[1]\n', 2, "type: json"),
        ("d.json", '[\n{"a": 1},\n{"a": }\n]', 3, "not valid"),
        ("d.json", '[\n{"a": 1},\n{"a": 2}', 3, "not valid"),
        ("d.json", '{"a": 1}\n{"a": 2}\n', 2, "type: jsonl"),
        ("d.json", '[{"a": 1},]', 1, "comma"),
        ("d.json", "// mine\n[]", 1, "comment"),
        ("d.jsonl", '[\n{"a": 1}\n]', 1, "type: json"),
        ("d.json", " ", None, "empty"),
        ("d.jsonl", "", None, "empty"),
    ],
)
def test_a_fault_has_its_line(scanned, name, content, line, mentions):
    (error,) = scanned(content, name).errors
    assert error.line == line
    assert mentions in f"{error.message} {error.hint}"


@pytest.mark.parametrize("number", ["1e-400", "1E400"])
def test_a_short_number_beyond_a_floats_range_is_kept_as_text(project, number):
    project.write("t.jsonl", f'{{"x": 2.5}}\n{{"x": {number}}}\n')
    project.declare("t: {type: jsonl, filepath: t.jsonl}")
    assert project.open().load("t")["x"].tolist() == ["2.5", number]


@pytest.mark.parametrize("odd", ['{"a": 1}{"a": 2}\n\n', '{"a": 1} {"a":\n2}\n', "null\n"])
@pytest.mark.parametrize("before", [1, 10_000])
def test_a_line_that_is_not_one_record_is_refused_wherever_it_stands(project, odd, before):
    project.declare("d: {type: jsonl, filepath: d.jsonl}")
    project.write("d.jsonl", (' {"a": 0}\t\r\n' * before + odd).encode())
    (finding,) = project.run("scan", "--format=json", code=1).json["findings"]
    assert (finding["rule"], finding["line"]) == ("unreadable-data", before + 1)
    assert "type: jsonl" not in finding["hint"]

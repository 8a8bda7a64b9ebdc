"""Each file is past a limit, and is refused by a process that has 2 GB."""

import gzip
import resource

import pytest

MB = 1 << 20
FILES = {
    "long line.csv.gz": (lambda: b"a,b\n1," + b"x" * (65 * MB) + b"\n", "64 MB"),
    "long quote.csv.gz": (lambda: b'a,b\n1,"' + b"1234567\n" * (9 * MB) + b'"\n', "64 MB"),
    "long line.jsonl.gz": (lambda: b'{"a": "' + b"x" * (65 * MB) + b'"}\n', "64 MB"),
    "long record.json.gz": (lambda: b'[{"a": "' + b"x" * (65 * MB) + b'"}]', "64 MB"),
    "wide.csv.gz": (lambda: b"c," * (20 * MB) + b"c\n", "100,000 columns"),
    "wide and quoted.csv.gz": (lambda: b'"c",' * 100_000 + b"c\n", "100,000 columns"),
    "wide.jsonl.gz": (lambda: b"".join(b'{"k%d": 1}\n' % n for n in range(100_001)), "100,000 columns"),
    "deep.jsonl.gz": (lambda: b'{"a":' * 101 + b"1" + b"}" * 101, "100 levels"),
    "very deep.jsonl.gz": (lambda: b'{"a": 1}\n' * 400_000 + b'{"a":' + b"[" * MB, "100 levels"),
    "deep.json.gz": (lambda: b"[" * 101 + b"]" * 101, "100 levels"),
    "very deep.json.gz": (lambda: b'[{"a":' * MB, "100 levels"),
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


def test_input_past_each_limit_is_refused_by_name(project):
    for name, (content, _) in FILES.items():
        project.write(name, gzip.compress(content(), 1))
    project.declare(
        "".join(f'"{name}": {{type: {name.split(".")[1]}, filepath: "{name}"}}\n' for name in FILES)
    )
    findings = project.spawn("scan", "--format", "json", code=1, preexec_fn=cap_memory).json["findings"]
    messages = {each["dataset"]: each["message"] for each in findings}
    assert {name: limit for name, (_, limit) in FILES.items() if limit not in messages.get(name, "")} == {}


def test_a_wide_file_is_read_under_the_cap(project):
    project.declare("d: {type: csv, filepath: d.csv}")
    project.write("d.csv", ",".join(f"c{n}" for n in range(5000)) + "\n" + ("1," * 4999 + "1\n") * 600)
    project.spawn("scan", preexec_fn=cap_memory)
    assert project.index()["d"]["rows"] == 600


@pytest.mark.parametrize("name", ["d.jsonl", "d.json"])
def test_nesting_up_to_the_limit_is_read(scanned, name):
    levels = 100 if name == "d.jsonl" else 99
    record = '{"a":' * levels + "1" + "}" * levels
    assert scanned(record if name == "d.jsonl" else f"[{record}]", name).types == {"a": "struct"}

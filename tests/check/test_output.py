import json
import os
import pty
import socket
import subprocess
from xml.etree import ElementTree

import pytest
import yaml
from projects import COMMAND, REPOSITORY, Project

from catalog_core import CatalogError

FORMATS = ("text", "json", "github", "junit")


def with_duplicate(project, name="t", file="t.csv"):
    project.write(file, "email\nann@example.com\nann@example.com\n")
    entry = {"type": "csv", "filepath": file, "primary_key": ["email"]}
    project.declare(f"{json.dumps(name)}: {json.dumps(entry)}\n")


@pytest.mark.parametrize("format", FORMATS)
def test_each_format(project, snapshot, format):
    with_duplicate(project)
    printed = project.run("check", "--format", format, code=1)
    assert "ann@" not in printed.text
    assert printed.text == snapshot


def test_cells_are_quoted_on_a_terminal(project):
    with_duplicate(project)
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "check"], stdout=theirs)
    assert b"ann@example.com" in os.read(ours, 10_000)
    os.close(ours), os.close(theirs)


def test_annotations_are_escaped_and_start_at_the_repository(project):
    project.git("init")
    inner = Project(project.root / "etl")
    with_duplicate(inner, "100% ::done", "a,b:c.csv")
    first, second = inner.run("check", "--format=github", code=1).lines
    assert first.startswith("::error file=etl/a%2Cb%3Ac.csv,line=3,title=primary-key::")
    assert "'100%25 ::done'" in first and "%0Ahint: " in first
    assert second.startswith("::notice file=etl/conf/catalog.yml,line=1,col=1,title=not-scanned::")


def test_a_file_outside_the_repository_is_named_in_the_annotation(project):
    with_duplicate(project, file="../t.csv")
    head, _, message = project.run("check", "--format=github", code=1).lines[0][2:].partition("::")
    assert head == "error title=primary-key"
    assert "t.csv:3: " in message


def test_junit_is_xml_whatever_the_names_hold(project):
    name = '<a & "b"> ]]> \x01 \ufffe é'
    project.write("t.csv", "x\n1\n")
    project.declare(f"t: {{type: csv, filepath: t.csv, columns: {{{json.dumps(name)}: text}}}}\n")
    report = ElementTree.fromstring(project.run("check", "--format=junit", code=1).out.encode())
    assert '<a & "b"> ]]> \\x01 \\ufffe é' in report.find(".//failure").get("message")
    assert (report.get("tests"), report.get("failures")) == ("2", "1")


def test_junit_fails_on_warnings_only_when_strict(project):
    project.write("t.csv", "x\n1\n")
    project.declare("t: {type: csv, filepath: t.csv, checks: {none: {sql: from t, severity: warning}}}\n")
    assert "<failure" not in project.run("check", "--format=junit").out
    assert "<failure" in project.run("check", "--format=junit", "--strict", code=1).out
    project.declare("t: {type: memory}\n")
    assert ElementTree.fromstring(project.run("check", "--format=junit").out.encode()).get("tests") == "1"


def test_the_pre_commit_hook_runs_the_gate(project):
    [hook] = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    program, *arguments = hook["entry"].split()
    project.declare("a: {type: csv, filepath: x.csv}\nb: {type: csv, filepath: x.csv}\n")
    assert program == "catalog"
    assert "shared-path" in project.run(*arguments, code=1).out


SECRETS = """
    local: {type: csv, filepath: t.csv, description: "from ${oc.env:PLANTED_NOTE}"}
    named: {type: table, table_name: t, credentials: db}
    inline:
      type: table
      table_name: t
      credentials: {con: "postgresql://me:planted-inline@127.0.0.1:PORT/db"}
    in_url: {type: csv, filepath: "http://me:planted-url@127.0.0.1:PORT/t.csv"}
    twin: {type: csv, filepath: "http://me:planted-url@127.0.0.1:PORT/t.csv"}
    from_env: {type: table, table_name: t, credentials: token}
    failing: {type: csv, python: "steps:fail", params: {key: "${oc.env:PLANTED_PARAM}"}}
"""
CREDENTIALS = """
    db: {con: "postgresql://me:planted-named@127.0.0.1:PORT/db"}
    token: {con: "postgresql://me:${oc.env:PLANTED_TOKEN}@127.0.0.1:PORT/db"}
    unused: {key: planted-unused}
"""


@pytest.mark.parametrize("mistake", ["", "bad: {type: csv, credentials: {key: planted-typo}, ownr: x}\n"])
def test_no_secret_gets_out(project, monkeypatch, caplog, closed_port, mistake):
    for name in ("NOTE", "PARAM", "TOKEN"):
        monkeypatch.setenv(f"PLANTED_{name}", f"planted-{name.lower()}")
    project.write("t.csv", "x\n1\n")
    project.write("steps.py", "def fail(key):\n    raise ValueError(key)\n")
    project.declare(SECRETS.replace("PORT", closed_port))
    project.write("conf/credentials.yml", CREDENTIALS.replace("PORT", closed_port))
    project.write("conf/prod/catalog.yml", mistake)
    project.write("conf/prod/credentials.yml", "db: {con: planted-broken" if mistake else "")
    commands = [["check", "--format", format] for format in FORMATS]
    commands += [["scan"], ["build"], ["validate", "-e", "prod"], ["list", "--format=json"], ["docs"]]
    commands += [["show", name] for name in project.open().list()] + [["export", "openlineage"]]
    printed = [project.run(*command, "-v", code=None).text for command in commands]
    with pytest.raises(CatalogError) as refusal:
        project.open().load("named")
    assert "store-error" in printed[0]
    assert [text for text in [*printed, caplog.text, repr(refusal.value)] if "planted-" in text] == []
    written = (file for file in project.root.rglob("*") if file.is_file() and file.suffix != ".yml")
    assert [file for file in written if b"planted-" in file.read_bytes()] == []


@pytest.fixture
def closed_port():
    """Ours, so that nothing else answers there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield str(held.getsockname()[1])

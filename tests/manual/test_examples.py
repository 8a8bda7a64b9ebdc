"""The YAML, the Python and the command lines that the pages show."""

import re
import shlex

import click
import pytest
import yaml
from example import copy_example
from internals import cli
from pages import FILE_NAME, PAGES, examples, write_files
from projects import REPOSITORY

# The examples of these pages build on each other, so test_sessions.py follows them in order.
STANDALONE = [page for page in PAGES if page not in ("docs/tutorial.md", "docs/guides/machine-learning.md")]
OF_OTHER_TOOLS = re.compile(r"^(jobs|repos):", re.MULTILINE)
CATALOGS = [
    each for page in STANDALONE for each in examples(page, "yaml") if not OF_OTHER_TOOLS.search(each.text)
]
IN_NAMED_FILES = [each for each in CATALOGS if FILE_NAME.match(each.text)]
# An excerpt may name these without declaring them: the example's datasets, and one of a Kedro project.
FAMILIAR = {*yaml.safe_load((REPOSITORY / "conf/catalog.yml").read_bytes()), "companies"} - {
    "_catalog",
    "transforms",
}


def mistakes(project, env=None):
    """All but the variables and credentials that a reader is to supply."""
    findings = project.open(env, allow_errors=True).validate()
    return [each for each in findings if each.rule != "unresolved-value"]


@pytest.mark.parametrize("example", [each for each in CATALOGS if each not in IN_NAMED_FILES], ids=str)
def test_a_catalog_validates(project, example):
    project.declare(example.text)
    others = FAMILIAR - set(yaml.safe_load(example.text))
    project.write("conf/catalog_others.yml", yaml.safe_dump({name: {"type": "csv"} for name in others}))
    assert mistakes(project) == []


@pytest.mark.parametrize("example", IN_NAMED_FILES, ids=str)
def test_a_named_file_validates_in_the_example(project, example):
    copy_example(project.root)
    for file in write_files(example.text, project.root):
        assert mistakes(project, file.split("/")[1] if file.count("/") > 1 else None) == []


@pytest.fixture(scope="module")
def built_example(tmp_path_factory):
    shop = copy_example(tmp_path_factory.mktemp("shop"))
    assert shop.open().build().ok
    return shop


@pytest.mark.parametrize(
    "example", [each for page in STANDALONE for each in examples(page, "python")], ids=str
)
def test_python_runs_in_the_example(built_example, monkeypatch, example):
    monkeypatch.chdir(built_example.root)
    names = {"catalog": built_example.open()}
    exec(compile("\n" * example.line + example.text, REPOSITORY / example.page, "exec"), names)
    for name, test in list(names.items()):
        if name.startswith("test_"):
            test()


def command_lines():
    for page in PAGES:
        for example in examples(page, "sh", "console", "yaml"):
            yield from re.findall(
                r"(?:^|^\$ |run: |\.venv/bin/)catalog (.*?)(?= [>|&]|$)", example.text, re.M
            )


@pytest.mark.parametrize("line", sorted(set(command_lines())))
def test_a_command_line_parses(line):
    group = click.Context(cli)
    _, (name, *arguments), _ = cli.make_parser(group).parse_args(shlex.split(line, comments=True))
    assert cli.get_command(group, name).make_context(name, arguments, group).args == []

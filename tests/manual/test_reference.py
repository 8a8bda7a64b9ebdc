"""The manual leaves nothing out, and its links lead somewhere."""

import inspect
import re

import pytest
from example import copy_example
from manual.generate import GENERATED
from pages import FENCE, PAGES, read
from projects import REPOSITORY

from catalog_core import Catalog, __version__


def prose(page):
    return FENCE.sub("", read(page))


def words(text):
    return set(re.findall(r"[\w-]+", text))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = (REPOSITORY / page).parent / path if path else REPOSITORY / page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\((.*?)\)", read("README.md").partition("## The manual")[2])
    assert {*listed, "README.md"} == set(PAGES)


def test_the_changelog_has_this_release():
    assert f"\n## {__version__}\n" in read("CHANGELOG.md")


@pytest.mark.parametrize("page", GENERATED)
def test_a_generated_page_is_current(page, pytestconfig):
    made = GENERATED[page]()
    if pytestconfig.option.update_snapshots:
        (REPOSITORY / page).write_text(made, encoding="utf-8")
    assert read(page) == made, "run `python tests/manual/generate.py`"


def json_section(command):
    """Its item in the list, or its own section."""
    page = read("docs/reference/json.md")
    return re.search(rf"^- `{command}`: .*?(?=^\S)|^### {command}\n.*?(?=^#)", page, re.M | re.S)[0]


def keys(value):
    """At any depth, but for those that a project chooses and those of findings."""
    if isinstance(value, list):
        return {key for each in value for key in keys(each)}
    if isinstance(value, dict):
        return {*value, *keys([value[key] for key in value.keys() - {"params", "origins", "findings"}])}
    return set()


@pytest.mark.parametrize(
    "line",
    [
        "add data/raw/products.csv",
        "scan products",
        "list",
        "search price",
        "show forecast",
        "profile products",
        "lineage products --column price",
        "build --dry-run",
        "diff",
        "docs",
        "status",
        "rules",
    ],
)
def test_the_keys_of_json_are_documented(project, line):
    copy_example(project.root).commit()
    project.write(
        "conf/transforms/clean/sales.sql", project.read("conf/transforms/clean/sales.sql") + "and o.qty > 1"
    )
    found = keys(project.run(*line.split(), "--format", "json").json)
    assert found
    assert found <= words(json_section(line.split()[0]))


@pytest.mark.parametrize("name", [name for name in vars(Catalog) if not name.startswith("_")])
def test_a_public_method_is_documented_with_its_parameters(name):
    page, member = read("docs/reference/python.md"), getattr(Catalog, name)
    if isinstance(member, property):
        assert re.search(rf"`(catalog\.)?{name}`", page)
        return
    calls = re.findall(rf"`(?:[cC]atalog\.)?{name}\((.*?)\)`", page)
    assert calls
    named = {
        each.name for each in inspect.signature(member).parameters.values() if each.kind != each.VAR_KEYWORD
    }
    assert named - {"self"} <= words(" ".join(calls))


def test_the_files_that_the_architecture_names_exist():
    named = set(re.findall(r"`([\w/]+(?:\.py|\.toml|/))`", prose("docs/architecture.md"))) - {
        "pyproject.toml"
    }
    folders = (REPOSITORY, REPOSITORY / "catalog_core")
    assert named
    assert {path for path in named if not any((each / path).exists() for each in folders)} == set()

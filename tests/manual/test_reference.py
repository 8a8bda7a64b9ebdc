"""The manual leaves nothing out, and its links lead somewhere."""

import inspect
import re

import click
import pytest
from example import copy_example
from internals import COMMANDS, cli
from pages import FENCE, PAGES, read
from projects import REPOSITORY

from catalog_core import Catalog, __version__

SHARED = {flag for each in cli.params for flag in each.opts} | {"-h", "--help"}
FILTERS = {"--match", "--tag", "--layer", "--owner", "--type", "--exclude", "--changed"}


def prose(page):
    return FENCE.sub("", read(page))


def section(title):
    """Of the page on commands, down to the next heading of the same or a higher level."""
    marks, rest = re.search(rf"^(#+) {title}\n(.*)", read("docs/commands.md"), re.M | re.S).groups()
    return re.split(rf"^#{{1,{len(marks)}}} ", rest, flags=re.M)[0]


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
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", read("README.md"), re.M)
    assert {*listed, "README.md"} == set(PAGES)


def test_the_changelog_has_this_release():
    assert f"\n## {__version__}\n" in read("CHANGELOG.md")


def test_the_options_of_every_command_are_documented():
    assert words(section("In every command")) >= SHARED | FILTERS


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_documented_with_just_its_options(name):
    parameters = cli.get_command(click.Context(cli), name).params
    options = [each for each in parameters if isinstance(each, click.Option) and not each.hidden]
    flags = {flag for each in options for flag in (*each.opts, *each.secondary_opts)}
    choices = {choice for each in options for choice in getattr(each.type, "choices", ())}
    documented = words(section(name))
    if "SELECT" in documented:
        documented |= FILTERS

    assert {each for each in documented if re.match("--?[a-z]", each)} - SHARED == flags - SHARED
    assert choices <= documented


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
    ],
)
def test_the_keys_of_json_are_documented(project, line):
    copy_example(project.root).commit()
    project.write(
        "conf/transforms/clean/sales.sql", project.read("conf/transforms/clean/sales.sql") + "and o.qty > 1"
    )
    found = keys(project.run(*line.split(), "--format", "json").json)
    assert found
    assert found <= words(section(line.split()[0]))


@pytest.mark.parametrize("name", [name for name in vars(Catalog) if not name.startswith("_")])
def test_a_public_method_is_documented_with_its_parameters(name):
    page, member = read("docs/python.md"), getattr(Catalog, name)
    if isinstance(member, property):
        assert re.search(rf"`(catalog\.)?{name}`", page)
        return
    calls = re.findall(rf"`(?:[cC]atalog\.)?{name}\((.*?)\)`", page)
    assert calls
    named = {
        each.name for each in inspect.signature(member).parameters.values() if each.kind != each.VAR_KEYWORD
    }
    assert named - {"self"} <= words(" ".join([*calls, *re.findall(r"`(\w+)=", page)]))

"""The official client, talking over stdio to a real `catalog mcp`."""

import json
import os
import sys
from contextlib import contextmanager

import pytest
from example import copy_example
from projects import COMMAND, Project

mcp = pytest.importorskip("mcp")
threads = pytest.importorskip("anyio.from_thread")

TOOLS = {"search", "show", "lineage", "check", "diff", "status"}
DAYS = "days: {type: csv, filepath: 'days/{day}.csv', keys: 'days:keys', sql: select 1 as n}"
PEOPLE = """
people:
  type: csv
  filepath: people.csv
  columns:
    email: {tags: [pii]}
    town: {values: [Oslo]}
pay: {type: csv, filepath: pay.csv, tags: [confidential]}
domains: {type: parquet, filepath: domains.parquet}
located:
  type: view
  columns:
    place: {tags: [pii]}
transforms:
  split:
    inputs: [people]
    outputs: [domains]
    sql: select id, split_part(email, '@', 2) as domain from people
  locate:
    inputs: [people]
    outputs: [located]
    sql: select id, upper(email) as loud, town as place from people
"""


class Agent:
    def __init__(self, project, portal, client):
        self.project, self._portal, self._client = project, portal, client

    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def texts(self, tool, arguments, is_error=False):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        assert result.is_error == is_error, result.content
        return [each.text for each in result.content]

    def ask(self, tool, **arguments):
        return json.loads(self.texts(tool, arguments)[0])

    def refused(self, tool, **arguments):
        return self.texts(tool, arguments, is_error=True)[0]


@contextmanager
def connected(project, *options, **variables):
    arguments = [*COMMAND[1:], "mcp", "-C", str(project.root), *options]
    server = mcp.StdioServerParameters(command=COMMAND[0], args=arguments, env=os.environ | variables)
    with threads.start_blocking_portal() as portal:
        client = mcp.Client(mcp.stdio_client(server, errlog=sys.__stderr__), read_timeout_seconds=60)
        with portal.wrap_async_context_manager(client):
            yield Agent(project, portal, client)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = copy_example(tmp_path_factory.mktemp("shop"))
    project.commit()
    with connected(project) as agent:
        yield agent


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("people"))
    project.write("people.csv", "id,email,town\n1,ada@hidden.example,Oslo\n2,bo@hidden.example,Oslo\n")
    project.write("pay.csv", "id,salary\n1,100\n")
    project.declare(PEOPLE)
    project.open().scan("people", "pay")
    assert project.open().build().ok
    with connected(project, "--allow-query") as agent:
        yield agent


def test_the_tools_are_read_only_and_query_needs_its_option(shop, people):
    assert {each.name for each in shop.tools()} == TOOLS
    assert {each.name for each in people.tools()} == TOOLS | {"query"}
    assert all(each.annotations.read_only_hint and each.description for each in people.tools())
    assert "query" in shop.refused("query", sql="select 1")


def test_a_question_leads_to_the_sources_of_a_column(shop):
    hits = shop.ask("search", query="what is the revenue of each category")
    columns = [each["name"] for each in shop.ask("show", name=hits[0]["name"])["columns"]]
    assert "total" in columns
    trace = shop.ask("lineage", name=hits[0]["name"], column="total", direction="upstream")
    assert ("products", "price") in {(each["dataset"], each["column"]) for each in trace["columns"]}


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("search price", {"query": "price"}),
        ("show products", {"name": "products"}),
        ("lineage products --column price", {"name": "products", "column": "price"}),
        ("check --no-data", {}),
        ("status products+", {"names": ["products+"]}),
    ],
)
def test_a_tool_gives_the_json_of_its_command_and_changes_no_file(shop, line, arguments):
    answer = shop.ask(line.split()[0], **arguments)
    assert shop.project.git("status", "--porcelain") == ""
    assert answer == shop.project.run(*line.split(), "--format", "json").json


def test_edits_are_seen_at_once_and_a_long_answer_says_that_it_was_cut(shop):
    file = shop.project.write("conf/catalog_more.yml", "extra: {type: csv, descripton: x}")
    try:
        assert "descripton" in shop.refused("show", name="products")
        assert "descripton" in shop.ask("check")[0]["message"]
        columns = {f"column_{number}": {"type": "text"} for number in range(400)}
        url = "https://user:hunter2secret@127.0.0.1/extra.csv"
        file.write_text(json.dumps({"extra": {"type": "csv", "filepath": url, "columns": columns}}))
        text, note = shop.texts("show", {"name": "extra"})
        assert len(text) <= 40_000
        assert f"columns has the first {len(json.loads(text)['columns'])} of 400" in note
        changes = shop.ask("diff")
        assert changes[0]["dataset"] == "extra"
        assert "hunter2secret" not in text + json.dumps(changes)
    finally:
        file.unlink()


def test_a_search_says_that_there_is_more(shop):
    text, note = shop.texts("search", {"query": "id", "limit": 1})
    assert len(json.loads(text)) == 1
    assert "best 1" in note


def test_mistakes_are_tool_errors(shop):
    assert "products" in shop.refused("show", name="prodcts")
    assert "no column" in shop.refused("lineage", name="products", column="nothing")
    assert "limit" in shop.refused("search", query="id", limit=0)
    assert "no commit" in shop.refused("diff", ref="--output=written")
    assert not (shop.project.root / "written").exists()


def test_a_broken_rule_is_told_without_its_values(people):
    before = people.project.read("people.csv")
    people.project.write("people.csv", before + "3,cy@hidden.example,Tromso\n")
    try:
        findings = people.ask("check", data=True)
        assert "town" in [each["column"] for each in findings]
        assert "Tromso" not in json.dumps([findings, people.ask("status")])
    finally:
        people.project.write("people.csv", before)


def test_a_query_lacks_tagged_columns_and_those_made_from_them(people):
    sql = "from people join domains using (id) join located using (id) order by id"
    text, withheld, cut = people.texts("query", {"sql": sql, "limit": 1})
    assert json.loads(text) == [{"id": 1, "town": "Oslo"}]
    assert withheld.endswith("people.email, domains.domain, located.loud, located.place")
    assert "first 1 rows" in cut


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select count(*) from people where email like 'a%'", "Withheld as pii"),
        ("select sum(salary) from pay", "all of 'pay' is withheld"),
        ("from read_csv('people.csv')", "only datasets"),
        ("copy people to 'copy.csv'", "change nothing"),
    ],
)
def test_a_query_is_refused(people, sql, reason):
    message = people.refused("query", sql=sql)
    assert reason in message
    assert "hidden.example" not in message


def test_neither_earlier_code_nor_a_failed_step_reveals_a_value(people):
    project = people.project
    project.write("steps.py", "def parse(people):\n    raise ValueError(people.email[0])\n")
    changed = PEOPLE.replace("split_part(email, '@', 2)", "town")
    step = "  parse: {inputs: [people], outputs: [parsed], python: 'steps:parse'}\n"
    project.declare("parsed: {type: csv}" + changed + step)
    try:
        assert "hidden.example" in project.run("build", "parsed", code=1).text
        [parsed] = people.ask("status", names=["parsed"])
        assert parsed["state"] == "failed"
        assert "hidden.example" not in json.dumps(parsed)
        assert "earlier code" in people.refused("query", sql="from domains")
    finally:
        project.declare(PEOPLE)


def test_a_slow_call_of_any_tool_is_stopped(project):
    project.write("days.py", "import time\ndef keys():\n    time.sleep(600)\n")
    project.declare(DAYS)
    limits = {"CATALOG_MCP_QUERY_SECONDS": "0.5", "CATALOG_MCP_SECONDS": "0.4"}
    with connected(project, "--allow-query", **limits) as agent:
        endless = "select sum(hash(range)) from range(1e12::long)"
        assert "stopped after 0.5 s" in agent.refused("query", sql=endless)
        assert "stopped after 0.4 s" in agent.refused("status")


def test_the_server_outlives_project_code_that_prints_reads_and_exits(shop):
    code = "import os\ndef keys():\n    print('[]', open(0).read(), flush=True)\n    os._exit(3)\n"
    files = [shop.project.write("days.py", code), shop.project.write("conf/catalog_days.yml", DAYS)]
    try:
        assert "`status` failed" in shop.refused("status", names=["days"])
        assert shop.ask("show", name="days")["keys"] == "days:keys"
    finally:
        for file in files:
            file.unlink()


def test_without_the_extra_the_command_says_how_to_get_it(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp.server.mcpserver", None)
    result = project.run("mcp", code=1)
    assert "[mcp]" in result.err
    assert result.out == ""

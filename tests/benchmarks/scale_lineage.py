"""Column lineage, `show`, the site, the exports, the MCP tools and the fingerprints of Python steps."""

import json

from measure import Job, catalog, python, removing, run, settle
from report import Work
from tables import declare, write_table, write_text

WIDE_STEPS = """
copied: {type: parquet, sql: select * from source}
joined: {type: parquet, sql: select * from copied join source using (c0)}
"""
AGENT = """
import anyio, mcp
async def main():
    server = mcp.StdioServerParameters(command={program!r}, args=["mcp"])
    async with mcp.Client(mcp.stdio_client(server)) as client:
        for tool, arguments in {calls!r}:
            print(tool, "failed" if (await client.call_tool(tool, arguments)).is_error else "answered")
anyio.run(main)
"""
MODULE = """
import math

from steps import m{parent}, shared

RATE = {number}


def helper(value):
    return math.floor(value * RATE) + shared.offset(value)


def unused(values):
    return [helper(each) for each in values if each > RATE]


def step(note):
    return note + str(m{parent}.helper(len(note)) + helper(1))
"""


def write_wide(folder, count):
    """Every column is described and tagged, and is copied by name through three steps."""
    names = [f"c{number}" for number in range(count)]
    write_table(folder / "source.csv", dict.fromkeys(names, "i"), 10)
    columns = {name: {"description": f"About {name}.", "tags": ["internal"]} for name in names}
    source = {"type": "csv", "filepath": "source.csv", "columns": columns}
    renames = ", ".join(f"{name} as new_{name}" for name in names)
    last = f"last: {{type: parquet, sql: 'select {renames} from joined where c0 > 0'}}"
    declare(folder, f"source: {json.dumps(source)}{WIDE_STEPS}{last}\n")
    run(catalog("scan", "source"), folder)


def write_joins(folder, count):
    """A chain in which each step joins the source in a way of its own."""
    write_table(folder / "source.csv", {"id": "i", "name": "'n' || i", "amount": "i"}, 10)
    columns = "{name: {description: Who it is., tags: [internal]}}"
    entries = [f"m0: {{type: csv, filepath: source.csv, columns: {columns}}}"]
    for step in range(1, count + 1):
        tables = f"m{step - 1} a join m0 b on a.id = b.id" if step > 1 else "m0 a join m0 b using (id)"
        sql = f"select a.id, a.name, a.amount + b.amount % {step} as amount from {tables}"
        entries.append(f"m{step}: {{type: parquet, sql: '{sql}'}}")
    declare(folder, "\n".join(entries))
    run(catalog("scan", "m0"), folder)


def write_modules(folder, count):
    """A step in each module. Each imports one other, and the package imports them all."""
    write_text(folder / "note.txt", "quiet")
    write_text(folder / "steps/__init__.py", "".join(f"from steps import m{at}\n" for at in range(count)))
    write_text(folder / "steps/shared.py", "def offset(value):\n    return value % 7\n")
    entries = ["note: {type: text, filepath: note.txt}"]
    for at in range(count):
        write_text(folder / f"steps/m{at}.py", MODULE.format(number=at, parent=at // 2))
        entries.append(f"out{at}: {{type: text, python: 'steps.m{at}:step', inputs: [note]}}")
    declare(folder, "\n".join(entries))
    run(catalog("scan", "note"), folder)


def wide(folder, count):
    write_wide(folder, count)
    cold, what = removing(folder, ".catalog", "site"), "of a wide table"
    lineage = catalog("lineage", "source", "--column=c1", "--format=json")
    yield Work(f"`lineage --column` {what}", Job(lineage, folder, lambda out: "new_c1" in out, cold))
    show = catalog("show", "last")
    yield Work(f"`show` {what}", Job(show, folder, lambda out: f"About c{count - 1}." in out, cold))
    yield Work(f"`docs` {what}", Job(catalog("docs"), folder, lambda _: _site_has(folder, "new_c1"), cold))
    export = Job(catalog("export", "openlineage"), folder, lambda out: "new_c1" in out, warm_up=False)
    yield Work(f"`export openlineage` {what}", export)


def joins(folder, count):
    write_joins(folder, count)
    cold, what, last = removing(folder, ".catalog", "site"), "of a chain of joins", f"m{count}"
    yield Work(f"First `docs` {what}", Job(catalog("docs"), folder, lambda _: _site_has(folder, last), cold))
    show = Job(catalog("show", last), folder, lambda out: "Who it is." in out, warm_up=False)
    yield Work(f"`show` at the end {what}", show)
    export = Job(catalog("export", "openlineage"), folder, lambda out: last in out, warm_up=False)
    yield Work(f"`export openlineage` {what}", export)
    calls = [
        ("search", {"query": last}),
        ("show", {"name": last}),
        ("lineage", {"name": "m0", "column": "amount"}),
        ("check", {}),
        ("status", {}),
    ]
    client = python(AGENT.format(program=str(*catalog()), calls=calls))
    job = Job(client, folder, lambda out: out.count("answered") == len(calls), warm_up=False)
    yield Work("`mcp`: five tools on the same", job)


def exporting(folder, count):
    write_table(file := folder / "d0.parquet", {"id": "i", "name": "'n' || i"}, 10)
    for at in range(1, count):
        (folder / f"d{at}.parquet").write_bytes(file.read_bytes())
    declare(folder, "".join(f"d{at}: {{type: parquet, filepath: d{at}.parquet}}\n" for at in range(count)))
    export = catalog("export", "duckdb", "all.duckdb", "--format=json")
    job = Job(export, folder, lambda out: len(json.loads(out)["views"]) == count, warm_up=False)
    yield Work("`export duckdb`", job)


def modules(folder, count):
    write_modules(folder, count)
    cold = removing(folder, ".catalog", "data")
    check = Job(catalog("check", "--no-data", "--format=json"), folder, lambda out: out.strip() == "[]", cold)
    yield Work("`check --no-data` of Python steps", check)
    build = catalog("build", "--format=json")
    yield Work("`build` of the same", Job(build, folder, lambda out: _ran(out) == count, cold), steps=count)
    settle()
    file = folder / f"steps/m{count - 1}.py"
    edited = Job(build, folder, lambda out: _ran(out) == 0, lambda: file.write_text(file.read_text() + "#\n"))
    yield Work("`build` of the same, after a comment is added", edited)


def _ran(printed):
    return len(json.loads(printed)["ran"])


def _site_has(folder, text):
    return text in (folder / "site/index.html").read_text()


SCALINGS = {
    "columns": (wide, 200, "columns"),
    "joins": (joins, 200, "transforms"),
    "export": (exporting, 100, "datasets"),
    "modules": (modules, 50, "modules"),
}

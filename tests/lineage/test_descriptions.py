import json
import random


def test_copies_and_renames_inherit_a_description_and_computed_columns_do_not(project):
    project.write("a.csv", "n,m\n1,2\n")
    project.declare("""
        a: {type: csv, filepath: a.csv, columns: {n: {description: In cents.}, m: {description: Items.}}}
        b: {type: view, sql: "with x as (from a) select n as cost, n / 100 as dollars, m, m as own from x",
          columns: {own: {description: Mine.}}}
        c: {type: csv, sql: "select * replace (m + 1 as m) from b"}
        d: {type: csv, sql: "select n from a union all select 5"}
    """)
    project.run("scan", "a")

    def described(name):
        columns = project.run("show", name, "--format", "json").json["columns"]
        return {each["name"]: (each["description"], each["description_from"]) for each in columns}

    none = (None, None)
    assert described("c") == {
        "cost": ("In cents.", "a.n"),
        "dollars": none,
        "m": none,
        "own": ("Mine.", "b.own"),
    }
    assert described("b")["own"] == ("Mine.", None)
    assert described("d") == {"n": none}
    assert "In cents. (from a.n)" in project.run("show", "c").out
    assert "In cents. (from a.n)" in project.run("export", "openlineage").out
    assert '"a.n"' in project.open().docs().read_text(encoding="utf-8")


def test_show_needs_only_what_is_upstream_and_agrees_with_the_whole_project(project):
    draw = random.Random(5)
    project.write("a.csv", "x,y\n1,2\n")
    columns = {"x": {"description": "An x.", "tags": ["pii"]}, "y": {"tags": ["money"]}}
    entries = {"d0": {"type": "csv", "filepath": "a.csv", "columns": columns}}
    for number in range(1, 30):
        a, b = draw.choices(list(entries), k=2)
        entries[f"d{number}"] = {"type": "csv"} | draw.choice(
            [
                {"sql": f"select y as x, x as y from {a}"},
                {"sql": f"from {a}", "columns": {"y": {"description": f"Of {number}."}}},
                {"sql": f"select a.x, a.y + b.x as y from {a} a, {b} b"},
                {"python": "steps:f", "inputs": [a], "columns": {"x": {"from": [f"{a}.y"]}, "y": "integer"}},
                {"columns": {"x": {"from": [f"{a}.x"], "type": "integer"}, "y": {"from": [f"{b}.y"]}}},
            ]
        )
    project.declare(json.dumps(entries))
    (catalog := project.open()).scan("d0")
    page = catalog.docs().read_text(encoding="utf-8")
    site = json.loads(page.partition('type="application/json">')[2].partition("</script>")[0])
    for dataset in site["datasets"]:
        shown = catalog[dataset["name"]].columns
        for column in dataset["columns"]:
            own = shown[column["name"]]
            assert [each.to_json() for each in own.inherited_tags] == column.get("inherited", [])
            assert own.description_from == column.get("copied", {}).get("from")

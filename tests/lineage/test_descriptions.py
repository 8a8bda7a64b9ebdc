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

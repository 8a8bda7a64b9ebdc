import pytest

MISTAKES = """
    products:
      type: csv
      filepth: data/products.csv
      load_args: {delimiter: ";", skiprows: -1}
      columns:
        id: {type: int, requird: true}
        maker: {references: maker.id}
    makers: {type: parqet}
    orders:
      type: csv
      filepath: data/{year}{month}.csv
      owner: sales
      owner: finance
    version: 1
    top:
      type: csv
      sql: |
        select *
        from prodcts limit $n
    crm: {type: table, tags: {a: b}}
    transforms:
      predict: {python: model.predict, inputs: [products, ordrs], outputs: top, refresh: daily}
      orphan: {sql_file: ../outside.sql}
"""


def test_every_error_is_reported_at_once(project, snapshot):
    project.declare(MISTAKES)
    assert project.run("validate", code=1).out == snapshot


def test_findings_as_json(project):
    project.declare("a:\n  type: csv\n  ownr: me\n")
    assert project.run("validate", "--format", "json", code=1).json == [
        {
            "rule": "unknown-key",
            "severity": "error",
            "message": "unknown key 'ownr' in 'a'",
            "dataset": "a",
            "column": None,
            "hint": "did you mean 'owner'?",
            "file": "conf/catalog.yml",
            "line": 3,
            "col": 3,
        }
    ]


def test_sound_entries_outlive_broken_ones(load):
    model = load(MISTAKES)
    assert list(model.datasets) == ["products", "orders", "top", "crm"]


def test_a_file_that_does_not_parse_causes_no_other_findings(project, load):
    project.write("conf/transforms.yml", "transforms: {t: {inputs: a, outputs: b}}")
    assert [each.rule for each in load("a: {type: csv\nb: {type: csv}").findings] == ["invalid-yaml"]


@pytest.mark.parametrize(
    ("yaml", "line", "words"),
    [
        ("a:\n\ttype: csv", 2, "tab"),
        ("a:\n\xa0\xa0type: csv", 2, "space"),
        ("a:\n  type: csv\n  filepath: *.csv", 3, "quotes"),
        ("a:\n  type: csv\n  filepath: {month}.csv", 3, "quotes"),
        ("a:\n  type: csv\n  filepath: {month}", 3, "quotes"),
        ("a: {type: csv, filepath: data/{month}.csv}", 1, "quotes"),
        ("{name}_csv:\n  type: csv", 1, "quotes"),
        ("a: {type: csv, description: Net price, in euros}", 1, "comma"),
        ("a: {type: pandas.CSVDataset, description: Net price, in euros}", 1, "comma"),
        ("a: {type: csv, load_args: {decimal: ,}}", 1, "comma"),
        ("a:\n  type: csv\n  load_args:\n    comment: #", 4, "quotes"),
        ("a:\n  type: csv\n  description: Note: old", 3, "quotes"),
        ('a:\n  type: csv\n  filepath: "data\\new\\table.csv"', 3, "backslash"),
        ('a:\n  type: csv\n  filepath: "data\\raw\\products.csv"', 3, "backslash"),
        ("a:\n  type:csv\n  owner: me", 2, "space must follow"),
        ("a:\n  type: csv\n  description: 'open\nb:\n  type: csv", 3, "quote"),
        ("a:\n  type: csv\n   owner: me", 3, "indentation"),
        ("a: {type: csv}\n---\nb: {type: csv}", 2, "second document"),
        ("a: {type: csv}\n<<<<<<< HEAD\nb: {type: csv}\n=======\n", 2, "merge-conflict"),
        ("{% for x in xs %}\na: {type: csv}\n{% endfor %}", 1, "Jinja"),
        ("a: {type: csv}\na: {type: csv}", 2, "first is on line 1"),
        ("a: &a {type: csv, metadata: *a}", 1, "alias"),
        ("a:\n  type:\xa0csv\n  owner: me", 2, "ordinary space"),
        ("```yaml\na: {type: csv}\n```", 1, "Markdown"),
        ("a: {type: csv.}", 1, "did you mean 'csv'"),
        ("a: {type: csv, checks: {c: }}", 1, "has no 'sql'"),
        ("- a\n- b", 1, "top level"),
        ("# prix\n# café".encode("cp1252"), 2, "UTF-8"),
        ("a: {type: csv}".encode("utf-16"), 1, "UTF-8"),
        (b"a: {type: csv}\n\x00", 2, "control character"),
    ],
)
def test_a_slip_of_the_hand_is_named(load, yaml, line, words):
    findings = load(yaml).findings
    assert any(each.line == line and each.severity == "error" and words in str(each) for each in findings), (
        findings
    )


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(": ", ":\t").replace("\n", "  \n"),
        lambda text: text + "...\n---\n",
        lambda text: text.replace("[x, y]", "x, y").replace("true", "'True'"),
    ],
)
def test_other_spellings_mean_the_same(sound, respell):
    text = 'a:\n  type: csv\n  tags: [x, y]\n  load_args: {sep: "\\t", dayfirst: true}\n'
    dataset = sound(respell(text).encode()).datasets["a"]
    assert (dataset.tags, dataset.load_args) == (("x", "y"), {"sep": "\t", "dayfirst": True})


@pytest.mark.parametrize("yaml", ["", "# nothing yet\n", "---\n", "transforms:\n_catalog:\n"])
def test_an_empty_catalog(sound, yaml):
    assert sound(yaml).datasets == {}


def test_python_tags_are_never_run(project, load):
    [finding] = load("_x: !!python/object/apply:os.mkdir [made]").findings
    assert "tag" in finding.message
    assert not (project.root / "made").exists()


def test_an_sql_file_may_not_lead_out_of_the_project(project, load):
    (project.root.parent / "outside.sql").write_text("select 1")
    (project.root / "link.sql").symlink_to(project.root.parent / "outside.sql")
    [finding] = load("a: {type: csv, sql_file: link.sql}").findings
    assert "outside the project" in finding.message


@pytest.mark.parametrize("type", ["typ: csv", "type: cvs", "type: [csv]"])
def test_a_wrong_type_does_not_hide_the_entrys_other_errors(project, type):
    project.declare(f"a: {{{type}, descripton: x, sql: from absent}}")
    found = project.run("validate", "--format", "json", code=1).json
    assert len(found) == 3
    assert [each["rule"] for each in found[1:]] == ["unknown-key", "unknown-name"]
    assert project.run("check", "--format", "json", code=1).json[:3] == found


@pytest.mark.parametrize(
    ("yaml", "hint"),
    [
        ("a: {type: csv, sep: ';'}", "under 'load_args' or 'save_args'"),
        ("a: {type: csv, columns: [x, y]}", "`name:`"),
        ("datasets: {a: {type: csv}}", "top level"),
    ],
)
def test_a_layout_from_another_tool_gets_its_fix(load, yaml, hint):
    [finding] = load(yaml).findings
    assert hint in finding.hint


@pytest.mark.parametrize(("yaml", "meant"), [("a: {type: cvs}", "csv"), ("a: {type: csv, slq: x}", "sql")])
def test_two_letters_swapped_in_a_short_word_get_a_suggestion(load, yaml, meant):
    [finding] = load(yaml).findings
    assert finding.hint == f"did you mean '{meant}'?"

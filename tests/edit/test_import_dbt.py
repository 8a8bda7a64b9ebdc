"""`import dbt`, on a manifest and tables that real dbt wrote."""

import json

import pytest
from dbt_example import FAULTS, LATER, RECORDED, comparable, copy_to, edit

FILE, QUERIES = "conf/catalog_dbt.yml", "conf/transforms/dbt"
LOANS = '"library"."main_marts"."loans"'
STAGED = '"library"."main"."stg_loans"'


@pytest.fixture
def library(project):
    copy_to(project.root)
    project.write("target/manifest.json", (RECORDED / "manifest.json").read_bytes())
    return project


def change(project, id, section="nodes", **keys):
    """Set keys of a node, or with none drop it."""
    manifest = json.loads(project.read("target/manifest.json"))
    if keys:
        node = manifest[section][id] if id else manifest[section]
        node |= keys | ({"config": node["config"] | keys["config"]} if "config" in keys else {})
        if "raw_code" in keys:
            project.write(node["original_file_path"], keys["raw_code"].encode())
    else:
        del manifest[section][id]
    project.write("target/manifest.json", json.dumps(manifest))


def files(project):
    return {each: each.read_bytes() for each in (project.root / "conf").rglob("*") if each.is_file()}


def test_the_tables_are_dbts_also_after_the_data_changes(library):
    recorded = json.loads((RECORDED / "tables.json").read_bytes())
    library.run("import", "dbt")
    for edits, tables in [([], recorded["first"]), (LATER, recorded["later"])]:
        edit(library.root, edits)
        library.run("build")
        catalog = library.open()
        assert {name: comparable(name, catalog.load(name, as_="arrow")) for name in tables} == tables
    library.run("scan")
    assert "warning[freshness]" in library.run("check", "--now", "2026-03-01").text
    assert "3 tests passed" in library.run("test").text


@pytest.mark.parametrize("fault", FAULTS, ids=lambda each: each.tests[0])
def test_a_fault_that_fails_in_dbt_fails_here(library, fault):
    library.run("import", "dbt")
    edit(library.root, fault.edits)
    assert fault.said in library.run("build", code=int(fault.severity == "error")).text


def test_what_is_left_out_is_listed_and_text_stays_text(library):
    said = library.run("import", "dbt").err
    for name in ["how_many", "retired", "nickname", "loans_are_renamed", "loan_states", "desk_loans"]:
        assert f"'{name}'" in said
    shown = library.run("show", "balances", "--format", "json").out
    assert json.dumps('What each member owes: "${amount}", in {euros}.\nSee C:\\${desk}.') in shown
    assert "Accounts" in shown
    assert "reminders" in library.run("lineage", "desk_loans").out


def test_check_writes_nothing_and_fails_once_dbt_has_changed(library):
    library.run("import", "dbt")
    before = files(library)
    library.run("import", "dbt", "--check")
    library.run("import", "dbt", "target")
    change(library, "model.library.stays", compiled_code="select 1 as n")
    assert "stays.sql" in library.run("import", "dbt", "--check", code=1).err
    assert files(library) == before


def test_a_model_that_was_edited_after_dbt_compiled_it_is_not_imported_as_it_was(library):
    model = "models/marts/loans.sql"
    library.write(model, library.read(model).replace("\n", "\r\n").encode())
    library.run("import", "dbt")
    library.write(model, library.read(model) + " limit 1")
    for more in ([], ["--check"]):
        assert f"'{model}' changed after dbt wrote" in library.run("import", "dbt", *more, code=1).err


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_importing_again_keeps_what_was_added(library, newline):
    library.run("import", "dbt")
    text = library.read(FILE).replace("{description: ", "{min: 1, description: ")
    text = text.replace("tiers_v1:\n", "tiers_v1:\n  owner: me\n").replace("[money]", "[money, mine]  # Why.")
    library.write(FILE, text.replace("\n", newline).encode())
    library.write("conf/catalog_mine.yml", "mine: {type: csv, sql: from balances}")
    library.run("import", "dbt", "--check")
    columns = {"member_id": {"name": "member_id"}, "name": {"description": "New."}}
    change(library, "model.library.stg_members", columns=columns)
    change(library, "model.library.balances", tags=["cash"], description="Short.")
    change(library, "model.library.tiers.v1")
    change(library, "model.library.stays")
    library.run("import", "dbt")
    text = library.read(FILE)
    assert "member_id: {min: 1, unique: true}" in text and "[cash, mine]  # Why." in text
    assert "name: {description: New.}" in text and "description: Short." in text
    assert "#   owner: me" in text and "stays" not in text
    assert not (library.root / QUERIES / "stays.sql").exists()
    library.run("build", "mine")


def test_edited_sql_is_never_overwritten(library):
    library.run("import", "dbt")
    library.write(f"{QUERIES}/stays.sql", "select 2 as n")
    library.run("import", "dbt")
    change(library, "model.library.stays", compiled_code="select 1 as n")
    assert "you changed this file" in library.run("import", "dbt", code=1).err
    assert library.read(f"{QUERIES}/stays.sql") == "select 2 as n"


def test_a_dataset_of_the_same_name_is_not_taken_for_the_model(library):
    library.declare("stg_loans: {type: csv, sql: select 1 as n}")
    library.run("import", "dbt")
    assert library.read(f"{QUERIES}/loans.sql") == "select * from library_stg_loans\n"


@pytest.mark.parametrize(
    ("raw", "compiled", "full"),
    [
        ("{%- if is_incremental() -%} where a\r\n> 0 {% endif %}", " where a\n> 0", None),
        ("{% if is_incremental() %} where a > {{ var('x') }} {% endif %}", " where a > 3", None),
        ("{% if is_incremental() %} where a > {{ var('x') }} {% endif %}", "", ""),
        ("{% if is_incremental() and x %} limit 1 {% endif %}", " limit 1", None),
        (
            "{% if is_incremental() %} except from {{ this }} {% else %} limit 9 {% endif %}",
            f" except from {LOANS}",
            " limit 9",
        ),
        (" except from {{ this }}", f" except from {LOANS}", None),
    ],
)
def test_an_incremental_model_is_built_whole_or_not_at_all(library, raw, compiled, full):
    code = {"raw_code": "from {{ ref('stg_loans') }}" + raw, "compiled_code": f"from {STAGED}{compiled}"}
    change(library, "model.library.loans", **code)
    said = library.run("import", "dbt").err
    if full is None:
        assert "the model 'loans' is `external`" in said
    else:
        assert library.read(f"{QUERIES}/loans.sql") == f"from stg_loans{full}\n"


def test_an_incremental_model_with_a_key_and_no_filter_keeps_its_old_rows(library):
    change(
        library, "model.library.loans", raw_code="from {{ ref('stg_loans') }}", compiled_code=f"from {STAGED}"
    )
    library.run("import", "dbt")
    library.run("build", "loans")
    edit(library.root, [("landing/loans.csv", "4,3,3,", "7,3,3,")])
    library.run("build", "loans")
    assert sorted(library.open().load("loans")["loan_id"]) == [1, 2, 3, 4, 7]


def test_another_warehouse_gives_lineage(library):
    change(library, None, "metadata", adapter_type="snowflake")
    assert "its SQL is for snowflake" in library.run("import", "dbt").err
    assert "reminders" in library.run("lineage", "desk_loans").out
    assert not list((library.root / QUERIES).glob("*.sql"))
    library.run("scan")
    library.run("check")


def test_a_source_in_the_database_can_be_given_a_file(library):
    relation = '"library"."desk"."visits"'
    change(
        library,
        "source.library.desk.visits",
        "sources",
        meta={},
        source_meta={},
        config={"meta": {}},
        relation_name=relation,
    )
    change(library, "model.library.stays", compiled_code=f"from {relation}")
    assert "the source 'desk.visits' is `external`" in library.run("import", "dbt").err
    edit(
        library.root,
        [(FILE, "visits:\n  type: external", "visits:\n  type: csv\n  filepath: landing/visits_1.csv")],
    )
    library.run("import", "dbt")
    library.run("build", "stays")
    assert len(library.open().load("stays")) == 2


@pytest.mark.parametrize(
    ("manifest", "said"),
    [("{", "is not JSON"), ("[]", "not a manifest of dbt"), (None, "has not compiled 'stays'")],
)
def test_a_manifest_that_cannot_be_used_leaves_nothing_behind(library, manifest, said):
    change(library, "model.library.stays", compiled_code=None)
    if manifest:
        library.write("target/manifest.json", manifest)
    assert said in library.run("import", "dbt", code=1).err
    assert "no manifest.json" in library.run("import", "dbt", "seeds", code=1).err
    assert not (library.root / "conf").exists()


def test_a_disabled_seed_fills_the_source_that_names_its_table_and_rounds_as_declared(library):
    manifest = json.loads(library.read("target/manifest.json"))
    seed = manifest["nodes"].pop("seed.library.members")
    seed["config"]["enabled"] = False
    manifest["disabled"][seed["unique_id"]] = [seed]
    library.write("target/manifest.json", json.dumps(manifest))
    edit(library.root, [("seeds/members.csv", "10.50", "10.506")])
    assert "the seed 'members' is disabled" in library.run("import", "dbt").err
    assert "10.51" in library.run("query", "select deposit::text from stg_members").out


def test_a_relationship_may_point_at_a_model_further_down(library):
    text = library.read("target/manifest.json")
    [test] = (id for id in json.loads(text)["nodes"] if ".relationships_" in id)
    given = {"column_name": "member_id", "to": "ref('balances')", "field": "member_id"}
    needs = {"macros": ["macro.dbt.test_relationships"], "nodes": ["model.library.balances"]}
    change(library, test, test_metadata={"name": "relationships", "kwargs": given}, depends_on=needs)
    library.run("import", "dbt")
    library.run("build")
    edit(library.root, [("landing/loans.csv", "3,2,1,", "3,9,1,")])
    assert "[references]" in library.run("check", code=1).text


def test_a_query_that_does_not_bind_is_listed(library):
    change(
        library,
        "model.library.stays",
        compiled_code='select published + id from "library"."main_raw"."books"',
    )
    assert "'stays' will not build" in library.run("import", "dbt").err


def test_a_snapshot_that_invalidates_ignores_an_earlier_time_unless_the_key_was_gone(library):
    change(library, "snapshot.library.loan_states", config={"hard_deletes": "invalidate"})
    library.run("import", "dbt")
    others = library.read("landing/loans.csv").partition("4,3,3,")[0]
    for day, changed in enumerate(["01-07", "01-05", "01-08", "01-06", None, "01-04"], 1):
        loan = f"4,3,3,lost,30,2026-{changed} 11:15:00\n" if changed else ""
        library.write("landing/loans.csv", others + loan)
        library.run("build", "loan_states", "--now", f"2026-03-0{day}T12:00:00Z")
    rows = library.open().load("loan_states", as_="arrow").to_pylist()
    spans = [
        (str(row["dbt_valid_from"])[5:10], str(row["dbt_valid_to"])[5:10])
        for row in rows
        if row["loan_id"] == 4
    ]
    assert sorted(spans) == [("01-04", ""), ("01-07", "01-08"), ("01-08", "03-05")]

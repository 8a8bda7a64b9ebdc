import html
import json
import shutil

import pytest
from projects import Project

CATALOG = """
products: {type: csv, filepath: data/products.csv, owner: merchandising}
staged: {type: csv, sql: select * from products}
priced:
  type: csv
  owner: finance
  sql: select id, price * 2 as gross from staged where stock > 0
total: {type: csv, owner: board, sql: select sum(gross) as amount from priced}
"""
PYTHON = 'model: {type: pickle, python: "steps:train", inputs: [products]}\n'


def rescan(project, header, row="a,1.5,3,x"):
    project.write("data/products.csv", f"{header}\n{row}\n")
    project.run("scan")


@pytest.fixture
def shop(project):
    project.declare(CATALOG)
    rescan(project, "id,price,stock,note")
    project.commit()
    return project


def commit_with(project, more):
    project.declare(CATALOG + more)
    project.commit()


def changes(project, *arguments, code=0):
    found = project.run("diff", *arguments, "--format", "json", code=code).json
    return {(each["dataset"], each["column"], each["change"]): each for each in found}


def breaking(found):
    return [key[:2] for key, each in found.items() if each["breaking"]]


def affected(change):
    return [f"{each['dataset']}.{each['column']}" for each in change["affects"]]


def test_nothing_changed(shop):
    shop.declare("# A comment.\n" + CATALOG.replace("select id, price", "SELECT id, /* net */  price"))
    rescan(shop, "id,price,stock,note", "b,2.5,4,y")
    assert shop.run("diff").lines == ["no changes since HEAD"]


def test_a_renamed_source_column_names_each_column_downstream(shop):
    rescan(shop, "id,cost,stock,note")
    found = changes(shop, code=1)
    assert breaking(found) == [("products", "price"), ("staged", "price")]
    assert affected(found["products", "price", "removed"]) == ["staged.price", "priced.gross", "total.amount"]
    assert found["staged", "price", "removed"]["cause"] == "products.price"
    assert not found["products", "cost", "added"]["breaking"]
    shop.declare(CATALOG.replace("price *", "cost *"))
    assert ("priced", None, "edited") in changes(shop)


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_wording(shop, snapshot, format):
    rescan(shop, "id,cost,stock,note", "a,1.5,3,4")
    assert shop.run("diff", "--format", format, "--allow", "products.note", code=1).out == snapshot


def test_dropping_a_column_that_nothing_uses_is_not_breaking(shop):
    rescan(shop, "id,price,stock", "a,1.5,3")
    assert list(changes(shop)) == [("products", "note", "removed"), ("staged", "note", "removed")]


@pytest.mark.parametrize(
    ("more", "user"),
    [
        (PYTHON, "transform 'model' (possibly)"),
        ("transforms: {mail: {inputs: [staged]}}", "transform 'mail' (possibly)"),
        ("x: {type: csv, sql: select count(*) as n from (select distinct * from products)}", "transform 'x'"),
        (
            "x: {type: csv, sql: 'with p as (select id, note from products) select id from p'}",
            "transform 'x'",
        ),
        (
            "x: {type: csv, sql: 'select id, id, id, id from products union all from products'}",
            "transform 'x'",
        ),
        ("x: {type: csv, columns: {y: {references: products.note}}}", "column 'x.y'"),
        ("x: {type: csv, columns: {y: {from: [staged.note]}}}", "column 'x.y'"),
        ("x: {type: csv, checks: {filled: {sql: from products where note is null}}}", "check 'filled'"),
    ],
)
def test_every_kind_of_use_makes_a_removal_breaking(shop, more, user):
    commit_with(shop, more)
    rescan(shop, "id,price,stock", "a,1.5,3")
    assert changes(shop, code=1)["products", "note", "removed"]["used_by"] == [user]


def test_a_change_of_case_breaks_python_but_no_query(shop):
    rescan(shop, "id,Price,stock,note")
    assert breaking(changes(shop)) == []
    shop.declare(CATALOG + PYTHON.replace("products", "staged"))
    assert breaking(changes(shop, code=1)) == [("products", "price"), ("staged", "price")]


def test_python_that_declares_all_its_columns_uses_only_those(shop):
    shop.write("steps.py", "def ids(products): return products[['id']]")
    shop.declare(
        CATALOG
        + "x: {type: csv, python: 'steps:ids', inputs: [products], columns: {id: {from: [products.id]}}}"
    )
    shop.run("build", "x")
    shop.commit()
    rescan(shop, "id,price,stock", "a,1.5,3")
    assert breaking(changes(shop)) == []


def test_a_retyped_column_and_what_follows_from_it(shop):
    rescan(shop, "id,price,stock,note", "a,2,3,x")
    found = changes(shop, code=1)
    assert {key[:2]: each["detail"] for key, each in found.items()} == dict.fromkeys(
        [("products", "price"), ("staged", "price"), ("priced", "gross"), ("total", "amount")],
        "float to integer",
    )
    assert ("total", "amount") not in breaking(found)
    for allowed in ("products", "products.price"):
        assert changes(shop, "--allow", allowed)["staged", "price", "retyped"]["allowed"]
    assert "did you mean 'products.price'" in shop.run("diff", "--allow", "products.prise", code=1).err


def test_a_retyped_column_breaks_an_expression_whose_result_is_not_used(shop):
    commit_with(shop, 'ids: {type: csv, sql: "select id from (select id, upper(note) from products)"}')
    rescan(shop, "id,price,stock,note", "a,1.5,3,7")
    assert "transform 'ids'" in changes(shop, code=1)["products", "note", "retyped"]["used_by"]


def test_a_column_that_a_star_hands_to_a_contract_is_used(shop):
    commit_with(shop, "copy: {type: csv, sql: from products, columns: {note: {required: true}}}")
    rescan(shop, "id,price,stock", "a,1.5,3")
    assert changes(shop, code=1)["products", "note", "removed"]["used_by"] == ["column 'copy.note'"]


def test_columns_in_another_order_are_an_edit(shop):
    rescan(shop, "note,price,stock,id")
    assert {key: each["detail"] for key, each in changes(shop).items()} == {
        ("products", None, "edited"): "order of columns"
    }


@pytest.mark.parametrize(("length", "reach"), [(5, 5), (60, 1)])
def test_among_many_edits_each_is_traced_as_far_as_the_next(project, length, reach):
    def chain(step):
        links = (f"t{at + 1}: {{type: csv, sql: select x + {step} as x from t{at}}}" for at in range(length))
        project.declare("\n".join([f"t0: {{type: csv, sql: select {step} as x}}", *links]))

    chain(1)
    project.commit()
    chain(2)
    found = changes(project)
    assert len(affected(found["t0", None, "edited"])) == reach
    assert len({column for each in found.values() for column in affected(each)}) == length


def test_a_renamed_alias_needs_no_data_and_no_build(shop):
    shutil.rmtree(shop.root / "data")
    shop.declare(CATALOG.replace("as gross", "as net"))
    found = changes(shop, code=1)
    assert breaking(found) == [("priced", "gross")]
    assert found["priced", "gross", "removed"]["affects"] == [
        {"dataset": "total", "column": "amount", "via": "value", "owner": "board"}
    ]


def test_a_removed_dataset_is_breaking_while_it_is_named(shop):
    shop.declare(CATALOG.replace("staged: {type: csv, sql: select * from products}", ""))
    (change,) = changes(shop, code=1).values()
    assert (change["change"], change["used_by"]) == ("removed", ["transform 'priced'"])
    assert affected(change) == ["priced.id", "priced.gross", "total.amount"]
    shop.declare(CATALOG.partition("total:")[0])
    assert list(changes(shop)) == [("total", None, "removed")]
    shop.declare(CATALOG.replace("from staged", "from typo"))
    assert "unknown-name" in shop.run("diff", code=1).err


def test_edits_say_which_keys_and_reach_only_if_the_data_may_change(shop):
    shop.declare(
        CATALOG.replace("owner: finance", "owner: sales").replace(
            "merchandising", "merchandising, load_args: {sep: ','}"
        )
    )
    found = changes(shop)
    assert [(each["detail"], len(each["affects"])) for each in found.values()] == [
        ("load_args", 7),
        ("owner", 0),
    ]


def test_python_edits_are_seen_without_running_anything(shop):
    source = "open('ran', 'w')\n\ndef train(products):\n    return 1\n\ndef other():\n    return 2\n"
    shop.write("steps.py", source)
    commit_with(shop, PYTHON)
    shop.write("steps.py", source.replace("return 2", "return 3") + "# A comment.\n")
    assert changes(shop) == {}
    shop.write("steps.py", source.replace("return 1", "return 3"))
    assert changes(shop)["model", None, "edited"]["detail"] == "python"
    assert not (shop.root / "ran").exists()


def test_the_merge_base_counts_and_the_working_tree_is_left_alone(shop):
    shop.git("branch", "feature")
    commit_with(shop, "theirs: {type: csv}")
    shop.git("switch", "feature")
    commit_with(shop, "ours: {type: csv}")
    shop.declare(CATALOG + "ours: {type: csv}\nunsaved: {type: csv}")
    status = shop.git("status", "--porcelain"), (shop.root / ".git/index").read_bytes()
    assert [key[0] for key in changes(shop, "main")] == ["ours", "unsaved"]
    assert (shop.root / ".git/index").read_bytes() == status[1]
    assert shop.git("status", "--porcelain") == status[0]


def test_a_project_in_a_subfolder_with_its_sql_in_a_file(project, monkeypatch):
    inner = Project(project.root / "team é" / "data")
    inner.declare("a: {type: csv}\nb: {type: csv, sql_file: sql/b.sql}")
    inner.write("sql/b.sql", "select x, y from a")
    project.commit()
    inner.write("sql/b.sql", "select x from a")
    monkeypatch.setenv("GIT_DIR", str(project.root / ".git"))  # As in a hook.
    assert list(changes(inner)) == [("b", None, "edited"), ("b", "y", "removed")]


def test_before_the_first_commit_and_before_the_catalog_everything_is_added(project):
    project.declare("a: {type: csv}")
    project.git("init")
    assert list(changes(project)) == [("a", None, "added")]
    project.git("commit", "--allow-empty", "--message", "Start")
    assert list(changes(project)) == [("a", None, "added")]


def test_a_shallow_clone(shop, tmp_path):
    commit_with(shop, "more: {type: csv}")
    shop.git("clone", "--depth=1", shop.root.as_uri(), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    assert changes(clone) == {}
    assert "git fetch --unshallow" in clone.run("diff", "HEAD~1", code=1).err


@pytest.mark.parametrize("ref", ["--output=written", "-h", "nowhere", "", "HEAD:conf", "HEAD..HEAD", "^HEAD"])
def test_a_ref_that_is_no_commit(shop, ref):
    assert "bad-git-ref" in shop.run("diff", "--", ref, code=1).err
    assert shop.git("status", "--porcelain") == ""


def test_outside_a_repository(project, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.root.parent))
    project.declare("a: {type: csv}")
    assert "git-failed" in project.run("diff", code=1).err


def test_an_index_that_was_not_committed_is_pointed_out(project):
    project.declare(CATALOG)
    project.commit()
    rescan(project, "id,price,stock,note")
    assert "columns are not compared" in project.run("diff").err


def test_a_broken_baseline(shop):
    commit_with(shop, "x: {type: csv, colour: red}")
    shop.declare(CATALOG)
    assert "broken-baseline" in shop.run("diff").err
    index = shop.read("conf/index.json")
    shop.write("conf/index.json", "{")
    shop.commit()
    shop.write("conf/index.json", index)
    assert "at 'HEAD', the index is not valid JSON" in shop.run("diff", code=1).err


def test_an_environment_is_compared_with_itself_and_local_is_left_out(shop):
    shop.write("conf/prod/catalog.yml", "products: {filepath: one.csv}")
    shop.commit()
    shop.write("conf/prod/catalog.yml", "products: {filepath: other.csv}")
    shop.write("conf/local/catalog.yml", "products: {filepath: mine.csv}")
    assert changes(shop) == {}
    assert changes(shop, "-e", "prod")["products", None, "edited"]["detail"] == "filepath"


def test_names_stay_text_in_markdown(shop):
    name = '<script>"x" | `y` *z* [a](b) _c_ &lt; \\'
    shop.declare(f"{CATALOG}{json.dumps(name)}: {{type: external}}")
    cells = shop.run("diff", "--format", "markdown").lines[-1].split("|")
    assert len(cells) == 7
    assert not set('<>"`*[]\\_') & set(cells[1])
    assert html.unescape(cells[1].strip()) == name

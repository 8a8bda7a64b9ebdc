import pytest


@pytest.fixture
def shop(project):
    project.write("data/customers.csv", "id,email,age\n007,a@example.com,\n")
    project.write("steps.py", "open('ran', 'w')\ndef score(contacts): ...")
    project.declare("""
        customers:
          type: csv
          description: Everyone <b>with</b> an account.
          owner: marketing
          tags: [reference]
          primary_key: [id]
          columns:
            id: {required: true, unique: true}
            email: {tags: [pii], description: Where to write.}
            age: {type: integer, min: 0}
          checks:
            adults: {sql: from customers where age < 18, severity: warning}
        contacts:
          type: parquet
          sql: |
            select id, lower(email) as address
            from customers
        scores: {type: csv, python: "steps:score", inputs: [contacts], columns: {score: float}}
    """)
    project.run("scan", "customers")
    return project


@pytest.mark.parametrize("name", ["customers", "contacts", "scores"])
def test_as_text(shop, name, snapshot):
    assert shop.run("show", name).out == snapshot
    assert not (shop.root / "ran").exists()


def test_as_json(shop):
    shown = shop.run("show", "data/customers.csv", "--format", "json").json
    assert (shown["name"], shown["rows"], shown["downstream"]) == ("customers", 1, ["contacts"])
    assert [(each["name"], each["type"], each["nulls"]) for each in shown["columns"][:2]] == [
        ("id", "text", 0),
        ("email", "text", 0),
    ]


def test_a_query_gives_the_columns_and_tags_of_what_is_not_built(shop):
    address = shop.run("show", "contacts", "--format", "json").json["columns"][1]
    assert (address["name"], address["type"], address["known_from"]) == ("address", "text", "query")
    assert address["inherited_tags"] == [
        {"tag": "pii", "dataset": "customers", "column": "email", "possible": False}
    ]


def test_an_environment_says_which_file_each_value_came_from(shop, snapshot):
    shop.write("conf/prod/catalog.yml", "customers: {filepath: 's3://bucket/customers.csv', owner: crm}")
    shown = shop.run("show", "customers", "-e", "prod", "--format", "json").json
    assert shown["origins"]["owner"].startswith("conf/prod/catalog.yml:1")
    assert shown["origins"]["type"].startswith("conf/catalog.yml:2")
    assert shop.run("show", "customers", "-e", "prod").out == snapshot


def test_no_secret_is_shown(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter-env")
    project.write("conf/credentials.yml", "crm: {con: 'postgresql://me:hunter-file@127.0.0.1/db'}")
    project.declare("""
        a: {type: table, table_name: a, credentials: crm}
        b:
          type: csv
          filepath: sftp://me:hunter-url@127.0.0.1/b.csv
          fs_args: {key: hunter-key, password: hunter-typed}
        c: {type: api.APIDataset, url: "http://127.0.0.1/", load_args: {headers: {X: "${oc.env:SHOP_TOKEN}"}}}
        d: {type: csv, credentials: {secret: hunter-inline}}
    """)
    for name in "abcd":
        entry = project.open()[name]
        shown = [project.run("show", name, "--format", each).text for each in ("text", "json")]
        assert "hunter" not in "".join([*shown, repr(entry), entry._repr_html_(), str(entry.path)])


def test_the_entry_in_python(shop):
    entry = shop.open()["customers"]
    assert (entry.path, entry.rows, entry.owner) == (shop.root / "data/customers.csv", 1, "marketing")
    assert [(each.name, each.tags) for each in entry.columns] == [
        ("id", ()),
        ("email", ("pii",)),
        ("age", ()),
    ]
    assert repr(entry) == "<dataset 'customers': csv, data/customers.csv, 1 row>"


def test_a_notebook_gets_text_as_text(shop):
    for shown in (shop.open()._repr_html_(), shop.open()["customers"]._repr_html_()):
        assert "Everyone &lt;b&gt;with&lt;/b&gt; an account." in shown
        assert "<b>" not in shown

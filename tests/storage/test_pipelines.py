"""The example, built on each store."""

import json
import re
import shutil

import pytest
from example import copy_example
from projects import REPOSITORY
from storage.stores import database, rows, save

MARTS = ["refunds", "revenue", "product_performance", "customer_value", "forecast", "win_back"]


def built_data(catalog):
    """Every built table, with row order and float rounding aside."""

    def row(values):
        return [
            (name, round(value, 6) if isinstance(value, float) else value) for name, value in values.items()
        ]

    tables = {name: catalog.query(f"select * from {name}", as_="arrow") for name in ["sales", *MARTS]}
    return {name: sorted(map(row, table.to_pylist()), key=repr) for name, table in tables.items()}


@pytest.fixture(scope="module")
def on_the_laptop(tmp_path_factory):
    catalog = copy_example(tmp_path_factory.mktemp("laptop")).open()
    assert not catalog.build().failed
    return built_data(catalog)


def add_environment(project, entries, **credentials):
    project.write("conf/cloud/catalog.yml", json.dumps(entries))
    project.write("conf/cloud/credentials.yml", json.dumps(credentials))


def ran(project, *arguments):
    return {
        step["transform"]
        for step in project.run("build", "-e", "cloud", "--format", "json", *arguments).json["ran"]
    }


def everything_written(project):
    files = [*project.root.glob("conf/index*"), *project.root.glob(".catalog/**/*")]
    return b"".join(each.read_bytes() for each in files if each.is_file())


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "delta", "iceberg"])
def test_the_example_on_tables(project, request, on_the_laptop, kind):
    def entry(name):
        if kind == "delta":
            return {"type": "delta", "filepath": f"lake/{name}"}
        return {
            "type": "iceberg" if kind == "iceberg" else "table",
            "table_name": f"shop.{name}",
            "credentials": "store",
        }

    url = request.getfixturevalue("postgres").url if kind == "postgres" else "sqlite:///shop.db"
    login = {"uri": url, "warehouse": "lake"} if kind == "iceberg" else {"con": url}
    entries = {name: entry(name) for name in ["customers", *MARTS]} | {
        "_catalog": {"output_root": "data/cloud"}
    }
    add_environment(copy_example(project.root), entries, store=login)
    cloud, customers = project.open("cloud"), project.open().load("customers", as_="arrow")
    cloud.save("customers", customers)

    assert {"sales", "predict", "find_lapsed"} <= ran(project)
    assert built_data(cloud) == on_the_laptop
    assert ran(project) == set()
    cloud.scan()
    assert cloud.scan().scanned == []
    cloud.save("customers", customers.to_pandas().assign(postcode="00000"))
    assert ran(project) == {"customer_value", "find_lapsed"}
    assert b"must-not-show" not in everything_written(project)


def on_s3(project, s3):
    s3.put_folder(copy_example(project.root).root / "data/raw", "shop/data/raw")
    shutil.rmtree(project.root / "data")
    catalog = project.open()
    names = [each.name for each in catalog.listing() if each.filepath]
    entries = {name: {"credentials": "lake"} for name in names} | {
        "_catalog": {"data_root": f"{s3.url}/shop"}
    }
    add_environment(project, entries, lake=s3.credentials)


def test_the_example_on_s3_while_the_store_fails(project, s3, on_the_laptop):
    on_s3(project, s3)
    assert {"sales", "predict"} <= ran(project)
    assert built_data(project.open("cloud")) == on_the_laptop
    assert ran(project) == set()
    assert not (project.root / "data").exists()
    objects, index = s3.objects(), project.read("conf/index.cloud.json")

    def fails(*command):
        result = project.run(*command, "-e", "cloud", code=1)
        assert (s3.objects(), project.read("conf/index.cloud.json")) == (objects, index)
        assert s3.secret not in result.text
        assert "missing-data" not in result.text
        return result.text

    s3.fail_uploads()
    assert "cut short" in fails("build", "--force", "refunds")
    credentials = project.read("conf/cloud/credentials.yml")
    project.write("conf/cloud/credentials.yml", credentials.replace(s3.key, "AKIAUNKNOWN"))
    for command in [("build",), ("scan",), ("list", "--missing"), ("check",)]:
        assert "access-denied" in fails(*command)
    project.write("conf/cloud/credentials.yml", credentials)
    s3.stop()
    assert "store-error" in fails("build", "refunds")
    assert s3.secret.encode() not in everything_written(project)


@pytest.mark.parametrize("s3", ["moto"], indirect=True)  # MinIO is slow to fill.
def test_an_unchanged_rescan_of_a_long_listing_costs_its_pages(project, s3):
    s3.put({f"d/{number:04}.csv": f"n\n{number}\n" for number in range(1010)})
    project.declare(
        json.dumps({"numbers": {"type": "csv", "filepath": f"{s3.url}/d/*.csv", "credentials": "s3"}})
    )
    project.write("conf/credentials.yml", json.dumps({"s3": s3.credentials}))
    project.run("scan")
    assert (project.index()["numbers"]["rows"], len(s3.requests())) == (1010, 1012)
    assert project.run("scan", "--format", "json").json["unchanged"] == ["numbers"]
    assert len(s3.requests()) == 2
    s3.put({"d/1005.csv": "n\n1\n2\n"})
    project.run("scan")
    assert (project.index()["numbers"]["rows"], len(s3.requests())) == (1011, 3)


def test_the_environment_in_the_manual(project, s3, postgres, on_the_laptop, monkeypatch):
    manual = (REPOSITORY / "docs/guides/production.md").read_text(encoding="utf-8")
    for path, text in re.findall(r"```yaml\n# (conf/cloud/\S+)\n(.*?)```", manual, re.DOTALL):
        project.write(path, text.replace("s3://my-bucket", s3.url))
    shutil.copytree(REPOSITORY / "conf", project.root / "conf", dirs_exist_ok=True)
    s3.put_folder(REPOSITORY / "data/raw", "shop/data/raw")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint)
    monkeypatch.setenv("ICEBERG_CATALOG", postgres.url.replace(":", "+psycopg:", 1))

    assert "revenue" in ran(project)
    project.run("check", "-e", "cloud")
    assert built_data(project.open("cloud")) == on_the_laptop
    assert ran(project) == set()
    assert any(name.startswith("warehouse/shop/revenue/data/") for name in s3.objects())
    assert postgres.password.encode() not in everything_written(project)


@pytest.mark.parametrize("output", ['t, con: "sqlite:///a.db"', "T, credentials: writer"])
def test_a_build_never_writes_over_a_source_table(project, output):
    table = database(project, "sqlite:///a.db")
    save(table, {"n": [1]})
    logins = {"reader": {"con": "sqlite:///a.db"}, "writer": {"con": "sqlite:///./a.db"}}
    project.write("conf/credentials.yml", json.dumps(logins))
    project.declare(f"""
        raw: {{type: table, table_name: t, credentials: reader}}
        out: {{type: table, table_name: {output}, sql: select n + 1 as n from raw}}
    """)
    assert "output-on-source" in project.run("build", code=1).text
    assert rows(table) == {"n": [1]}

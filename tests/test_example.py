import csv
from collections import Counter
from decimal import Decimal

import pytest
from example import copy_example


@pytest.fixture
def shop(project):
    copy_example(project.root).commit()
    return project


def rows(file):
    with file.open(newline="") as lines:
        return list(csv.DictReader(lines))


@pytest.mark.parametrize("env", [(), ("-e", "prod"), ("-e", "staging")], ids=["base", "prod", "staging"])
def test_a_fresh_clone_passes_check(shop, env):
    assert shop.run("check", "--strict", "--format", "json", *env).json == []


@pytest.mark.parametrize("env", [None, "prod", "staging"])
def test_it_builds_and_leaves_the_committed_files_as_they_are(shop, env):
    option = ("-e", env) if env else ()
    shop.run("scan", "--force", *option)
    report = shop.run("build", "--format", "json", *option).json
    assert Counter(step["transform"] for step in report["ran"])["sales"] == 6
    assert [(each["severity"], each["dataset"]) for each in report["findings"]] == [
        ("note", "category_history")
    ]
    assert shop.run("build", "--format", "json", *option).json["ran"] == []
    assert shop.run("scan", "--force", "--format", "json", *option).json["findings"] == []
    assert shop.run("check", "--strict", "--format", "json", *option).json == []
    assert shop.git("status", "--porcelain") == ""
    assert len(shop.open(env).load("forecast")) == 3 * (6 if env else 3)
    assert {each.name for each in (shop.root / "data").iterdir()} - {".gitignore", "raw"} == (
        {env} if env else {"clean", "marts", "reports"}
    )


def test_what_it_builds_agrees_with_its_sources(shop):
    raw = shop.root / "data/raw"
    prices = {row["id"]: Decimal(row["price"]) for row in rows(raw / "products.csv")}
    shipped = [row for row in rows(raw / "orders/2026-03.csv") if row["status"] == "shipped"]
    paid = sum(int(r["qty"]) * prices[r["product_id"]] * (1 - Decimal(r["discount"] or 0)) for r in shipped)
    postcodes = {row["email"]: row["postcode"] for row in rows(raw / "customers.csv")}

    catalog = shop.open()
    assert not catalog.build().failed

    total = catalog.query("select sum(total) as t from revenue where month = '2026-03'", as_="arrow")["t"]
    assert abs(total[0].as_py() - paid) <= Decimal("0.005") * len(shipped)  # Each line is rounded to a cent.
    mailing = {row["recipient"]: row["postcode"] for row in rows(shop.root / "data/reports/win_back.csv")}
    assert mailing.items() < postcodes.items()
    assert any(postcode.startswith("0") for postcode in mailing.values())


def test_it_can_be_searched_and_traced_before_it_is_built(shop):
    catalog = shop.open()
    assert catalog.search("price")[0].name == "products"
    assert {hit.name for hit in catalog.search("tag:pii")} == {"customers", "customer_value", "win_back"}
    reached = shop.run("lineage", "products", "--column", "price", "--format", "json").json["columns"]
    assert ("forecast", "expected", "value") in {(r["dataset"], r["column"], r["via"]) for r in reached}


def test_one_month_is_forecast_flat(shop):
    revenue = [{"month": "2026-01", "category": "tea", "total": 120.5}]
    forecast = shop.open().override(revenue=revenue).run("predict")["forecast"]
    assert forecast[["month", "expected"]].values.tolist() == [[f"2026-0{n}", 120.5] for n in (2, 3, 4)]

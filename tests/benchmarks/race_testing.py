"""`test` beside dbt's unit tests, on the same queries and the same rows."""

import json

from measure import Job, catalog, run, settle
from peers import program
from race_building import DBT_PROFILES, DBT_PROJECT
from report import Race, Rival
from tables import write_text

ORDERS = "id,customer,cents,status\n1,a,100,paid\n"
SQL = "select customer, sum(cents) + {step} as total from {orders} where status = 'paid' group by customer"
GIVEN = [
    {"customer": "a", "cents": 150, "status": "paid"},
    {"customer": "a", "cents": 25, "status": "paid"},
    {"customer": "b", "cents": 40, "status": "paid"},
    {"customer": "b", "cents": 99, "status": "open"},
]


def _expected(step):
    """Not in the order in which the customers come."""
    return [{"customer": "b", "total": 40 + step}, {"customer": "a", "total": 175 + step}]


def unit_tests(folder, count):
    ours, steps = folder / "ours", range(count)
    entries = {"orders": {"type": "csv", "filepath": "orders.csv"}}
    for step in steps:
        tests = {"adds_up": {"given": {"orders": GIVEN}, "expect": _expected(step)}}
        entries[f"m{step}"] = {
            "type": "parquet",
            "sql": SQL.format(step=step, orders="orders"),
            "tests": tests,
        }
    write_text(ours / "orders.csv", ORDERS)
    write_text(ours / "conf/catalog.yml", json.dumps(entries, indent=1))
    settle()
    run(catalog("scan", "orders"), ours)

    def dbt():
        home, command = folder / "dbt", [program("dbt", "dbt"), "--no-version-check"]
        write_text(home / "dbt_project.yml", DBT_PROJECT)
        write_text(home / "profiles.yml", DBT_PROFILES)
        write_text(home / "seeds/orders.csv", ORDERS)
        given = [{"input": "ref('orders')", "rows": GIVEN}]
        tests = [
            {
                "name": f"adds_up_{step}",
                "model": f"m{step}",
                "given": given,
                "expect": {"rows": _expected(step)},
            }
            for step in steps
        ]
        write_text(home / "models/tests.yml", json.dumps({"unit_tests": tests}, indent=1))
        for step in steps:
            write_text(home / f"models/m{step}.sql", SQL.format(step=step, orders="{{ ref('orders') }}"))
        run([*command, "seed"], home)  # It takes the types of a fixture from the table.
        return Job([*command, "test"], home, lambda printed: f"PASS={count} " in printed)

    job = Job(catalog("test"), ours, lambda printed: printed.strip() == f"{count} tests passed")
    yield Race(f"`test` of {count} unit tests", job, [Rival("`dbt test`", dbt, 8)])


RACES = {"test": (unit_tests, 50)}

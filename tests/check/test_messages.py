"""A project that trips each rule, and how the finding reads."""

import pytest

CSV = "id,qty\n1,5\n2,7\n"
PLAIN = "t: {type: csv, filepath: t.csv}\n"


def entry(more):
    return f"t:\n  type: csv\n  filepath: t.csv\n  {more}\n"


CATALOG, PROD = "conf/catalog.yml", "conf/prod/catalog.yml"

# The files that change after PLAIN and CSV have been scanned.
CASES = {
    "two-producers": {
        CATALOG: PLAIN + "u: {type: csv, sql: from t}\ntransforms:\n  again: {sql: from t, outputs: u}\n"
    },
    "cycle": {CATALOG: PLAIN + "u: {type: csv, sql: from v}\nv: {type: csv, sql: from u}\n"},
    "unprovided-input": {CATALOG: PLAIN + "m: {type: memory}\nu: {type: csv, sql: from m}\n"},
    "not-stored": {CATALOG: PLAIN + "u: {type: external, sql: from t}\n"},
    "no-keys": {CATALOG: PLAIN + "u: {type: csv, filepath: 'u/{day}.csv', sql: from t}\n"},
    "mixed-outputs": {
        CATALOG: PLAIN + "u: {type: csv, filepath: 'u/*.csv', keys: [a]}\nv: {type: csv}\n"
        "transforms:\n  both: {python: 'steps:both', outputs: [u, v]}\n",
        "steps.py": "def both(): ...",
    },
    "unknown-function": {
        CATALOG: PLAIN + "u: {type: csv, python: 'steps:maek', inputs: t}\n",
        "steps.py": "def make(t): ...",
    },
    "missing-member": {CATALOG: "t: {type: csv, filepath: '*.csv', keys: [t, u]}\n"},
    "shared-path": {CATALOG: PLAIN + "u: {type: csv, filepath: t.csv}\n"},
    "output-on-source": {CATALOG: PLAIN + "u: {type: csv, filepath: t.csv, sql: from t}\n"},
    "inherited-output": {CATALOG: PLAIN + "u: {type: csv, sql: from t}\n", PROD: "t: {owner: sales}\n"},
    "environment-dataset": {PROD: "u: {type: csv}\n"},
    "environment-columns": {PROD: "t: {filepath: p.csv}\n", "p.csv": "id,amount\na,5\n"},
    "stale-entry": {CATALOG: "u: {type: memory}\n"},
    "not-scanned": {CATALOG: PLAIN + "u: {type: csv, filepath: u.csv}\n", "u.csv": CSV},
    "missing-column": {CATALOG: entry("columns: {qtty: {min: 0}, id: {references: t.key}}")},
    "unknown-column": {CATALOG: PLAIN + "u: {type: csv, sql: select qtty from t}\n"},
    "wrong-type": {CATALOG: PLAIN + "u: {type: csv, sql: select qty from t, columns: {qty: date}}\n"},
    "missing-data": {CATALOG: "t: {type: csv, filepath: gone.csv}\n"},
    "schema-drift": {"t.csv": "id,amount\na,5\n"},
    "outdated-output": {CATALOG: PLAIN + "u: {type: csv, sql: from t}\n", "data/u.csv": "id\n1\n"},
    "required": {CATALOG: entry("columns: {qty: {required: true}}"), "t.csv": CSV + "3,\n"},
    "unique": {CATALOG: entry("columns: {id: {unique: true}}"), "t.csv": CSV + "1,9\n"},
    "min": {CATALOG: entry("columns: {qty: {min: 6}}")},
    "max": {CATALOG: entry("columns: {qty: {max: 4}}")},
    "bad-bound": {CATALOG: entry("columns: {qty: {min: 2026-01-01}}")},
    "values": {CATALOG: entry("columns: {qty: {values: [5, 6]}}")},
    "references": {CATALOG: entry("columns: {qty: {references: t.id}}")},
    "primary-key": {CATALOG: entry("primary_key: [id, qty]"), "t.csv": CSV + "1,5\n3,\n"},
    "failed-check": {CATALOG: entry("checks: {small: {sql: from t where qty > 6}}")},
    "not-a-table": {CATALOG: PLAIN + "u: {type: json, primary_key: [id]}\n", "data/u.json": '{"id": "a"}'},
    "unknown-rule": {CATALOG: entry("ignore: [shared-paths]")},
    "ignored-errors": {CATALOG: entry("ownr: sales") + "_catalog: {ignore: [unknown-key]}\n"},
}


@pytest.mark.parametrize("rule", CASES)
def test_rule(project, snapshot, rule):
    project.write("t.csv", CSV)
    project.declare(PLAIN)
    project.run("scan")
    for file, content in CASES[rule].items():
        project.write(file, content)
    if rule == "environment-columns":
        project.run("scan", "-e", "prod")
    printed = project.run("check", code=None)
    assert f"[{rule}]" in printed.out
    assert printed.code == ("error[" in printed.out)
    assert printed.text == snapshot

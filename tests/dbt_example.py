"""A dbt project, with later data and faults to plant. benchmarks/beside_dbt.py runs dbt on them."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).parent / "edit/dbt_project"
RECORDED = Path(__file__).parent / "edit/dbt_recorded"
LOANS, MEMBERS, BOOKS = "landing/loans.csv", "seeds/members.csv", "seeds/books.csv"

# One loan and one member change, and one loan is new.
LATER = [
    (LOANS, "3,2,1,out,0,2026-01-06 16:00:00", "3,2,1,returned,2,2026-02-01 12:00:00"),
    (LOANS, "4,3,3,lost", "5,2,2,out,0,2026-02-02 08:00:00\n4,3,3,lost"),
    (MEMBERS, "20095,child", "20095,adult"),
]


class Fault(NamedTuple):
    edits: list[tuple[str, str, str]]
    tests: list[str]
    """How the names of the dbt tests that it fails begin."""
    said: str
    """What we say of it."""
    severity: str = "error"


FAULTS = [
    Fault([(LOANS, "2,1,2,", "1,1,2,")], ["source_unique_desk", "unique_stg_loans"], "[unique]"),
    Fault([(LOANS, "4,3,3,", ",3,3,")], ["not_null_stg_loans_loan_id"], "[required]"),
    Fault([(LOANS, "3,2,1,", "3,9,1,")], ["relationships_stg_loans"], "[references]"),
    Fault([(LOANS, "lost,30", "gone,30")], ["accepted_values_stg_loans"], "[values]"),
    Fault([(LOANS, "1,1,1,", "1,1,,")], ["not_null_stg_loans_book_id"], "not_null_stg_loans_book_id"),
    Fault([(LOANS, "returned,0,", "returned,-1,")], ["not_negative"], "not_negative_stg_loans"),
    Fault([(LOANS, "returned,4,", "returned,300,")], ["no_fine_over_fifty"], "no_fine_over_fifty"),
    Fault([(MEMBERS, "Bo,", "${x},")], ["owes_little"], "owes_little"),
    Fault([(MEMBERS, "01067,adult", "01067,guest")], ["accepted_values_stg_members"], "[values]", "warning"),
    Fault([(BOOKS, "Tides,12.5", "Tides,")], ["not_null_shelf_price"], "not_null_shelf_price", "warning"),
]


def copy_to(folder):
    shutil.copytree(PROJECT, folder, dirs_exist_ok=True)


def edit(folder, edits):
    for file, old, new in edits:
        text = (folder / file).read_text()
        assert old in text
        (folder / file).write_text(text.replace(old, new, 1))


def comparable(name, table):
    """An Arrow table's rows as sorted JSON. A snapshot by `check` is stamped with the time of its run."""
    rows = table.to_pylist()
    if name == "member_tiers":
        rows = [{k: v is not None if k.startswith("dbt_") else v for k, v in row.items()} for row in rows]
    return sorted(json.loads(json.dumps(rows, default=str)), key=str)

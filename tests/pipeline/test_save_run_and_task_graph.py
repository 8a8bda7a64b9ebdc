import subprocess
import sys

import pandas as pd
import pytest
from dask import threaded

from catalog_core import CatalogError


def files(project):
    paths = (each for each in project.root.rglob("*") if each.is_file() and ".catalog" not in each.parts)
    return {each: each.read_bytes() for each in paths}


def test_a_task_graph_does_the_due_work_and_records_it(months, build, rows):
    graph, targets = months.open().task_graph()
    assert not (months.root / "clean").exists()
    [report] = threaded.get(graph, targets)
    assert len(report.ran) == 5 and rows("total") == [(10, 2)]
    assert "total" in months.index() and build() == {}
    assert months.open().task_graph() == ({}, [])


def test_a_task_graph_holds_only_what_is_due_and_removes_partitions_too(months, following, build, rows):
    build()
    months.write("raw/04.csv", "qty\n4\n")
    (months.root / "raw/02.csv").unlink()
    graph, targets = months.open().task_graph("total")
    assert [key[1] for key in graph if isinstance(key, tuple)] == ["04", "04"]
    threaded.get(graph, targets)
    assert (rows("total"), build()) == ([(14, 2)], {})
    assert not (months.root / "doubled/02.parquet").exists()


def test_a_task_graph_raises_for_a_failed_step_and_keeps_the_rest(shop, build, edit):
    edit("helpers.py", "return FEE", "return FEE / 0")
    with pytest.raises(CatalogError, match="ZeroDivisionError"):
        threaded.get(*shop.open().task_graph())
    assert list(build(dry_run=True)) == ["priced", "total"]


def test_run_gives_outputs_from_overrides_and_writes_nothing(shop):
    before = files(shop)
    orders = pd.DataFrame({"id": [1], "qty": [5]})
    priced = shop.open().override(orders=orders).run("priced")["priced"]
    assert priced.price.tolist() == [11]
    assert shop.open().override(priced=priced).run("total")["total"].to_dict("list") == {"total": [11]}
    assert files(shop) == before


def test_run_takes_one_key_or_gives_all(months):
    catalog = months.open()
    assert catalog.run("clean", key="03")["clean"].qty.tolist() == [3]
    assert list(catalog.run("clean")["clean"]) == ["02", "03"]
    trial = catalog.override(raw={"09": pd.DataFrame({"qty": [9]})})
    assert trial.run("clean")["clean"]["09"].made_for.tolist() == ["09"]


def test_run_makes_memory_inputs_and_names_a_near_miss(project):
    project.declare(
        "one: {type: memory, sql: select 1 as n}\ntwo: {type: csv, sql: select n + 1 as n from one}"
    )
    assert project.open().run("two")["two"].n.tolist() == [2]
    with pytest.raises(CatalogError, match="did you mean 'two'"):
        project.open().run("twoo")


def test_a_catalog_with_overrides_writes_nothing_real(shop, build, tmp_path):
    build()
    before, frame = files(shop), pd.DataFrame({"id": [7], "qty": [7]})
    by_frame = shop.open().override(orders=frame)
    by_entry = shop.open().override(orders={"type": "csv", "filepath": "./raw/orders.csv"})
    attempts = [by_frame.build, by_frame.task_graph, lambda: by_frame.save("count", frame)]
    for attempt in [
        *attempts,
        lambda: by_frame.save("orders", frame),
        lambda: by_entry.save("orders", frame),
    ]:
        with pytest.raises(CatalogError, match="with overrides"):
            attempt()
    elsewhere = shop.open().override(orders=tmp_path / "orders.csv")
    elsewhere.save("orders", frame)
    assert elsewhere.load("orders").qty.tolist() == [7]
    assert (files(shop), build()) == (before, {})


def test_save_keeps_the_written_types_and_makes_readers_due(shop, build):
    build()
    shop.open().save("orders", pd.DataFrame({"id": ["1"], "qty": [5]}))
    assert shop.open().load("orders").id.tolist() == ["1"]
    assert shop.index()["orders"]["rows"] == 1
    assert build()["priced"] == "input 'orders' changed"


def test_save_replaces_no_partition_if_one_breaks_the_contract(months, edit):
    edit("conf/catalog.yml", "raw: {type: csv,", "raw: {type: csv, columns: {qty: {min: 0}},")
    before = files(months)
    with pytest.raises(CatalogError, match="partition '03' of 'raw' was not written"):
        months.open().save("raw", {"02": pd.DataFrame({"qty": [1]}), "03": pd.DataFrame({"qty": [-1]})})
    assert files(months) == before


def test_a_saved_partition_leaves_the_others_read_as_they_were(months):
    months.write("raw/02.csv", "qty,code\nNA,x\n2,y\n")
    months.write("raw/03.csv", "qty,code\n3,z\n")
    catalog = months.open()
    catalog.scan("raw")
    catalog.save("raw", pd.DataFrame({"qty": [4], "code": ["123"]}), key="04")
    assert catalog.query("select sum(qty) as n, min(code) as code from raw").values.tolist() == [[9, "123"]]


def test_save_refuses_the_place_of_an_environment_beneath(shop):
    shop.write("conf/staging/catalog.yml", "orders: {description: Staged.}")
    with pytest.raises(CatalogError, match="would overwrite"):
        shop.open("staging").save("orders", pd.DataFrame({"id": [1]}))


KILLED_SAVE = """
import os, sys
from catalog_core import Catalog
replace = os.replace
def die(origin, target):
    if sys.argv[1] == "after":
        replace(origin, target)
    os.kill(os.getpid(), 9)
catalog = Catalog.open()
os.replace = die
catalog.save("codes", {"code": ["456"]})
"""


@pytest.mark.parametrize(("when", "code"), [("before", 123), ("after", "456")])
def test_the_next_build_completes_a_save_that_was_killed_at_its_rename(project, build, rows, when, code):
    project.declare("""
        codes: {type: csv, filepath: codes.csv}
        copy: {type: parquet, sql: from codes}
    """)
    project.open().save("codes", {"code": [123]})
    assert subprocess.run([sys.executable, "-c", KILLED_SAVE, when], cwd=project.root).returncode == -9
    build()
    assert rows("copy") == rows("codes") == [(code,)]

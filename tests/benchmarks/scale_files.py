"""Reading files of many shapes, and the commands and methods that go through all the rows."""

import json
from functools import partial

import xlsxwriter
from measure import Job, catalog, python, removing, settle
from race_reading import CONTRACT, write_orders
from report import Work
from tables import MIXED, ask, declare, index_of, types_in, write_small_files, write_table, write_text

NARROW = {"id": "i"}
FLOATS = {f"x{n}": f"hash(i, {n}) / 1e15" for n in range(10)}
COMMAS = {"id": "i"} | {f"x{n}": f"hash(i, {n}) % 999 || ',' || hash(i) % 100" for n in range(6)}
QUOTED = {"id": "i", "story": """repeat('She said "' || i || '", and left.' || chr(10), 40)"""}


def shape(folder, rows, *, label, file, columns, last, options="", streams=True):
    """`last` is the type of the last column."""
    write_table(folder / file, columns, rows, options)
    yield Work(f"`scan` of {label}", _first_scan(folder, file, rows, len(columns), last), streams)


def wide(folder, columns, rows=100):
    yield Work(f"`scan` of a wide CSV of {rows} rows", _wide_scan(folder, columns, rows))


def wide_and_long(folder, rows, columns=5000):
    yield Work(f"`scan` of a CSV of {columns:,} columns", _wide_scan(folder, columns, rows), streams=True)


def _wide_scan(folder, columns, rows):
    lines = [",".join(str(row * n % 997) for n in range(columns)) + "\n" for row in range(100)]
    header = ",".join(f"c{n}" for n in range(columns))
    write_text(folder / "t.csv", header + "\n" + "".join(lines[row % 100] for row in range(rows)))
    return _first_scan(folder, "t.csv", rows, columns, "integer")


def excel(folder, rows):
    with xlsxwriter.Workbook(folder / "t.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "name", "qty", "paid", "price"])
        for row in range(1, rows + 1):
            sheet.write_row(row, 0, [row, f"item {row % 997}", row % 50, row % 2 == 0, row % 1000 / 8])
    yield Work("`scan` of Excel", _first_scan(folder, "t.xlsx", rows, 5, "float"))


def collection(folder, count):
    write_small_files(folder / "data", count, 20)
    first = _first_scan(folder, "data/{key}.csv", count * 20, len(MIXED), "integer")
    yield Work("`scan` of a collection", first)
    settle()
    yield Work("`scan` of it, unchanged", Job(first.command, folder, first.is_right))
    query = catalog("query", "select count(distinct key) as keys from t", "--format=json")
    yield Work("`query` of it", Job(query, folder, lambda out: json.loads(out) == [{"keys": count}]))

    def has_all_rows(printed):
        return sum(entry["rows"] for entry in index_of(folder).values()) == count * 20

    add = Job(catalog("add", "data"), folder, has_all_rows, removing(folder, ".catalog", "conf"))
    yield Work("`add` of its folder", add)


def all_rows(folder, rows):
    write_orders(folder, rows, "csv", CONTRACT, "copy: {type: parquet}\n")
    count = catalog("query", "select count(id) as n from orders", "--format=json")
    yield Work("`query` of a CSV", Job(count, folder, lambda out: json.loads(out) == [{"n": rows}]))
    profile = catalog("profile", "orders", "--format=json")
    yield Work("`profile`", Job(profile, folder, lambda out: json.loads(out)["rows"] == rows))
    check = catalog("check", "orders", "--format=json")
    yield Work("`check` with contracts", Job(check, folder, lambda out: json.loads(out) == []))

    def is_saved(printed):
        return ask("select count(*) from read_parquet($1)", folder / "data/copy.parquet") == (rows,)

    copy = python("from catalog_core import Catalog; c = Catalog.open(); c.save('copy', c.load('orders'))")
    yield Work("`load` and `save`", Job(copy, folder, is_saved, removing(folder, "data")))


def _first_scan(folder, file, rows, columns, last):
    format = {"xlsx": "excel", "gz": "csv"}.get(ending := file.rpartition(".")[2], ending)
    declare(folder, f"t: {{type: {format}, filepath: '{file}'}}\n")

    def is_scanned(printed):
        entry = index_of(folder)["t"]
        return (entry["rows"], len(entry["columns"]), types_in(entry)[-1]) == (rows, columns, last)

    return Job(catalog("scan"), folder, is_scanned, removing(folder, ".catalog", "conf/index.json"))


def _shape(rows, label, file, columns, last, **more):
    return partial(shape, label=label, file=file, columns=columns, last=last, **more), rows, "rows"


SCALINGS = {
    "narrow": _shape(5_000_000, "a CSV of one column", "t.csv", NARROW, "integer"),
    "floats": _shape(300_000, "a CSV of floats", "t.csv", FLOATS, "float"),
    "quoted": _shape(50_000, "a CSV of long quoted text", "t.csv", QUOTED, "text"),
    "commas": _shape(500_000, "a CSV with decimal commas", "t.csv", COMMAS, "float", options="(sep ';')"),
    "gzip": _shape(200_000, "a gzipped CSV", "t.csv.gz", MIXED, "integer"),
    "jsonl": _shape(150_000, "JSON Lines", "t.jsonl", MIXED, "integer", options="(format json)"),
    "json": _shape(30_000, "a JSON array", "t.json", MIXED, "integer", options="(array)", streams=False),
    "parquet": _shape(300_000, "Parquet", "t.parquet", MIXED, "integer"),
    "excel": (excel, 20_000, "rows"),
    "wide": (wide, 5000, "columns"),
    "wide-long": (wide_and_long, 3000, "rows"),
    "collection": (collection, 1000, "partitions"),
    "rows": (all_rows, 300_000, "rows"),
}

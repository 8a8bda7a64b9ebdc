"""`scan` beside the tools that people use to find a file's columns and types."""

import json

from measure import Job, catalog, removing, settle
from peers import program
from report import Race, Rival
from tables import (
    MIXES,
    declare,
    index_of,
    types_in,
    write_small_files,
    write_unlike_files,
    write_with_late_word,
)

SMALL_ROWS = 200

# Each prints the rows of all files, and whether `code` was text in the last.
DUCKDB = """
import duckdb, glob
db, rows = duckdb.connect(config={"autoinstall_known_extensions": False}), 0
db.execute("set enable_progress_bar = false")
for file in glob.glob("data/*.csv"):
    query = "select count(*), first(typeof(code)), count(columns(*)) from read_csv($1, sample_size = -1)"
    count, code, *filled = db.execute(query, [file]).fetchall()[0]
    rows += count
print(rows, code == "VARCHAR")
"""
PANDAS = """
import glob, pandas
rows = 0
for file in glob.glob("data/*.csv"):
    frame = pandas.read_csv(file, low_memory=False)
    rows += len(frame)
print(rows, frame["code"].dtype.kind not in "if")
"""
PYARROW = """
import pyarrow.csv
table = pyarrow.csv.read_csv("data/large.csv")
print(table.num_rows, table["code"].type == "string")
"""


def large(folder, rows, mix):
    def library(name, source, **target):
        return Rival(name, lambda: _library(source, folder, f"{rows} True"), **target)

    rivals = [
        library("DuckDB, no sampling", DUCKDB, faster=4),
        Rival("qsv stats", lambda: _qsv(folder, mix), faster=2),
        library("pandas", PANDAS, faster=2),
        library("pyarrow", PYARROW, within=1.5),
    ]
    yield Race(f"First `scan` of a CSV of {rows:,} rows", _first_scan(folder, rows, mix), rivals, 350)


def long(folder, rows):
    yield Race(f"First `scan` of a CSV of {rows:,} rows", _first_scan(folder, rows, MIXES["mixed"]), [], 350)


def small(folder, files, mix):
    write_small_files(folder / "data", files, SMALL_ROWS, mix.columns)
    yield from _small_files(folder, f"{files:,} CSVs of {SMALL_ROWS} rows", [mix.types] * files)
    declare(folder, "parts: {type: csv, filepath: 'data/{part}.csv'}\n")

    def is_scanned(printed):
        entry = index_of(folder)["parts"]
        return (entry["rows"], types_in(entry)) == (files * SMALL_ROWS, mix.types)

    first = Job(catalog("scan"), folder, is_scanned, removing(folder, ".catalog", "conf/index.json"))
    yield Race("First `scan` of the same as one collection", first, [_on_small("pandas", folder, files, 1.5)])


def unlike(folder, files):
    types = write_unlike_files(folder / "data", files, SMALL_ROWS)
    yield next(_small_files(folder, f"{files:,} such CSVs, each with other columns", types))


def _small_files(folder, what, types):
    """A dataset for each file. `types` has those of each."""
    files = len(types)
    declare(folder, "".join(f"part{n}: {{type: csv, filepath: data/part{n}.csv}}\n" for n in range(files)))
    settle()

    def is_scanned(printed):
        found = {name: (entry["rows"], types_in(entry)) for name, entry in index_of(folder).items()}
        return found == {f"part{n}": (SMALL_ROWS, each) for n, each in enumerate(types)}

    first = Job(catalog("scan"), folder, is_scanned, removing(folder, ".catalog", "conf/index.json"))
    rivals = [_on_small("DuckDB, no sampling", folder, files, 20), _on_small("pandas", folder, files, 1.5)]
    yield Race(f"First `scan` of {what}", first, rivals)
    again = Job(
        catalog("scan", "--format=json"), folder, lambda out: len(json.loads(out)["unchanged"]) == files
    )
    yield Race("`scan` of the same, unchanged", again, [_on_small("pandas", folder, files, 5)])


def _on_small(name, folder, files, faster):
    source = PANDAS if name == "pandas" else DUCKDB
    return Rival(name, lambda: _library(source, folder, f"{files * SMALL_ROWS} False"), faster)


def _first_scan(folder, rows, mix):
    write_with_late_word(folder / "data/large.csv", mix.columns, rows)
    declare(folder, "large: {type: csv, filepath: data/large.csv}\n")
    settle()

    def is_scanned(printed):
        entry = index_of(folder)["large"]
        return (entry["rows"], types_in(entry)) == (rows, [*mix.types[:-1], "text"])

    return Job(catalog("scan"), folder, is_scanned, removing(folder, ".catalog", "conf/index.json"))


def _library(source, folder, answer):
    return Job([program("libraries"), "-c", source], folder, lambda out: out.strip() == answer, warm_up=False)


def _qsv(folder, mix):
    dates = [name for name, type in zip(mix.columns, mix.types, strict=True) if type.startswith("date")]
    options = ["--typesonly", *(["--infer-dates", "--dates-whitelist", ",".join(dates)] if dates else [])]
    command = [program("qsv", "qsv"), "stats", *options, "--cache-threshold", "0", "data/large.csv"]
    return Job(command, folder, lambda out: "code,String" in out.split(), warm_up=False)


RACES = {
    "scan-large": (large, 3_000_000),
    "scan-long": (long, 30_000_000),
    "scan-small": (small, 1000),
    "scan-unlike": (unlike, 1000),
}

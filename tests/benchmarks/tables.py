"""Data files. Every value is a hash of its row's number, so each run gets the same data."""

import json

import duckdb

MIXED = {
    "id": "i",
    "customer": "hash(i, 1) % 100000",
    "zip": "lpad((hash(i, 2) % 100000)::text, 5, '0')",
    "day": "date '2020-01-01' + (hash(i, 3) % 2000)::int",
    "seen": "timestamp '2024-01-01' + to_seconds((hash(i, 4) % 30000000)::int)",
    "price": "(hash(i, 5) % 100000) / 100",
    "qty": "nullif(hash(i, 6) % 50, 0)",
    "paid": "hash(i, 7) % 2 = 0",
    "status": "['new', 'packed', 'shipped', 'returned'][1 + (hash(i, 8) % 4)::int]",
    "email": "'user' || hash(i, 9) % 1000000 || '@example.com'",
    "note": "['leave at door', 'gift, wrapped', 'call first', null][1 + (hash(i, 10) % 4)::int]",
    "code": "hash(i, 11) % 1000000",
}
MIXED_TYPES = [
    *("integer", "integer", "text", "date", "datetime", "float"),
    *("integer", "boolean", "text", "text", "text", "integer"),
]


def write_table(path, columns, rows, options="", first=0):
    """`columns` maps each name to SQL over the row's number `i`. The extension gives the format."""
    path.parent.mkdir(parents=True, exist_ok=True)
    select = ", ".join(f"{sql} as {name}" for name, sql in columns.items())
    query = f"select {select} from range({first}, {first + rows}) numbers(i)"
    with connect() as db:
        db.execute(f"copy ({query}) to $path {options}", {"path": str(path)})


def write_mixed_with_late_word(path, rows):
    """The column `code` holds numbers in all rows but the last."""
    late = f"case when i = {rows - 1} then 'unknown' else ({MIXED['code']})::text end"
    write_table(path, MIXED | {"code": late}, rows)


def write_small_files(folder, files, rows):
    """`part0.csv` and so on, each with rows of its own."""
    write_table(whole := folder / "whole.csv", MIXED, files * rows)
    header, *lines = whole.read_text().splitlines(keepends=True)
    whole.unlink()
    for number in range(files):
        (folder / f"part{number}.csv").write_text(
            header + "".join(lines[number * rows : (number + 1) * rows])
        )


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def declare(folder, text):
    write_text(folder / "conf/catalog.yml", text)


def index_of(folder):
    return json.loads((folder / "conf/index.json").read_text())["datasets"]


def types_in(entry):
    return [column["type"] for column in entry["columns"]]


def ask(sql, *params):
    """The first row of a query, to check an answer with."""
    with connect() as db:
        return tuple(db.execute(sql, list(map(str, params))).fetchall()[0])


def connect():
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("set enable_progress_bar = false")
    return db

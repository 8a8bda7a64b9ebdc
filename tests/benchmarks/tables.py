"""Data files. Every value is a hash of its row's number, so each run gets the same data."""

import csv
import json
import random
from typing import NamedTuple

import duckdb


class Mix(NamedTuple):
    """The columns of a table. Every mix starts with the unique `id` and ends with the integer `code`."""

    columns: dict[str, str]
    """Each name with its SQL over the row's number `i`."""
    types: list[str]
    """What a scan must find."""
    group: str
    """A column with a few distinct values and no nulls, to group by."""
    number: str
    """A column of numbers from 0 to 1,000 with no nulls, to aggregate."""


def _mix(group, number, **columns):
    """Each column is its type and its SQL, in which `{n}` is a large random number of the column's own."""
    columns = {"id": ("integer", "i"), **columns, "code": ("integer", "{n} % 1000000")}
    sql = {name: each.format(n=f"hash(i, {seed})") for seed, (name, (_, each)) in enumerate(columns.items())}
    return Mix(sql, [type for type, _ in columns.values()], group, number)


def _one_of(*values, number="{n}"):
    listed = ", ".join("null" if value is None else f"'{value}'" for value in values)
    return f"[{listed}][1 + ({number} % {len(values)})::int]"


def _words(count):
    words = ("the", "parcel", "was", "left", "at", "a", "neighbour", "très", "late", "again", "OK", "2nd")
    return " || ' ' || ".join(_one_of(*words, number=f"hash({{n}} + {place})") for place in range(count))


_DAY = ("date", "date '2020-01-01' + ({n} % 2000)::int")
_STATUS = ("text", _one_of("new", "packed", "shipped", "returned"))
_EMAIL = ("text", "'user' || {n} % 1000000 || '@example.com'")

MIXES = {
    "mixed": _mix(
        "status",
        "price",
        customer=("integer", "{n} % 100000"),
        zip=("text", "lpad(({n} % 100000)::text, 5, '0')"),
        day=_DAY,
        seen=("datetime", "timestamp '2024-01-01' + to_seconds(({n} % 30000000)::int)"),
        price=("float", "({n} % 100000) / 100"),
        qty=("integer", "nullif({n} % 50, 0)"),
        paid=("boolean", "{n} % 2 = 0"),
        status=_STATUS,
        email=_EMAIL,
        note=("text", _one_of("leave at door", "gift, wrapped", "call first", None)),
    ),
    "long floats": _mix(
        "status",
        "price",
        price=("float", "{n} / 2 ** 64 * 1000"),
        score=("float", "{n} / 2 ** 64"),
        change=("float", "{n} / 2 ** 63 - 1"),
        place=("text", _one_of("Portland, Oregon", "Paris, Texas", "Bath, Somerset", "Perth, WA", "Oslo")),
        day=_DAY,
        status=_STATUS,
    ),
    "mostly text": _mix(
        "status",
        "price",
        name=("text", _one_of("Ann", "Bo", "Chloé", "Dmitri", "Eve") + " || ' ' || hex({n} % 99991)"),
        email=_EMAIL,
        token=("text", "left(md5({n}::text), 12)"),
        street=("text", "{n} % 900 + 1 || ' ' || " + _one_of("High St", "Mill Lane", "Rue Haute")),
        status=_STATUS,
        review=("text", _words(5)),
        price=("float", "({n} % 100000) / 100"),
    ),
    "narrow": _mix(
        "shop", "qty", day=_DAY, shop=("integer", "{n} % 8"), qty=("integer", "{n} % 1000"), due=_DAY
    ),
}
MIXED, MIXED_TYPES = MIXES["mixed"].columns, MIXES["mixed"].types


def write_table(path, columns, rows, options="", first=0):
    """`columns` maps each name to SQL over the row's number `i`. The extension gives the format."""
    path.parent.mkdir(parents=True, exist_ok=True)
    select = ", ".join(f"{sql} as {name}" for name, sql in columns.items())
    query = f"select {select} from range({first}, {first + rows}) numbers(i)"
    with connect() as db:
        db.execute(f"copy ({query}) to $path {options}", {"path": str(path)})


def write_with_late_word(path, columns, rows):
    """The column `code` holds numbers in all rows but the last."""
    late = f"case when i = {rows - 1} then 'unknown' else ({columns['code']})::text end"
    write_table(path, columns | {"code": late}, rows)


def write_small_files(folder, files, rows, columns=MIXED):
    """`part0.csv` and so on, each with rows of its own."""
    write_table(whole := folder / "whole.csv", columns, files * rows)
    header, *lines = whole.read_text().splitlines(keepends=True)
    whole.unlink()
    for number in range(files):
        (folder / f"part{number}.csv").write_text(
            header + "".join(lines[number * rows : (number + 1) * rows])
        )


def write_unlike_files(folder, files, rows):
    """As `write_small_files`, but each has its own choice of all mixes' columns. Gives the types of each."""
    pool = [each for mix in MIXES.values() for each in zip(mix.columns.items(), mix.types, strict=True)]
    write_small_files(folder, files, rows, {f"c{n}": sql for n, ((_, sql), _) in enumerate(pool)})
    chance, types = random.Random(0), []
    for number in range(files):
        chosen = chance.sample(range(len(pool) - 1), chance.randrange(3, 16))
        names = [f"{pool[each][0][0]}_{number % 7}{'abcdefghijklmnop'[n]}" for n, each in enumerate(chosen)]
        chosen.append(len(pool) - 1)
        path = folder / f"part{number}.csv"
        _, *body = csv.reader(path.read_text().splitlines())
        with path.open("w", newline="") as file:
            table = [[*names, "code"], *([row[each] for each in chosen] for row in body)]
            csv.writer(file, lineterminator="\n").writerows(table)
        types.append([pool[each][1] for each in chosen])
    return types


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

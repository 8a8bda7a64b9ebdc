"""DuckDB reads a text file by itself only where it gives the very values that our reader gives."""

import json
import random
import subprocess
import sys
import time
from textwrap import dedent

import pyarrow as pa
import pytest
from internals import patch

from catalog_core import CatalogError

SEEDS = 12
# For each sort of column: values that are regular, and those that may make readers differ.
CELLS = {
    "integer": (
        ["0", "-0", "7", "-12", "9223372036854775807"],
        [" 5", "1_0", "0x10", "+5", "007", "NA", "1e3"],
    ),
    "float": (
        [
            "1.5",
            "-0.0",
            ".5",
            "1.",
            "+1.5",
            "1e-7",
            "2.5E+300",
            "0.30000000000000004",
            "inf",
            "-Infinity",
            "3",
        ],
        [
            "nan",
            "1,5",
            "1,234.5",
            "\xa01.5",
            "1e-400",
            "0.1234567890123456789",
            "$4",
            "9007199254740993",
            "4%",
        ],
    ),
    "boolean": (["true", "FALSE", "True"], ["yes", "t", "0", " true", "null"]),
    "date": (["2024-02-29", "1700-01-01"], ["2024-2-9", "31/01/2024", "0001-01-01", "epoch", "2024-01-01 "]),
    "datetime": (
        ["2024-01-31 10:00:00", "2024-01-31T10:00", "1969-12-31 23:59:59.000001", "2024-01-31"],
        ["2024-01-31 10:00:00.123456789", "2024-01-31 1:00 pm", "2024-01-31 24:00:00", "2024-01-31T10:00Z"],
    ),
    "zoned": (
        ["2024-01-31T10:00:00Z", "2024-01-31 10:00+05:30", "2024-01-31T10:00:00.5-23:59"],
        ["2024-01-31 10:00:00 UTC", "2024-01-31 10:00:00+0100", "2024-01-31 10:00:00"],
    ),
    "text": (
        [
            "word",
            " padded ",
            "a, b",
            'say "hi" now',
            "é😀",
            "NULL",
            "\\N",
            "'",
            "#x",
            "a;b|c\td",
            "x\0y",
            "12",
        ],
        ["two\nlines", "cr\rlf\r\n", "a,", "a, ", '",', "\ufeff", "\x1a", " "],
    ),
}
RAW_CELLS = ['""', ' "x"', '"x" ', '5"', '"a"b', ' ""']
VALUES = {
    "integer": (
        ["0", "-0", "-12", "9223372036854775807"],
        ["NaN", '"5"', "1.0", "9223372036854775808", "true"],
    ),
    "float": (
        ["1.5", "-0.0", "2", "1e-7", "0.30000000000000004"],
        ["NaN", "Infinity", "1e400", "1e-400", "0.1234567890123456789", "9007199254740993", '"n/a"', '"1.5"'],
    ),
    "boolean": (["true", "false"], ['"true"', "1", '"yes"']),
    "text": (
        ['"word"', '""', '" a "', '"12"', r'"\u00e9\ud83d\ude00\n\"}"', r'"\u0000"', '"null"'],
        ["1.50", "true", "[1, 2]", '{"a": 1}', r'"\ud800"', "NaN"],
    ),
    "list": (["[]", "[1, null]", "[3]"], ["[1.5]", '["a"]', "[NaN]", "[[1]]", "7", "[9007199254740993]"]),
    "struct": (
        ['{"a": 1.5, "b": ["x"]}', '{"b": [], "c d": {"e": "2024-01-31"}}', "{}"],
        ['{"a": 1, "a": 2}', '{"A": 1}', '{"": 1}', '{"a": "x"}', '{"a": NaN}', '{"z": null}'],
    ),
} | {kind: [list(map(json.dumps, each)) for each in CELLS[kind]] for kind in ("date", "datetime", "zoned")}
NAMES = ["a", "b c", "it's", "é", "x.y", "filename", "json", "select"]
ODD_NAMES = ["A", "file_index", 'q"', " spaced", ""]


@pytest.fixture(autouse=True)
def files_are_old_and_large(monkeypatch):
    patch(monkeypatch, "stable_ns", -(10**8))
    patch(monkeypatch, "small_rows", 0)


def is_native(catalog, sql="from t"):
    return "READ_" in "".join(catalog.select(sql).plan()).upper().replace("READ ", "READ_")


def draw_table(rng, pools, null):
    """Names, kinds and rows. Half of the tables have one odd value."""
    names = rng.sample(NAMES, rng.randint(2, 4)) + rng.sample(ODD_NAMES, rng.random() < 0.1)
    kinds = rng.choices(list(pools), k=len(names))
    rows = [
        [
            null if at and column and rng.random() < 0.2 else rng.choice(pools[kind][0])
            for column, kind in enumerate(kinds)
        ]
        for at in range(rng.randint(5, 20))
    ]
    if rng.random() < 0.5:
        column = rng.randrange(len(names))
        rng.choice(rows)[column] = rng.choice(pools[kinds[column]][1])
    return names, kinds, rows


def as_file(rng, lines):
    """Now and then with one of the habits of old programs."""
    ending, habit = rng.choice(["\n", "\n", "\r\n"]), rng.randrange(30)
    if habit < 3:
        lines.insert(rng.randrange(len(lines)), ["", " ", lines[-1] + "\r"][habit])
    text = ("\r" if habit == 3 else ending).join(lines) + {4: "", 5: ending + "\x1a"}.get(habit, ending)
    return (("\ufeff" if habit == 6 else "") + text).encode()


def draw_csv(rng):
    names, kinds, rows = draw_table(rng, CELLS, "")
    sep = rng.choice(",,,;|\t")

    def cell(text):
        is_quoted = set(text) & set(f'"\r\n{sep}') or rng.random() < 0.1
        return '"' + text.replace('"', '""') + '"' if is_quoted else text

    cells = [list(map(cell, row)) for row in (names, *rows)]
    if rng.random() < 0.1:
        rng.choice(cells)[-1] = rng.choice(RAW_CELLS)
    if rng.random() < 0.05:
        cells.insert(rng.randrange(len(cells)), [""] * len(names))
    return names, kinds, as_file(rng, [sep.join(row) for row in cells])


def draw_records(rng):
    names, kinds, rows = draw_table(rng, VALUES, "null")
    pairs = [[f"{json.dumps(name)}: {value}" for name, value in zip(names, row, strict=True)] for row in rows]
    for each in rng.sample(pairs, 3):
        rng.shuffle(each)
        each.pop()
    if rng.random() < 0.1:
        pairs[-1].append(pairs[-1][0])
    return names, kinds, ["{" + ", ".join(each) + "}" for each in pairs]


def draw_jsonl(rng):
    names, kinds, records = draw_records(rng)
    return names, kinds, as_file(rng, records)


def draw_json(rng):
    names, kinds, records = draw_records(rng)
    text = rng.choice([",", ",\n", "\r\n,\t"]).join(
        each.replace(": ", rng.choice([":", " :\n "])) for each in records
    )
    return names, kinds, rng.choice(["[%s]", " [\n%s\n]\n", "\ufeff[%s]"]).replace("%s", text).encode()


def assert_same(catalog):
    """Whether DuckDB read it; None if the table is refused. A small table goes through our reader."""
    sql = "select *, columns(*)::varchar from t"
    with pytest.MonkeyPatch.context() as context:
        patch(context, "small_rows", 10**9)
        try:
            ours = catalog.select(sql).table()
        except CatalogError:
            return None
    if not is_native(catalog, sql):
        return False
    theirs = catalog.select(sql).table()
    assert (theirs.schema, repr(theirs.to_pylist())) == (ours.schema, repr(ours.to_pylist()))
    loaded = catalog.load("t", as_="arrow")
    if isinstance(loaded, pa.Table):
        with pytest.MonkeyPatch.context() as context:
            patch(context, "stable_ns", 10**12)
            ours = catalog.load("t", as_="arrow")
        assert (loaded.schema, repr(loaded.to_pylist())) == (ours.schema, repr(ours.to_pylist()))
    return True


@pytest.mark.parametrize(("format", "draw"), [("csv", draw_csv), ("jsonl", draw_jsonl), ("json", draw_json)])
def test_both_readers_give_the_same_values(project, monkeypatch, format, draw):
    native = []
    for seed in range(SEEDS):
        rng = random.Random(f"{format} {seed}")
        patch(monkeypatch, "block_bytes", rng.choice([200, 1 << 20]))
        names, kinds, content = draw(rng)
        project.write(f"{seed}.{format}", content)
        kind = rng.choice([kinds[0].replace("zoned", "datetime"), "text", *[None] * 4])
        columns = {names[0]: {"type": kind}} if kind else {}
        project.declare(
            json.dumps({"t": {"type": format, "filepath": f"{seed}.{format}", "columns": columns}})
        )
        native.append(assert_same(project.open()))
    assert {True, False} <= set(native)


@pytest.mark.parametrize("format", ["csv", "jsonl", "json"])
def test_what_we_saved_is_read_alike(project, format):
    project.declare(f"t: {{type: {format}, filepath: 't/{{part}}.{format}'}}")
    values = {"text": ["", None, "NA", "007"], "x": [float("inf"), None, 1e-30, 2.0], "n": [1, None, 3, 4]}
    if format != "csv":
        values["x"][0] = -0.0
    for part in ("a", "b"):
        project.open().save("t", pa.table(values), key=part)
    assert assert_same(project.open())


@pytest.mark.parametrize(
    ("second", "native"),
    [("a,b\n3,4.5\n", True), ("b,a\n3,4\n", False), ("a;b\n3;4\n", False), ("a,b,c\n3,4,5\n", False)],
)
def test_partitions_must_be_laid_out_alike(project, second, native):
    project.declare("t: {type: csv, filepath: 't/{part}.csv'}")
    project.write("t/x.csv", "a,b\n1,2\n")
    project.write("t/y.csv", second)
    assert assert_same(project.open()) is native


@pytest.mark.parametrize("rows", [1, 30_000])
@pytest.mark.parametrize("cell", ['"a,"', '",a"', '"a, "', '"a"",b"', '"a\nb"', "x" * (1 << 20)], ids=len)
def test_what_could_mislead_a_reader_that_starts_in_mid_file_is_left_to_ours(project, cell, rows):
    """DuckDB gives each thread a part of a large file, and may drop rows if one starts at such a cell."""
    project.declare("t: {type: csv, filepath: t.csv}")
    project.write("t.csv", "n,note\n" + "1,word\n" * rows + f"2,{cell}\n")
    assert not is_native(project.open())


@pytest.mark.skipif(sys.platform != "linux", reason="others refuse such names")
@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize("folder", ["a\\[b]", "caf\udce9"], ids=["backslash", "latin-1"])
def test_a_path_that_duckdb_would_misread_is_left_to_our_reader(project, format, folder):
    project.declare(f"t: {{type: {format}, filepath: 'data/{{part}}.{format}'}}")
    for n, place in enumerate(["a/[b]", folder]):
        project.open().save("t", pa.table({"n": [n], "word": ["x"]}), key="only")
        (project.root / place).parent.mkdir(exist_ok=True)
        (project.root / "data").rename(project.root / place)
    (project.root / "data").symlink_to(folder)
    assert list(project.open().select("select n from t").rows()) == [(1,)]


@pytest.mark.parametrize(
    ("cell", "cast", "expected"),
    [
        ("2024-01-31T23:00:00-05:00", "day(v::date)", 1),
        ("2024-01-31T23:00:00-05:00", "hour(v::timestamp)", 4),
        ("2.50", "v::varchar", "2.5"),
        ("2.5", "try_cast(v as int)", 2),
        ("True", "v::int", 1),
    ],
)
def test_a_cast_starts_from_the_value_and_not_from_its_text(project, cell, cast, expected):
    project.declare("t: {type: csv, filepath: t.csv}")
    project.write("t.csv", f"n,v\n1,{cell}\n")
    catalog, sql = project.open(), f"select {cast} from t"
    assert is_native(catalog, sql)
    assert list(catalog.select(sql).rows()) == [(expected,)]


@pytest.mark.parametrize(
    "sql",
    [
        "from range(100) r(n) join t using (n)",
        "from t where n in (from range(100))",
        "from range(100) intersect select n from t",
    ],
)
def test_a_join_is_planned_with_the_true_number_of_rows(project, sql):
    project.declare("t: {type: csv, filepath: t.csv}")
    project.write("t.csv", "n,word\n" + "1,x\n" * 777)
    assert "~777 rows" in "".join(project.open().select(sql).plan())


def test_geojson_features_are_records_like_any_others(project):
    feature = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1.5]}, "properties": {"n": 1}}
    project.declare("t: {type: jsonl, filepath: t.geojsonl}")
    project.write("t.geojsonl", json.dumps(feature))
    assert assert_same(project.open())


def test_a_column_in_doubt_matters_only_to_a_query_that_uses_it(project):
    project.declare("t: {type: csv, filepath: t.csv}")
    project.write("t.csv", "n,day\n1,31/01/2024\n2,NA\n")
    catalog = project.open()
    assert is_native(catalog, "select sum(n) from t")
    assert list(catalog.select("select sum(n) from t").rows()) == [(3,)]
    assert not any(is_native(catalog, f"select {each} from t") for each in ("day", "t", "#2", "columns('d')"))


def test_a_file_that_changed_since_it_was_examined_goes_through_our_reader(project, monkeypatch):
    patch(monkeypatch, "stable_ns", 0)
    project.declare("t: {type: csv, filepath: t.csv}")
    project.write("t.csv", "a,b\n100,x\n")
    query = project.open().select("select a from t")
    assert "READ" in "".join(query.plan()).upper()
    time.sleep(0.02)  # A file's clock ticks.
    project.write("t.csv", "a,b\n1.5,x\n")  # DuckDB would round it.
    with pytest.raises(CatalogError, match="cannot hold exactly"):
        query.table()


def test_a_file_that_changes_while_duckdb_reads_it_is_an_error(project):
    project.declare("t: {type: csv, filepath: t.csv}")
    project.write("t.csv", "a,b\n1,x\n")
    rows = project.open().select("from t").rows()
    assert next(rows) == (1, "x")
    project.write("t.csv", "a,b\n1,x\n2,y\n")
    with pytest.raises(CatalogError, match="changed while it was in use"):
        list(rows)


def test_a_small_query_of_a_regular_file_needs_no_arrow(project):
    project.declare("t: {type: csv, filepath: t.csv}")
    project.write("t.csv", "a,b\n1,x\n")
    project.run("query", "from t")
    source = """
        import sys, catalog_core.state.hashes as hashes
        from catalog_core import Catalog
        hashes._STABLE_NS = 0
        print(*Catalog.open().select("from t").rows(), "pyarrow" in sys.modules)
    """
    done = subprocess.run(
        [sys.executable, "-c", dedent(source)], cwd=project.root, capture_output=True, text=True
    )
    assert done.stdout == "(1, 'x') False\n", done.stderr

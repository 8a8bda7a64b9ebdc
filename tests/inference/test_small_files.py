"""A small CSV file is split and classified without Arrow. It must come out just as it would with it."""

import io
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from internals import DataFile, ReadOptions, Source, collect_stats, get_format, original, patch

from catalog_core import CatalogError

ODD = [
    *(
        "",
        " ",
        "NA",
        "nan",
        "-",
        "0",
        "-0",
        "007",
        "+5",
        " 12",
        "1,05",
        "1,234",
        "1 234,5",
        "1.234.567",
        "12E3",
    ),
    *(
        "1e-400",
        "1e999",
        "-inf",
        "9007199254740993",
        "1" * 25,
        "0.1234567890123456789",
        "+0.10000000000000001",
    ),
    *(
        "1,234.12345678901234567",
        " 0.30000000000000004",
        "2024-02-30",
        "0001-01-01",
        "2300-01-01",
        "2024-01-05 ",
    ),
    *("2024-01-05T24:00", "2024-01-05 10:00:60", "2024-01-05T10:00+01:75", "2024-01-05T10:00Z", "2024-01-05"),
    *(
        "Total",
        "sum",
        "Итого",
        "summer",
        "é",
        "\xa0",
        "٣",
        'a "b"',
        '"',
        "a,",
        ";b",
        "a\nb",
        "a\rb",
        "\0",
        "\1",
        "$5",
    ),
]
COLUMNS = [
    lambda r: str(r.randrange(10 ** r.randrange(1, 8))),
    lambda r: str(r.randrange(-50, 50)),
    lambda r: f"{r.randrange(10**5):05}",
    lambda r: str(r.randrange(10**19)),
    lambda r: str(r.randrange(10**5) / 100),
    lambda r: f"{r.uniform(-9, 9):.2f}".replace(".", ","),
    lambda r: repr(r.uniform(-1, 1) * 10 ** r.randrange(-7, 4)),
    lambda r: f"{r.random():.17g}",
    lambda r: f"{r.random() * 10 ** r.randrange(-120, 120):.3E}",
    lambda r: f"{r.randrange(1990, 2030)}-{r.randrange(1, 13):02}-{r.randrange(1, 29):02}",
    lambda r: (
        f"2024-03-01{r.choice('T ')}{r.randrange(24):02}:{r.randrange(60):02}:00{r.choice(['', '.25'])}"
    ),
    lambda r: f"2024-03-01T{r.randrange(24):02}:30{r.choice(['Z', '+02:00'])}",
    lambda r: f"{r.randrange(1, 15)}/{r.randrange(1, 13):02}/2021",
    lambda r: r.choice(["true", "False"]),
    lambda r: r.choice(["new", "gift, wrapped", 'the "best"', "Chloé", ""]),
    lambda r: f"{r.getrandbits(24):x}",
    lambda r: "",
]
OPTIONS = [
    *[{}] * 12,
    *(
        {"decimal": ","},
        {"thousands": " "},
        {"dayfirst": True},
        {"na_values": ["-", "Total"]},
        {"header": None},
    ),
    *({"quoting": "none"}, {"skiprows": [2]}, {"totals": "keep"}, {"date_format": "%d/%m/%Y"}, {"nrows": 3}),
    *({"skipfooter": 1}, {"pad_short_rows": True}, {"comment": "#"}, {"encoding": "latin-1"}),
]
DAMAGE = ["\n", "\r\n", '"', '""', ",", " ", ",,\n", "\ufeff", "\udcff", "Title\n\n"]


def a_file(r):
    """Its bytes and its read options."""
    sep, ending, quotes_all = r.choice(",,,;\t|"), r.choice(["\n", "\n", "\r\n"]), r.random() < 0.15
    makers = r.choices(COLUMNS, k=r.choice([1, 2, 3, 3, 5]))
    count, gaps = r.choice([0, 1, 2, 5, 12, 30, 30, 60, r.choice([60, 300, 600])]), r.choice([0, 0, 0.1])
    rows = [["" if r.random() < gaps else make(r) for make in makers] for _ in range(count)]
    for _ in range(r.choice([0, 1, 1, 3]) if rows else 0):
        r.choice([r.choice(rows), rows[-1]])[r.randrange(len(makers))] = r.choice(ODD)
    names = [r.choice([*[f"name_{'abcde'[n]}"] * 20, "", "twice"]) for n in range(len(makers))]

    def spelt(cell):
        return '"' + cell.replace('"', '""') + '"' if quotes_all or {*cell} & {sep, *'"\r\n'} else cell

    text = ending.join(sep.join(map(spelt, row)) for row in [names, *rows]) + ending * r.choice(
        [0, 1, 1, 1, 2]
    )
    if r.random() < 0.2:
        at = r.choice([0, r.randrange(len(text) + 1), text.rfind("\n") + 1])
        text = text[:at] + r.choice(DAMAGE) + text[at:]
    types = ["text", "integer", "float", "decimal", "date", "datetime", "boolean"]
    declared = {name: r.choice(types) for name in names if r.random() < 0.1}
    return text.encode(errors="surrogateescape"), ReadOptions(r.choice(OPTIONS), declared, None)


def outcome(content, options):
    source = Source("d.csv", lambda: io.BytesIO(content), Path("d.csv"))
    try:
        stats = collect_stats(get_format("csv"), source, DataFile("d.csv", size=len(content)), options)
    except CatalogError as failure:
        return [each.to_json() for each in failure.findings]
    return json.dumps(stats.to_json())


@pytest.mark.parametrize("seed", range(3))
def test_statistics_notes_and_errors_are_those_of_the_general_reader(monkeypatch, seed):
    r = random.Random(seed)
    files, taken, real = [a_file(r) for _ in range(200)], [], original("small_stats")
    patch(monkeypatch, "small_stats", lambda *given: taken.append(real(*given)) or taken[-1])
    quick = [outcome(*file) for file in files]
    assert sum(map(bool, taken)) > len(files) / 3
    patch(monkeypatch, "csv_read_small", lambda *given: None)
    for file, found in zip(files, quick, strict=True):
        assert found == outcome(*file), file


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_wide_file_of_few_rows_counts_as_small(monkeypatch, ending):
    r = random.Random(0)
    makers = COLUMNS[:10] * 15
    rows = [[f"c{n}" for n in range(len(makers))], *([make(r) for make in makers] for _ in range(90))]
    file = ("\n".join(map(";".join, rows)) + ending).encode(), ReadOptions({}, {}, None)
    with monkeypatch.context() as without_arrow:
        patch(without_arrow, "csv_parser", None)
        quick = outcome(*file)
    patch(monkeypatch, "csv_read_small", lambda *given: None)
    assert quick == outcome(*file)


def test_an_everyday_small_file_is_scanned_without_arrow(project):
    project.declare("d: {type: csv, filepath: d.csv}")
    project.write("d.csv", 'n,day,share,note\n1,2024-01-05,0.30000000000000004,"a, b"\n2,,1e-07,c\n')
    script = "import sys, catalog_core; catalog_core.Catalog.open().scan(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=project.root, check=False).returncode == 0
    assert [each["type"] for each in project.index()["d"]["columns"]] == ["integer", "date", "float", "text"]

"""A large file is loaded by a quicker way, which must give just what a query is given."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_core.access import whole

HEAD = "id,zip,price,day,moment,flag,note\n"
ROW = "1,02134,0.1,2024-01-31,2024-01-31 10:30:00,true,NA\n"


@pytest.mark.parametrize(
    "text",
    [
        HEAD + ROW,
        "\ufeff" + (HEAD + ROW).replace("\n", "\r\n") + "\r\n",
        "Report\n" + HEAD + ROW,
        "sep=;\n" + (HEAD + ROW).replace(",", ";"),
        (HEAD + ROW).replace(",", ";").replace("0.1", "1.234") + "2;;1,5;;;;\n",
        (HEAD + ROW).replace(",", ", "),
        HEAD + ROW + ",,,,,,\n   \n" + ROW,
        HEAD + ROW + '2,"",1e3,,2024-01-31T10:30,FALSE,"two\nlines, ""quoted"""\n',
        HEAD + ROW + "NA, 1 ,NaN,N/A,null,tRuE, x \n",
        HEAD + ROW + ' 2 ,,"1,234.5",31.01.2024,2024-02-01,,5" nail\n',
        HEAD + ROW.replace("2024-01-31,", "03/04/2024,") + ROW.replace("2024-01-31,", "13/04/2024,"),
        HEAD + ROW.replace("10:30:00", "10:30:00+02:00"),
        HEAD.replace("\n", ",\n") + ROW.replace("\n", ",\n"),
        "1,2\n3,\n",
    ],
)
def test_both_ways_give_the_same_table(project, monkeypatch, text):
    monkeypatch.setattr(whole, "_LEAST_BYTES", 0)
    project.write("data/t.csv", text.encode())
    project.declare("""
        t: {type: csv}
        copied: {type: csv, sql: "select *, '' as blank from t"}
    """)
    catalog = project.open()
    assert not catalog.build().failed
    for name in catalog:
        assert (
            catalog.load(name, as_="arrow").to_pylist()
            == catalog.query(f"from {name}", as_="arrow").to_pylist()
        )


def test_parquet_is_read_at_once_and_in_order(project, monkeypatch):
    table = pa.table({"n": range(100_000), "day": pa.array([1, None] * 50_000, pa.date32())})
    for number, half in enumerate((table[:50_000], table[50_000:])):
        pq.write_table(half, project.write(f"year=2024/t/{number}[a].parquet", b""), row_group_size=7000)
    project.declare("t: {type: parquet, filepath: year=2024/t}")
    monkeypatch.delattr(whole.Reader, "table")
    assert project.open().load("t").n.tolist() == list(range(100_000))


def test_a_clean_file_is_not_read_in_batches(project, monkeypatch):
    project.write("data/t.csv", HEAD + ROW * 10_000)
    project.declare("t: {type: csv}")
    monkeypatch.delattr(whole.Reader, "table")
    assert project.open().load("t").zip.tolist() == ["02134"] * 10_000

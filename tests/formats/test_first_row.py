"""A first row of data is never taken for column names, which are committed and published."""

import openpyxl
import pytest

PEOPLE = "ann@example.com,123-45-6789\nbob@example.com,987-65-4321\n"


@pytest.mark.parametrize(
    "content",
    [
        PEOPLE,
        "ann@example.com\nbob@example.com\n",
        "ann@example.com,Ann\n",
        "Ann Lee <ann@example.com>;x\nBob <bob@example.com>;y\n",
        "Customers\n\nAnn,ann@example.com\nBob,bob@example.com\n",
        "Ann,,ann@example.com\nBob,Lee,\nCy,Wu,4\n",
        "Ann,+44 20 7946 0958\nBob,(555) 123-4567\n",
        "Ann,555-123-4567\nBob,5551239999\n",
        "Ann,unknown,123-45-6789\nBob,4,987-65-4321\n",
        "Ann,4111111111111111\nBob,5500005555555559\n",
        "Ann,3f2504e0-4f89-11d3-9a0c-0305e82c3301\nBob,7c9e6679-7425-40de-944b-e07fc1f90ae7\n",
        "Ann,10.0.0.1\nBob,10.0.0.27\n",
        "Ann,CU-00017\nBob,CU-00018\n",
        "Ann,34,N/A\nBob,51,7\n",
        "Ann,12 High St,34\nBob,123 Main St,51\n",
        "Ann,1985\nBob,1990\n",
        "Ann,1985,2003\nBob,1990,2010\n",
        "Ann,2020,2021\nBob,2018,2019\n",
        "Ann,03.01.2026\nBob,17.01.2026\n",
        "Ann,3 May 2021\nBob,17 June 2021\n",
        "Ann,$12.50\nBob,$7.00\n",
        "Ann,true\nBob,false\n",
        "Ann,Leeds\nBob,York\nCy,Leeds\nDi,York\nEd,Leeds\n",
        "1,2,3\n4,5,6\n",
        "1;2,5\n3;4,5\n",
    ],
)
def test_a_row_of_data_is_an_error_that_names_the_choices(scanned, content):
    [error] = scanned(content).errors
    assert error.rule == "doubtful-header"
    assert all(choice in error.hint for choice in ("header: null", "names", "header: 0"))
    assert "ann" not in str(error).lower()


@pytest.mark.parametrize(
    "content",
    [
        "region,2021,2022\nNorth,410,455\n",
        "region,2021,2022\nNorth,2010,1999\n",
        "region,2021\nNorth,410\n",
        "region,1990,2000,2010\nNorth,2004,455,1.5\n",
        "2021,2022\n410,455\n",
        "region,2021,2022\n",
        "region,202101,202102\nNorth,410000,455000\n",
        "region,2020-21,2021-22\nNorth,4100000,4550000\n",
        "region,2020-01-01,2020-01-02\nNorth,4,5\n",
        "region,1/22/20,1/23/20\nNorth,,5\n",
        "region,Jan 2021,FY2021,2021Q1\nNorth,4,5,6\n",
        "region,0-4,5-9,10:30,25%\nNorth,4,5,6,7\n",
        "region,1,2,3\nNorth,5,3,4\n",
        "0,1,2\n5,3,4\n",
        ",0\n0,5\n1,7\n",
        "dose,0.5,1.5\n1,0.3,0.9\n",
        "shop,100022,100025\nNorth,1,0\n",
        "model,precision@10,AP@0.5\nbase,0.3,0.4\n",
        "Email (such as name@example.com),address1\nann@example.com,12 High St\n",
        "name,type\nid,integer\nname,text\ntown,text\nborn,date\n",
        "yes,no\n4,5\n",
    ],
)
def test_years_dates_and_other_odd_names_are_a_header(scanned, content):
    names = content.split("\n")[0].split(",")
    assert list(scanned(content).types) == [name or "column_1" for name in names]


def test_each_choice_reads_every_row(scanned):
    assert scanned(PEOPLE, header=None).entry["rows"] == 2
    assert scanned(PEOPLE, names=["mail", "id"]).values["mail"] == ["ann@example.com", "bob@example.com"]
    assert list(scanned(PEOPLE, header=0).types) == ["ann@example.com", "123-45-6789"]


@pytest.mark.parametrize("type", ["csv", "excel"])
def test_no_command_keeps_or_shows_the_row(project, type):
    file = project.write("people.csv" if type == "csv" else "people.xlsx", PEOPLE)
    if type == "excel":
        book = openpyxl.Workbook()
        for line in PEOPLE.splitlines():
            book.active.append(line.split(","))
        book.save(file)
    project.run("init")
    said = [project.run("add", file.name, code=1).text]
    project.declare(f"""
        people: {{type: {type}, filepath: {file.name}}}
        copy: {{type: parquet, sql: select * from people}}
    """)
    said += [project.run(command, code=1).text for command in ("scan", "build")]
    assert all("doubtful-header" in text and "ann@" not in text for text in said)
    project.run("docs")
    assert [each for each in project.root.rglob("*") if each.is_file() and b"ann@" in each.read_bytes()] in (
        [],
        [file],
    )


def test_a_step_gets_no_such_names_from_pandas(project):
    project.write("p.csv", PEOPLE)
    project.write("m.py", "def f(p): return p")
    project.declare("p: {type: pandas.CSVDataset, filepath: p.csv}\no: {type: csv, python: 'm:f', inputs: p}")
    assert "doubtful-header" in project.run("build", code=1).text


def test_a_library_takes_no_value_from_a_preamble_for_a_name(scanned):
    content = "Owner,ann@example.com\n\nDate,Amount\n2026-01-02,5.5\n"
    assert list(scanned(content).types) == ["Date", "Amount"]
    assert [each.rule for each in scanned(content, type="pandas.CSVDataset").errors] == ["doubtful-header"]

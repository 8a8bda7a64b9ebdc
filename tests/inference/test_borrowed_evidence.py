import datetime as dt

import pytest

COLLECTION = "d: {type: csv, filepath: 'in/{k}.csv'}"


def notes(findings):
    return {each.column: each.message for each in findings}


@pytest.mark.parametrize("sep", ",\t|")
def test_a_column_that_may_be_lists_sets_no_mark(scanned, sep):
    found = scanned('who;picks;kg\na;3;1.250\nb;"1,4";2.375\n'.replace(";", sep))
    assert (found.values["picks"], found.values["kg"]) == (["3", "1,4"], [1.25, 2.375])
    assert "list" in notes(found.findings)["picks"]
    assert ("kg" in notes(found.findings)) == (sep != ",")
    longer = scanned('picks;kg\n"1,4";1.250\n"2,3";2.375\n"1,2,3";3\n'.replace(";", sep))
    assert longer.values["kg"] == [1.25, 2.375, 3]


@pytest.mark.parametrize("telling", ["-1,5", "1,05", "0,25", "1.234,5"])
def test_a_comma_that_no_list_has_is_a_decimal_mark(scanned, telling):
    found = scanned(f'x,n\n"1,4",1.250\n"{telling}",2\n')
    assert (found.values["x"][0], found.values["n"]) == (1.4, [1250, 2])
    assert list(notes(found.findings)) == ["n"]


def test_what_may_be_lists_is_settled_by_an_option_or_a_type(scanned):
    assert scanned('id,x\n1,"1,4"\n').types["x"] == "text"
    assert scanned('id,x\n1,"1,4"\n', decimal=",").values["x"] == [1.4]
    assert scanned('id,x\n1,"1,4"\n', columns={"x": "float"}).values["x"] == [1.4]
    with_tabs = scanned("id\tx\n1\t1,4\n")
    assert with_tabs.values["x"] == [1.4]
    assert "list" in notes(with_tabs.findings)["x"]


def test_only_the_columns_that_borrow_get_a_note(scanned):
    found = scanned("a;b;c;d;e\n12,5;1.234;25/12/2024;03/04/2024;03.04.2024\n")
    assert {each.column: each.rule for each in found.findings} == {
        "b": "ambiguous-number",
        "d": "ambiguous-date",
    }
    assert scanned(None, decimal=",", dayfirst=True).findings == []


def test_partitions_of_one_dialect_share_evidence_with_a_note(project):
    project.declare(COLLECTION)
    project.write("in/a.csv", "day;amt\n25/01/2024;12,5\n")
    project.write("in/b.csv", "day;amt\n03/04/2024;1.250\n")
    findings = project.run("scan", "--format", "json").json["findings"]
    assert [each["file"] for each in findings] == ["in/b.csv"] * 2
    assert project.open().load("d", key="b", as_="arrow").to_pylist() == [
        {"day": dt.date(2024, 4, 3), "amt": 1250}
    ]


@pytest.mark.parametrize("scanned_before", [False, True])
def test_each_dialect_has_its_own_mark_and_order(project, scanned_before):
    project.declare(COLLECTION)
    project.write("in/de.csv", "day;amt\n25/01/2024;12,5\n03/04/2024;1.250\n")
    if scanned_before:
        project.run("scan")
    project.write("in/us.csv", "day,amt\n01/25/2024,2\n03/04/2024,1.250\n")
    for _ in range(2):  # The second time from the cache.
        rows = project.open().query("select month(day) m, amt from d order by k, day", as_="arrow")
        assert rows.to_pydict() == {"m": [1, 4, 1, 3], "amt": [12.5, 1250, 2, 1.25]}


def test_what_only_another_dialect_would_settle_stays_text(project):
    project.declare(COLLECTION)
    project.write("in/de.csv", "day;amt\n25/01/2024;12,5\n")
    project.write("in/us.csv", 'day,amt\n03/04/2024,"1,250"\n')
    catalog = project.open()
    assert {each.rule for each in catalog.scan().findings} == {"ambiguous-date", "ambiguous-number"}
    assert catalog.load("d", key="us", as_="arrow").to_pylist() == [{"day": "03/04/2024", "amt": "1,250"}]

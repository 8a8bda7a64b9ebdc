"""Two stray quotes never make one row of several in silence."""

import pytest

FILMS = 'title\tyear\n"Weird\t1990\nPlain\t1991\nThe 12"\t1992\nLast\t1993\n'


@pytest.mark.parametrize("size", [16, 1 << 20])
@pytest.mark.parametrize(
    ("content", "line"),
    [
        (FILMS, 2),
        (FILMS.replace("\t", ","), 2),
        (FILMS.replace("\n", "\r\n"), 2),
        (FILMS.replace("Plain", "\nPlain"), 2),
        ('id,size,n\n1,big,4\n2,",5\n3,",6\n', 3),
        ('id;said\n1;"Go\n2;Stop"\n', 2),
        ('who\tsaid\nAnn\t"Go\nBob\tStop"\n', 2),
        ('who,said\nAnn,"Go\nBob,Wait\nCy,Stop"\n', 2),
        ('id, said\n1, "Go\n2, Stop"\n', 2),
        ('"title\tyear\nPlain\t1991\nThe 12"\t1992\nLast\t1993\n', 1),
        ("id,said\n" + "1,fine\n" * 300 + '2,"Go\n' + "3,fine\n" * 300 + '4,12"\n', 302),
    ],
    ids=range(11),
)
def test_swallowed_rows_are_an_error_and_quotes_can_be_turned_off(scanned, block_size, size, content, line):
    block_size(size)
    (error,) = scanned(content).errors
    assert (error.rule, error.line) == ("unclosed-quote", line)
    assert "quoting: none" in error.hint
    assert scanned(content, quoting="none").entry["rows"] == len([*filter(None, content.splitlines())]) - 1


@pytest.mark.parametrize(
    "row",
    [
        ["1", "good\nbut slow", "4"],
        ["1", "Hello, Bob\nthanks, Al", "4"],
        ["1", "a,b\nc,d", "4"],
        ["Ann", "12 High St\nLeeds, UK"],
        ["Ann", "12 High St\nLeeds,UK"],
        ["1", "Steps\n2, then rest"],
        ["1", "a,b\n1,2\n3,4\n5,6"],
        ["1", '{\n"a": 1,\n"b": 2\n}'],
        ["two\nlines"],
    ],
)
def test_a_value_of_several_lines_stays_one(scanned, row):
    quoted = ",".join('"' + cell.replace('"', '""') + '"' for cell in row)
    found = scanned(",".join("abc"[: len(row)]) + f"\n{quoted}\n")
    assert [str(value) for (value,) in found.values.values()] == row
    assert not found.findings


@pytest.mark.parametrize("off", ["none", 3])
@pytest.mark.parametrize("more", [{}, {"comment": "#"}, {"escapechar": "\\"}])
def test_quotes_as_text(scanned, off, more):
    found = scanned(FILMS + '""\t1994# x\n'.replace("# x", "# x" * ("comment" in more)), quoting=off, **more)
    assert found.values["title"] == ['"Weird', "Plain", 'The 12"', "Last", '""']


def test_quotes_can_be_confirmed(scanned):
    assert scanned(FILMS, quoting="minimal").values["year"] == [1992, 1993]


@pytest.mark.parametrize("load_args", ["{}", "{quoting: none}"])
def test_what_a_build_wrote_comes_back_whole(project, load_args):
    sql = "select 1 as id, 'Go' || chr(10) || '2,Stop' as said"
    project.declare(f'o: {{type: csv, load_args: {load_args}, sql: "{sql}"}}')
    project.run("build")
    assert project.open().load("o", as_="arrow").to_pydict() == {"id": [1], "said": ["Go\n2,Stop"]}

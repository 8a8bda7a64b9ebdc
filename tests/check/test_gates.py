"""`check` and `diff` fail on what would break the build or change its meaning, and on nothing else."""

import random

import pytest

SOURCES = "s: {type: csv, filepath: s.csv}\nu: {type: csv, filepath: u.csv}\n"


def start(project, entries):
    project.write("s.csv", "id,price,cost\n1,10,3\n")
    project.write("u.csv", "id,price,cost\n2,7,1\n")
    project.write("m.py", "def f(d, k=1):\n    return d.assign(total=k)\n")
    project.declare(SOURCES + entries)
    project.run("scan")
    project.commit()


def rules(project, *arguments, code=None):
    return [each["rule"] for each in project.run("check", *arguments, "--format", "json", code=code).json]


def breaking(project):
    found = project.run("diff", "--format", "json", code=None).json
    return [(each["dataset"], each["column"], each["change"]) for each in found if each["breaking"]]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select id, sum(price) as total from s", "GROUP BY"),
        ("select summ(price) as total from s", "summ"),
        ("select id from s union all select id, price from u", "same number"),
        ("select upper(price) as p from s", "upper"),
        ("select id from s where sum(price) > 1", "WHERE"),
    ],
)
def test_a_query_that_does_not_bind_fails_the_check(project, query, cause):
    start(project, f"o: {{type: csv, sql: '{query}'}}")
    assert cause in project.run("check", "--no-data", code=1).text


@pytest.mark.parametrize(
    ("code", "passes"),
    [
        ("def g(d, k=1): ...", False),
        ("def f(d, k=1) ...", False),
        ("def f(d, rate=1): ...", False),
        ("def f(k): ...", False),
        ("def f(d, other, k): ...", False),
        ("def f(d, **params): ...", True),
        ("def f(*frames, k, more=None): ...", True),
        ("from elsewhere import wrap\n@wrap\ndef f(): ...", True),
    ],
)
def test_a_function_must_take_its_inputs_and_params(project, code, passes):
    start(project, "o: {type: csv, python: 'm:f', inputs: s, params: {k: 2}}")
    project.write("m.py", code)
    assert (project.run("check", "--no-data", code=None).code == 0) == passes


@pytest.mark.parametrize(
    ("query", "data", "breaks"),
    [
        ("from s union all from u", "id,price,cost,z\n1,10,3,0", True),
        ("from s union all from u", "id,cost,price\n1,3,10", True),
        ("from s union all by name from u", "id,cost,price,z\n1,3,10,0", False),
        ("select id, cost from s union all select id, cost from u", "id,cost,price,z\n1,3,10,0", False),
        ("from s natural join (select id, 1 as z from u)", "id,price,cost,z\n1,10,3,0", True),
        ("from s natural join (select id, 1 as z from u)", "id,price,cost,y\n1,10,3,0", False),
        ("select price * 2 as p from s", "id,price,cost\n1,10.5,3", False),
        ("select price & 1 as p from s", "id,price,cost\n1,10.5,3", True),
    ],
)
def test_a_change_of_columns_breaks_only_queries_that_it_changes(project, query, data, breaks):
    start(project, f"o: {{type: csv, sql: '{query}'}}")
    project.write("s.csv", data)
    project.run("scan")
    assert bool(breaking(project)) == breaks


@pytest.mark.parametrize(
    ("edited", "reaches"),
    [
        ("select price, cost as remark from s", False),
        ("select price, cost + 1 as memo from s", False),
        ("select price + 1 as price, cost as memo from s", True),
        ("select price, cost as memo from s where id > 1", True),
        ("select distinct price, cost as memo from s", True),
    ],
)
def test_an_edit_reaches_what_the_edited_column_reaches(project, edited, reaches):
    entries = "mart: {type: csv, sql: select sum(price) as total from stg}\nstg: {type: csv, sql: '%s'}"
    start(project, entries % "select price, cost as memo from s")
    project.declare(SOURCES + entries % edited)
    changes = project.run("diff", "--format", "json").json
    assert any(each["dataset"] == "mart" for change in changes for each in change["affects"]) == reaches


def test_a_source_that_lost_rows_is_reported(project):
    project.write("t.csv", "x\n" + "1\n" * 1000)
    project.run("add", "t.csv")
    project.commit()
    project.write("t.csv", "x\n1\n1\n1\n")
    assert rules(project, "--strict", code=1) == ["lost-rows"]
    project.run("scan")
    assert "(1,000 to 3)" in project.run("diff").out


def test_a_partition_that_lacks_a_used_column_blocks_its_readers_until_a_scan(project):
    project.write("raw/1.csv", "id,amt\n1,5\n")
    project.declare("""
        o: {type: csv, filepath: 'raw/{day}.csv'}
        total: {type: parquet, sql: select sum(amt) as amt from o}
        ids: {type: parquet, sql: select count(id) as n from o}
    """)
    project.run("build")
    project.write("raw/2.csv", "id,amount\n2,100\n")
    assert "amt" in project.run("build", code=1).text
    assert project.open().load("ids")["n"].tolist() == [2]
    assert "uneven-members" in project.run("scan").text
    project.write("raw/3.csv", "id,amt\n3,1\n")
    project.run("scan")
    assert "uneven-members" not in project.run("build").text
    assert project.open().load("total")["amt"].tolist() == [6]


def test_a_new_column_is_as_grave_in_check_as_in_build(project):
    project.write("o.csv", "id\n1\n")
    project.declare(
        "o: {type: csv, filepath: o.csv}\nm: {type: parquet, sql: from o, columns: {id: {unique: true}}}"
    )
    project.run("build")
    project.write("o.csv", "id,coupon\n1,x\n")
    assert "warning[new-column]" in project.run("build").text
    assert rules(project, code=0) == ["new-column"]


VALUES = {"integer": "7", "float": "1.5", "text": "x", "date": "2026-01-02", "boolean": "true"}
ITEMS = [
    "{a}",
    "{a} + 1",
    "upper({a})",
    "year({a})",
    "sum({a})",
    "{a} || {b}",
    "{a} > {b}",
    "not {a}",
    "lenght({a})",
]
ITEMS += ["coalesce({a}, {b})", "max({a}) over ()", "{a} & 1", "round({a}, 1)", "{a} - {b}", "count(*)"]
TAILS = [
    "",
    "",
    " group by all",
    " where {a} is not null",
    " where {a} like 'x%'",
    " group by {a}",
    " order by {b}",
]
TAILS += [" union all select * from {other}", " natural join {other}", " join {other} using ({a})"]


def random_query(rng, tables):
    def filled(template):
        return template.format(a=rng.choice("abc"), b=rng.choice("abc"), other=rng.choice(tables))

    items = [f"{filled(rng.choice(ITEMS))} as {name}" if rng.random() < 0.3 else name for name in "abc"]
    selected = "*" if rng.random() < 0.2 else ", ".join(items)
    return f"select {selected} from {rng.choice(tables)}{filled(rng.choice(TAILS))}"


@pytest.mark.parametrize("seed", range(6))
def test_whenever_the_check_passes_every_step_binds(project, seed):
    rng = random.Random(seed)
    state = {
        "s": dict.fromkeys("abc", "integer"),
        "u": dict.fromkeys("abc", "text"),
        "p": "from s",
        "q": "from p",
        "r": "from q",
    }
    verdicts = set()
    for _ in range(15):
        name = rng.choice(list(state))
        if name in "su":
            edit = {each: rng.choice(list(VALUES)) for each in rng.sample("abcd", rng.choice([3, 4, 4]))}
        else:
            edit = random_query(rng, list(state)[: list(state).index(name)])
        tried = state | {name: edit}
        for source in "su":
            project.write(
                f"{source}.csv",
                f"{','.join(tried[source])}\n{','.join(map(VALUES.get, tried[source].values()))}\n",
            )
        kinds = {each: rng.choice(["csv", "parquet"]) for each in "pqr"}
        entries = (
            f'{each}: {{type: {kind}, filepath: {each}.{kind}, sql: "{tried[each]}"}}\n'
            for each, kind in kinds.items()
        )
        project.declare(SOURCES + "".join(entries))
        project.run("scan", "s", "u", code=None)
        verdicts.add(passes := project.run("check", "--no-data", code=None).code == 0)
        if passes:
            done = project.run("build", "--force", code=None)
            # A value that cannot be converted shows only in the data.
            assert done.code == 0 or "convert" in done.text or "Conversion" in done.text, (
                tried,
                kinds,
                done.text,
            )
            state = tried if done.code == 0 else state
    assert verdicts == {True, False}

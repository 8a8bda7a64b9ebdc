"""QueryColumn lineage of single queries, against what is expected and against what DuckDB does with them."""

import random
import re
import resource
from collections import Counter

import duckdb
import pytest
from internals import ALL_ROWS, VIA, QueryColumn, Shape, begin_analysis, bind, patch, sandbox, tables

TABLES = {
    "t": {"k": "integer", "a": "integer", "b": "integer", "Name": "text"},
    "u": {"k": "integer", "c": "integer", "d": "integer"},
    "n": {"id": "integer", "l": "list", "s": "struct", "j": "text"},
}
SHAPES = {
    name: Shape(tuple(map(QueryColumn, each, each.values())), open=False) for name, each in TABLES.items()
}

# What each column comes from, and after `|` what decides the rows. `~` marks via rows, and `?` via unknown.
CASES = {
    "select a, b + 1 as x from t where k > 1": "a=t.a x=t.b | t.k",
    "from t": "k=t.k a=t.a b=t.b Name=t.Name |",
    "from T select NAME, t.A as Mixed": "Name=t.Name Mixed=t.a |",
    "select * exclude (A, name) from t": "k=t.k b=t.b |",
    "select * exclude (name, k) replace (a + k as a) rename (b as z) from t": "a=t.a,t.k z=t.b |",
    "select * exclude (u.k, a, b, name) from t join u on a = c": "k=t.k c=u.c d=u.d | t.a u.c",
    "select t.k, u.k, u.* exclude (k, d) from t, u": "k=t.k k_1=u.k c=u.c |",
    "with x as (select a as p, b from t where k > 1), y as (from x) select p from y": "p=t.a | t.k",
    "with t as (select c as a from u) select a from t": "a=u.c |",
    "with t as (select a + b as a from t) from t": "a=t.a,t.b |",
    "with x(p, q) as (select a, b from t), idle as (select nope from u) select q from x": "q=t.b |",
    "select q from (select a, b from t) z(p, q)": "q=t.b |",
    "select q from t z(p, q)": "q=t.a |",
    "select k, c from t join u using (k)": "k=t.k,u.k c=u.c | t.k u.k",
    "select k from t left join u using (K)": "k=t.k | t.k u.k",
    "select k, t.k as l from t right join u using (k)": "k=u.k l=t.k | t.k u.k",
    "select * exclude name from t natural full join u": "k=t.k,u.k a=t.a b=t.b c=u.c d=u.d | t.k u.k",
    "select a, d from t asof join u on t.k = u.k and a >= c": "a=t.a d=u.d | t.a t.k u.c u.k",
    "select * exclude (t.k, a, b, name) from t join u using (k)": "k=u.k c=u.c d=u.d | t.k u.k",
    "select a from t union all select c from u order by u.c": "a=t.a,u.c | t.a u.c",
    "select range from t, range(a) r": "range=t.a | t.a",
    "select a, c from t positional join u": "a=t.a c=u.c |",
    "select * exclude name from t anti join u on a = c": "k=t.k a=t.a b=t.b | t.a u.c",
    "select k from t semi join u using (k)": "k=t.k | t.k u.k",
    "select x from t, lateral (select a + c as x from u where u.k = t.k)": "x=t.a,u.c | t.k u.k",
    "select j.c from (t join u using (k)) j": "c=u.c | t.k u.k",
    "select a from t union all select c from u where d > 1": "a=t.a,u.c | u.d",
    "select a, b from t union select c, 1 from u order by 1, 2": "a=t.a,u.c b=t.b | t.a t.b u.c",
    "select a, k from t union all by name select k, c from u": "a=t.a k=t.k,u.k c=u.c |",
    "select a from t except select c from u": "a=t.a | t.a u.c",
    "select a from t intersect all select c from u": "a=t.a,u.c | t.a u.c",
    "select a + 1 as x from t union all select c from u order by c limit 3": "x=t.a,u.c | t.a u.c",
    "select a + 1 as x, x * b as y from t where y > 2": "x=t.a y=t.a,t.b | t.a t.b",
    "select b as a, a + 1 as x from t": "a=t.b x=t.a |",
    "select b as a from t order by a limit 2": "a=t.b | t.b",
    "select x: a, y: alias.x + 1 from t": "x=t.a y=t.a |",
    "select a from t order by b desc limit 3": "a=t.a | t.b",
    "select a, b from t order by all": "a=t.a b=t.b | t.a t.b",
    "select a, b from t order by #2": "a=t.a b=t.b | t.b",
    "select #2 from t limit (select max(c) from u)": "a=t.a | u.c",
    "select distinct a, b from t": "a=t.a b=t.b | t.a t.b",
    "select distinct on (k) a from t order by k, b": "a=t.a | t.b t.k",
    "select k, sum(a) as x, x * 2 as y from t group by all": "k=t.k x=t.a y=t.a | t.k",
    "select k, geomean(a + 1) as x, count(*) as n from t group by all": "k=t.k x=t.a n= | t.k",
    "select k % 2 as p, sum(a) from t group by 1 having max(b) > 1": "p=t.k sum(a)=t.a | t.b t.k",
    "select k + 1 as p, count(*) from t group by p": "p=t.k count_star()= | t.k",
    "select k, b, sum(a) as x from t group by rollup (k, b)": "k=t.k b=t.b x=t.a | t.b t.k",
    "select sum(a) filter (b > 1) as x, list(k order by name) as y from t": "x=t.a,~t.b y=t.k,~t.Name |",
    "select percentile_cont(0.5) within group (order by a) as x from t": "x=t.a,~t.a |",
    "select mode() within group (order by b) filter (k > 1) as x from t": "x=t.b,~t.b,~t.k |",
    "select quantile_disc(a, 0.5 order by b) as x from t": "x=t.a,~t.b |",
    'select "sum(a)" as x from (select sum(a) from t)': "x=t.a |",
    "select k, sum(a) over (partition by b order by name) as x from t": "k=t.k x=t.a,~t.Name,~t.b |",
    "select lag(a, 1, b) over w as x from t window w as (order by k)": "x=t.a,t.b,~t.k |",
    "select a from t qualify row_number() over (partition by k order by b) = 1": "a=t.a | t.b t.k",
    "select a, rank() over (order by b) as r from t qualify r < 3": "a=t.a r=~t.b | t.b",
    "select case when a > 1 then b end as x from t": "x=t.a,t.b |",
    "select a, (select max(c) from u where u.k = t.k) as x from t": "a=t.a x=u.c,~t.k,~u.k |",
    "select a from t where exists (select * from u where c = b)": "a=t.a | t.b u.c",
    "select a from t where k not in (select c from u where d > 1)": "a=t.a | t.k u.c u.d",
    "select array(select c from u where d = a order by k) as x from t": "x=u.c,~t.a,~u.d,~u.k |",
    "select columns('^[ab]$') from t": "a=t.a b=t.b |",
    "select max(columns('^([ab])$')) as \"max_\\1\" from t": "max_a=t.a max_b=t.b |",
    "select columns(* exclude (name, k)) + k from t": "a=t.a,t.k b=t.b,t.k |",
    "select columns(lambda c: c like 'N%') from t where columns(['a', 'b']) > 0": "Name=t.Name | t.a t.b",
    "select coalesce(*columns(['a', 'b'])) as x from t": "x=t.a,t.b |",
    "select * ilike 'n%' from t": "Name=t.Name |",
    "select * not similar to '[kN].*' from t": "a=t.a b=t.b |",
    "select u as x from u": "x=u.c,u.d,u.k |",
    "select name.lower() as x, t.name.upper().trim() as y from t": "x=t.Name y=t.Name |",
    "select a, current_date > date '2000-01-01' as x, $p as y from t": "a=t.a x= y= |",
    "select list_transform(l, lambda x, i: x + i + id) as x from n": "x=n.id,n.l |",
    "select [id * 2 for id in l if id > 1] as x, l.list_filter(lambda v: v > 1) as y from n": "x=n.l y=n.l |",
    "select s.f, n.s.g, s['f'] as x, {'z': id} as y from n": "f=n.s g=n.s x=n.s y=n.id |",
    "select p.x as y from (select {'x': a} as p from t)": "y=t.a |",
    "select p.* from (select {'x': a, 'y': a} as p from t)": "x=t.a y=t.a |",
    "select unnest({'x': a, 'y': a}), b from t": "x=t.a y=t.a b=t.b | t.a",
    "select f from (select unnest(s) from n)": "f=n.s | n.s",
    "select j->>'$.x' as x, lower(j->'x') as y from n": "x=n.j y=n.j |",
    "select k, regexp_split_to_table(name, '[01]') as p from t": "k=t.k p=t.Name | t.Name",
    "select id, generate_subscripts(l, 1) as i from n": "id=n.id i=n.l | n.l",
    "select id, unnest(l) as e from n": "id=n.id e=n.l | n.l",
    "select id, e, i from n, unnest(l) with ordinality as z(e, i)": "id=n.id e=n.l i=~n.l | n.l",
    "select n.id, key from n, json_each(j)": "id=n.id key=n.j | n.j",
    "select a, r from t, range(b) r": "a=t.a r=t.b | t.b",
    "select a, v from t join (values (1, 'x'), (2, 'y')) z(k, v) using (k)": "a=t.a v= | t.k",
    "pivot t on k in (1, 2) using sum(a) group by b": "b=t.b 1=t.a,~t.k 2=t.a,~t.k | t.b",
    'select "1_x" as p, one_y from (pivot u on k in (1, 2 as one) using sum(c) as x, count(*) as y)': (
        "p=u.c,~u.k one_y=~u.k | u.d"
    ),
    "from u pivot (max(c) for k in (1)) z": "d=u.d 1=u.c,~u.k | u.d",
    "pivot t on k using sum(a) group by b": "b=t.b *=?t.a,?t.k | t.b",
    "with p as (pivot u on k % 2, d using sum(c)) select count(*) as x from p": "x= |",
    "pivot u on k in (select a from t order by a) using sum(c)": "d=u.d *=?t.a,?u.c,?u.k | u.d",
    "unpivot u on c, d into name what value v": "k=u.k what= v=u.c,u.d | u.c u.d",
    "unpivot u on columns(* exclude k)": "k=u.k name= value=u.c,u.d | u.c u.d",
    "from u unpivot include nulls (v for w in (c as x, 'd'))": "k=u.k w= v=u.c,u.d |",
    "select x, y from (from t unpivot ((x, y) for w in ((a, b), (k, b))))": "x=t.a,t.k y=t.b | t.a t.b t.k",
    """with recursive r(i, x, y, z) as (select 0, a, b, k from t union all select i + 1, y, z, 0 from r
       where i < 3) select x from r""": "x=t.a,t.b,t.k |",
    """with recursive r as (select k from t where a = 1 union select c from r join u using (k)) from r""": (
        "k=t.k,u.c | t.a t.k u.c u.k"
    ),
    "select column_name from (summarize u)": "column_name=?u.c,?u.d,?u.k | ?u.c ?u.d ?u.k",
}


def lineage_of(query, shapes=SHAPES):
    return begin_analysis(query, shapes, {"p": 1}, {})()


def spelt(origins, marks):
    return sorted(
        f"{marks[via]}{table}.{column or '*'}" for table, column, via in origins if column != ALL_ROWS
    )


def summary(analysis):
    columns = [*zip((each.name for each in analysis.shape.columns), analysis.origins, strict=True)]
    columns += [("*", analysis.rest)] * analysis.shape.open
    parts = [f"{name}={','.join(spelt(origins, ['', '~', '?']))}" for name, origins in columns]
    return " ".join([*parts, "|", *spelt(analysis.rows, ["", "", "?"])])


def random_column(kind, name, seed):
    rng = random.Random(f"{name}{seed}")
    make = {
        "integer": lambda: rng.choice(["null", *"0123451212"]) + "::bigint",
        "text": lambda: f"""'{{"x": {rng.randrange(4)}}}'""",
        "list": lambda: f"{[rng.randrange(5) for _ in range(rng.randrange(1, 4))]}",
        "struct": lambda: f"{{'f': {rng.randrange(5)}, 'g': {rng.randrange(5)}}}",
    }[kind]
    return f'unnest([{", ".join(make() for _ in range(12))}]) as "{name}"'


@pytest.fixture(scope="module")
def run():
    """Run a query over the tables, with one column altered or dropped."""
    db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    variants = [(None, None, 0), *((t, c, seed) for t in TABLES for c in TABLES[t] for seed in (1, 2, None))]
    for at, (table, column, seed) in enumerate(variants):
        db.execute(f"create schema v{at}")
        for name, kinds in TABLES.items():
            seeds = {each: seed if (name, each) == (table, column) else name for each in kinds}
            columns = [random_column(kinds[each], each, s) for each, s in seeds.items() if s is not None]
            db.execute(f"create table v{at}.{name} as select {', '.join(columns)}")

    def run(query, table=None, column=None, seed=0):
        db.execute(f"use v{variants.index((table, column, seed))}")
        answer = db.execute(query.replace("$p", "1"))
        names, rows = [each[0] for each in answer.description], answer.fetchall()
        # Without an ORDER BY of the whole result, the order of rows is chance.
        arrange = list if re.search(r"order by [^()]*$", query) else Counter
        return [(name, arrange(repr(row[at]) for row in rows)) for at, name in enumerate(names)]

    return run


def columns_read(query):
    return [(each.name.lower(), column) for each in tables(query) for column in TABLES[each.name.lower()]]


@pytest.mark.parametrize("query", CASES)
def test_each_column_has_the_expected_origins(query):
    analysis = lineage_of(query)
    assert (summary(analysis), analysis.errors) == (CASES[query], ())


@pytest.mark.parametrize("query", CASES)
def test_whatever_changes_with_a_source_column_was_reported(query, run):
    analysis, before = lineage_of(query), run(query)
    for source in columns_read(query):
        for seed in (1, 2):
            after = run(query, *source, seed)
            for at, column in enumerate(before):
                if column != (after[at] if at < len(after) else None):
                    own = analysis.origins[at] if at < len(analysis.origins) else analysis.rest
                    assert source in {each[:2] for each in own | analysis.rows}, (source, column[0])


@pytest.mark.parametrize("query", CASES)
def test_a_dropped_column_is_a_error_only_where_duckdb_refuses_the_query(query, run):
    for table, column in columns_read(query):
        fewer = Shape(tuple(each for each in SHAPES[table].columns if each.name != column), open=False)
        mistakes = lineage_of(query, {**SHAPES, table: fewer}).errors
        try:
            run(query, table, column, None)
            assert not mistakes, (table, column)
        except duckdb.Error as refusal:
            assert mistakes or f'"{column.lower()}"' not in str(refusal).lower().partition("\n")[0], refusal


@pytest.mark.parametrize("query", CASES)
def test_tables_of_unknown_columns_give_no_error_and_hide_no_link(query):
    known, blind = lineage_of(query), lineage_of(query, dict.fromkeys(TABLES, Shape()))
    assert blind.errors == ()
    seen = {
        (table, column and column.lower())
        for table, column, _ in blind.rows.union(blind.rest, *blind.origins)
    }
    for table, column, _ in known.rows.union(known.rest, *known.origins):
        assert {(table, column.lower()), (table, None)} & seen, (table, column)


def test_names_pass_through_a_star_over_unknown_columns():
    analysis = lineage_of("with x as (select * from t) select a + 1 as y from x where b > 1", {"t": Shape()})
    assert summary(analysis) == "y=t.a | t.b"


def test_a_name_that_either_of_two_unknown_tables_may_have_is_unknown():
    analysis = lineage_of("select a, u.c from t, u", {"t": Shape(), "u": Shape()})
    assert [sorted(VIA[each.via] for each in one) for one in analysis.origins] == [["unknown"] * 2, ["value"]]


def test_types_are_duckdbs_unless_they_rest_on_a_guess():
    query = """select sum(a) as x, avg(a) as y, max(name) as z, a > 1 as b, list(a) as c, 1.5 as d,
               date '2026-01-01' + 1 as e, any_value(s.f) + 1 as f, l from t, n group by all"""
    assert [each.type for each in lineage_of(query).shape.columns] == [
        *("integer", "float", "text", "boolean", "list", "decimal", "date", None, "list")
    ]


def test_every_error_is_found_with_its_place():
    mistakes = lineage_of("select 'é', nme,\n  u.a\nfrom t join u using (b) where zz").errors
    assert [(each.name, each.line, each.col, each.datasets) for each in mistakes] == [
        ("nme", 1, 13, ("t", "u")),
        ("a", 2, 3, ("u",)),
        ("b", 3, 8, ("u",)),
        ("zz", 3, 31, ("t", "u")),
    ]
    assert mistakes[0].hint == "did you mean 'Name'?"


@pytest.mark.parametrize(
    ("query", "name", "ambiguous"),
    [
        ("with x as (select a as p from t) select a from x", "a", False),
        ("select * exclude (zz) from t", "zz", False),
        ("select columns('zz.*') from t", "zz.*", False),
        ("pivot t on zz using sum(a)", "zz", False),
        ("select zz from t, range(3)", "zz", False),
        ("select k from t, u", "k", True),
    ],
)
def test_errors(query, name, ambiguous):
    (mistake,) = lineage_of(query, {name: SHAPES[name] for name in "tu"}).errors
    assert (mistake.name, mistake.ambiguous) == (name, ambiguous)


def test_long_queries_need_no_deep_stack():
    total = lineage_of(f"select {' + '.join(['a'] * 900)} as x from t")
    steps = ", ".join(f"c{at + 1} as (select x + 1 as x from c{at})" for at in range(300))
    chain = lineage_of(f"with c0 as (select b as x from t), {steps} from c300")
    assert (summary(total), summary(chain)) == ("x=t.a |", "x=t.b |")


def test_a_query_that_is_refused_or_doubles_without_end_is_unknown(monkeypatch):
    patch(monkeypatch, "sql_most_columns", 1000)
    doubling = ", ".join(f"c{at + 1} as (from c{at} x, c{at} y)" for at in range(60))
    for query in ["from u, read_csv('u.csv')", "from u where", f"with c0 as (from u), {doubling} from c60"]:
        assert summary(lineage_of(query, {"u": SHAPES["u"]})) == "*=?u.c,?u.d,?u.k | ?u.c ?u.d ?u.k"


@pytest.mark.parametrize(
    "costly",
    [
        "select a from t where regexp_matches(name, repeat('x', 1000000000))",
        "select a from t where columns(repeat('x', 1000000000))",
        f"select a from t where {'nullif(' * 40}a{', 1)' * 40} > 0",
    ],
    ids=["constant", "pattern", "macro"],
)
def test_a_query_that_is_costly_to_bind_costs_neither_this_process_nor_the_next_query(costly):
    most = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    begun = [begin_analysis(each, SHAPES, {}, {}) for each in (costly, "select a / 2 as x from t")]
    first, second = (finish() for finish in begun)
    assert (first.shape.names, first.errors, second.shape.columns[0].type) == (["a"], (), "float")
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 2 * most


def test_a_subquery_that_would_be_read_without_end_is_unknown(monkeypatch):
    patch(monkeypatch, "sql_most_steps", 10_000)
    query = f"select {'unnest((select ' * 40}[c]{'))' * 40} from u"
    assert summary(lineage_of(query, {"u": SHAPES["u"]})) == "*=?u.c,?u.d,?u.k | ?u.c ?u.d ?u.k"


def test_the_binder_lets_go_of_old_tables_and_makes_them_again(monkeypatch):
    patch(monkeypatch, "binder_most_defined", 0)
    for name in "tut":
        columns = list(SHAPES[name].columns)
        assert bind(f"from {name}", {(name,): columns}, {}, trusted=True)() == columns
        with sandbox() as db:
            assert db.execute("show tables").fetchall() == [(name,)]


def test_the_binder_can_neither_read_a_file_nor_be_unlocked(tmp_path):
    (tmp_path / "data.csv").write_text("a\n1\n")
    assert "disabled" in bind(f"from read_csv('{tmp_path}/data.csv')", {}, {}, trusted=False)()
    with sandbox() as db, pytest.raises(duckdb.Error, match="locked"):
        db.execute("set autoinstall_known_extensions = true")

import pytest
from internals import SqlError, match_name, parameters, tables


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("select * from B join a on 1 join B on 1", ["B", "a"]),
        ('from raw.orders, "x.y", "my table"', ["raw.orders", "x.y", "my table"]),
        ("with t as (from t), u as (from v), v as (from T) from u", ["t", "v"]),
        ("with recursive r as (from a union from r) from r", ["a"]),
        ("select (with x as (from a) select 1 from x) from x", ["a", "x"]),
        ("from range(3), unnest([1]), (values (1)) where 1 in (from a)", ["a"]),
        ("pivot a join b on x = y on c || 'x', d in (from e) using sum(f) -- end", ["a", "b", "e"]),
        ("with p as (pivot a on year(d)) from p join b using (k);", ["a", "b"]),
        ("summarize a", ["a"]),
        ("\ufeffselect 'from b' -- from c\r\nfrom a;\r\n", ["a"]),
    ],
)
def test_tables_are_named_in_order(query, names):
    assert [each.name for each in tables(query)] == names


def test_positions_count_characters_even_after_a_dynamic_pivot():
    assert tables("with p as (pivot é on x)\nselect 'éé' from p, b") == [("é", 1, 18), ("b", 2, 21)]


@pytest.mark.parametrize(
    ("query", "rule", "line", "col"),
    [
        ("select 'éé',\n  'é' from from", "sql-syntax", 2, 12),
        ("select '\0'", "sql-syntax", 1, 9),
        ("select " + "(" * 5000 + "1" + ")" * 5000, "sql-syntax", 1, 1),
        ("-- nothing", "sql-not-a-query", 1, 1),
        ("from a; from b", "sql-not-a-query", 1, 1),
        ("pivot a on b; drop table a", "sql-not-a-query", 1, 1),
        ("copy a to 'b.csv'", "sql-not-a-query", 1, 1),
        ("with x as (delete from a returning *) from x", "sql-not-a-query", 1, 1),
        ("from 'data/a.csv'", "sql-reads-file", 1, 6),
        ("from a, 'b.parquet'", "sql-reads-file", 1, 9),
        ("select (from read_text('a'))", "sql-reads-file", 1, 14),
        ("from query_table('a')", "sql-reads-file", 1, 6),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_what_is_not_one_query_over_datasets_is_refused(query, rule, line, col):
    with pytest.raises(SqlError) as refusal:
        tables(query)
    assert (refusal.value.rule, refusal.value.line, refusal.value.col) == (rule, line, col)


def test_parameters():
    assert parameters("select $a, '$b' from t where x = $Cut -- $d") == {"a", "Cut"}


def test_an_exact_name_wins_over_one_in_another_case():
    assert [match_name(each, ["ORDERS", "orders"]) for each in ("orders", "Orders", "x")] == [
        "orders",
        "ORDERS",
        None,
    ]

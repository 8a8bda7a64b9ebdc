"""What people type when they come from other tools, and the mistakes of a first week."""

import pytest


@pytest.fixture
def shop(project):
    project.write("orders.csv", "id,amount\n1,2.5\n")
    project.write("big.sql", "select * from orders where amount > 2")
    project.declare(
        """
        orders: {type: csv, filepath: orders.csv}
        old_orders: {type: external}
        big: {type: csv, layer: marts}
        transforms:
          pick_big: {sql_file: big.sql, outputs: big, tags: [daily]}
        """
    )
    return project


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("run", "`catalog build`"),
        ("head orders", "from NAME limit 10"),
        ("docs serve", "`catalog docs --open`"),
        ("build --select big", "NAME+"),
        ("build -s big", "NAME+"),
        ("build --pipeline=main", "--tag"),
        ("check --target prod", "-e ENV"),
        ("add orders.csv --encoding latin1", "--load-arg"),
        ("build tag:daily", "`--tag daily`"),
        ("build state:modified+", "--changed"),
        ("build marts", "`--layer marts`"),
        ("build old_*", "--match '^old_.*$'"),
        ("build big,orders", "an argument of its own"),
        ("build big.sql", "makes 'big'"),
        ("show pick_big", "makes 'big'"),
        ("lineage orders.amount", "lineage orders --column amount"),
        ("lineage +big", "--direction both"),
        ("query orders", "a whole query"),
    ],
)
def test_a_habit_gets_the_way_to_do_it_here(shop, typed, advice):
    done = shop.run(*typed.split(), code=None)
    assert done.code
    assert advice in done.err


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("sql: big.sql", "`sql_file`"),
        ("sql: \"select * from {{ ref('orders') }}\"", "no Jinja"),
        ('sql: "{{ config() }} select 1"', "no Jinja"),
        ("sql: select 1 as n, checks: {positive: n > 0}", "a whole query"),
        ("function: 'steps:top'", "did you mean 'python'?"),
        ("python: 'steps:top'", "under `inputs`"),
        ("python: 'steps:page'", "`pathlib.Path(name)`"),
    ],
)
def test_a_mistake_in_a_step_gets_its_fix(project, keys, advice):
    project.write("steps.py", "def top(orders): ...\ndef page(): return 'page.html'\n")
    project.declare(f"x: {{type: {'file' if 'page' in keys else 'csv'}, filepath: x.out, {keys}}}")
    assert advice in project.run("build", code=1).err


@pytest.mark.parametrize("selection", [["pick_big"], ["+pick_big"], ["--tag", "daily"]])
def test_a_transform_is_selected_by_its_name_and_its_tags(shop, selection):
    assert shop.run("build", *selection).lines[-1] == "1 step ran"


def test_search_and_the_site_find_a_transforms_tags_too(shop):
    assert shop.run("search", "tag:daily").lines == ["big\ttag: daily (from the transform pick_big)"]
    assert '"tags":["daily"]' in shop.open().docs().read_text("utf-8")


def test_list_reads_a_name_with_a_plus_as_build_does(shop):
    assert shop.run("list", "orders+").lines == shop.run("list", "+big").lines == ["orders", "big"]
    assert shop.run("list", "d_or+").lines == ["old_orders"]


def test_an_empty_result_says_what_else_to_try(shop):
    shop.commit()
    assert "no dataset matches --tag" in shop.run("build", "--tag", "dayly").err
    assert "only if it has `sql`" in shop.run("build", "orders").err
    assert "`catalog check`" in shop.run("test").err
    assert "`catalog diff main`" in shop.run("diff").err
    assert "--direction upstream" in shop.run("lineage", "big").err


def test_long_and_wide_names_stay_in_their_columns(project):
    names = {"n" * 60: 60, "売上": 4, "a": 1}
    project.declare("".join(f"{name}: {{type: csv, sql: select 1 as n}}\n" for name in names))
    for command, after in [(["build"], "never built"), (["scan", "--force"], "1 row")]:
        shown = project.run(*command).out
        assert all(f"{name}{' ' * (62 - width)}{after}" in shown for name, width in names.items())

import pytest


@pytest.fixture
def build(project):
    """Build in this process, expect no error, and give each step that ran with its reason."""

    def run(*names, env=None, params=None, **options):
        report = project.open(env, params=params).build(*names, **options)
        assert report.ok, "\n".join(map(str, report.findings))
        return {
            each.transform if each.key is None else f"{each.transform}[{each.key}]": each.reason
            for each in report.ran
        }

    return run


@pytest.fixture
def edit(project):
    def replace(path, old, new):
        text = project.read(path)
        assert old in text
        project.write(path, text.replace(old, new).encode())

    return replace


@pytest.fixture
def rows(project):
    """A dataset's rows, sorted."""

    def read(name, env=None):
        table = project.open(env).query(f"from {name}", as_="arrow")
        return sorted((tuple(row.values()) for row in table.to_pylist()), key=repr)

    return read


@pytest.fixture
def shop(project):
    """orders -> (Python) priced -> (SQL) total, and orders -> (SQL) count."""
    project.declare("""
        orders: {type: csv, filepath: raw/orders.csv, description: As they come.}
        priced: {type: csv, python: "steps:price", inputs: [orders], params: {rate: 2}}
        total: {type: parquet, sql: "select sum(price) as total from priced"}
        count: {type: csv, sql: "select count(*) as n from orders"}
    """)
    project.write("raw/orders.csv", "id,qty\n1,10\n2,20\n")
    project.write("helpers.py", "FEE = 1\n\ndef fee():\n    return FEE\n\ndef other():\n    return 0\n")
    project.write(
        "steps.py",
        '''
        from helpers import fee

        def price(orders, rate):
            """Net prices."""
            return orders.assign(price=orders.qty * rate + fee())  # With the fee.

        def unrelated():
            return "before"
        ''',
    )
    return project


@pytest.fixture
def following(months):
    """The same, with outputs that follow their source."""
    text = months.read("conf/catalog.yml").replace("  type: csv\n", "  type: csv\n  retain: false\n")
    months.declare(text.replace("type: parquet,", "type: parquet, retain: false,"))


@pytest.fixture
def months(project):
    """raw -> clean -> doubled, a partition for each month, and a total over all."""
    project.declare("""
        raw: {type: csv, filepath: "raw/{month}.csv"}
        clean:
          type: csv
          filepath: "clean/{month}.csv"
          sql: select qty, $month as made_for, if(qty < 0, error('negative'), 0) as zero from raw
        doubled: {type: parquet, filepath: "doubled/{month}.parquet", sql: "select qty * 2 as qty from clean"}
        total: {type: csv, sql: "select sum(qty) as qty, count(distinct month) as months from doubled"}
    """)
    project.write("raw/02.csv", "qty\n2\n")
    project.write("raw/03.csv", "qty\n3\n")
    return project

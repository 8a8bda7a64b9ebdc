"""Projects to time: a large catalog that Kedro can read too, and pipelines of SQL steps."""

import itertools
import json
import random
from textwrap import dedent

from tables import ask, declare, write_table, write_text

SUBJECTS = ("orders", "customers", "invoices", "shipments", "returns", "visits", "stock", "payments")
LAYERS = ("raw", "clean", "model", "report")
SOURCE_ROWS = 1000
COLUMNS = {"id": "integer", "name": "text", "amount": "float", "day": "date", "region": "text"}


def dataset_names(count):
    pick = random.Random(1).choice
    return [f"{pick(LAYERS)}_{pick(SUBJECTS)}_{number}" for number in range(count)]


def write_catalog(folder, count):
    """Sources in conf/base/, with an index but no data. Returns their names."""
    names = dataset_names(count)
    entry = dedent("""\
        {name}:
          type: pandas.CSVDataset
          filepath: data/{layer}/{name}.csv
          metadata:
            description: The {subject} of one region, day by day.
            layer: {layer}
    """)
    entries = (
        entry.format(name=name, layer=name.split("_")[0], subject=name.split("_")[1]) for name in names
    )
    write_text(folder / "conf/base/catalog.yml", "".join(entries))
    write_index(folder / "conf/index.json", names)
    return names


def editing_one(folder, name):
    """A `before` that tags one entry `zebra`, each time with more lines, so that all later ones move."""
    file, edits = folder / "conf/base/catalog.yml", itertools.count(1)
    text, start = file.read_text(), f"{name}.csv\n  metadata:\n"

    def edit():
        tags = "".join(f"    - tag{each}\n" for each in range(next(edits)))
        file.write_text(text.replace(start, f"{start}    tags:\n    - zebra\n{tags}"))

    return edit


def write_index(path, names):
    columns = [{"name": name, "type": kind, "nulls": 0} for name, kind in COLUMNS.items()]
    # Indented JSON is slow to encode, so that is done once for all.
    entry = json.dumps({"rows": 100, "columns": columns}, indent=1).replace("\n", "\n  ")
    entries = ",\n".join(f'  "{name}": {entry}' for name in sorted(names))
    write_text(path, f'{{\n "version": 1,\n "datasets": {{\n{entries}\n }}\n}}')


def write_models(folder, count):
    """A tree of models in two folders, each of which calls two of 20 macros. Returns the last one's name."""
    macros = (
        f"create macro net{at}(gross, rate := {at}) as gross * 100 / (100 + rate);\n" for at in range(20)
    )
    write_text(folder / "macros/amounts.sql", "".join(macros))
    for at in range(1, count + 1):
        columns = f"id, net{at % 20}(amount) as amount, net{at * 7 % 20}(amount, rate := 5) as m{at}_net"
        query = f"select {columns}\nfrom m{at // 2}\nwhere id > {at}\n"
        write_text(folder / f"models/{'marts' if at % 2 else 'staging'}/m{at}.sql", query)
    settings = "{macros: macros, models: {models/staging: {layer: clean}, models/marts: {layer: report}}}"
    source = "{type: csv, columns: {id: {type: integer, description: The order.}, amount: float}}"
    declare(folder, f"_catalog: {settings}\nm0: {source}\n")
    write_index(folder / "conf/index.json", ["m0"])
    return f"m{count}"


def write_tested(folder, count):
    """Sources with a limit on their age, which only the first is past, and a tested query on each."""
    entry = dedent("""\
        source{at}:
          type: csv
          layer: raw
          freshness: {{column: day, warn_after: 2d}}
        total{at}:
          type: view
          sql: select day, sum(amount) + {at} as amount from source{at} group by day
          tests:
            sums:
              given:
                source{at}: [{{day: 2026-01-01, amount: 1}}, {{day: 2026-01-01, amount: -1}}]
              expect: [{{day: 2026-01-01, amount: {at}}}]
    """)
    for at in range(count):
        write_text(folder / f"data/source{at}.csv", f"day,amount\n{2026 if at else 2025}-01-01,{at}\n")
    declare(folder, "".join(entry.format(at=at) for at in range(count)))


class Pipeline:
    """Steps `m1` to `mN` over the source `m0`. Each adds one to its parent's amounts."""

    def __init__(self, steps, parent=lambda step: step // 2):
        self.steps = range(1, steps + 1)
        self.parent = parent
        self.last = f"m{steps}"

    def sql(self, step, table=str):
        """`table` spells a table's name for a tool. Every fifth step joins."""
        join = f" join {table('m0')} b on a.id = b.id" if step % 5 == 0 else ""
        return f"select a.id, a.amount + 1 as amount from {table(f'm{self.parent(step)}')} a{join}"

    def inputs(self, step):
        return sorted({self.parent(step), *([0] if step % 5 == 0 else [])})

    def ancestors(self, step):
        while step:
            yield (step := self.parent(step))

    def write(self, folder):
        self.write_source(folder)
        steps = (f"m{step}:\n  type: parquet\n  sql: {self.sql(step)}\n" for step in self.steps)
        declare(folder, "m0: {type: csv, filepath: m0.csv}\n" + "".join(steps))

    def write_source(self, folder):
        write_table(folder / "m0.csv", {"id": "i", "amount": "i"}, SOURCE_ROWS)

    @property
    def total(self):
        """The sum of the last step's amounts."""
        return sum(range(SOURCE_ROWS)) + SOURCE_ROWS * len(list(self.ancestors(self.steps[-1])))

    def is_built(self, folder):
        every = len(list(folder.glob("data/m*.parquet"))) == len(self.steps)
        last = folder / f"data/{self.last}.parquet"
        return every and ask("select sum(amount) from read_parquet($1)", last) == (self.total,)

"""Any series of edits, failures and builds ends with the data of one build from nothing."""

import os
import random
import shutil

import pytest
from projects import Project

CATALOG = """
    raw:
      type: csv
      filepath: "raw/{{day}}.csv"
      load_args: {{skipfooter: {footer}}}
      columns: {{qty: integer}}
    rates: {{type: csv, filepath: rates.csv}}
    clean:
      type: csv
      filepath: "clean/{{day}}.csv"
      retain: false
      columns: {{qty: {{max: 900}}}}
      sql: select qty * rate % 7 + {shift} as qty, qty::text as code from raw, rates
    scaled:
      {{type: {kind}, filepath: "scaled/{{day}}.{kind}", python: "steps:scale", inputs: clean, retain: false}}
    sums:
      type: memory
      sql: select day, sum(qty) as qty from scaled group by all order by day
      columns: {{qty: {{max: {most}}}}}
    model: {{type: pickle}}
    spread: {{type: memory}}
    scores: {{type: jsonl, python: "steps:score", inputs: [model, sums]}}
    notes: {{type: json, python: "steps:describe", inputs: [spread]}}
    codes:
      type: parquet
      sql: select distinct code from clean where qty >= $least
      params: {{least: {least}}}
      checks: {{known: {{sql: "from codes where {rejected}"}}}}
    found: {{type: yaml, python: "steps:find", params: {{{bands}}}}}
    bonus: {{type: csv, sql: select max(qty) as qty from clean}}
    transforms:
      fit: {{python: "steps:fit", inputs: [sums], outputs: [model, spread]}}
"""
STEPS = """
    import importlib, os
    from pathlib import Path
    from catalog_core import Catalog
    from parts import Model, FACTOR

    def scale(clean, day):
        assert not Path(f"fail-{{day}}").exists()
        return clean.assign(qty=clean.qty * FACTOR)

    def fit(sums):
        assert not Path("fail-fit").exists()
        return Model(int(sums.qty.max()) // 10), int(sums.qty.max() - sums.qty.min())

    def score(model, sums):
        return sums.assign(score=model.predict(sums.qty))

    def find(**bands):
        rule = importlib.import_module("rules.%d.tax" % int(os.environ.get("SERIES_YEAR", 2025)))
        bonus = int(Catalog.open().load("bonus").qty[0])
        return [rule.TAX, Path("lookup", "FEE.TXT".lower()).read_text(), bonus, *bands]

    def describe(spread):
        return {{"spread": spread + {extra}}}  # {comment}
"""
PARTS = """
    FACTOR = {factor}

    class Model:
        def __init__(self, level):
            self.level = level

        def predict(self, qty):
            return qty * {slope} + self.level
"""
CHOICES = {
    **dict.fromkeys(["least", "extra", "comment", "factor", "slope", "tax", "fee"], (1, 2, 3)),
    "bands": ("low: 1, high: 2", "high: 2, low: 1"),
    "most": (10**6, 10**7, -1),
    "rejected": ("code = 'x'", "code = 'y'", "true"),
    "footer": (0, 1),
    "shift": (0, 1, 2, 1000),
    "kind": ("csv", "parquet"),
}
BAD_ROWS = "many\n1\n"
BUILT = ["clean", "scaled", "scores", "notes", "codes", "bonus", "found"]
OBJECTS = ["notes", "found"]
FILES = {
    "conf/catalog.yml": CATALOG,
    "steps.py": STEPS,
    "parts.py": PARTS,
    "rules/2025/tax.py": "TAX = {tax}",
    "rules/2026/tax.py": "TAX = -{tax}",
    "lookup/fee.txt": "{fee}",
}


class Series:
    def __init__(self, project, seed, monkeypatch):
        self.project, self.random, self.monkeypatch = project, random.Random(seed), monkeypatch
        self.settings = {name: values[0] for name, values in CHOICES.items()}
        self.write_code()
        self.edit_rates()
        self.edit_member()

    def write(self, path, text):
        """Every file keeps one time, so that only its content can give it away."""
        os.utime(self.project.write(path, text), (1e9, 1e9))

    def write_code(self):
        for path, text in FILES.items():
            self.write(path, text.format(**self.settings))

    def pick(self, *patterns):
        found = sorted(path for pattern in patterns for path in self.project.root.glob(pattern))
        return [self.random.choice(found)] if found else []

    def edit_code(self):
        name = self.random.choice(sorted(CHOICES))
        self.settings[name] = self.random.choice(CHOICES[name])
        self.write_code()

    def edit_rates(self):
        self.write("rates.csv", f"rate\n{self.random.randint(1, 3)}\n")

    def edit_variable(self):
        self.monkeypatch.delenv("SERIES_YEAR", raising=False)
        if year := self.random.choice([None, "2025", "2026"]):
            self.monkeypatch.setenv("SERIES_YEAR", year)

    def edit_member(self, last=""):
        numbers = "".join(f"{self.random.randint(1, 9)}\n" for _ in range(3))
        day = self.random.choice("abc")
        day = day.upper() if (self.project.root / f"raw/{day.upper()}.csv").exists() else day
        self.write(f"raw/{day}.csv", f"qty\n{numbers}{last}")

    def spoil_member(self):
        self.edit_member(BAD_ROWS)

    def rename_member(self):
        for path in self.pick("raw/*"):
            path.rename(path.with_stem(path.stem.swapcase()))

    def remove_member(self):
        if len(list(self.project.root.glob("raw/*"))) > 1:
            self.pick("raw/*")[0].unlink()

    def spoil_output(self):
        for path in self.pick("clean/*", "scaled/*", "data/*"):
            path.write_text("qty\n99\n") if self.random.random() < 0.5 else path.unlink()

    def toggle_failure(self):
        flag = self.project.root / f"fail-{self.random.choice(['a', 'b', 'fit'])}"
        flag.unlink() if flag.exists() else flag.touch()

    def lose_index(self):
        (self.project.root / "conf/index.json").unlink(missing_ok=True)

    def build(self):
        names = self.random.sample(BUILT, self.random.choice([0, 0, 1]))
        self.project.open().build(
            *names, force=self.random.random() < 0.1, jobs=self.random.choice([1] * 7 + [3])
        )

    def play(self, moves):
        edits = [self.edit_rates, self.remove_member, self.spoil_output, self.toggle_failure, self.lose_index]
        edits += [self.edit_variable, self.spoil_member, self.rename_member]
        for _ in range(moves):
            self.random.choice([*edits, *[self.edit_member] * 2, *[self.edit_code, self.build] * 6])()
        for flag in self.project.root.glob("fail-*"):
            flag.unlink()
        for path in self.project.root.glob("raw/*"):
            path.write_text(path.read_text().replace(BAD_ROWS, ""))
        self.settings["shift"] %= 1000
        self.write_code()
        if self.settings["most"] < 0 or self.settings["rejected"] == "true":
            assert not self.project.open().build(jobs=1).ok
        self.settings |= {"most": abs(self.settings["most"]) + 10**6, "rejected": "code = 'x'"}
        self.write_code()


def built_data(project):
    catalog = project.open()
    report = catalog.build(jobs=1)
    assert report.ok, report.findings
    assert catalog.build().ran == []
    tables = {
        name: catalog.query(f"from {name} order by all", as_="arrow") for name in BUILT if name not in OBJECTS
    }
    return (
        {name: table.to_pylist() for name, table in tables.items()},
        list(map(catalog.load, OBJECTS)),
        project.index(),
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("BUILD_SERIES", 6))))
def test_it_ends_as_a_build_from_nothing(project, tmp_path, monkeypatch, seed):
    series = Series(project, seed, monkeypatch)
    project.open().build(jobs=1)
    series.play(32)
    afresh = Project(tmp_path / "afresh")
    made = shutil.ignore_patterns(".catalog", "index.json", "clean", "scaled", "data")
    shutil.copytree(project.root, afresh.root, ignore=made)
    *ours, index = built_data(project)
    *theirs, fresh_index = built_data(afresh)
    assert ours == theirs
    assert [index[name] for name in BUILT] == [fresh_index[name] for name in BUILT]

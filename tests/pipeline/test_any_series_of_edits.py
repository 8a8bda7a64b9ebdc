"""Any series of edits, failures and builds ends with the data of one build from nothing."""

import os
import random
import shutil

import pytest
from projects import Project

CATALOG = """
    raw: {{type: csv, filepath: "raw/{{day}}.csv", load_args: {{skipfooter: {footer}}}}}
    rates: {{type: csv, filepath: rates.csv}}
    clean:
      type: csv
      filepath: "clean/{{day}}.csv"
      retain: false
      columns: {{qty: {{max: 900}}}}
      sql: select qty * rate % 7 + {shift} as qty, qty::text as code from raw, rates
    scaled:
      {{type: {kind}, filepath: "scaled/{{day}}.{kind}", python: "steps:scale", inputs: clean, retain: false}}
    sums: {{type: memory, sql: "select day, sum(qty) as qty from scaled group by all order by day"}}
    model: {{type: pickle}}
    spread: {{type: memory}}
    scores: {{type: jsonl, python: "steps:score", inputs: [model, sums]}}
    notes: {{type: json, python: "steps:describe", inputs: [spread]}}
    codes:
      type: parquet
      sql: select distinct code from clean where qty >= $least
      params: {{least: {least}}}
    transforms:
      fit: {{python: "steps:fit", inputs: [sums], outputs: [model, spread]}}
"""
STEPS = """
    from pathlib import Path
    from parts import Model, FACTOR

    def scale(clean, day):
        assert not Path(f"fail-{{day}}").exists()
        return clean.assign(qty=clean.qty * FACTOR)

    def fit(sums):
        assert not Path("fail-fit").exists()
        return Model(int(sums.qty.max()) // 10), int(sums.qty.max() - sums.qty.min())

    def score(model, sums):
        return sums.assign(score=model.predict(sums.qty))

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
    **dict.fromkeys(["least", "extra", "comment", "factor", "slope"], (1, 2, 3)),
    "footer": (0, 1),
    "shift": (0, 1, 2, 1000),
    "kind": ("csv", "parquet"),
}
BUILT = ["clean", "scaled", "scores", "notes", "codes"]


class Series:
    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.settings = {name: values[0] for name, values in CHOICES.items()}
        self.write_code()
        self.edit_rates()
        self.edit_member()

    def write(self, path, text):
        """Every file keeps one time, so that only its content can give it away."""
        os.utime(self.project.write(path, text), (1e9, 1e9))

    def write_code(self):
        for path, text in {"conf/catalog.yml": CATALOG, "steps.py": STEPS, "parts.py": PARTS}.items():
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

    def edit_member(self):
        numbers = "".join(f"{self.random.randint(1, 9)}\n" for _ in range(3))
        self.write(f"raw/{self.random.choice('abc')}.csv", f"qty\n{numbers}")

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
        self.project.open().build(*names, force=self.random.random() < 0.1, jobs=self.random.choice([1, 3]))

    def play(self, moves):
        edits = [self.edit_rates, self.remove_member, self.spoil_output, self.toggle_failure, self.lose_index]
        for _ in range(moves):
            self.random.choice([*edits, *[self.edit_member] * 2, *[self.edit_code, self.build] * 4])()
        for flag in self.project.root.glob("fail-*"):
            flag.unlink()
        self.settings["shift"] %= 1000
        self.write_code()


def built_data(project):
    catalog = project.open()
    report = catalog.build()
    assert report.ok, report.findings
    assert catalog.build().ran == []
    tables = {
        name: catalog.query(f"from {name} order by all", as_="arrow") for name in BUILT if name != "notes"
    }
    return {name: table.to_pylist() for name, table in tables.items()}, catalog.load("notes"), project.index()


@pytest.mark.parametrize("seed", range(int(os.environ.get("BUILD_SERIES", 6))))
def test_it_ends_as_a_build_from_nothing(project, tmp_path, seed):
    series = Series(project, seed)
    project.open().build()
    series.play(24)
    afresh = Project(tmp_path / "afresh")
    made = shutil.ignore_patterns(".catalog", "index.json", "clean", "scaled", "data")
    shutil.copytree(project.root, afresh.root, ignore=made)
    *ours, index = built_data(project)
    *theirs, fresh_index = built_data(afresh)
    assert ours == theirs
    assert [index[name] for name in BUILT] == [fresh_index[name] for name in BUILT]

import openpyxl
import pytest

MODELS = """
    import numpy as np

    class Line:
        def fit(self, x, y):
            self.slope, self.intercept = np.polyfit(x, y, 1)
            return self

        def predict(self, x):
            return self.slope * x + self.intercept
"""
STEPS = """
    import matplotlib.pyplot as plt
    import numpy as np
    from .models import Line

    def split(table, share):
        test = table.sample(frac=share, random_state=1)
        return table.drop(test.index), test

    def train(rows):
        return Line().fit(rows.area, rows.price)

    def evaluate(model, rows):
        error = np.abs(model.predict(rows.area) - rows.price).mean()
        return {"error": round(float(error), 3), "rows": len(rows)}

    def plot(model, rows):
        plt.plot(rows.area, model.predict(rows.area))
        plt.title("Prices")
        return plt.gcf()
"""


def save_prices(project, slope):
    book = openpyxl.Workbook()
    for row in [("id", "price"), *((n, slope * (n + 30) + 5) for n in range(40))]:
        book.active.append(row)
    book.save(project.root / "raw/prices.xlsx")


@pytest.fixture
def houses(project, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    project.declare("""
        houses: {type: csv, filepath: raw/houses.csv}
        prices: {type: excel, filepath: raw/prices.xlsx}
        joined: {type: parquet, sql: "from houses join prices using (id) order by id"}
        train_rows: {type: memory}
        test_rows: {type: memory}
        model: {type: pickle, python: "ml.steps:train", inputs: [train_rows]}
        metrics: {type: json, python: "ml.steps:evaluate", inputs: [model, test_rows]}
        chart: {type: file, filepath: chart.png, python: "ml.steps:plot", inputs: [model, test_rows]}
        transforms:
          split:
            python: ml.steps:split
            inputs: [joined]
            outputs: [train_rows, test_rows]
            params: {share: 0.25}
    """)
    project.write("src/ml/models.py", MODELS)
    project.write("src/ml/steps.py", STEPS)
    project.write("raw/houses.csv", "id,area\n" + "".join(f"{n},{n + 30}\n" for n in range(40)))
    save_prices(project, 2)
    return project


def test_a_model_is_trained_scored_and_plotted_and_each_edit_runs_what_it_reaches(houses, build, edit):
    catalog = houses.open()
    assert list(build()) == ["joined", "split", "model", "metrics", "chart"]
    assert catalog.load("metrics") == {"error": 0, "rows": 10}
    assert catalog.load("model").predict(100) == pytest.approx(205)
    chart = catalog.load("chart").read_bytes()
    assert chart.startswith(b"\x89PNG") and build() == {}

    build("chart", force=True)
    assert catalog.load("chart").read_bytes() == chart

    edit("src/ml/steps.py", '"Prices"', '"House prices"')
    assert list(build()) == ["split", "chart"]

    assert list(build(params={"share": 0.5})) == ["split", "model", "metrics", "chart"]
    assert catalog.load("metrics")["rows"] == 20

    save_prices(houses, 3)
    build()
    assert catalog.load("model").predict(100) == pytest.approx(305)


def test_an_edited_method_reruns_those_that_load_the_model_though_its_pickle_is_the_same(houses, build, edit):
    build("metrics")
    pickled = (houses.root / "data/model.pkl").read_bytes()
    edit("src/ml/models.py", "+ self.intercept", "+ self.intercept + 7")
    assert build("metrics")["metrics"] == "code changed"
    assert (houses.root / "data/model.pkl").read_bytes() == pickled
    assert houses.open().load("metrics")["error"] == 7

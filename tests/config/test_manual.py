import re
import shutil

import pytest
from projects import REPOSITORY


def examples(page):
    return re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs" / page).read_text(encoding="utf-8"), re.S)


@pytest.mark.parametrize("yaml", [*examples("catalog-file.md"), *examples("kedro.md")])
def test_the_examples_are_valid(sound, yaml):
    assert sound(yaml).datasets


def test_the_examples_of_environments_fit_together(project, sound, monkeypatch):
    monkeypatch.setenv("CRM_PASSWORD", "hush")
    for yaml in examples("environments.md"):
        project.write(re.match(r"# ([\w/.]+)", yaml)[1], yaml)
    shutil.copytree(REPOSITORY / "conf/transforms", project.root / "conf/transforms")
    model = sound((REPOSITORY / "conf/catalog.yml").read_text(), "staging", secrets=True)
    assert "reader:hush@" in model.datasets["customers"].credentials["con"]
    assert model.datasets["forecast"].location == "s3://shop/staging/data/reports/forecast.csv"

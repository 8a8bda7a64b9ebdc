"""Steps that write no dataset."""

import pytest

CATALOG = """
    raw: {type: csv, filepath: data/raw.csv}
    total: {type: %s, sql: select sum(n) as n from raw}
    transforms:
      upload: {python: "conf.steps:upload", inputs: [total]}
"""


@pytest.fixture
def sent(project, tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    log.touch()
    project.write("data/raw.csv", "n\n1\n2\n")
    project.write(".gitignore", ".catalog\nout\n")
    project.write(
        "conf/steps.py",
        f"""
        def upload(total):
            n = int(total.n[0])
            with open({str(log)!r}, "a") as log:
                print(n, file=log)
            assert n != 13
            return "dropped"
        """,
    )
    project.declare(CATALOG % "parquet, filepath: out/total.parquet")
    return lambda: log.read_text().split()


@pytest.mark.parametrize("kind", ["memory", "parquet, filepath: out/total.parquet"])
def test_it_runs_when_its_inputs_change(project, sent, kind):
    project.declare(CATALOG % kind)
    project.run("build", "total")
    assert sent() == []
    project.run("build", "upload")
    assert not project.open().build().ran
    project.write("data/raw.csv", "n\n5\n")
    project.run("build")
    project.run("build", "upload", "--force")
    assert sent() == ["3", "5", "5"]
    project.run("status")
    project.run("check")


def test_it_runs_again_after_a_failure_even_if_the_edit_is_undone(project, sent):
    project.run("build")
    project.write("data/raw.csv", "n\n13\n")
    assert "AssertionError" in project.run("build", code=1).text
    project.write("data/raw.csv", "n\n1\n2\n")
    assert "did not finish" in project.run("build").text
    assert sent() == ["3", "13", "3"]


def test_the_cache_and_the_data_diff_leave_it_alone(project, sent, tmp_path_factory):
    cache = f"    _catalog: {{cache: {tmp_path_factory.mktemp('cache')}}}\n"
    project.declare(CATALOG % "parquet, filepath: out/total.parquet" + cache)
    assert [each.transform for each in project.open().build(push=True).pushed] == ["total"]
    project.commit()
    project.git("clean", "-xdf")
    report = project.open().build()
    assert [each.transform for each in (*report.restored, *report.ran)] == ["total", "upload"]
    project.write("data/raw.csv", "n\n7\n")
    assert "total" in project.run("diff", "main", "--data", code=None).out
    assert sent() == ["3", "3"]

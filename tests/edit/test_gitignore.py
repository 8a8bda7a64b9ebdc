"""A new project keeps its credentials out of git."""

import pytest

from catalog_core import Catalog

PRIVATE = [
    "conf/credentials.yml",
    "conf/base/credentials_db.yaml",
    "conf/prod/credentials.json",
    "conf/prod/credentials/db.yml",
    "conf/prod/credentials_old/eu/db.yml",
    "conf/prod/eu/credentials.yml",
    "conf/local/catalog.yml",
]
SHARED = ["conf/prod/catalog.yml", "conf/transforms/credentials.py", "conf/transforms/credentials/a.sql"]
STARTS = {
    "init": lambda project: project.run("init"),
    "add": lambda project: project.run("add", "a.csv"),
    "python": lambda project: Catalog.init(project.root),
}


@pytest.mark.parametrize("start", STARTS)
def test_git_takes_all_but_credentials_and_local(project, start):
    project.write("a.csv", "n\n1\n")
    project.write(".gitignore", "*.log")
    STARTS[start](project)
    for file in PRIVATE + SHARED:
        project.write(file, "")
    project.commit()
    assert set(project.git("ls-files").split()) & {*PRIVATE, *SHARED} == set(SHARED)
    assert project.read(".gitignore") == "*.log"


def test_a_file_that_is_there_keeps_its_lines(project):
    file = project.write("conf/.gitignore", b"*.bak\r\n*.tmp")
    project.write("bad.csv", 'a,b\n1,"2\n')
    project.run("add", "bad.csv", code=1)
    assert file.read_bytes() == b"*.bak\r\n*.tmp"
    project.run("init")
    assert file.read_bytes().startswith(b"*.bak\r\n*.tmp\r\n")
    project.write("conf/a.tmp", "")
    project.write("conf/credentials.yml", "")
    project.commit()
    assert project.git("ls-files").split() == [
        "bad.csv",
        "conf/.gitignore",
        "conf/catalog.yml",
        "conf/schema.json",
    ]

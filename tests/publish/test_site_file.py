import os
import re
import sys

import pytest
from example import copy_example
from internals import shown_location

from catalog_core import CatalogError


def test_the_site_is_one_file_in_the_project(project):
    project.declare("a: {type: csv}")
    page = project.root / "site/index.html"
    assert project.run("docs").out == f"wrote {page}\n"
    assert list(page.parent.iterdir()) == [page]
    assert project.open().docs() == page


def test_output_starts_from_the_working_directory(project, monkeypatch, tmp_path):
    project.declare("a: {type: csv}")
    monkeypatch.chdir(tmp_path)
    written = project.run("docs", "--output", "public/data", "--format", "json").json
    assert written == {"path": str(project.root / "public/data/index.html")}
    assert project.open().docs("here") == tmp_path / "here/index.html"


def test_a_new_site_replaces_the_old_and_spares_other_files(project):
    project.declare("retired_table: {type: csv}")
    project.write("site/CNAME", "data.example.com")
    project.run("docs")
    project.declare("new_table: {type: csv}")
    project.run("docs")
    assert sorted(os.listdir(project.root / "site")) == ["CNAME", "index.html"]
    assert project.read("site/CNAME") == "data.example.com"
    assert "retired_table" not in project.read("site/index.html")
    assert "new_table" in project.read("site/index.html")


@pytest.mark.parametrize("content", ["<h1>Our home page</h1>", ""])
def test_a_page_that_someone_else_wrote_is_not_replaced(project, content):
    project.declare("a: {type: csv}")
    project.write("site/index.html", content)
    assert "foreign-file" in project.run("docs", code=1).err
    assert project.read("site/index.html") == content


def test_a_link_to_nothing_is_not_written_through(project):
    project.declare("a: {type: csv}")
    (project.root / "index.html").symlink_to("elsewhere.html")
    assert "foreign-file" in project.run("docs", "--output", ".", code=1).err
    assert not (project.root / "elsewhere.html").exists()


def test_a_file_in_place_of_the_folder_is_an_error(project):
    project.declare("a: {type: csv}")
    project.write("site", "notes")
    with pytest.raises(CatalogError, match="cannot write the site"):
        project.open().docs()
    assert project.read("site") == "notes"


def test_a_broken_catalog_leaves_the_last_site(project):
    project.declare("a: {type: csv}")
    before = project.open().docs().read_bytes()
    project.declare("a: {type: cvs}")
    project.run("docs", code=1)
    assert (project.root / "site/index.html").read_bytes() == before


def test_open_hands_the_page_to_the_browser(project):
    project.declare("a: {type: csv}")
    browser = project.write("browser.py", "import sys; open('opened', 'w').write(sys.argv[1])")
    project.spawn("docs", "--open", env={**os.environ, "BROWSER": f"'{sys.executable}' '{browser}' %s"})
    assert project.read("opened") == (project.root / "site/index.html").as_uri()


def test_the_site_holds_no_cells_and_is_the_same_on_any_machine(tmp_path):
    one, other = (copy_example(tmp_path / each / "shop").open().docs().read_text("utf-8") for each in "ab")
    assert re.sub(r'"at":"[^"]+"', "", one) == re.sub(r'"at":"[^"]+"', "", other)
    for cell in ("@example.com", "02134", "Gooseneck", "P101"):
        assert cell not in one


@pytest.mark.parametrize("command", [("docs",), ("export", "openlineage")], ids=lambda each: each[0])
def test_no_secret_is_published(project, monkeypatch, command):
    monkeypatch.setenv("SHOP_TOKEN", "hush-variable")
    project.write("conf/credentials.yml", "crm: {con: 'postgresql://app:hush-credential@db.invalid/crm'}")
    project.declare("""
        crm: {type: table, table_name: crm.people, credentials: crm}
        feed:
          type: csv
          filepath: https://app:hush-login@files.invalid/feed.csv?signature=hush-query
          description: Mirrored from ftp://app:hush-prose@old.invalid/feed with ${oc.env:SHOP_TOKEN}
        copy: {type: csv, sql_file: copy.sql, params: {token: hush-param}}
    """)
    project.write("copy.sql", "select * from feed where token = $token -- ftp://app:hush-sql@old.invalid")
    published = project.run(*command).text
    if command == ("docs",):
        published += project.read("site/index.html")
    assert "files.invalid" in published
    assert "hush" not in published


def test_no_path_of_this_machine_is_in_the_site(project, tmp_path, monkeypatch):
    monkeypatch.setenv("SHARE", str(tmp_path / "share"))
    project.declare(f"""
        inside: {{type: csv, filepath: "{project.root}/data/inside.csv"}}
        outside: {{type: csv, filepath: "${{oc.env:SHARE}}/outside.csv"}}
        url: {{type: csv, filepath: "{(tmp_path / "url.csv").as_uri()}"}}
    """)
    page = project.open(data_root=tmp_path / "root").docs().read_text("utf-8")
    assert "data/inside.csv" in page
    assert "outside.csv" in page
    assert tmp_path.name not in page


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("data/{month}.csv", "data/{month}.csv"),
        ("../../home/me/a.csv", "…/a.csv"),
        ("~/a.csv", "…/a.csv"),
        ("C:/Users/me/a.csv", "…/a.csv"),
        ("\\\\server\\share\\a.csv", "…/a.csv"),
        ("zip://a.csv::file:///home/me/all.zip", "…/all.zip"),
        ("simplecache::s3://bucket/a.csv", "s3://bucket/a.csv"),
        ("s3://bucket/why?.csv", "s3://bucket/why?.csv"),
        ("https://token@files.invalid/a.csv?token", "https://files.invalid/a.csv"),
        ("https://files.invalid:8443/v1/@team/a.csv", "https://files.invalid:8443/v1/@team/a.csv"),
        ("sftp://me:pa/ss@files.invalid/a.csv", "sftp://files.invalid/a.csv"),
        ("abfss://lake@shop.invalid/a.csv?sig=x", "abfss://lake@shop.invalid/a.csv"),
    ],
)
def test_locations_are_shown_without_what_is_private(tmp_path, location, shown):
    assert shown_location(location, tmp_path) == shown

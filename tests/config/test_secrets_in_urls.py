"""Tokens in URLs are used, and never shown or stored."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from internals import patch, scrub

QUERY = "sv=2024&sig=hush%2Bhush%3D&X-Amz-Credential=hush-hush%2Feu"


class Signed(BaseHTTPRequestHandler):
    def do_HEAD(self):
        signed = "sig=hush" in self.path or "/hush-in-path/" in self.path
        self.body = b"n,m\n1\n" if "ragged" in self.path else b"Title\n\nn,m\n1,2\n"
        self.send_response(404 if "gone" in self.path else 200 if signed and "no" not in self.path else 403)
        self.send_header("Content-Length", str(len(self.body)))
        self.send_header("ETag", '"1"')
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Signed) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_signed_url_is_fetched_and_appears_nowhere(project, site, monkeypatch):
    monkeypatch.setenv("FEED_TOKEN", "hush-in-path")
    project.commit()
    project.declare(f"""
        web: {{type: csv, filepath: "{site}/a.csv?{QUERY}", columns: {{n: {{min: 0}}}}}}
        parts: {{type: csv, filepath: "{site}/{{day}}.csv?{QUERY}", keys: [x]}}
        feed: {{type: csv, filepath: "{site}/${{oc.env:FEED_TOKEN}}/a.csv"}}
        ragged: {{type: csv, filepath: "{site}/ragged.csv?{QUERY}"}}
        gone: {{type: csv, filepath: "{site}/gone.csv?{QUERY}"}}
        denied: {{type: csv, filepath: "{site}/no.csv?{QUERY}"}}
        link: {{type: external, filepath: "{site}/b?token=hush", description: "See {site}/b?api_key=hush."}}
        out:
          type: csv
          sql: select web.n, '{site}?token=hush-hush' as link from web, parts, feed limit $most
          params: {{most: 1}}
    """)
    names = ["web", "parts", "feed", "ragged", "gone", "denied", "link", "out"]
    commands = [["scan", "-v"], ["build", "out", "-v"], ["check"], ["list"], ["search", "csv"], ["diff"]]
    commands += [["lineage", "out"], ["profile", "web"], *(["show", name] for name in names)]
    commands += [[*each, "--format", "json"] for each in commands]
    said = ""
    for command in [*commands, ["docs"], ["export", "openlineage"]]:
        patch(monkeypatch, "known_secrets", [])  # As in a process of its own.
        said += (done := project.run(*command, code=None)).text
        assert done.code in (0, 1), done.text
    assert "hush" not in said
    assert "•" not in said + project.read("site/index.html")
    assert "a.csv?sv=2024&sig=***&X-Amz-Credential=***" in said
    assert {name: each["rows"] for name, each in project.index().items()} == dict.fromkeys(
        ["web", "parts", "feed", "out"], 1
    )
    assert "hush" not in repr(project.open().scan().findings)
    holding = [each for each in project.root.rglob("*") if each.is_file() and b"hush" in each.read_bytes()]
    assert sorted(each.name for each in holding) == ["catalog.yml", "out.csv"]


@pytest.mark.parametrize(
    "url", ["https://example.invalid/a.csv?token={}", "sftp://me:{}@example.invalid/a.csv"]
)
def test_a_mask_is_no_wildcard_and_makes_no_two_urls_the_same(project, url):
    project.declare("\n".join(f"{n}: {{type: csv, filepath: '{url.format(n * 9)}'}}" for n in "ab"))
    shown = project.run("show", "a", "--format", "json").json
    assert shown["filepath"] == url.format("***")
    assert "partition" not in project.run("show", "a").text
    shared = [each for each in project.open().check(data=False) if each.rule == "shared-path"]
    assert bool(shared) == url.startswith("sftp")


@pytest.mark.parametrize(
    "line",
    ["filepath: 'https://example.invalid/a?sig=hush'", "params: {api_key: hush}", "x: {Authorization: hush}"],
)
def test_a_quoted_line_of_yaml_is_masked(project, line):
    project.declare(f"a: {{type: csv, {line}, oops: [}}")
    shown = project.run("validate", code=1).text
    assert "1 | a:" in shown
    assert "hush" not in shown


@pytest.mark.parametrize(
    "name",
    [
        "token",
        "access_token",
        "sig",
        "Signature",
        "X-Amz-Signature",
        "X-Goog-Credential",
        "apikey",
        "key",
        "code",
    ],
)
def test_the_names_of_secret_parameters(name):
    assert (
        scrub(f"GET '/a?x=1&{name}=A1b2C3d4%2Fe5F6g7H8&y=2' failed") == f"GET '/a?x=1&{name}=***&y=2' failed"
    )


def test_other_parameters_stay():
    url = "https://example.invalid/a?code=US&sort_key=registration_date&author=me&design=1&token={day}"
    assert scrub(url) == url


def test_a_private_dataset_with_a_token_keeps_its_index_entry(project, site):
    project.declare("web: {type: csv}")
    project.write("conf/local/catalog.yml", f"web: {{filepath: '{site}/a.csv?{QUERY}'}}")
    project.run("scan")
    assert project.run("show", "web", "--format", "json").json["rows"] == 1

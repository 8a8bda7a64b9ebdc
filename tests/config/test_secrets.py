import json
import re
from urllib.parse import quote, quote_plus

import pytest
from internals import scrub

from catalog_core import Catalog

CATALOG = """
    _catalog: {data_root: "${oc.env:DATA_HOME}"}
    named: {type: table, table_name: t, credentials: db}
    inline: {type: csv, credentials: {secret: hush-inline}, fs_args: {password: hush-option}}
    url: {type: csv, filepath: "sftp://me:hush-url@localhost/a.csv"}
    wrapped: {type: CachedDataset, dataset: {type: T, credentials: db}}
    noted: {type: csv, description: "Key ${oc.env:API_KEY}", load_args: {skiprows: "${oc.env:ROWS}"}}
    made: {type: csv}
    transforms:
      fetch: {sql: "select * from noted where k = '${oc.env:API_KEY}'", outputs: made, credentials: db}
"""


@pytest.fixture(autouse=True)
def _secrets(project, monkeypatch):
    for name, value in {"DATA_HOME": "/srv/data", "API_KEY": "hush-variable", "ROWS": "2"}.items():
        monkeypatch.setenv(name, value)
    project.write(
        "conf/local/credentials.yml", "db: {con: 'postgresql://me:hush-db@localhost', port: 5432, user: 7}"
    )


def test_secrets_are_real_only_when_asked_for(sound):
    model = sound(CATALOG, secrets=True)
    db = {"con": "postgresql://me:hush-db@localhost", "port": 5432, "user": "7"}
    assert model.datasets["named"].credentials == model.transforms["fetch"].credentials == db
    assert model.datasets["wrapped"].options["dataset"]["credentials"] == db
    assert model.datasets["inline"].credentials == {"secret": "hush-inline"}
    assert model.datasets["noted"].load_args == {"skiprows": 2}
    assert "hush-url" in model.datasets["url"].location
    assert "hush-variable" in model.transforms["fetch"].sql


def test_no_secret_is_in_the_model_or_its_cache(project, sound):
    model = sound(CATALOG)
    assert "hush" not in repr([*model.datasets.values(), *model.transforms.values()])
    assert (model.datasets["noted"].location, model.datasets["noted"].description) == (
        "/srv/data/data/noted.csv",
        "Key ***",
    )
    assert (model.datasets["named"].credentials, model.transforms["fetch"].inputs) == ({}, ("noted",))
    sound(secrets=True)
    cached = [each.read_bytes() for each in (project.root / ".catalog").iterdir()]
    assert any(b"wrapped" in each for each in cached)
    assert not any(b"hush" in each for each in cached)


@pytest.mark.parametrize(
    ("file", "yaml"),
    [
        ("credentials.yml", "x:\n  password: *hush-star"),
        ("credentials.yml", "x:\n  password: !hush-tag"),
        ("credentials.yml", "x: {password: hush,hush-rest}"),
        ("credentials.yml", "x:\n  pin: 'hush-open"),
        ("credentials.yml", "x: {pin: 'a${hush}'}"),
        ("catalog_2.yml", "b: {type: csv, load_args: {skiprows: '${oc.env:API_KEY}'}}"),
        ("catalog_2.yml", "b: {type: csv, sql: 'select * from \"${oc.env:API_KEY}\"'}"),
        ("catalog_2.yml", "b: {type: csv, credentials: 'mysql://me:hush-name@localhost'}"),
    ],
)
def test_no_finding_shows_a_secret(project, file, yaml):
    project.declare("a: {type: csv, credentials: x}")
    project.write("conf/base/credentials_x.yml", "x: {}" if file.startswith("catalog") else "")
    project.write(f"conf/{file}", yaml)
    shown = project.run("validate", code=None).text
    assert "[" in shown
    assert "hush" not in shown


def test_missing_credentials_are_a_warning_that_names_them(load):
    model = load("a: {type: table, table_name: t, credentials: dbs}")
    assert [(each.severity, each.hint) for each in model.findings] == [("warning", "did you mean 'db'?")]
    assert model.datasets["a"].unresolved == ("the credentials 'dbs' are not defined",)


def test_a_chosen_environment_does_not_see_local_credentials(project, load):
    project.write("conf/prod/catalog.yml", "")
    assert load(CATALOG, "prod", secrets=True).datasets["named"].credentials == {}


def test_a_common_word_in_credentials_does_not_garble_messages(project, sound):
    project.write(
        "conf/local/credentials.yml", "db: {database: catalog, port: '5432', user: data, password: sesame}"
    )
    model = sound("t: {type: table, table_name: t, credentials: db}", secrets=True)
    assert model.datasets["t"].credentials["database"] == "catalog"
    assert scrub("run `catalog scan` on 15432 rows of data") == "run `catalog scan` on 15432 rows of data"
    assert scrub('sesame failed for user "data"') == "*** failed for user ***"


def test_a_scan_keeps_no_option_that_came_from_a_variable(project):
    project.write("a.csv", "xhush-variabley\n1hush-variable2\n")
    project.declare('a: {type: csv, filepath: a.csv, load_args: {sep: "${oc.env:API_KEY}"}}')
    assert Catalog.open(project.root).scan().profiles["a"].rows == 1
    kept = [file.read_bytes() for file in (project.root / ".catalog").rglob("*") if file.is_file()]
    assert kept
    assert not any(b"hush-variable" in content for content in kept)


def test_a_database_file_named_in_credentials_stays_out_of_findings(project):
    project.write("conf/local/credentials.yml", "db: {con: 'sqlite:///hush-folder/shop.db'}")
    project.declare("t: {type: table, table_name: t, credentials: db}")
    [finding] = Catalog.open(project.root).scan().findings
    assert finding.to_json()["message"] == "'t' has no data at ***#t"


@pytest.mark.parametrize("path", ["{root}/hush-folder/shop.db", "./x/../hush-folder/shop.db", "link/shop.db"])
def test_so_it_does_however_its_path_is_spelt(project, path):
    (project.root / "link").symlink_to("hush-folder")
    project.write("conf/local/credentials.yml", f"db: {{con: 'sqlite:///{path.format(root=project.root)}'}}")
    project.declare("t: {type: table, table_name: t, credentials: db}")
    [finding] = Catalog.open(project.root).scan().findings
    assert finding.message == "'t' has no data at ***#t"


@pytest.mark.parametrize(
    "spelt",
    [
        str,
        quote,
        quote_plus,
        lambda text: quote(quote_plus(text), safe=""),
        lambda text: re.sub("%..", lambda found: found[0].lower(), quote_plus(text)),
        lambda text: quote(text, safe="+=/"),
        lambda text: repr(text)[1:-1],
        lambda text: ascii(text)[1:-1],
        lambda text: repr(text.encode())[2:-1],
        lambda text: json.dumps(text)[1:-1].replace("/", r"\/"),
        lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
        lambda text: json.dumps(repr(text)[1:-1])[1:-1],
    ],
)
def test_a_credential_is_masked_however_it_is_escaped(project, sound, spelt):
    secret = "s3/cr +e=t'\"\\é€😀\tend"
    project.write("conf/local/credentials.yml", f"db: {{token: {json.dumps(secret, ensure_ascii=False)}}}")
    sound("t: {type: csv, credentials: db}")
    assert scrub(f"sent <{spelt(secret)}>") == "sent <***>"


def test_a_step_that_raises_with_its_credentials_shows_none(project):
    project.write("conf/local/credentials.yml", "api: {word: 'hush/tok+en=42', pin: 90817}")
    project.write(
        "m.py",
        """
        from urllib.parse import urlencode

        def f(credentials):
            raise RuntimeError(f"401 for /v1?{urlencode(credentials)}")
        """,
    )
    project.declare("a: {type: csv}\ntransforms:\n  call: {python: 'm:f', outputs: a, credentials: api}")
    assert "401 for /v1?word=***&pin=***" in project.run("build", "--format", "json", code=1).out


@pytest.mark.parametrize("resolver", ["params", "runtime_params"])
def test_a_secret_param_stays_masked_under_another_name(project, resolver):
    project.write("conf/parameters.yml", "api_token: hunter22x\npad_token: 2")
    project.write("steps.py", "def make(p, pad):\n    return [p[::-1], pad]")
    project.declare(f"""
        out:
          type: json
          python: steps:make
          params: {{p: "${{{resolver}:api_token}}", pad: "${{params:pad_token}}"}}
    """)
    given = ["--param", "api_token=hunter22x"] if resolver == "runtime_params" else []
    project.run("build", *given)
    assert "hunter22x" not in project.run("show", "out", "--format", "json", *given).text
    assert not any(b"hunter22x" in each.read_bytes() for each in (project.root / ".catalog").glob("*.jsonl"))
    assert project.read("data/out.json").split() == ["[", '"x22retnuh",', "2", "]"]

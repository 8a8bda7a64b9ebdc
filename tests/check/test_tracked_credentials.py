"""`check` fails on a credentials file that git tracks and that spells out a secret."""

import pytest

SECRET = "db: {password: hush-hush}"


@pytest.fixture(autouse=True)
def _catalog(project):
    project.declare("a: {type: memory}")


def found(project):
    findings = project.open().check(data=False)
    return [(each.severity, each.file) for each in findings if each.rule == "tracked-credentials"]


@pytest.mark.parametrize(
    "yaml",
    [
        SECRET,
        "db: {password: 1234}",
        "db: {con: 'postgresql://me:hush@db/crm'}",
        "db: 'postgresql://${oc.env:ME}:hush@db/crm'",
        "db: {con: 'Server=db;Uid=me;Pwd=hush'}",
        "db: {con: 'host=db password=hush'}",
        "db: {password: '${oc.env:DB_PASSWORD,hush}'}",
        "_word: hush\ndb: {password: '${_word}'}",
        "s3: {client_kwargs: {aws_access_key_id: me, aws_secret_access_key: hush}}",
        "api: {key: hush}",
        "api: {url: 'https://example.invalid/a?sv=1&sig=hush'}",
        "api: {headers: {Authorization: Bearer hush}}",
        "api: [me, hush]",
        "github: ghp_hush4Zq8Lm2Xv9Rt6Yb1Nc7",
        'gcp: {pem: "-----BEGIN PRIVATE KEY-----\\nhush"}',
    ],
)
def test_a_literal_secret_fails_and_is_not_shown(project, yaml):
    project.write("conf/prod/credentials.yml", yaml)
    project.commit()
    shown = project.run("check", "--no-data", code=1).text
    assert "error[tracked-credentials]" in shown
    assert "hush" not in shown


@pytest.mark.parametrize(
    "yaml",
    [
        "",
        "# dev_s3:\n#   aws_secret_access_key: key\n",
        "db: {user: reader, password: '${oc.env:DB_PASSWORD}', host: db1.eu-west-1.example.com, port: 5432}",
        "db: {con: 'postgresql://reader:${oc.env:DB_PASSWORD}@db/crm?sslmode=require'}",
        "db: {con: 'sqlite:///data/shop.db'}",
        "db: {password: '${globals:word}', token: null, secret: '', api_key: <your key>}",
        "db: {password: \"${oc.env:DB_PASSWORD,''}\"}",
        "s3: {key: minio, secret: '${oc.env:DB_PASSWORD}', anon: false, endpoint_url: 'http://s3.example.com'}",
        "api: {url: 'https://example.invalid/a?token=${oc.env:T}', authorization: 'Bearer ${oc.env:T}'}",
        "api: [me, '${oc.env:DB_PASSWORD}']",
        "gcp: {token: google_default, id_token: key.json, token_uri: 'https://example.invalid/token'}",
        "azure: {tenant_id: 3f2504e04f8911d39a0c0305e82c3301}",
    ],
)
def test_settings_variables_and_blanks_pass(project, monkeypatch, yaml):
    monkeypatch.setenv("DB_PASSWORD", "hush-hush")
    project.write("conf/credentials.yml", yaml)
    project.commit()
    assert found(project) == []


def test_only_what_git_tracks_counts(project):
    files = ["conf/local/credentials.yml", "conf/prod/credentials/d[b].yml"]
    for file in files:
        project.write(file, SECRET)
    assert found(project) == []
    project.git("init")
    assert found(project) == []
    project.git("add", "--all")
    assert found(project) == [("error", file) for file in files]
    project.run("check", code=1)
    project.declare("_catalog: {ignore: [tracked-credentials]}")
    assert found(project) == []


def test_a_link_counts_by_the_file_that_it_leads_to(project):
    (project.root / "conf/credentials.yml").symlink_to(project.write("private/db.yml", SECRET))
    project.write(".gitignore", "private")
    project.commit()
    assert found(project) == []
    project.git("add", "--force", "private")
    assert found(project) == [("error", "conf/credentials.yml")]


def test_without_git_it_says_that_it_cannot_tell(project, monkeypatch):
    project.write("conf/credentials.yml", SECRET)
    project.commit()
    monkeypatch.setenv("PATH", "")
    assert found(project) == [("warning", "conf/credentials.yml")]

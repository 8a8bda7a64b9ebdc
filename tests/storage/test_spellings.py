"""Entries and credentials as people bring them from other libraries."""

import socket
from base64 import b64encode

import pyarrow as pa
import pytest
from internals import patch
from servers import free_port
from storage.stores import database, iceberg, refusal, rows, save, storage

LOGINS = {
    "s3fs": "{username: KEY, password: SECRET, client_kwargs: {endpoint_url: URL}}",
    "pandas": "{storage_options: {key: KEY, secret: SECRET, endpoint_url: URL}}",
    "deltalake": "{AWS_ACCESS_KEY_ID: KEY, AWS_SECRET_ACCESS_KEY: SECRET, AWS_ENDPOINT_URL: URL,"
    " AWS_ALLOW_HTTP: 'true', AWS_SKIP_SIGNATURE: 'false'}",
    "pyiceberg": "{client.access-key-id: KEY, client.secret-access-key: SECRET,"
    " s3: {endpoint: URL, force-virtual-addressing: false}}",
    "arrow": "{access_key: KEY, secret_key: SECRET, endpoint_override: URL}",
}


@pytest.mark.parametrize("library", LOGINS)
def test_any_librarys_login_serves_files_and_lake_tables(project, s3, monkeypatch, library):
    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "unknown")
    login = LOGINS[library]
    for word, value in {"KEY": s3.key, "SECRET": s3.secret, "URL": s3.endpoint}.items():
        login = login.replace(f": {word}", f": '{value}'")
    assert_all_stores_work(project, s3, login)


def assert_all_stores_work(project, s3, login):
    project.write("conf/credentials.yml", f"login: {login}")
    project.declare(f"""
        file: {{type: csv, filepath: "{s3.url}/t.csv", credentials: login}}
        delta: {{type: delta, filepath: "{s3.url}/delta", credentials: login}}
        iceberg:
          type: iceberg
          table_name: shop.t
          catalog: {{uri: "sqlite:///catalog.db", warehouse: "{s3.url}/lake"}}
          credentials: login
    """)
    catalog = project.open()
    for name in catalog:
        catalog.save(name, pa.table({"n": [1]}))
        assert catalog.load(name, as_="arrow").to_pydict() == {"n": [1]}


@pytest.fixture
def metadata_service(project, monkeypatch):
    """No key in the environment, and every address that a client could fall back on is on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for name in ("AWS_METADATA_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            monkeypatch.setenv(name, str(project.root / name))
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.delenv(name)
        yield listener


@pytest.mark.parametrize("named_in", ["variable", "entry", "nothing"])
def test_a_profile_serves_files_and_lake_tables(project, s3, metadata_service, monkeypatch, named_in):
    name = "default" if named_in == "nothing" else "work"
    keys = f"[{name}]\naws_access_key_id = {s3.key}\naws_secret_access_key = {s3.secret}"
    project.write("AWS_SHARED_CREDENTIALS_FILE", keys)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3.endpoint)
    if named_in == "variable":
        monkeypatch.setenv("AWS_PROFILE", name)
    elif named_in == "entry":
        for variable in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
            monkeypatch.setenv(variable, "of-another-account")
    assert_all_stores_work(project, s3, "{profile: work}" if named_in == "entry" else "{anon: false}")
    with pytest.raises(BlockingIOError):
        metadata_service.accept()


def test_delta_leaves_the_metadata_service_alone_when_told_to(project, s3, metadata_service):
    table = storage(project, "delta", f"{s3.url}/t", credentials={"endpoint_url": s3.endpoint})
    assert refusal(table.files).rule == "access-denied"
    with pytest.raises(BlockingIOError):
        metadata_service.accept()


def test_the_login_of_one_delta_table_does_not_reach_the_next(project, s3):
    url = f"{s3.url}/t"
    stranger = s3.credentials | {"key": "AKIAUNKNOWN", "token": "of-another-account"}
    assert refusal(storage(project, "delta", url, credentials=stranger).files).rule == "access-denied"
    assert storage(project, "delta", url, credentials=s3.credentials).files() == []


def test_an_iceberg_catalog_in_postgres_takes_any_drivers_name(project, postgres):
    save(iceberg(project, uri=postgres.url.replace("postgresql", "postgresql+psycopg2")), {"n": [1]})
    login = {"con": postgres.url.replace("postgresql", "postgres"), "warehouse": "lake"}
    assert rows(storage(project, "iceberg", options={"table_name": "shop.t"}, credentials=login)) == {
        "n": [1]
    }


def test_sqlalchemys_url_and_connect_args(project, postgres):
    login = {"url": postgres.url, "connect_args": {"client_encoding": "latin1"}}
    store = storage(project, "table", options={"table_name": "t"}, credentials=login)
    save(store, {"text": ["€"]})
    assert rows(store) == {"text": ["€"]}


def test_a_read_only_sqlite_url_is_not_written(project):
    save(database(project, "sqlite:///shop.db"), {"n": [1]})
    store = database(project, "sqlite:///file:shop.db?mode=ro&uri=true")
    assert "mode=ro" in refusal(save, store, {"n": [2]}).message
    assert rows(store) == {"n": [1]}


def test_kedros_options_for_part_of_a_delta_table_are_not_ignored(project):
    save(whole := storage(project, "delta", "t"), {"n": [1, 2]})
    part = storage(project, "delta", "t", save_args={"predicate": "n = 1"})
    assert "`predicate`" in refusal(save, part, {"n": [1]}).message
    assert "`filters`" in refusal(rows, storage(project, "delta", "t", load_args={"filters": []})).message
    assert rows(whole) == {"n": [1, 2]}


def test_a_rest_catalog_gets_its_login_and_is_not_waited_on_for_ever(project, monkeypatch):
    patch(monkeypatch, "iceberg_timeout", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        auth = {"type": "basic", "basic": {"username": "user", "password": "word"}}
        store = iceberg(project, uri=f"http://127.0.0.1:{silent.getsockname()[1]}", auth=auth)
        assert "did not answer" in refusal(store.files).message
        with silent.accept()[0] as connection:
            assert b"Authorization: Basic " + b64encode(b"user:word") in connection.recv(4096)

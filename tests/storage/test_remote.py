import gzip
import io
import os
import socket
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from internals import patch
from servers import free_port
from storage.stores import counts, keys, parquet, refusal, rows, save, storage, version


def test_the_version_is_the_etag(project, s3):
    store = storage(project, "csv", f"{s3.url}/a.csv", credentials=s3.credentials)
    versions = []
    for text in ("one", "two", "one"):
        s3.put({"a.csv": text})
        versions.append(version(store))
    assert versions[0] == versions[2] != versions[1]


def test_a_parquet_footer_is_read_by_range(project, s3):
    content = parquet(noise=[os.urandom(1000) for _ in range(2000)])
    s3.put({"a.parquet": content})
    store = storage(project, "parquet", f"{s3.url}/a.parquet", credentials=s3.credentials)
    assert counts(store).rows == 2000
    ranges = [each.range.removeprefix("bytes=").split("-") for each in s3.requests() if each.method == "GET"]
    assert 0 < sum(int(end) - int(start) for start, end in ranges) < len(content) / 10
    assert len(rows(store)["noise"]) == 2000


def test_a_failed_upload_leaves_the_old_object(project, s3):
    s3.put({"a.csv": "old"})
    store = storage(project, "csv", f"{s3.url}/a.csv", credentials=s3.credentials)
    with pytest.raises(ZeroDivisionError), store.stage() as staged:
        staged.path.write_text("half")
        raise ZeroDivisionError
    s3.fail_uploads()
    assert refusal(save, store, "new").rule == "store-error"
    assert (s3.objects(), staged.path.exists()) == ({"a.csv": b"old"}, False)


@pytest.mark.parametrize("path", ["a.csv", "d/{key}.csv"])
def test_only_an_answer_from_the_store_means_missing(project, s3, path):
    store = storage(project, "csv", f"{s3.url}/{path}", credentials=s3.credentials)
    stranger = storage(
        project, "csv", f"{s3.url}/{path}", credentials=s3.credentials | {"key": "AKIAUNKNOWN"}
    )
    assert store.files() == []
    assert refusal(stranger.files).rule == "access-denied"
    s3.stop()
    assert refusal(store.files).rule == "store-error"


@pytest.mark.parametrize("s3", ["moto"], indirect=True)
def test_a_store_that_never_answers_is_waited_on_once(project, s3, monkeypatch):
    patch(monkeypatch, "remote_silence", 600)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        login = s3.credentials | {"endpoint_url": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        fs_args = {"config_kwargs": {"read_timeout": 0.05, "retries": {"total_max_attempts": 1}}}
        first, second = (
            storage(project, "csv", f"{s3.url}/{name}", credentials=login, fs_args=fs_args) for name in "ab"
        )
        assert "Read timeout" in refusal(first.files).message
        assert "not answering" in refusal(second.files).message


def test_an_object_that_changes_or_goes_in_mid_read_is_an_error(project, s3):
    s3.put({"a.parquet": b"a" * 300_000})
    store = storage(project, "parquet", f"{s3.url}/a.parquet", credentials=s3.credentials)
    with store.source(store.files()[0]).open() as file:
        assert file.read(1) == b"a"
        s3.put({"a.parquet": b"b" * 300_000})
        assert refusal(file.read).rule == "store-error"
        s3.stop()
        assert refusal(file.read).rule == "store-error"


def test_credentials_as_kedro_projects_write_them(project, s3):
    s3.put({"d/": "", "d/a.csv": "x", "d/sub/": ""})
    login = {"client_kwargs": {"aws_access_key_id": s3.key, "aws_secret_access_key": s3.secret}}
    fs_args = {"client_kwargs": {"endpoint_url": s3.endpoint}, "open_args_load": {"mode": "r"}}
    url = s3.url.replace("s3:", "s3a:")
    store = storage(project, "csv", f"{url}/d/{{key}}", credentials=login, fs_args=fs_args)
    assert [part.location for part in store.files()] == [f"{s3.url}/d/a.csv"]


def test_a_file_system_with_no_etags_never_claims_a_version(project, tmp_path):
    store = storage(project, "csv", f"memory://{tmp_path.name}/{{key}}.csv")
    assert store.files() == []
    for key in ("a", "a", "b/c"):
        save(store, key, key)
    assert (keys(store), version(store)) == (["a", "b/c"], None)


def test_a_protocol_that_nothing_serves(project):
    assert "Protocol not known" in refusal(storage(project, "csv", "nosuch://a/b.csv").files).message


class Site(SimpleHTTPRequestHandler):
    def send_head(self):
        if self.path.startswith("/private") and "Authorization" not in self.headers:
            return self.send_error(401)
        if self.path.startswith("http://"):  # Asked as a proxy.
            self.path = "/" + self.path.split("/", 3)[3]
        if self.path.startswith("/api") and self.path != "/api/":
            return self.send_error(404)
        return super().send_head()

    def end_headers(self):
        if "encoded" in self.path:
            self.send_header("Content-Encoding", "gzip")
        self.send_header("ETag", "same")
        super().end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(project):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Site, directory=project.root)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_a_web_server(project, site):
    project.write("private/a.parquet", parquet(n=[1]))
    host = f"127.0.0.1:{site.server_port}"
    store = storage(project, "parquet", f"http://me:hunter2@{host}/private/a.parquet")
    assert rows(store) == {"n": [1]}
    assert "hunter2" not in f"{store.files()} {store.location()}"
    assert refusal(save, store, {"n": [2]}).rule == "bad-storage"
    members = storage(project, "parquet", f"http://me:hunter2@{host}/private/{{key}}.parquet")
    assert (keys(members, list("abcdef")), refusal(members.files).hint) == (["a"], "name them under `keys`")
    assert (
        refusal(storage(project, "parquet", f"http://{host}/private/a.parquet").files).rule == "access-denied"
    )
    site.shutdown()
    site.server_close()
    assert refusal(store.files).rule == "store-error"


@pytest.mark.parametrize("s3", ["moto"], indirect=True)
def test_a_silent_store_is_tried_twice(project, s3):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        login = s3.credentials | {"endpoint_url": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        fs_args = {"config_kwargs": {"read_timeout": 0.2}}
        store = storage(project, "csv", f"{s3.url}/a", credentials=login, fs_args=fs_args)
        assert refusal(store.files).rule == "store-error"
        silent.setblocking(False)
        for _ in range(2):
            silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_two_colons_in_a_key_are_text(project, s3):
    store = storage(project, "csv", f"{s3.url}/a::b/{{key}}", credentials=s3.credentials)
    for key in ("iam::1", "iam::2"):
        save(store, key, key)
    assert s3.objects() == {"a::b/iam::1": b"iam::1", "a::b/iam::2": b"iam::2"}
    store.remove(("iam::1",))
    assert [store.source(each).open().read() for each in store.files()] == [b"iam::2"]
    assert refusal(save, store, "cut", "iam::2?versionId=1").rule == "bad-storage"
    save(storage(project, "csv", "iam::1.csv"), "local")
    assert project.read("iam::1.csv") == "local"


def test_a_file_in_an_archive_in_a_bucket(project, s3):
    store = storage(project, "csv", f"zip://a.csv::{s3.url}/me@c.zip", credentials={"s3": s3.credentials})
    for text in (b"one", b"another"):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("a.csv", text)
        s3.put({"me@c.zip": packed.getvalue()})
        assert store.source(store.files()[0]).open().read() == text


@pytest.mark.parametrize(("format", "path"), [("csv", "a.csv"), ("csv", "d/{key}.csv"), ("delta", "t")])
def test_a_missing_bucket_is_not_missing_data(project, s3, format, path):
    finding = refusal(storage(project, format, f"{s3.url}-typo/{path}", credentials=s3.credentials).files)
    assert (finding.rule, "typo" in finding.message) == ("store-error", True)


class Azure(MemoryFileSystem):
    """As adlfs does, it starts a copy and does not wait for it."""

    protocol = "abfss"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("abfss://"))

    def split_path(self, path):
        return path.lstrip("/").split("/", 1)

    def cp_file(self, path1, path2):
        self.pipe_file(path2, b"")


def test_a_folder_on_azure_does_not_rest_on_a_pending_copy(project, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules["fsspec.registry"]._registry, "abfss", Azure)
    store = storage(project, "parquet", f"abfss://{tmp_path.name}/t/")
    assert "does not exist" in refusal(store.files).message
    fsspec.filesystem("abfss").mkdir(tmp_path.name)
    for value in (1, 2):
        save(store, {"n": [value]})
    assert (rows(store), store.files()[0].location.rpartition("/")[2]) == ({"n": [2]}, "part-0.parquet")


@pytest.mark.parametrize(
    ("file", "address"),
    [
        ("x.csv.gz", "x.csv.gz?sig=a.b"),
        ("encoded.csv.gz", "encoded.csv.gz"),
        ("encoded.csv", "encoded.csv"),
        ("api/index.html", "api/"),
        ("iam::1.csv", "iam::1.csv"),
    ],
)
def test_a_web_address_gives_its_file(project, site, file, address):
    text = b"n\n1\n"
    project.write(file, gzip.compress(text) if "gz" in file or "encoded" in file else text)
    project.declare(f"t: {{type: csv, filepath: 'http://127.0.0.1:{site.server_port}/{address}'}}")
    assert project.open().load("t", as_="arrow").to_pydict() == {"n": [1]}


def test_the_signature_of_a_web_address_is_kept_nowhere(project, site):
    project.write("x.csv.gz", gzip.compress(b"Title\n\nn,m\n1,2\n"))
    address = f"http://127.0.0.1:{site.server_port}/x.csv.gz?sig=SIGNATURE42"
    project.declare(f"t: {{type: csv, filepath: '{address}'}}\nout: {{type: csv, sql: from t}}")
    said = "".join(
        project.run(command, code=code).text for command, code in [("scan", 0), ("build", 0), ("check", None)]
    )
    kept = [project.root / "conf/index.json", *project.root.glob(".catalog/**/*")]
    assert "SIGNATURE42" not in said
    assert [each.name for each in kept if each.is_file() and b"SIGNATURE42" in each.read_bytes()] == []


def test_a_key_in_a_web_address_is_text(project, site):
    project.write("a#1.parquet", parquet(n=[1]))
    store = storage(project, "parquet", f"http://127.0.0.1:{site.server_port}/{{key}}.parquet")
    [file] = store.files([("a#1",), ("a#2",)])
    assert store.source(file).open().read() == parquet(n=[1])


def test_a_web_server_is_reached_through_the_proxy(project, site, monkeypatch):
    project.write("a.parquet", parquet(n=[1]))
    for name in ("http_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{site.server_port}")
    assert rows(storage(project, "parquet", f"http://127.0.0.1:{free_port()}/a.parquet")) == {"n": [1]}

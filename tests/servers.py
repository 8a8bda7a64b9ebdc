"""Fixtures for real servers on loopback. Each starts once per process, when a test first asks for it."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pytest
from run import minio, postgres_programs


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Request(NamedTuple):
    method: str
    path: str
    range: str | None


class Bucket:
    """A new bucket behind a port of its own. It takes `credentials`, and the dummy key in the environment."""

    key = "AKIATESTSTORAGEKEY"
    secret = "s3-secret-that-must-not-show"

    def __init__(self, process):
        self._process = process
        self.name = f"bucket-{secrets.token_hex(4)}"
        self.url = f"s3://{self.name}"
        self.endpoint = f"http://127.0.0.1:{self._call('open', [self.key, 'testing'])}"
        self.credentials = {"key": self.key, "secret": self.secret, "endpoint_url": self.endpoint}

    def put(self, objects):
        """Store text or bytes by name, without a request."""
        as_bytes = {name: each.encode() if isinstance(each, str) else each for name, each in objects.items()}
        self._call("put", {name: each.decode("latin-1") for name, each in as_bytes.items()})

    def put_folder(self, folder, prefix):
        files = (each for each in Path(folder).rglob("*") if each.is_file())
        self.put({f"{prefix}/{each.relative_to(folder).as_posix()}": each.read_bytes() for each in files})

    def objects(self):
        """The bytes of every object by name, even after `stop`."""
        return {name: each.encode("latin-1") for name, each in self._call("get").items()}

    def requests(self):
        """Those since the last call."""
        return [Request(*each) for each in self._call("requests")]

    def fail_uploads(self, fail=True):
        self._call("fail_uploads", fail)

    def stop(self):
        self._call("close")

    def _call(self, method, *arguments):
        print(json.dumps([method, self.name, *arguments]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def running_doors(*store):
    command = [sys.executable, "-P", Path(__file__).with_name("s3_server.py"), *store]
    return running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@pytest.fixture(scope="session")
def s3_server():
    with running_doors() as process:
        yield process


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    """A real store, which checks signatures. It knows only `Bucket.key`."""
    if not (program := minio()):
        give_up = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        give_up(
            "MinIO was not found: put `minio` on the PATH, or `micromamba` for tests/run.py to install it"
        )
    folder, address = tmp_path_factory.mktemp("minio"), f"127.0.0.1:{free_port()}"
    settings = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": Bucket.key,
        "MINIO_ROOT_PASSWORD": Bucket.secret,
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
    }
    command = [program, "server", "--quiet", "--address", address, folder / "data"]
    with running(command, env=settings), running_doors(address, Bucket.key, Bucket.secret) as process:
        yield process


@pytest.fixture
def s3(s3_server):
    bucket = Bucket(s3_server)
    yield bucket
    bucket.stop()


@dataclass(frozen=True)
class Database:
    port: int
    name: str = "postgres"
    password: str = "pg-secret-that-must-not-show"

    @property
    def url(self):
        return f"postgresql://owner:{self.password}@127.0.0.1:{self.port}/{self.name}"

    def execute(self, sql):
        """Run statements, and give the first one's rows if it has any."""
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def running_postgres():
    programs = postgres_programs()
    assert programs, "PostgreSQL's programs were not found; `python3 tests/run.py` installs them"
    # The server refuses to run as root, and another user cannot enter pytest's own folders.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    database = Database(free_port())
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:

        def run(program, *arguments):
            done = subprocess.run(
                [programs / program, "-D", "data", *arguments],
                cwd=folder,
                user=user,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout + done.stderr

        Path(folder, "password").write_text(database.password)
        if user:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, user)
        run(
            "initdb",
            "--username=owner",
            "--pwfile=password",
            "--auth=password",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        )
        with Path(folder, "data", "postgresql.conf").open("a") as settings:
            print(
                f"port={database.port}",
                "listen_addresses='127.0.0.1'",
                "unix_socket_directories=''",
                "fsync=off",
                sep="\n",
                file=settings,
            )
        run("pg_ctl", "start", "--wait", "--log=log")
        try:
            yield database
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as database:
        yield database


@pytest.fixture
def postgres(postgres_server):
    """A new, empty database."""
    name = f"db_{secrets.token_hex(4)}"
    postgres_server.execute(f"create database {name}")
    return Database(postgres_server.port, name)

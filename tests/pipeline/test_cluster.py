"""A scheduler and two worker processes on loopback. The workers cannot see any project's folder."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from distributed import Client
from internals import patch
from projects import REPOSITORY
from servers import free_port

from catalog_core import CatalogError

# Hiding a folder from one process takes privileges, so the workers refuse its paths themselves.
BLIND = """
import os, sys
HIDDEN = {hidden!r}

def refuse(path):
    if isinstance(path, (str, os.PathLike)) and str(path).startswith(HIDDEN):
        raise FileNotFoundError(2, "No such file or directory", str(path))

def audit(event, arguments):
    if event in ("open", "os.listdir", "os.scandir", "os.mkdir"):
        refuse(arguments[0])

def stat(path, *more, real=os.stat, **options):
    refuse(path)
    return real(path, *more, **options)

os.stat = stat
sys.addaudithook(audit)
"""
PROGRAM = """
import asyncio, sys
from distributed import Scheduler, Worker

async def serve(role, address, threads):
    here = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    if role == "scheduler":
        server = Scheduler(port=int(address.rpartition(":")[2]), **here)
    else:
        server = Worker(address, nthreads=int(threads), **here)
    async with server:
        await server.finished()

asyncio.run(serve(*sys.argv[1:]))
"""
STEPS = """
    import os
    from pathlib import Path
    from lib.model import Model

    def fit(total, marker):
        if marker and not Path(marker).exists():
            Path(marker).touch()
            os.kill(int(Path(marker).suffix[1:] or os.getpid()), 9)
        return Model(int(total.qty[0]))

    def report(model, fail):
        assert not fail, "on purpose"
        return {"double": model.double(), "pid": os.getpid()}
"""


@dataclass
class Cluster:
    address: str
    folder: Path
    hidden: str
    stack: ExitStack
    threads: int = 1

    def __post_init__(self):
        self.workers = []

    def start(self, role):
        program = BLIND.format(hidden=self.hidden) + PROGRAM
        with (self.folder / "log").open("a") as log:
            command = [sys.executable, "-c", program, role, self.address, str(self.threads)]
            process = self.stack.enter_context(
                subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
            )
        self.stack.callback(process.kill)
        return process

    def staff(self, count):
        self.workers = [each for each in self.workers if each.poll() is None]
        while len(self.workers) > count:
            self.workers.pop().kill()
        self.workers += [self.start("worker") for _ in range(count - len(self.workers))]
        with Client(self.address, timeout=120, set_as_default=False) as client:
            deadline = time.monotonic() + 120
            while len(client.nthreads()) != count:
                assert time.monotonic() < deadline
                time.sleep(0.05)


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with ExitStack() as stack:
        address, hidden = f"tcp://127.0.0.1:{free_port()}", tmp_path_factory.getbasetemp() / "test_"
        running = Cluster(address, tmp_path_factory.mktemp("cluster"), str(hidden), stack)
        running.start("scheduler")
        yield running


@pytest.fixture
def cluster(scheduler):
    scheduler.staff(2)
    return scheduler


@pytest.fixture
def remote(project, s3):
    project.write("conf/credentials.yml", json.dumps({"store": s3.credentials}))
    project.declare(f"""
        _catalog: {{data_root: "{s3.url}/team"}}
        raw: {{type: csv, filepath: "raw/{{month}}.csv", credentials: store, columns: {{qty: {{min: 0}}}}}}
        clean:
          type: csv
          filepath: "clean/{{month}}.csv"
          credentials: store
          sql: select qty, qty::text as code from raw
          columns: {{qty: {{unique: true, references: raw.qty}}}}
        total: {{type: parquet, credentials: store, sql: "select sum(qty) qty, min(code) code from clean"}}
        model: {{type: memory, python: "steps:fit", inputs: [total], params: {{marker: ""}}}}
        report:
          type: json
          credentials: store
          python: steps:report
          inputs: [model]
          params: {{fail: false}}
    """)
    project.write("steps.py", STEPS)
    project.write(
        "lib/model.py",
        "class Model:\n def __init__(self, n): self.n = n\n def double(self): return self.n * 2",
    )
    s3.put({f"team/raw/0{n}.csv": f"qty\n{n}\n" for n in (1, 2, 3)})
    return project


def test_a_cluster_builds_what_a_local_build_would_and_shares_its_records(remote, cluster, build, edit, rows):
    assert len(build(scheduler=cluster.address)) == 6
    report = remote.open().load("report")
    assert report["double"] == 12 and report["pid"] in [each.pid for each in cluster.workers]
    assert rows("total") == [(6, "1")]
    assert build() == build(scheduler=cluster.address) == {}
    edit("lib/model.py", "* 2", "* 3")
    assert list(build(scheduler=cluster.address)) == ["model", "report"]
    assert remote.open().load("report")["double"] == 18


def test_no_data_passes_through_the_coordinator(remote, cluster, build, monkeypatch):
    from internals import RemoteFiles

    monkeypatch.setattr(RemoteFiles, "_open", None)
    monkeypatch.setattr(RemoteFiles, "_content", None)
    monkeypatch.setattr(RemoteFiles, "_put", None)
    assert len(build(scheduler=cluster.address)) == 6


def test_a_scan_on_a_cluster_gives_the_same_index(remote, cluster):
    assert remote.run("scan", "raw", "--scheduler", cluster.address, "--format=json").json["scanned"] == [
        "raw"
    ]
    index = remote.read("conf/index.json")
    remote.run("scan", "raw", "--force")
    assert remote.read("conf/index.json") == index and remote.index()["raw"]["rows"] == 3


def test_a_failure_shows_the_projects_code_and_no_secret(remote, cluster, s3, edit):
    result = remote.run("build", "--scheduler", cluster.address, "--param", "fail=true", code=1)
    assert "steps.py:12: error[python-error]" in result.err and "on purpose" in result.err
    s3.put({"team/raw/04.csv": "qty\n4\n"})
    s3.fail_uploads()
    refused = remote.run("build", "--scheduler", cluster.address, "-v", code=1)
    assert "failed   clean[04]" in refused.out
    assert s3.secret not in result.text + refused.text + (cluster.folder / "log").read_text()


@pytest.mark.parametrize("entry", ["type: csv, sql: from local", "type: csv, sql: select 1 as n"])
def test_workers_that_cannot_reach_a_local_path_say_so(project, cluster, entry):
    project.declare(f"local: {{type: csv, filepath: local.csv}}\nout: {{{entry}}}")
    project.write("local.csv", "n\n1\n")
    report = project.open().build(scheduler=cluster.address)
    assert [each.rule for each in report.findings] == ["unreachable-path"]
    assert "unreachable-path" in project.run("scan", "local", "--scheduler", cluster.address, code=1).text
    assert sorted(each.name for each in project.root.iterdir()) == [".catalog", "conf", "local.csv"]


def test_workers_may_use_a_folder_that_they_share(project, cluster, build, rows):
    project.declare(f"""
        _catalog: {{data_root: "{cluster.folder}/shared"}}
        one: {{type: csv, filepath: one.csv}}
        two: {{type: csv, filepath: two.csv, sql: select n + 1 as n from one}}
    """)
    (cluster.folder / "shared").mkdir()
    (cluster.folder / "shared/one.csv").write_text("n\n1\n")
    build(scheduler=cluster.address)
    assert rows("two") == [(2,)]
    assert sorted(each.name for each in (cluster.folder / "shared").iterdir()) == ["one.csv", "two.csv"]


def test_the_other_worker_finishes_the_step_of_one_that_is_killed(remote, cluster, build):
    build(scheduler=cluster.address, params={"marker": str(cluster.folder / "first-death")})
    assert sorted(each.poll() or 0 for each in cluster.workers) == [-9, 0]
    assert remote.open().load("report")["double"] == 12


def test_losing_the_last_worker_is_an_error_and_finished_steps_stay(remote, scheduler, build, monkeypatch):
    scheduler.staff(1)
    patch(monkeypatch, "dask_vacant_seconds", 1)
    report = remote.open(params={"marker": str(scheduler.folder / "last-death")}).build(
        scheduler=scheduler.address
    )
    assert report.failed == [("model", None)] and "has had no workers" in report.findings[0].message
    assert list(build()) == ["model", "report"]


def shared(project, cluster, source, *entries):
    """A project whose outputs lie in a new folder that the workers can see."""
    folder = Path(tempfile.mkdtemp(dir=cluster.folder))
    project.declare("\n".join([f'_catalog: {{data_root: "{folder}"}}', *entries]))
    project.write("steps.py", f"import os, subprocess, time\nFOLDER = {str(folder)!r}\n{source}")
    return folder


def test_what_a_step_uses_is_watched_and_compared_on_the_workers(project, cluster, build, edit, monkeypatch):
    source = """
import importlib
def step():
    rule = importlib.import_module("RULES.TAX".lower())
    return [open(FOLDER + "/k").read(), rule.K, os.environ.get("RATE")]
"""
    folder = shared(project, cluster, source, "out: {type: yaml, python: 'steps:step'}")
    project.write("rules/tax.py", "K = 1")
    (folder / "k").write_text("1")
    monkeypatch.setenv("RATE", "only here")
    build(scheduler=cluster.address)
    assert build(scheduler=cluster.address) == {}
    (folder / "k").write_text("2")
    assert build(scheduler=cluster.address)["out"].endswith("/k' changed")
    edit("rules/tax.py", "1", "3")
    assert build(scheduler=cluster.address) == {"out": "code changed"}
    assert project.open().load("out") == ["2", 3, None]
    assert build() == {"out": "environment variable 'RATE' changed"}


def test_a_credential_is_masked_in_what_a_worker_prints(project, cluster, build):
    project.write("conf/credentials.yml", "api: {token: very-secret-token}")
    source = """
def step(credentials):
    print("printed", credentials["token"], flush=True)
    return subprocess.call(["echo", "child", credentials["token"]])
"""
    transform = "transforms: {call: {python: 'steps:step', outputs: out, credentials: api}}"
    shared(project, cluster, source, "out: {type: yaml}", transform)
    build(scheduler=cluster.address)
    deadline = time.monotonic() + 60
    while "child ***" not in (log := (cluster.folder / "log").read_text()):
        assert time.monotonic() < deadline and "very-secret" not in log
        time.sleep(0.05)
    assert "printed ***" in log and "very-secret" not in log


def test_a_worker_with_other_code_of_the_same_version_is_refused(shop, scheduler):
    scheduler.staff(0)
    copy = shutil.copytree(REPOSITORY / "catalog_core", scheduler.folder / "catalog_core")
    try:
        with (copy / "util/text.py").open("a") as file:
            file.write("EDITED = True\n")
        scheduler.staff(1)
        with pytest.raises(CatalogError, match="has other code"):
            shop.open().build(scheduler=scheduler.address)
    finally:
        scheduler.staff(0)
        shutil.rmtree(copy)


def test_a_step_is_not_failed_for_sharing_a_worker_with_one_that_kills_it(
    project, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    with ExitStack() as stack:
        own = Cluster(
            f"tcp://127.0.0.1:{free_port()}", tmp_path_factory.mktemp("cluster"), "/none", stack, threads=2
        )
        source = """
def bad():
    while not os.path.exists(FOLDER + "/waits"): time.sleep(0.01)
    open(FOLDER + "/died", "w").close()
    os._exit(1)
def good():
    open(FOLDER + "/waits", "w").close()
    if not os.path.exists(FOLDER + "/died"): time.sleep(99)
    return 1
"""
        shared(
            project,
            own,
            source,
            *(f"{name}: {{type: yaml, python: 'steps:{name}'}}" for name in ("bad", "good")),
        )
        own.start("scheduler")
        own.staff(1)
        with ThreadPoolExecutor() as pool:
            building = pool.submit(project.open().build, scheduler=own.address)
            while not building.done():
                own.workers = [each if each.poll() is None else own.start("worker") for each in own.workers]
                time.sleep(0.05)
    assert (building.result().failed, project.open().load("good")) == ([("bad", None)], 1)


def test_an_unreachable_scheduler_is_an_error_that_shows_no_password(shop, monkeypatch):
    patch(monkeypatch, "dask_connect_seconds", 0.3)
    port = free_port()
    for address in (f"tcp://127.0.0.1:{port}", f"nonsense://me:hidden@127.0.0.1:{port}"):
        with pytest.raises(CatalogError, match="cannot reach a Dask scheduler") as refusal:
            shop.open().build(scheduler=address)
        assert "hidden" not in str(refusal.value)


def test_losing_the_scheduler_is_an_error_and_finished_steps_stay(remote, tmp_path_factory, build):
    with ExitStack() as stack:
        own = Cluster(
            f"tcp://127.0.0.1:{free_port()}", tmp_path_factory.mktemp("cluster"), str(remote.root), stack
        )
        marker = own.folder / f"kill.{own.start('scheduler').pid}"
        own.staff(1)
        result = remote.spawn("build", "--param", f"marker={marker}", "--scheduler", own.address, code=1)
    assert "failed   model" in result.out and "lost the cluster" in result.err
    assert "Traceback" not in result.err
    assert list(build()) == ["model", "report"]


def test_each_write_mode(project, s3, cluster, build, rows):
    project.write("conf/credentials.yml", json.dumps({"store": s3.credentials}))
    project.declare(f"""
        _catalog: {{data_root: "{s3.url}"}}
        feed: {{type: csv, filepath: feed.csv, credentials: store}}
        latest: {{type: csv, credentials: store, write: merge, primary_key: id, sql: from feed}}
        versions: {{type: parquet, credentials: store, write: history, primary_key: id, sql: from feed}}
        log:
          type: parquet
          credentials: store
          write: append
          cursor: n
          sql: from feed where $cursor is null or n > $cursor
    """)
    for now, content in (("2026-01-01", "007,1\n8,2\n"), ("2026-02-01", "8,3\n")):
        s3.put({"feed.csv": f"id,n\n{content}"})
        build(scheduler=cluster.address, now=now)
    build(scheduler=cluster.address, force=True)
    assert rows("latest") == [("007", 1), ("8", 3)]
    assert rows("log") == [("007", 1), ("8", 2), ("8", 3)]
    assert [(n, end and end.month) for _, n, _, end in rows("versions")] == [(1, 2), (2, 2), (3, None)]

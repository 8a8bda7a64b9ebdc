"""Where Python steps run, what keeps them apart, and what is masked in what they print."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from internals import patch
from projects import COMMAND

HEAD = "import os, random, subprocess, sys, threading, time\nfrom pathlib import Path\n"


def steps(project, source, *names):
    project.declare("\n".join(f"{name}: {{type: yaml, python: 'm:{name}'}}" for name in names))
    project.write("m.py", HEAD + source)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_steps_run_side_by_side_from_a_script_with_no_main_guard(project):
    meet = """
def a():
    Path(f"../{os.getpid()}.here").touch()
    while subprocess.getoutput("ls .. | grep -c here") != "2": time.sleep(0.01)
    return os.getpid()
b = a
"""
    steps(project, meet, "a", "b")
    project.write("script.py", "from catalog_core import Catalog\nprint(Catalog.open().build(jobs=2).ok)")
    assert subprocess.check_output([sys.executable, "script.py"], text=True, timeout=60) == "True\n"
    pids = {project.open().load(name) for name in "ab"}
    assert len(pids) == 2 and not any(map(is_running, pids))


@pytest.mark.parametrize("jobs", [None, 1])
def test_a_lone_step_runs_on_the_callers_thread_and_in_the_root(project, build, monkeypatch, jobs):
    steps(project, "def a(): return [os.getpid(), threading.current_thread().name, os.getcwd()]", "a")
    monkeypatch.chdir(project.root / "conf")
    build(jobs=jobs)
    assert project.open().load("a") == [os.getpid(), "MainThread", str(project.root)]


def test_a_breakpoint_works_with_one_job_and_says_so_otherwise(project):
    project.write("conf/credentials.yml", "api: {token: very-secret-token}")
    steps(project, "def a():\n n = 6\n breakpoint()\n return n", "a")
    assert "-j 1" in project.spawn("build", "-j2", code=1).err
    assert "(Pdb) 42" in project.spawn("build", "-j1", input="p n * 7\nc\n").err
    assert "nothing to run" in project.spawn("build").out


@pytest.mark.parametrize(
    ("crash", "words"),
    [
        ("os._exit(0)", "exited with the code 0"),
        ("os.kill(os.getpid(), 11)", "killed by SIGSEGV"),
        ("os.kill(os.getpid(), 9) if os.fork() else time.sleep(99)", "killed by SIGKILL"),
    ],
)
def test_a_crash_fails_only_its_step(project, crash, words):
    steps(project, f"def a(): {crash}\ndef b(): return 1\nc = b", "a", "b", "c")
    report = project.open().build(jobs=2)
    assert (report.failed, len(report.ran)) == ([("a", None)], 2)
    assert words in report.findings[0].message


def test_no_step_inherits_anothers_seed_folder_variables_or_plot_settings(project, build):
    source = """
import matplotlib, numpy
def a():
    random.seed(1); numpy.random.seed(1); os.chdir(".."); os.environ["LEFT"] = "1"
    matplotlib.rcParams["lines.linewidth"] = 9
    return 1
def b(): return [random.random(), numpy.random.rand()]
def c(): return [os.getcwd(), os.environ.get("LEFT"), matplotlib.rcParams["lines.linewidth"]]
"""
    steps(project, source, "a", "b", "c")
    draws = []
    for _ in range(2):
        build(force=True, jobs=1)
        draws += project.open().load("b")
    assert (len(set(draws)), project.open().load("c")) == (4, [str(project.root), None, 1.5])


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_seed_at_import_holds_for_each_step_of_the_module(project, build, jobs):
    steps(project, "random.seed(1)\ndef a(): return random.random()\nb = c = a", "a", "b", "c")
    build(jobs=jobs)
    assert len({project.open().load(name) for name in "abc"}) == 1


def test_a_memory_value_goes_to_a_worker_if_it_can_be_pickled(project, build):
    project.declare("""
        lock: {type: memory, python: "m:lock"}
        box: {type: memory, python: "m:Box"}
        here: {type: yaml, python: "m:use", inputs: [lock]}
        there: {type: yaml, python: "m:use", inputs: [box]}
    """)
    project.write(
        "m.py",
        f"{HEAD}class Box: ...\nlock = lambda: threading.Lock()\n"
        "def use(x): return [os.getpid(), type(x) is Box]",
    )
    build(jobs=2)
    here, there = map(project.open().load, ("here", "there"))
    assert (here, there[0] == os.getpid(), there[1]) == ([os.getpid(), False], False, True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_or_child_outlives_a_stopped_build(project, stop):
    stuck = """
def a():
    child = subprocess.Popen(["sleep", "99"])
    Path("pids.tmp").write_text(f"{os.getpid()} {child.pid}")
    os.rename("pids.tmp", "pids")
    return 9 ** 9 ** 9 % 7
"""
    steps(project, stuck, "a")
    script = """
import signal, time
from catalog_core import Catalog
signal.signal(signal.SIGINT, signal.default_int_handler)
try: Catalog.open().build(jobs=2)
except KeyboardInterrupt: time.sleep(99)
"""
    with subprocess.Popen([sys.executable, "-c", script]) as caller:
        try:
            wait_for(Path("pids").exists)
            caller.send_signal(stop)
            wait_for(lambda: not any(map(is_running, project.read("pids").split())))
        finally:
            caller.kill()
    assert not (project.root / "data/a.yml").exists()


@pytest.mark.parametrize("jobs", [1, 2])
def test_reused_joblib_workers_run_no_old_code(project, jobs):
    source = "from joblib import Parallel, delayed\ndef one(): return 111\n"
    steps(project, source + "def a(): return Parallel(n_jobs=2)(delayed(one)() for _ in 'ab')", "a")
    script = f"""
import pathlib
from catalog_core import Catalog
catalog, module = Catalog.open(), pathlib.Path("m.py")
catalog.build(jobs={jobs})
module.write_text(module.read_text().replace("111", "222"))
catalog.build(jobs={jobs})
"""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    subprocess.run([sys.executable, "-c", script], check=True, env=variables)
    assert project.open().load("a") == [222, 222]


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_a_child_or_thread_that_writes_to_the_project_is_refused_at_once(project, jobs):
    source = f"""
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from catalog_core import Catalog
def refusal(pool): return pool.submit(save).exception().findings[0].rule
def save(): Catalog.open().save("a", 1)
def a():
    said = subprocess.run([*{COMMAND}, "build"], env={{}}, capture_output=True, text=True).stderr
    return ["read-only" in said, refusal(ProcessPoolExecutor(1)), refusal(ThreadPoolExecutor())]
"""
    steps(project, source, "a")
    project.spawn("build", jobs, timeout=60)
    assert project.open().load("a") == [True, "read-only", "read-only"]


@pytest.fixture
def talking(project):
    project.write("conf/credentials.yml", "api: {token: 's3cr3t/tok+en=42', phrase: open s3cr3t sesame}")
    project.declare("a: {type: yaml}\ntransforms:\n  call: {python: 'm:f', outputs: a, credentials: api}")
    source = """
import logging
from urllib.parse import urlencode
def f(credentials):
    print("printed", credentials)
    logging.Logger("step").warning("logged %s", urlencode(credentials))
    for letter in f"spelt {credentials['token']} {credentials['phrase']}\\n":
        print(end=letter, flush=True)
    os.write(1, f"raw {credentials['token']}\\n".encode())
    subprocess.run(["sh", "-c", 'echo "child $0" >&2', credentials["token"]])
    print(end=f"last {credentials['token']}")
    raise RuntimeError("401 for /v1?" + urlencode(credentials))
"""
    project.write("m.py", HEAD + source)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("caller", ["command", "script"])
def test_a_credential_is_masked_in_all_that_a_step_prints(project, talking, caller, jobs):
    script = [sys.executable, "-c", f"import catalog_core; catalog_core.Catalog.open().build(jobs={jobs})"]
    command = script if caller == "script" else [*COMMAND, "build", f"-j{jobs}", "--format=json"]
    done = subprocess.run(command, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert "s3cr3t" not in said
    for line in (
        "printed {'token': '***'",
        "logged token=***",
        "spelt *** ***",
        "raw ***",
        "child ***",
        "last ***",
    ):
        assert line in said


@pytest.mark.parametrize("jobs", [1, 2])
def test_prints_reach_a_notebooks_own_streams_masked(project, talking, capsys, jobs):
    project.open().build(jobs=jobs)
    out, err = capsys.readouterr()
    assert "printed {'token': '***'" in out and "s3cr3t" not in out + err


def test_many_small_queries_write_the_same_files_with_a_worker_as_without(project, monkeypatch):
    patch(monkeypatch, "steps_for_worker", 50)
    project.declare("""
        parts: {type: csv, filepath: 'parts/{part}.csv'}
        out:
          type: parquet
          filepath: out/{part}.parquet
          sql: select g, sum(if(n = 77, error('odd'), n)), max(sleep_ms(6)::text) from parts group by g
    """)
    for part in range(10, 80):
        project.write(f"parts/{part:02}.csv", f"g,n\na,{part}\nb,1\n")

    def built(jobs):
        failed = project.open().build(force=True, jobs=jobs).failed
        return [each.key for each in failed], {
            file.name: file.read_bytes() for file in project.root.glob("out/*")
        }

    assert (shared := built(2))[0] == ["77"] and len(shared[1]) == 69 and shared == built(1)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_file_that_a_step_leaves_open_is_flushed_when_the_build_ends(project, jobs):
    source = "class Log:\n    file = open('../log.txt', 'w')\ndef a():\n    return Log.file.write('done')"
    steps(project, source, "a")
    project.spawn("build", f"-j{jobs}")
    assert project.read("../log.txt") == "done"

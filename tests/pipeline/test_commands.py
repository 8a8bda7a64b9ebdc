"""Steps that run a program."""

import json
import os
import select
import signal
import subprocess
import sys
from itertools import product

import pytest
from projects import COMMAND

RAW = "raw: {type: csv, filepath: data/raw.csv}\n"
COPY = "out:\n  type: csv\n  filepath: out/out.csv\n  cmd: sh copy.sh {raw} {out}\n"
SCRIPT = 'cp "$1" "$2"\n'


@pytest.fixture(autouse=True)
def files(project):
    project.write("data/raw.csv", "n\n1\n2\n")
    project.write("copy.sh", SCRIPT)
    project.write(".gitignore", ".catalog\nout\n")
    project.declare(RAW + COPY)


def ran(project, **options):
    report = project.open().build(**options)
    assert report.ok, report.findings
    return [str(each.reason) for each in report.ran]


def test_it_runs_when_its_script_deps_or_input_change(project):
    project.declare(RAW + COPY + "  deps: [lib/**/*.txt]\n")
    assert "matches no file" in project.run("check", code=1).text
    assert "matches no file" in project.run("build", code=1).text
    project.write("lib/a.txt", "a")
    assert ran(project) == ["never built"]
    assert project.read("out/out.csv") == "n\n1\n2\n"
    assert ran(project) == []
    for path in ("copy.sh", "lib/a.txt", "lib/deep/b.txt"):
        project.write(path, SCRIPT + "# edited")
        assert ran(project) == ["code changed"]
    project.write("data/raw.csv", "n\n3\n")
    assert ran(project) == ["input 'raw' changed"]
    shown = project.run("show", "out").out
    assert "Built by a command" in shown and "sh copy.sh {raw} {out}" in shown


def test_deps_count_for_a_function(project):
    project.write("steps.py", "def same(raw):\n    return raw\n")
    project.declare(
        RAW + "out: {type: csv, filepath: out/o.csv, python: 'steps:same', inputs: raw, deps: lib}"
    )
    for text in "ab":
        project.write("lib/a.txt", text)
        assert len(ran(project)) == 1
    assert ran(project) == []


def test_each_value_is_one_argument_and_a_script_brings_its_imports(project):
    project.write("bin/helper.py", "import json")
    project.write("bin/args.py", "import sys, helper\nhelper.json.dump(sys.argv[2:], open(sys.argv[1], 'w'))")
    project.declare(f"""
        _catalog: {{params: {{shared: 7}}}}
        out:
          type: text
          filepath: out/args.txt
          params: {{odd: "a b; $(x) '{{out}}", tree: {{deep: true}}}}
          cmd: >-
            {sys.executable} bin/args.py {{out}} {{odd}} --x={{tree.deep}} {{shared}}
            {{{{odd}}}} '{{"a": {{"b": 1}}}}' '>'
    """)
    ran(project)
    expected = ["a b; $(x) '{out}", "--x=true", "7", "{odd}", '{"a": {"b": 1}}', ">"]
    assert json.loads(project.read("out/args.txt")) == expected
    project.write("bin/helper.py", "import json, os")
    assert ran(project) == ["code changed"]


def test_a_step_for_each_key_and_one_for_all(project):
    for day in "ab":
        project.write(f"data/days/{day}.txt", f"{day}\n")
    project.write("tag.sh", '(echo "$1"; cat "$2") > "$3"')
    project.write("join.sh", 'out=$1; shift; cat "$@" > "$out"')
    project.declare("""
        days: {type: text, filepath: "data/days/{day}.txt"}
        tagged: {type: text, filepath: "out/{day}.txt", cmd: "sh tag.sh {day} {days} {tagged}"}
        all: {type: text, filepath: out/all/all.md, cmd: "sh join.sh {all} {tagged}"}
    """)
    assert len(ran(project)) == 3
    project.write("data/days/b.txt", "c\n")
    assert len(ran(project)) == 2
    assert project.read("out/all/all.md") == "a\na\nb\nc\n"


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('echo half > "$2"; echo "bad $API_TOKEN" >&2; exit 3', "exited with 3\n"),
        ("echo done", "did not write 'out'"),
        ('printf "n\\n-1\\n" > "$2"', "'n'"),
    ],
)
def test_a_failure_leaves_the_old_data(project, monkeypatch, script, said):
    monkeypatch.setenv("API_TOKEN", "s3cr3t-t0ken-value")
    project.declare(RAW + COPY + "  params: {token: '${oc.env:API_TOKEN}'}\n  columns: {n: {min: 0}}\n")
    ran(project)
    project.write("copy.sh", script)
    text = project.run("build", code=1).text + project.run("runs", "last", code=None).text
    assert said in text and "s3cr3t" not in text
    assert project.read("out/out.csv") == "n\n1\n2\n"


@pytest.mark.parametrize(
    ("cmd", "said"),
    [
        ("cp {raws} {out}", "did you mean 'raw'"),
        ("cp {raw} out/out.csv", "does not name its output"),
        ("sort {raw} > {out}", "no shell"),
        ("cp '{raw} {out}", "no closing quotation"),
        ("cp {held} {out}", "not a file"),
    ],
)
def test_check_finds_mistakes(project, cmd, said):
    held = "held: {type: memory, sql: from raw}\n"
    project.declare(RAW + held + COPY.replace("sh copy.sh {raw} {out}", cmd))
    assert said in project.run("check", code=1).text


def test_a_missing_program_is_named(project):
    project.declare(RAW + COPY.replace("sh copy.sh", "copy.sh"))
    assert "write ./copy.sh" in project.run("build", code=1).text


def test_a_script_that_is_edited_while_it_runs_stays_stale(project):
    project.write("copy.sh", script := SCRIPT + "echo '#' >> copy.sh\n")
    ran(project)
    project.write("copy.sh", script)
    assert ran(project, dry_run=True) == ["code changed"]


def test_a_clone_restores_it(project, tmp_path_factory):
    project.declare(RAW + COPY + f"_catalog: {{cache: {tmp_path_factory.mktemp('cache')}}}")
    ran(project, push=True)
    project.commit()
    project.git("clean", "-xdf")
    assert ran(project) == []
    assert project.read("out/out.csv") == "n\n1\n2\n"


def test_diff_sees_an_edited_script(project):
    project.write("copy.sh", "#!/bin/sh\n" + SCRIPT).chmod(0o755)
    project.declare(RAW + COPY.replace("sh copy.sh", "./copy.sh"))
    ran(project)
    project.commit()
    project.git("clean", "-xdf")
    project.write("copy.sh", '#!/bin/sh\nhead -2 "$1" > "$2"\n')
    assert "code files" in project.run("diff", "main").out
    assert "1 removed" in project.run("diff", "main", "--data").out
    assert not (project.root / "out").exists()


def test_run_and_unit_tests_write_nothing(project):
    project.declare(RAW + COPY + "  tests:\n    same: {given: {raw: [{n: 5}]}, expect: [{n: 5}]}\n")
    assert project.open().run("out")["out"].n.tolist() == [1, 2]
    assert "1 test passed" in project.run("test").text
    assert not (project.root / "out").exists()


@pytest.fixture
def scheduler():
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        yield cluster.scheduler_address


def test_it_runs_on_a_cluster(project, scheduler):
    assert ran(project, scheduler=scheduler) == ["never built"]
    assert project.read("out/out.csv") == "n\n1\n2\n"
    assert ran(project) == []


@pytest.mark.parametrize(
    ("where", "number"),
    [*product(["-j1", "-j2", "--scheduler"], [signal.SIGINT, signal.SIGTERM]), ("-j1", signal.SIGHUP)],
)
def test_a_signal_ends_it_with_its_children(project, request, where, number):
    options = [where, request.getfixturevalue("scheduler")] if where == "--scheduler" else [where]
    os.mkfifo(pipe := project.root / "pipe")
    project.write("copy.sh", "trap '' INT; (echo; sleep 60) > pipe & wait")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as held:
        (waiting := select.poll()).register(held, select.POLLIN)  # `select` refuses high descriptors.

        def heard():
            return held.read(1) if waiting.poll(20_000) else None

        build = subprocess.Popen(
            [*COMMAND, "build", *options],
            cwd=project.root,
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        )
        assert heard() == b"\n"
        build.send_signal(number)
        assert heard() == b""  # The pipe is open for as long as the child lives.
    assert build.wait(20) == 128 + number


def test_sigterm_still_ends_a_process_that_a_function_forks(project):
    project.write(
        "steps.py",
        """
        import multiprocessing, time

        def wait(started):
            started.set()
            time.sleep(60)

        def fork():
            context = multiprocessing.get_context("fork")
            child = context.Process(target=wait, args=[started := context.Event()])
            child.start(), started.wait(), child.terminate(), child.join()
            assert child.exitcode == -15
        """,
    )
    project.declare("transforms: {fork: {python: 'steps:fork'}}")
    subprocess.run([*COMMAND, "build"], cwd=project.root, check=True, timeout=30)


def test_it_appends_after_its_cursor(project):
    project.write("copy.sh", 'awk -v last="$3" \'NR == 1 || $1 > last + 0\' "$1" > "$2"')
    project.declare(RAW + COPY.replace("{out}", "{out} {cursor}") + "  write: append\n  cursor: n\n")
    ran(project)
    project.write("data/raw.csv", "n\n2\n3\n")
    ran(project)
    ran(project, force=True)
    assert project.read("out/out.csv") == "n\n1\n2\n3\n"


def test_it_writes_a_folder(project):
    project.write("copy.sh", 'mkdir "$2"; cp "$1" "$2/a.txt"')
    project.declare(RAW + COPY.replace("type: csv", "type: folder").replace("out.csv", "model"))
    ran(project)
    assert project.read("out/model/a.txt") == "n\n1\n2\n"
    assert (project.open().run("out")["out"] / "a.txt").is_file()


def test_it_gets_local_copies_of_what_is_in_a_bucket(project, s3):
    s3.put({"days/a/part.txt": "a\n", "days/b/part.txt": "b\n", "images/deep/c.png": "c\n"})
    project.write("conf/credentials.yml", json.dumps({"bucket": s3.credentials}))
    project.write("join.sh", 'out=$1; shift; cat "$@" > "$out"; echo "$1" > copied')
    project.declare(f"""
        days: {{type: text, filepath: "{s3.url}/days/{{day}}/part.txt", credentials: bucket}}
        images: {{type: folder, filepath: "{s3.url}/images", credentials: bucket}}
        all:
          type: text
          filepath: {s3.url}/all.txt
          credentials: bucket
          cmd: sh join.sh {{all}} {{days}} {{images}}/deep/c.png
    """)
    subprocess.run([*COMMAND, "build"], cwd=project.root, check=True, timeout=60)
    assert s3.objects()["all.txt"] == b"a\nb\nc\n"
    assert not os.path.exists(project.read("copied").strip())
    assert ran(project) == []


def test_ctrl_c_while_the_program_starts_ends_it_too(project, monkeypatch):
    started = []

    class Interrupted(subprocess.Popen):
        def __init__(self, words, **options):
            super().__init__(words, **options)
            if "copy.sh" in words:
                started.append(self)
                signal.raise_signal(signal.SIGINT)

    project.write("copy.sh", "sleep 60")
    monkeypatch.setattr(subprocess, "Popen", Interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    try:
        with pytest.raises(KeyboardInterrupt):
            project.open().build(jobs=1)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert started[0].poll() is not None

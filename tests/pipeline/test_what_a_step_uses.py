"""A step runs again when something that it really uses changes, and only then."""

import os
import subprocess
import sys

import pytest

HEAD = "import glob, importlib, json, os, subprocess, sys\nfrom pathlib import Path\n"
OPEN = "from catalog_core import Catalog\n"
READ = "def read(name): return int(open(name + '.txt').read())\n"
ACCESSOR = """
import pandas as pd
@pd.api.extensions.register_series_accessor("shop")
class Shop:
    def __init__(self, series): self.k = 111
"""
# What `step` returns, the rest of its module, and other files. One of them holds 111.
USES = {
    "an accessor": ("pd.Series([1]).shop.k", "import pandas as pd, h", {"h.py": ACCESSOR}),
    "a folder on sys.path": (
        "lib.K",
        "sys.path.insert(0, str(Path(__file__).parent / '01_utils'))\nimport lib",
        {"01_utils/lib.py": "K = 111"},
    ),
    "a computed import": (
        "importlib.import_module('rules.%d.tax' % 2024).K",
        "",
        {"rules/2024/tax.py": "K = 111"},
    ),
    "a file of a computed import": (
        "importlib.import_module('TAX'.lower()).K",
        "",
        {"tax.py": READ + "K = read('k')", "k.txt": "111"},
    ),
    "a module by its path": (
        "runpy.run_path('../lib/' + 'X.PY'.lower())['K']",
        "import runpy",
        {"../lib/x.py": "K = 111"},
    ),
    "a class in its own pickle": (
        "pickle.loads(b'cmodel\\nM\\n.').K",
        "import pickle",
        {"model.py": "class M: K = 111"},
    ),
    "a frame in a query": (
        "duckdb.sql('select r from range(1), rates').fetchall()[0][0]",
        "import duckdb, pandas as pd\nrates = pd.DataFrame({'r': [111]})",
        {},
    ),
    "a name in pandas.eval": ("int(pd.eval('1 * K'))", "import pandas as pd\nK = 111", {}),
    "a macro": (
        "duckdb.sql('select k()').fetchall()[0][0]",
        "import duckdb\nsetup = duckdb.execute('create or replace macro k() as 111')",
        {},
    ),
    "a file": ("read('k')", READ, {"k.txt": "111"}),
    "a file outside the project": ("read('../lib/k')", READ, {"../lib/k.txt": "111"}),
    "a file on another thread": (
        "int(ThreadPoolExecutor().submit(Path('K.TXT'.lower()).read_text).result())",
        "from concurrent.futures import ThreadPoolExecutor",
        {"k.txt": "111"},
    ),
    "a file that it reads and writes": (
        "[k := read('k'), open('k.txt', 'a').close()][0]",
        READ,
        {"k.txt": "111"},
    ),
    "a file of compiled code": (
        "duckdb.read_csv('lookup/k.csv').fetchall()[0][0]",
        "import duckdb",
        {"lookup/k.csv": "b\n111\n"},
    ),
    "a file in a query": (
        "duckdb.sql(\"from 'lookup/*.csv'\").fetchall()[0][0]",
        "import duckdb",
        {"lookup/k.csv": "b\n111\n"},
    ),
    "a path in parts": (
        "duckdb.read_csv(str(HERE / 'k.csv')).fetchall()[0][0]",
        "import duckdb\nHERE = Path(__file__).resolve().parent / 'lookup'",
        {"lookup/k.csv": "b\n111\n"},
    ),
    "a path with a computed part": (
        "duckdb.read_csv(f'lookup/{chr(107)}.csv').fetchall()[0][0]",
        "import duckdb",
        {"lookup/k.csv": "b\n111\n"},
    ),
    "a listed file of compiled code": (
        "duckdb.read_csv([str(each) for each in Path('lookup').iterdir()]).fetchall()[0][0]",
        "import duckdb",
        {"lookup/k.csv": "b\n111\n"},
    ),
    "a file of another program": (
        "int(subprocess.check_output(['cat', 'K.TXT'.lower()]))",
        "",
        {"k.txt": "111"},
    ),
    "a dataset that it loads": ("int(Catalog.open().load('rate').r[0])", OPEN, {"rate.csv": "r\n111\n"}),
    "a dataset that it queries": (
        "int(Catalog.open().query('from rate').r[0])",
        OPEN,
        {"rate.csv": "r\n111\n"},
    ),
    "a loose module": ("teamlib.K", "import teamlib", {"../lib/teamlib.py": "K = 111"}),
    "what a loose module imports": (
        "teamlib.k()",
        "import teamlib",
        {
            "../lib/teamlib.py": "def k():\n import teambase\n return teambase.K",
            "../lib/teambase.py": "K = 111",
        },
    ),
}


@pytest.fixture(autouse=True)
def outside(project, monkeypatch):
    """A folder beside the project that Python imports from, with bytecode as people have it."""
    (folder := project.root.parent / "lib").mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    return folder


def start(project, result, rest="", files=None, more=""):
    project.declare(f"rate: {{type: csv, filepath: rate.csv}}\nout: {{type: yaml, python: 'm:step'}}\n{more}")
    files = {"rate.csv": "r\n1\n", "m.py": f"{HEAD}{rest}\ndef step(): return {result}\n", **(files or {})}
    for path, text in files.items():
        project.write(path, text)
    return files


@pytest.mark.filterwarnings("ignore:registration of accessor")
@pytest.mark.parametrize("use", USES)
def test_an_edit_of_what_it_uses_runs_it_and_no_other_does(project, build, edit, use):
    files = start(project, *USES[use])
    assert list(build()) == ["out"]
    project.write("notes.md", "Unrelated.")
    if use != "a module by its path":  # What that imports is not known.
        project.write("unused.py", "print('unrelated')")
    assert build() == {}
    edit(next(path for path, text in files.items() if "111" in text), "111", "222")
    assert list(build()) == ["out"]
    assert (project.open().load("out"), build()) == (222, {})


def test_reasons_name_what_changed_and_records_hold_no_path_or_value(project, build, monkeypatch):
    start(project, "[read('k'), os.environ.get('RATE'.upper()), glob.glob('in/*.csv')]", READ, {"k.txt": "1"})
    build()
    project.write("k.txt", "2")
    assert build(jobs=2) == {"out": "file 'k.txt' changed"}
    monkeypatch.setenv("RATE", "a-private-value")
    assert build() == {"out": "environment variable 'RATE' changed"}
    project.write("in/notes.md", "")
    assert build() == {}
    project.write("in/a.csv", "")
    assert build() == {"out": "the files that match 'in/*.csv' changed"}
    kept = b"".join(each.read_bytes() for each in project.root.glob(".catalog/records*"))
    assert b"a-private-value" not in kept and f"{project.root}/k.txt".encode() not in kept


@pytest.mark.parametrize(
    "result",
    [
        "Path('NEW/K.TXT'.lower()).exists()",
        "os.path.isfile('NEW/K.TXT'.lower())",
        "os.listdir('NEW'.lower())",
        "[names for _, _, names in os.walk('NEW'.lower())]",
        "len(list(Path().rglob('*.TXT'.lower())))",
    ],
)
def test_a_file_that_it_looked_for_or_would_list_runs_it_when_it_appears(project, build, result):
    start(project, f"[{result}]", files={"new/old.md": ""})
    build()
    assert build() == {}
    project.write("new/k.txt", "")
    assert list(build()) == ["out"]


def test_a_module_that_it_asked_for_runs_it_when_it_appears(project, build):
    rest = "def k():\n try: return importlib.import_module('R.TAX'.lower()).K\n except ImportError: return 0"
    start(project, "k()", rest)
    build()
    project.write("r/tax.py", "K = 1")
    build()
    assert project.open().load("out") == 1


def test_variables_count_only_where_the_projects_code_reads_them(project, build, monkeypatch):
    picked = "[value for name, value in os.environ.items() if name.startswith('SHOP_')]"
    start(
        project,
        f"[subprocess.call(['true'], env={{**os.environ}}), shutil.which('x'), {picked}]",
        "import shutil",
    )
    build()
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}/more")
    monkeypatch.setenv("UNRELATED", "1")
    assert build() == {}
    monkeypatch.setenv("SHOP_RATE", "1")
    assert build() == {"out": "environment variable 'SHOP_*' changed"}


def test_a_variable_that_a_module_sets_from_a_file_follows_the_file(project, build):
    rest = "os.environ.setdefault('RATE', open('.env').read())"
    start(project, "os.environ['RATE']", rest, {".env": "1"}, "two: {type: yaml, python: 'm:step'}")
    build(jobs=1)
    assert (build(), "RATE" in os.environ) == ({}, False)
    project.write(".env", "2")
    build(jobs=1)
    assert [project.open().load(name) for name in ("out", "two")] == ["2", "2"]


def test_the_version_of_a_library_counts_for_the_steps_that_name_it(project, build, edit, monkeypatch):
    site = ".venv/lib/site-packages"
    files = {
        f"{site}/shoplib.py": "import os\nK = len(os.environ.get('SHOPLIB', ''))",
        f"{site}/shop_tools-1.dist-info/METADATA": "Name: shop-tools\nVersion: 1.0\n",
        f"{site}/shop_tools-1.dist-info/RECORD": "shoplib.py,,\n",
    }
    start(
        project,
        "shoplib.K",
        "import shoplib\ndef other(): return 1",
        files,
        "two: {type: yaml, python: 'm:other'}",
    )
    monkeypatch.syspath_prepend(project.root / site)
    build(jobs=1)
    del sys.modules["shoplib"]
    monkeypatch.setenv("SHOPLIB", "x")
    edit(f"{site}/shoplib.py", "K =", "K  =")
    assert build() == {}
    edit(f"{site}/shop_tools-1.dist-info/METADATA", "1.0", "1.1")
    assert build() == {"out": "library 'shop-tools' changed"}


@pytest.mark.parametrize(
    "helper",
    [
        "K = read('k')\ndef k(): return K",
        "import functools\n@functools.cache\ndef k(): return read('k')",
        "KEPT = {}\ndef k():\n if not KEPT: KEPT['k'] = read('k')\n return KEPT['k']",
    ],
)
def test_what_a_module_reads_once_counts_for_every_step_that_uses_it(project, build, helper):
    more = "two: {type: yaml, python: 'm:step'}\nfree: {type: yaml, python: 'free:step'}"
    files = {"h.py": READ + helper, "k.txt": "1", "free.py": "def step(): return 1"}
    start(project, "h.k()", "import h", files, more)
    build(jobs=1)
    project.write("k.txt", "2")
    assert list(build(jobs=1)) == ["out", "two"]


@pytest.mark.parametrize(
    "result", ["read(k)", "open(f'in/{k}.txt').read()", "len(Catalog.open().load('parts', key=k))"]
)
def test_each_partition_depends_on_its_own_files(project, build, result):
    project.declare("""
        parts: {type: text, filepath: "in/{k}.txt"}
        out: {type: yaml, filepath: "out/{k}.yml", keys: [a, b], python: "m:step"}
    """)
    project.write(
        "m.py", f"{OPEN}def read(k): return open('in/' + k + '.txt').read()\ndef step(k): return {result}"
    )
    for key in "ab":
        project.write(f"in/{key}.txt", "1")
    build(jobs=1)
    project.write("in/a.txt", "22")
    assert list(build(jobs=1)) == ["out[a]"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_what_steps_write_themselves_runs_nothing(project, build, jobs):
    project.declare("""
        out: {type: yaml, filepath: "out/{k}.yml", keys: [a, b, c], python: "m:step"}
        last: {type: text, python: "m:last", inputs: [out]}
    """)
    project.write(
        "m.py",
        """
        import logging.handlers, os, shutil, sqlite3, subprocess, tempfile, traceback
        from pathlib import Path
        log = logging.Logger("steps")
        log.addHandler(logging.handlers.RotatingFileHandler("run.log", maxBytes=10**6))

        def step(k):
            log.warning("".join(traceback.format_stack()))
            runs = Path("runs.txt")
            runs.write_text((runs.read_text() if runs.exists() else "") + k)
            with tempfile.TemporaryDirectory(dir=".") as folder:
                subprocess.run(["touch", "made"], cwd=folder)
                shutil.copy2(Path(folder, "made"), Path(folder, "copy"))
            with sqlite3.connect(f"cache-{k}.db") as cache:
                cache.execute("create table if not exists t (n)")
                cache.execute("insert into t values (1)")
            return [os.path.exists(each) for each in (f"out/{k}.yml", "data/last.txt", "conf/index.json")]

        def last(out):
            return str(os.listdir("conf"))
        """,
    )
    assert len(build(jobs=jobs)) == 4
    assert build(jobs=jobs) == {}
    assert len(project.read("run.log").split("in step")) == 4
    assert list(build("last", force=True)) == ["last"]
    project.write("m.py", project.read("m.py") + "def unrelated(): ...")
    assert build() == {}


def test_a_log_that_an_earlier_build_opened_runs_nothing(project):
    rest = (
        "import logging\nlogging.basicConfig(filename='run.log')\ndef two(): return [logging.warning('two')]"
    )
    start(project, "1", rest, more="two: {type: yaml, python: 'm:two'}")
    script = "import catalog_core\nfor force in (0, 1, 0):\n"
    script += " print(len(catalog_core.Catalog.open().build(force=force, jobs=1).ran))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["2", "2", "0"]
    assert project.read("run.log").count("WARNING") == 2


def test_a_file_that_compiled_code_writes_on_every_run_runs_nothing(project, build):
    start(
        project, "[duckdb.sql('select random()').to_csv('debug.csv')]", "import duckdb", {"debug.csv": "old"}
    )
    build()
    assert build() == {}


def test_a_file_that_is_edited_while_the_step_runs_is_read_again(project, build):
    edits = "subprocess.run(['sh', '-c', 'echo 2 >k\"\".txt'])"
    start(project, f"[read('k'), {edits}][0]", READ, {"k.txt": "1"})
    build()
    assert project.open().load("out") == 2


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    "result", ["Catalog.open().load('late').code[0]", "open('data/late.csv').read()[-2]"]
)
def test_an_undeclared_dataset_that_the_build_rewrites_is_read_as_it_ends_up(project, build, jobs, result):
    more = """
after: {type: yaml, python: 'm:same', inputs: [out]}
late: {type: csv, sql: 'select r::text as code from rate'}
clock: {type: csv, sql: select now() as t}
"""
    start(project, result, f"{OPEN}def same(x): return x", more=more)
    build("late")
    for number in "23":
        project.write("rate.csv", f"r\n{number}\n")
        assert set(build(jobs=jobs)) == {"out", "after", "late", "clock"}
        assert (project.open().load("after"), list(build())) == (number, ["clock"])
    project.write("rate.csv", "r\n4\n")
    assert build("out", dry_run=True) == {"late": "input 'rate' changed", "out": "input 'late' may change"}


def test_a_first_build_makes_an_undeclared_dataset_before_it_gives_up(project, build):
    start(project, "int(Catalog.open().load('late').r[0])", OPEN, more="late: {type: csv, sql: from rate}")
    assert set(build(jobs=1)) == {"out", "late"}


def test_a_selection_takes_in_an_undeclared_dataset(project, build):
    start(project, "int(Catalog.open().load('late').r[0])", OPEN, more="late: {type: csv, sql: from rate}")
    build("late")
    project.write("rate.csv", "r\n2\n")
    build("out")
    assert (project.open().load("out"), build()) == (2, {})


def test_steps_that_keep_changing_what_each_other_reads_end_with_a_warning(project):
    project.declare("a: {type: text, python: 'm:a'}\nb: {type: text, python: 'm:b'}")
    swap = "def {}(): return str(open('{}.in', 'a').write(open('{}.in').read() + 'x'))\n"
    project.write("m.py", swap.format("a", "b", "a") + swap.format("b", "a", "b"))
    for name in "ab":
        project.write(f"{name}.in", "")
    report = project.open().build(jobs=1)
    assert [(each.rule, each.severity) for each in report.findings] == [("input-changed", "warning")]


def test_a_dataset_in_an_object_store_counts(project, build, s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.endpoint)
    s3.put({"r.csv": "r\n1\n"})
    start(
        project,
        "int(Catalog.open().load('far').r[0])",
        OPEN,
        more=f"far: {{type: csv, filepath: '{s3.url}/r.csv'}}",
    )
    build()
    assert build() == {}
    s3.put({"r.csv": "r\n2\n"})
    assert build() == {"out": "input 'far' changed"}


def test_a_step_that_lists_the_catalog_follows_its_files(project, build):
    start(project, "Catalog.open().list()", OPEN)
    build()
    assert build() == {}
    project.write("conf/catalog_more.yml", "new: {type: csv}")
    build()
    assert "new" in project.open().load("out")


def test_a_memory_step_and_a_file_that_a_param_names(project, build):
    project.declare("""
        held: {type: memory, python: "m:make", params: {path: k.csv}}
        out: {type: csv, sql: from held}
    """)
    project.write("m.py", "import duckdb\ndef make(path): return duckdb.read_csv(path).df()")
    project.write("k.csv", "k\n1\n")
    build()
    project.write("k.csv", "k\n2\n")
    assert build() == {"held": "file 'k.csv' changed", "out": "input 'held' changed"}


def test_an_adopted_step_still_follows_what_it_used(project, build):
    start(project, "read('k')", READ, {"k.txt": "1"})
    build()
    project.write("k.txt", "2")
    assert project.open().build(adopt=True).adopted and build() == {}
    project.write("k.txt", "3")
    assert build() == {"out": "file 'k.txt' changed"}


def test_a_loose_module_that_the_caller_imported_is_read_anew_and_left_alone(project, build, edit):
    start(project, *USES["a loose module"])
    sys.modules.pop("teamlib", None)
    theirs = __import__("teamlib")
    edit("../lib/teamlib.py", "111", "222")
    build()
    assert (project.open().load("out"), sys.modules.pop("teamlib")) == (222, theirs)


def test_a_build_with_nothing_to_do_imports_no_heavy_library(project):
    start(
        project,
        "[read('k'), int(Catalog.open().load('rate').r[0]), yaml.dump(1)]",
        f"{OPEN}{READ}import yaml",
        {"k.txt": "1"},
    )
    project.spawn("build")
    code = "import sys, catalog_core as c; print(c.Catalog.open().build().ran, *sys.modules)"
    ran, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert (ran, {"pandas", "pyarrow", "duckdb", "numpy"}.intersection(modules)) == ("[]", set())


def test_a_read_of_a_variable_may_end_after_the_step_does(project, monkeypatch):
    """As when another thread is in the middle of one."""
    monkeypatch.setattr(sys, "begun", [], raising=False)
    project.declare("out: {type: yaml, python: 'm:step'}")
    project.write(
        "m.py",
        "import os, sys\ndef step(): sys.begun += [os.environ.__getitem__, os.environ.__iter__]; return 1",
    )
    assert project.open().build(jobs=1).ok
    read, names = sys.begun
    assert read("PATH") == os.environ["PATH"] and "PATH" in names()


def test_a_listing_of_the_variables_may_end_after_the_step_does(project, monkeypatch):
    """As when a library on another thread copies them."""
    monkeypatch.setattr(sys, "begun", [], raising=False)
    project.declare("out: {type: yaml, python: 'm:step'}")
    project.write("m.py", "import os, sys\ndef step(): sys.begun += os.environ; return 1")
    assert project.open().build(jobs=1).ok
    assert sys.begun and set(sys.begun) <= set(os.environ)

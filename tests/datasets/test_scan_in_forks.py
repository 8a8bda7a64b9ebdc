"""The command shares many small files with forks of itself. The library does not, and must find the same."""

import subprocess
import sys

import pytest

CELLS = ["1,2024-01-05", "007,05/06/2024", "1.5,x", "1,2,3", "n/a,2024-02-30"]
WATCHED = """
import os, sys
from catalog_core.cli.main import main
from catalog_core.util import forks
forks.CORES = 3
os.register_at_fork(after_in_parent=lambda: print("forked", file=sys.stderr), after_in_child={child})
main()
"""


def scan_in_forks(project, child="int"):
    command = [sys.executable, "-c", WATCHED.format(child=child), "scan", "--format=json"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=False)
    assert "forked" in done.stderr
    return done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("child", ["int", "lambda: os._exit(1)"], ids=["sound", "dying"])
def test_forks_report_index_and_remember_what_one_process_would(project, child):
    entries = ["all: {type: csv, filepath: 'parts/{n}.csv'}", "absent: {type: csv, filepath: absent.csv}"]
    for n in range(100):
        project.write(f"d{n}.csv", "a,b\n" + "2,2024-03-04\n" * n + CELLS[n % 5] + "\n")
        project.write(f"parts/{n}.csv", f"a,b\n1,2\n{n},{'x' if n == 70 else n}\n")
        entries.append(f"d{n}: {{type: csv, filepath: d{n}.csv}}")
    project.declare("\n".join(entries))
    forked, index = scan_in_forks(project, child), project.index()
    again = project.run("scan", "--format=json", code=1)
    assert (again.json["scanned"], len(again.json["unchanged"])) == ([], 81)
    assert scan_in_forks(project, child) == again.out
    (project.root / "conf/index.json").unlink()
    assert project.run("scan", "--force", "--format=json", code=1).out == forked
    assert project.index() == index


ORPHANED = """
import os, signal, time
from catalog_core.util.forks import in_forks
command = os.getpid()

def work(share):
    if os.getpid() == command:
        os.kill(command, signal.SIGKILL)
    while os.getppid() == command:
        time.sleep(0.01)
    print(share, flush=True)

in_forks(work, range(100), 3, None)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_forks_take_no_more_work_once_the_command_is_killed():
    done = subprocess.run([sys.executable, "-c", ORPHANED], capture_output=True, text=True, check=False)
    assert done.returncode == -9
    assert done.stdout.count("range") <= 2

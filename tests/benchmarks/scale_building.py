"""Deep chains and wide fans of transforms, and what a step costs on a cluster."""

import json
import subprocess
from contextlib import contextmanager
from functools import partial

from catalogs import Pipeline
from measure import ENVIRONMENT, Failed, Job, catalog, python, removing, run, settle
from report import Work
from tables import declare, write_text

PER_KEY = """
_catalog: {{data_root: {root}}}
notes: {{type: text, filepath: "in/{{key}}.txt"}}
loud: {{type: text, filepath: "out/{{key}}.txt", python: "steps:shout", inputs: [notes]}}
"""
CLUSTER = """
import sys
from distributed import LocalCluster
here = "127.0.0.1:0"
with LocalCluster(
    n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs={"dashboard": False},
    dashboard_address=here, worker_dashboard_address=here,
) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""


def graph(folder, steps, *, shape, parent):
    pipeline = Pipeline(steps, parent)
    pipeline.write(folder)
    run(catalog("scan", "m0"), folder)

    def cold(*arguments, is_right):
        command = catalog(*arguments, "--format=json")
        return Job(
            command, folder, lambda out: is_right(json.loads(out)), removing(folder, ".catalog", "data")
        )

    yield Work(
        f"`lineage` of a {shape}", cold("lineage", "m0", is_right=lambda it: len(it["datasets"]) == steps)
    )
    column = cold("lineage", "m0", "--column=amount", is_right=lambda it: len(it["columns"]) == steps)
    yield Work(f"`lineage --column` of a {shape}", column)
    yield Work(f"`check --no-data` of a {shape}", cold("check", "--no-data", is_right=lambda it: it == []))
    yield Work(
        f"`build` of a {shape}", cold("build", is_right=lambda _: pipeline.is_built(folder)), steps=steps
    )
    settle()
    again = Job(catalog("build", "--format=json"), folder, lambda out: json.loads(out)["ran"] == [])
    yield Work(f"`build` of a {shape}, with nothing to do", again)


def cluster(folder, steps):
    """The steps do next to nothing, so their time is all overhead."""
    declare(project := folder / "project", PER_KEY.format(root=json.dumps(str(folder))))
    write_text(project / "steps.py", "def shout(note):\n    return note.upper()\n")
    for number in range(steps):
        write_text(folder / f"in/{number}.txt", "quiet")

    def is_built(printed):
        return [file.read_text() for file in folder.glob("out/*.txt")] == ["QUIET"] * steps

    cold = removing(folder, "out", "project/.catalog", "project/conf/index.json")
    yield Work(
        "`build` of tiny steps, on this machine", Job(catalog("build"), project, is_built, cold), steps=steps
    )
    with _loopback_cluster(folder) as address:
        job = Job(catalog("build", "--scheduler", address), project, is_built, cold)
        yield Work("`build` of the same, on a cluster of two workers", job, steps=steps)


@contextmanager
def _loopback_cluster(folder):
    """It ends when its input is closed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(python(CLUSTER), cwd=folder, env=ENVIRONMENT, text=True, **pipes) as process:
        if not (address := process.stdout.readline().strip()):
            raise Failed("the cluster did not start; it needs the extra `dask`")
        yield address
        process.communicate()


SCALINGS = {
    "chain": (partial(graph, shape="chain", parent=lambda step: step - 1), 200, "transforms"),
    "fan": (partial(graph, shape="fan", parent=lambda step: 0), 200, "transforms"),
    "cluster": (cluster, 1000, "steps"),
}

"""`lineage` and `build` beside dbt, SQLMesh and DVC, on the same pipeline of small SQL steps."""

import json
import shutil

from catalogs import Pipeline
from measure import Job, catalog, removing, run, settle
from peers import program
from report import Race, Rival
from tables import write_text

DBT_PROJECT = "{name: bench, profile: bench, models: {+materialized: table}}"
DBT_PROFILES = "bench: {target: dev, outputs: {dev: {type: duckdb, path: db.duckdb, threads: 2}}}"
SQLMESH_CONFIG = """
gateways: {local: {connection: {type: duckdb, database: db.duckdb}}}
model_defaults: {dialect: duckdb}
disable_anonymized_analytics: true
"""
TOTAL = "import duckdb; print(duckdb.connect('db.duckdb').sql('select sum(amount) from {}').fetchall())"


def lineage(folder, steps):
    pipeline, ours = _scanned(folder, steps)
    below = {f"m{step}" for step in pipeline.steps if 2 in pipeline.ancestors(step)}

    def is_traced(printed):
        return {each["name"] for each in json.loads(printed)["datasets"]} == below

    def dbt():
        command = _dbt(folder / "dbt", pipeline, "ls", "--select", "m2+", "--output", "name", "--quiet")
        return Job(command, folder / "dbt", lambda printed: set(printed.split()) == {"m2", *below})

    job = Job(catalog("lineage", "m2", "--format=json"), ours, is_traced)
    yield Race(f"`lineage` among {steps} transforms", job, [Rival("`dbt ls`", dbt, 8)])


def build(folder, steps):
    pipeline, ours = _scanned(folder, steps)

    def dbt():
        command = _dbt(home := folder / "dbt", pipeline, "run")
        is_right = _has_total("dbt", home, pipeline.last, pipeline.total)
        return Job(command, home, is_right, removing(home, "db.duckdb", "target"))

    def sqlmesh():
        command = _sqlmesh(home := folder / "sqlmesh", pipeline)
        is_right = _has_total("sqlmesh", home, f"bench.{pipeline.last}", pipeline.total)
        return Job(command, home, is_right, removing(home, "db.duckdb", ".cache"))

    job = Job(catalog("build"), ours, lambda _: pipeline.is_built(ours), removing(ours, ".catalog", "data"))
    rivals = [Rival("`dbt run`", dbt, 6), Rival("`sqlmesh plan`", sqlmesh, 4)]
    yield Race(f"`build` of {steps} small SQL transforms", job, rivals)


def build_nothing(folder, steps):
    pipeline, ours = _scanned(folder, steps)
    run(catalog("build"), ours)
    settle()

    def dvc():
        command = _dvc(folder / "dvc", pipeline, ours)
        return Job(command, folder / "dvc", lambda printed: "pipelines are up to date" in printed)

    job = Job(catalog("build", "--format=json"), ours, lambda printed: json.loads(printed)["ran"] == [])
    yield Race(f"`build` of {steps} transforms with nothing to do", job, [Rival("`dvc repro`", dvc, 6)])


def busy_steps(folder, rounds):
    names = [f"busy{number}" for number in range(4)]
    entry = f"{{type: yaml, python: 'steps:work', params: {{rounds: {rounds}}}}}"
    write_text(folder / "conf/catalog.yml", "".join(f"{name}: {entry}\n" for name in names))
    write_text(folder / "steps.py", "def work(rounds):\n    return sum(n % 2 for n in range(rounds))\n")

    def is_built(_):
        return all((folder / f"data/{name}.yml").read_text().split()[0] == str(rounds // 2) for name in names)

    def job(jobs):
        return Job(catalog("build", "-j", jobs), folder, is_built, removing(folder, ".catalog", "data"))

    work = "`build -j 2` of four Python steps that each keep a core busy"
    yield Race(work, job(2), [Rival("The same with `-j 1`", lambda: job(1), 1.6)])


def restore(folder, steps):
    pipeline, ours = _scanned(folder, steps)
    write_text(ours / "conf/catalog_cache.yml", "_catalog: {cache: ../cache}")
    run(catalog("build", "--push"), ours)

    def dvc():
        tool, _ = _dvc(home := folder / "dvc", pipeline, ours)
        run([tool, "remote", "add", "--default", "shared", folder / "remote"], home)
        run([tool, "push"], home)
        forget = removing(home, "data", ".dvc/cache")
        return Job([tool, "pull"], home, lambda _: len(list(home.glob("data/*.parquet"))) == steps, forget)

    def is_restored(printed):
        return len(json.loads(printed)["restored"]) == steps and pipeline.is_built(ours)

    job = Job(catalog("build", "--format=json"), ours, is_restored, removing(ours, ".catalog", "data"))
    yield Race(f"`build` that restores {steps} outputs from a folder", job, [Rival("`dvc pull`", dvc, 3)])


def _scanned(folder, steps):
    pipeline = Pipeline(steps)
    pipeline.write(ours := folder / "ours")
    run(catalog("scan", "m0"), ours)
    settle()
    return pipeline, ours


def _dbt(home, pipeline, *arguments):
    pipeline.write_source(home)
    write_text(home / "dbt_project.yml", DBT_PROJECT)
    write_text(home / "profiles.yml", DBT_PROFILES)
    write_text(home / "models/m0.sql", "select * from read_csv('m0.csv')")
    for step in pipeline.steps:
        write_text(home / f"models/m{step}.sql", pipeline.sql(step, lambda name: f"{{{{ ref('{name}') }}}}"))
    return [program("dbt", "dbt"), "--no-version-check", *arguments]


def _sqlmesh(home, pipeline):
    pipeline.write_source(home)
    write_text(home / "config.yaml", SQLMESH_CONFIG)
    queries = {0: "select id::bigint as id, amount::bigint as amount from read_csv('m0.csv')"}
    queries |= {step: pipeline.sql(step, lambda name: f"bench.{name}") for step in pipeline.steps}
    for step, sql in queries.items():
        write_text(home / f"models/m{step}.sql", f"MODEL (name bench.m{step}, kind FULL);\n{sql}")
    return [program("sqlmesh", "sqlmesh"), "plan", "--auto-apply", "--no-prompts"]


def _dvc(home, pipeline, built):
    """Our outputs are committed as its own. A stage that ran after all would fail."""
    dvc = program("dvc", "dvc")
    pipeline.write_source(home)
    shutil.copytree(built / "data", home / "data")
    files = {0: "m0.csv"} | {step: f"data/m{step}.parquet" for step in pipeline.steps}
    stages = {
        f"m{step}": {"cmd": "false", "deps": [files[n] for n in pipeline.inputs(step)], "outs": [files[step]]}
        for step in pipeline.steps
    }
    write_text(home / "dvc.yaml", json.dumps({"stages": stages}))
    run([dvc, "init", "--no-scm"], home)
    for setting in (("check_update", "false"), ("analytics", "false"), ("site_cache_dir", home / ".site")):
        run([dvc, "config", f"core.{setting[0]}", setting[1]], home)
    run([dvc, "commit", "--force"], home)
    return [dvc, "repro"]


def _has_total(peer, home, table, total):
    return lambda _: run([program(peer), "-c", TOTAL.format(table)], home).strip() == str([(total,)])


RACES = {
    "lineage": (lineage, 200),
    "build": (build, 200),
    "build-nothing": (build_nothing, 200),
    "busy-steps": (busy_steps, 40_000_000),
    "restore": (restore, 200),
}

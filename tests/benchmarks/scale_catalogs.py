"""The commands that read only the catalog and its index, on a large one."""

import json

from catalogs import editing_one, write_catalog, write_index, write_models, write_tested
from measure import Job, catalog, python, removing, run, settle
from report import Work
from tables import index_of, write_text

LOOK_UPS = """
from catalog_core import Catalog
catalog = Catalog.open()
print(all(catalog[name].rows == 100 and catalog.search(name, limit=1)[0].name == name for name in {names}))
"""


def finding(folder, count):
    names = write_catalog(folder, count)
    validate = catalog("validate", "--format=json")
    yield Work("`validate`, with no cache", Job(validate, folder, _is_empty, removing(folder, ".catalog")))
    yield Work("`list`", Job(catalog("list"), folder, lambda out: out.split() == names, warm_up=False))
    search = catalog("search", "invoices", "--limit=1", "--format=json")
    yield Work("`search`", Job(search, folder, lambda out: "invoices" in json.loads(out)[0]["name"]))
    show = catalog("show", names[-1], "--format=json")
    yield Work("`show`", Job(show, folder, lambda out: json.loads(out)["rows"] == 100, warm_up=False))
    search = catalog("search", "zebra", "--limit=1", "--format=json")
    edited = Job(
        search, folder, lambda out: json.loads(out)[0]["name"] == names[0], editing_one(folder, names[0])
    )
    yield Work("`search` after one entry is edited", edited)
    question = catalog("search", "which invoices have an amount for each region?", "--limit=1")
    yield Work("`search` with a question", Job(question, folder, lambda out: "invoices" in out))
    program = python(LOOK_UPS.format(names=names[:: len(names) // 20 or 1]))
    yield Work("20 entries and searches through `Catalog`", Job(program, folder, lambda out: out == "True\n"))


def models(folder, count):
    last = write_models(folder, count)
    cold, what = removing(folder, ".catalog"), "SQL models with macros"
    validate = Job(catalog("validate", "--format=json"), folder, _is_empty, cold)
    yield Work(f"`validate` of {what}, with no cache", validate)
    search = catalog("search", f"column:{last}_net")
    yield Work("`search` in them, with no cache", Job(search, folder, lambda out: last in out, cold))
    settle()
    yield Work("`search` in them", Job(search, folder, lambda out: last in out))
    file = next(folder.glob(f"models/*/{last}.sql"))
    edited = Job(search, folder, lambda out: last in out, lambda: file.write_text(file.read_text() + "--\n"))
    yield Work("`search` after one model is edited", edited)
    check = Job(catalog("check", "--no-data", "--format=json"), folder, _is_empty, warm_up=False)
    yield Work("`check --no-data` of them", check)


def tested(folder, count):
    write_tested(folder, count)
    run(catalog("scan", "--layer=raw"), folder)
    check = catalog("check", "--now=2026-01-02", "--format=json")

    def is_one_late(printed):
        return [each["dataset"] for each in json.loads(printed) if each["severity"] != "note"] == ["source0"]

    yield Work("`check` with unit tests and freshness", Job(check, folder, is_one_late))


def gate(folder, count):
    names = write_catalog(folder, count)
    for env in ("staging", "prod"):
        overrides = (f"{name}: {{filepath: {env}/{name}.csv}}\n" for name in names[::10])
        write_text(folder / f"conf/{env}/catalog.yml", "".join(overrides))
        write_index(folder / f"conf/index.{env}.json", names)
    check = catalog("check", "--no-data", "--format=json")
    work = "`check --no-data` in three environments"
    yield Work(f"{work}, with no cache", Job(check, folder, _is_empty, removing(folder, ".catalog")))
    yield Work(work, Job(check, folder, _is_empty, warm_up=False))


def diff(folder, count):
    write_catalog(folder, count)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "conf"], ["commit", "--message", "Start"]):
        run([*git, *arguments], folder)
    file = folder / "conf/base/catalog.yml"
    file.write_text(file.read_text() + "fresh: {type: csv}\n")

    def is_one_addition(printed):
        return [(each["dataset"], each["change"]) for each in json.loads(printed)] == [("fresh", "added")]

    cold = removing(folder, ".catalog")
    yield Work("`diff`, with no cache", Job(catalog("diff", "--format=json"), folder, is_one_addition, cold))


def publishing(folder, count):
    names = write_catalog(folder, count)
    run(catalog("list"), folder)

    def has_last(printed):
        return any(names[-1].encode() in file.read_bytes() for file in folder.glob("site/**/*.*"))

    yield Work("`docs`", Job(catalog("docs", "--output", "site"), folder, has_last, removing(folder, "site")))
    export = Job(catalog("export", "openlineage"), folder, lambda out: names[-1] in out, warm_up=False)
    yield Work("`export openlineage`", export)


def editing(folder, count):
    names = write_catalog(folder, count)
    write_text(folder / "fresh.csv", "id\n1\n")
    saved = {file: file.read_bytes() for file in folder.glob("conf/**/*.*")}

    def restore():
        removing(folder, "conf/catalog.yml")()
        for file, content in saved.items():
            file.write_bytes(content)

    add = Job(catalog("add", "fresh.csv"), folder, lambda _: "fresh" in index_of(folder), restore)
    yield Work("`add` of one file", add)
    remove = Job(catalog("remove", names[0]), folder, lambda _: names[0] not in index_of(folder), restore)
    yield Work("`remove`", remove)


def _is_empty(printed):
    return json.loads(printed) == []


SCALINGS = {
    "datasets": (finding, 10_000, "datasets"),
    "models": (models, 200, "models"),
    "tested": (tested, 50, "sources and queries"),
    "gate": (gate, 10_000, "datasets"),
    "diff": (diff, 10_000, "datasets"),
    "publish": (publishing, 10_000, "datasets"),
    "edit": (editing, 10_000, "datasets"),
}

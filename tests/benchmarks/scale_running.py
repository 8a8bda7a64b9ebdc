"""What surrounds a build: `status`, `runs`, `--push`, and steps that are commands or give folders."""

import json

from measure import Job, catalog, python, removing, run, settle
from partitions import DAILY, Feed
from report import Work
from tables import declare, write_text

COMMANDS = """
notes: {type: file, filepath: "in/{key}.txt"}
copies: {type: file, filepath: "data/{key}.txt", cmd: [cp, "{notes}", "{copies}"]}
"""
FOLDERS = """
images: {type: folder, filepath: images}
copies: {type: folder, filepath: data/copies, python: "steps:copy", inputs: [images]}
"""


def history(folder, days):
    Feed(folder, days)
    declare(folder, "_catalog: {cache: cache}" + DAILY)
    settle()
    run(catalog("build"), folder)
    settle()

    def job(*arguments, is_right, before=None):
        return Job(
            catalog(*arguments, "--format=json"), folder, lambda out: is_right(json.loads(out)), before
        )

    yield Work("`status` of a collection", job("status", is_right=lambda it: it[-1]["state"] == "fresh"))
    asked = python("from catalog_core import Catalog; print(Catalog.open().status('daily')[0].state)")
    yield Work("`status()` of the same", Job(asked, folder, lambda out: out.strip() == "fresh"))
    yield Work("`runs` of its build", job("runs", "1", is_right=lambda it: str(it).count("'ran'") == days))
    pushing = job(
        "build", "--push", is_right=lambda it: len(it["pushed"]) == days, before=removing(folder, "cache")
    )
    yield Work("`build --push` of it", pushing, steps=days)
    cold = removing(folder, ".catalog", "data")
    yield Work(
        "`build` that restores it",
        job("build", is_right=lambda it: len(it["restored"]) == days, before=cold),
        steps=days,
    )


def commands(folder, steps):
    declare(folder, COMMANDS)
    for number in range(steps):
        write_text(folder / f"in/{number}.txt", str(number))
    settle()
    cold = removing(folder, ".catalog", "data")
    job = Job(catalog("build"), folder, lambda _: len(list(folder.glob("data/*"))) == steps, cold)
    yield Work("`build` of tiny commands", job, steps=steps)


def folders(folder, files):
    declare(folder, FOLDERS)
    write_text(folder / "steps.py", "def copy(images):\n    return images\n")
    for number in range(files):
        write_text(folder / f"images/{number % 20}/{number}.txt", str(number) * 500)
    settle()
    cold = removing(folder, ".catalog", "data")
    job = Job(catalog("build"), folder, lambda _: len(list(folder.glob("data/copies/*/*"))) == files, cold)
    yield Work("`build` that copies a folder", job)
    settle()
    again = Job(catalog("build", "--format=json"), folder, lambda out: json.loads(out)["ran"] == [])
    yield Work("`build` of the same, with nothing to do", again)


SCALINGS = {
    "runs": (history, 365, "days"),
    "commands": (commands, 100, "steps"),
    "folders": (folders, 1000, "files"),
}

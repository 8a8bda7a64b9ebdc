"""`list` and `search` beside Kedro, on a catalog that both read."""

import json
import re
from functools import partial

from catalogs import editing_one, write_catalog
from measure import Job, catalog, removing, settle
from peers import program
from report import Race, Rival

PATTERN = "_invoices_"
KEDRO = f"""
import os
os.environ["OMEGACONF_MAX_YAML_EXPANDED_NODES"] = "none"
from kedro.config import OmegaConfigLoader
from kedro.io import DataCatalog
loader = OmegaConfigLoader("conf", base_env="base", default_run_env="base")
print(*DataCatalog.from_config(loader["catalog"]).filter(name_regex="{PATTERN}"), sep="\\n")
"""


def finding(folder, count, *, warm, cold=None, edited=None):
    wanted = [name for name in write_catalog(folder, count) if re.search(PATTERN, name)]
    settle()

    def is_listed(printed):
        return printed.split() == wanted

    def is_found(printed):
        hits = [hit["name"] for hit in json.loads(printed)]
        return len(hits) == min(20, len(wanted)) and set(hits) <= set(wanted)

    def kedro():
        return Job([program("kedro"), "-c", KEDRO], folder, is_listed, warm_up=False)

    commands = {
        "`list REGEX`": (catalog("list", PATTERN), is_listed),
        "`search`": (catalog("search", "invoices", "--limit=20", "--format=json"), is_found),
    }
    for label, (command, is_right) in commands.items():
        work = f"{label} in {count:,} datasets"
        yield Race(work, Job(command, folder, is_right), [Rival("Kedro", kedro, warm)])
        if cold:
            uncached = Job(command, folder, is_right, removing(folder, ".catalog"))
            yield Race(f"{work}, with no cache", uncached, [Rival("Kedro", kedro, cold)])
    if edited:
        command = catalog("search", "zebra", "invoices", "--limit=20", "--format=json")
        edit = editing_one(folder, wanted[0])
        job = Job(command, folder, lambda out: is_found(out) and "tag: zebra" in out, edit)
        yield Race(
            f"`search` in {count:,} datasets after one is edited", job, [Rival("Kedro", kedro, edited)]
        )


RACES = {
    "find-large": (partial(finding, warm=60, cold=4, edited=12), 10_000),
    "find-small": (partial(finding, warm=3), 100),
}

"""Time the installed `catalog` command beside its peers, and at one size and ten times that.

Prints Markdown. The exit code is 0 only if every row was measured and holds.
"""

import argparse
import compileall
import os
import platform
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from inspect import signature
from pathlib import Path

import partitions
import race_building
import race_diffing
import race_finding
import race_querying
import race_reading
import race_scanning
import race_testing
import scale_building
import scale_catalogs
import scale_files
import scale_lineage
import scale_running
import scale_writing
from measure import Failed, measure
from peers import CACHE
from report import PEER_COLUMNS, SCALING_COLUMNS, growth_row, markdown, worst_rows
from tables import MIXES

import catalog_core

RACES = race_scanning.RACES | race_finding.RACES | race_building.RACES | race_reading.RACES | partitions.RACES
RACES |= race_querying.RACES | race_diffing.RACES | race_testing.RACES
SCALINGS = scale_files.SCALINGS | scale_catalogs.SCALINGS | scale_building.SCALINGS | partitions.SCALINGS
SCALINGS |= race_querying.SCALINGS
SCALINGS |= scale_lineage.SCALINGS | scale_running.SCALINGS | scale_writing.SCALINGS
GROUPS = {"peers": RACES, "scaling": SCALINGS}


def main():
    names, scale, mixes = _arguments()
    compileall.compile_dir(Path(catalog_core.__file__).parent, quiet=1)
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}, scale {scale}")
    verdicts = []
    race = partial(_race, mixes=mixes)
    for group, columns, rows in (("peers", PEER_COLUMNS, race), ("scaling", SCALING_COLUMNS, _scaling)):
        if chosen := [name for name in GROUPS[group] if group in names or name in names]:
            print(f"\n{markdown(columns)}\n{markdown(['---'] * len(columns))}")
        for row in (row for name in chosen for row in _guarded(name, rows(name, scale))):
            print(markdown(row), flush=True)
            verdicts.append(row[-1])
    return 0 if set(verdicts) == {"yes"} else 1


def _arguments():
    listing = "\n".join(f"{group}: {' '.join(members)}" for group, members in GROUPS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a group or a benchmark; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiply the sizes; the targets are for 1")
    parser.add_argument("--mix", action="append", choices=MIXES, help="race on this mix of columns only")
    given = parser.parse_args()
    if unknown := set(given.names) - {*GROUPS, *RACES, *SCALINGS}:
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}\n{listing}")
    return given.names or list(GROUPS), given.scale, given.mix or list(MIXES)


def _race(name, scale, mixes):
    """A benchmark that has a parameter `mix` is run on each mix, and must name its work alike on all."""
    races, size = RACES[name]
    size = _scaled(size, scale)
    if "mix" in signature(races).parameters:
        yield from worst_rows(
            {mix: list(_results(partial(races, mix=MIXES[mix]), size, 1.5)) for mix in mixes}
        )
    else:
        yield from (result.row() for result in _results(races, size, 3))


def _results(races, size, enough_seconds):
    with _scratch() as folder:
        for race in races(folder, size):
            yield from race.results(enough_seconds)


def _scaling(name, scale):
    works, size, unit = SCALINGS[name]
    size = _scaled(size, scale)
    small, large = (list(_timed(works, each)) for each in (size, size * 10))
    for (work, before), (_, after) in zip(small, large, strict=True):
        yield growth_row(work, f"{size:,} {unit}", before, after)


def _timed(works, size):
    with _scratch() as folder:
        for work in works(folder, size):
            try:
                yield work, (measure(work.job, enough_seconds=0.7), work.steps)
            except Failed as failure:
                yield work, failure


def _guarded(name, rows):
    """A benchmark that cannot be set up fails alone."""
    try:
        yield from rows
    except Failed as failure:
        yield [name, *[""] * 7, f"FAILED: {failure}"]


def _scaled(size, scale):
    return max(10, round(size * scale))


@contextmanager
def _scratch():
    """On the cache's disk, since the system's temporary folder may be in memory."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="data-", dir=CACHE) as folder:
        yield Path(folder)


if __name__ == "__main__":
    sys.exit(main())

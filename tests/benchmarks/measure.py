"""Timing a whole process, and making sure that it gave the right answer."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from peers import NO_TELEMETRY

MOST_RUNS = 7

_UNSET = ("PYTHONDONTWRITEBYTECODE", "CATALOG_ENV")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in _UNSET} | NO_TELEMETRY

# A child's peak memory starts at its parent's, so the parent is a bare interpreter and not this one.
_STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - start
with open(sys.argv[1], "w") as report:
    print([seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)], file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Failed(Exception):
    """A process failed or gave a wrong answer, so its time means nothing."""


class Timing(NamedTuple):
    seconds: float
    megabytes: float


@dataclass
class Job:
    command: list
    folder: Path
    is_right: Callable[[str], bool]
    """Gets what the process printed."""
    before: Callable[[], object] | None = None
    """Runs before each run, off the clock."""
    warm_up: bool = True
    """Whether a job with no `before` is run once first, to fill its caches."""


def catalog(*arguments):
    return [Path(sys.executable).with_name("catalog"), *arguments]


def python(source):
    return [sys.executable, "-c", source]


def run(command, folder):
    """Run a command off the clock, and return what it printed."""
    words = list(map(str, command))
    done = subprocess.run(words, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, input="")
    if done.returncode:
        raise Failed(f"exit code {done.returncode}: {(done.stderr.strip() or done.stdout.strip())[-300:]}")
    return done.stdout


def measure(job, enough_seconds=3):
    """The best time of several runs, with the greatest peak memory. A slow job is run only once."""
    if job.warm_up and not job.before:
        _once(job)
    timings = [_once(job)]
    while len(timings) < MOST_RUNS and sum(each.seconds for each in timings) < enough_seconds:
        timings.append(_once(job))
    return Timing(min(each.seconds for each in timings), max(each.megabytes for each in timings))


def removing(folder, *patterns):
    """A `before` that makes a job cold."""

    def remove():
        for path in [path for pattern in patterns for path in folder.glob(pattern)]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    return remove


def settle():
    """Files changed in the last two seconds are hashed on every use, which is not the everyday case."""
    time.sleep(2.1)


def _once(job):
    if job.before:
        job.before()
    with tempfile.NamedTemporaryFile("r") as report:
        printed = run([sys.executable, "-IS", "-c", _STOPWATCH, report.name, *job.command], job.folder)
        seconds, peak = json.load(report)
    if not job.is_right(printed):
        raise Failed(f"wrong answer: {printed.strip()[-200:]}")
    return Timing(seconds, peak / 1e6)

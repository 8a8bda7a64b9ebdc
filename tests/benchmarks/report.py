"""The rows of the two tables, and whether each target holds."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from measure import Failed, Job, measure
from peers import Unavailable

PEER_COLUMNS = ("Work", "Time", "Memory", "Peer", "Its time", "Its memory", "Ratio", "Target", "Holds")
SCALING_COLUMNS = ("Work", "Size", "Time", "Memory", "10x: time", "10x: memory", "Growth", "Target", "Holds")

# Ten times the work may take a little more than ten times as long: sorting, caches and noise.
IN_STEP = 12
FLAT = 1.5


class Rival(NamedTuple):
    """With `faster` we must be that many times faster; with `within`, take at most that multiple."""

    name: str
    job: Callable[[], Job]
    faster: float | None = None
    within: float | None = None


@dataclass
class Race:
    work: str
    ours: Job
    rivals: list[Rival]
    most_megabytes: int | None = None

    def results(self, enough_seconds):
        try:
            ours = measure(self.ours, enough_seconds)
        except Failed as failure:
            yield Result(self.work, "", _unmeasured(self.work, f"FAILED: {failure}")[1:], -inf)
            return
        for rival in self.rivals:
            cells, margin = _against(ours, rival, enough_seconds)
            yield Result(self.work, rival.name, [*_cells(ours), rival.name, *cells], margin)
        if limit := self.most_megabytes:
            cells = [*_cells(ours), "", "", "", "", f"{limit} MB", _verdict(ours.megabytes <= limit)]
            yield Result(self.work, "memory", cells, limit / ours.megabytes)


class Result(NamedTuple):
    """How a race went against one of its targets, which holds if the `margin` is 1 or more."""

    work: str
    against: str
    cells: list[str]
    margin: float

    def row(self, mix=None):
        return [f"{self.work} (worst mix: {mix})" if mix else self.work, *self.cells]


def worst_rows(results):
    """For each work and target, the row of the mix that did worst. `results` has a list for each mix."""
    by_target = defaultdict(dict)
    for mix, found in results.items():
        for result in found:
            by_target[result.work, result.against][mix] = result
    for by_mix in by_target.values():
        mix, result = min(by_mix.items(), key=lambda each: each[1].margin)
        yield result.row(mix)


@dataclass
class Work:
    """One job of a scaling benchmark. With `steps`, the time of each is shown too."""

    name: str
    job: Job
    streams: bool = False
    steps: int | None = None


def growth_row(work, size, small, large):
    """`small` and `large` are each a timing and a number of steps, or a failure."""
    if failure := next((each for each in (small, large) if isinstance(each, Failed)), None):
        return _unmeasured(work.name, f"FAILED: {failure}")
    time, memory = (after / before for before, after in zip(small[0], large[0], strict=True))
    holds = time <= IN_STEP and memory <= (FLAT if work.streams else IN_STEP)
    target = f"time {IN_STEP}x, memory {FLAT if work.streams else IN_STEP}x"
    growth = f"time {time:.1f}x, memory {memory:.1f}x"
    return [work.name, size, *_cells(*small), *_cells(*large), growth, target, _verdict(holds)]


def markdown(cells):
    return "| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in cells) + " |"


def _against(ours, rival, enough_seconds):
    """The cells from the peer's time on, and the margin."""
    target = f"{rival.faster}x faster" if rival.faster else f"at most {rival.within}x its time"
    try:
        theirs = measure(rival.job(), enough_seconds)
    except Unavailable as reason:
        return ["", "", "", target, f"skipped: {reason}"], -inf
    except Failed as failure:
        return ["", "", "", target, f"FAILED: the peer: {failure}"], -inf
    ratio = theirs.seconds / ours.seconds
    if rival.faster:
        shown = f"{ratio:.1f}x faster" if ratio >= 1 else f"{1 / ratio:.1f}x slower"
        margin = ratio / rival.faster
    else:
        shown, margin = f"{1 / ratio:.2f}x its time", ratio * rival.within
    return [*_cells(theirs), shown, target, _verdict(margin >= 1)], margin


def _cells(timing, steps=None):
    each = f" ({timing.seconds / steps * 1000:.1f} ms a step)" if steps else ""
    return [f"{timing.seconds:.2f} s{each}", f"{timing.megabytes:,.0f} MB"]


def _unmeasured(work, verdict):
    return [work, *[""] * 7, verdict]


def _verdict(holds):
    return "yes" if holds else "NO"

"""The rows of the two tables, and whether each target holds."""

from collections.abc import Callable
from dataclasses import dataclass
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

    def rows(self):
        try:
            ours = measure(self.ours)
        except Failed as failure:
            yield _unmeasured(self.work, f"FAILED: {failure}")
            return
        for rival in self.rivals:
            yield [self.work, *_cells(ours), rival.name, *_against(ours, rival)]
        if limit := self.most_megabytes:
            yield [self.work, *_cells(ours), "", "", "", "", f"{limit} MB", _verdict(ours.megabytes <= limit)]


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


def _against(ours, rival):
    target = f"{rival.faster}x faster" if rival.faster else f"at most {rival.within}x its time"
    try:
        theirs = measure(rival.job())
    except Unavailable as reason:
        return ["", "", "", target, f"skipped: {reason}"]
    except Failed as failure:
        return ["", "", "", target, f"FAILED: the peer: {failure}"]
    if rival.faster:
        ratio = theirs.seconds / ours.seconds
        shown = f"{ratio:.1f}x faster" if ratio >= 1 else f"{1 / ratio:.1f}x slower"
        return [*_cells(theirs), shown, target, _verdict(ratio >= rival.faster)]
    ratio = ours.seconds / theirs.seconds
    return [*_cells(theirs), f"{ratio:.2f}x its time", target, _verdict(ratio <= rival.within)]


def _cells(timing, steps=None):
    each = f" ({timing.seconds / steps * 1000:.1f} ms a step)" if steps else ""
    return [f"{timing.seconds:.2f} s{each}", f"{timing.megabytes:,.0f} MB"]


def _unmeasured(work, verdict):
    return [work, *[""] * 7, verdict]


def _verdict(holds):
    return "yes" if holds else "NO"

"""The history of builds in `.catalog/runs/`: a file for each, with a line of JSON for each event.

Lines are appended as things happen, so a build that is killed leaves all that it had done.
"""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from catalog_core.model.findings import error
from catalog_core.model.secrets import scrub
from catalog_core.util.text import shortened

MOST_RUNS = 100
MOST_BYTES = 64 << 20
MOST_TEXT = 16_000
"""Characters of a step's printed text, and of its error."""
_MOST_BYTES_IN_RUN = 16 << 20
_MOST_BYTES_WITH_TEXT = 4 << 20
_MOST_TEXT_AFTER_THAT = 200

StepState = Literal["ran", "restored", "failed", "blocked", "skipped", "unfinished"]


class StepRun(NamedTuple):
    transform: str
    key: str | None
    state: StepState
    seconds: float | None = None
    rows: int | None = None
    error: str | None = None
    reason: str | None = None
    """Why it was due."""
    printed: str = ""

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


@dataclass
class Run:
    id: str
    started_at: datetime
    env: str | None = None
    seconds: float = 0
    """Up to the last thing that it did, if it is not finished."""
    finished: bool = False
    """False if it was killed or interrupted, or is still running."""
    ok: bool = False
    error: str | None = None
    """What went wrong outside any step."""
    steps: list[StepRun] = field(default_factory=list)
    """Slowest first. Those that were up to date are not among them."""
    omitted: int = 0
    """How many more steps there were than the history has room for."""

    def to_json(self) -> dict[str, Any]:
        steps = [each.to_json() for each in self.steps]
        return {**vars(self), "started_at": self.started_at.isoformat(), "steps": steps}


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


class RunWriter:
    """One build's file. Make it while holding the lock. A history that cannot be written stops no build."""

    def __init__(self, folder: Path | None, env: str | None) -> None:
        self.id: str | None = None
        self._descriptor: int | None = None
        self._start, self._size, self._omitted = time.monotonic(), 0, 0
        self._open: set[tuple[str, str | None]] = set()
        self._lock = threading.Lock()
        if folder is not None:
            with suppress(OSError):
                self._create(folder / "runs")
        self._append({"started": time.time(), "env": env})

    def step(self, step: StepRun) -> None:
        """A later call for the same step replaces an earlier one."""
        with self._lock:
            is_open = step[:2] in self._open  # Its end is kept in any case, or it would look cut short.
            self._open.discard(step[:2])
            if self._size > _MOST_BYTES_IN_RUN and not is_open:
                self._omitted += step.state != "unfinished"
                return
            if step.state == "unfinished":
                self._open.add(step[:2])
        if step.error or step.printed:
            most = MOST_TEXT if self._size < _MOST_BYTES_WITH_TEXT else _MOST_TEXT_AFTER_THAT
            step = step._replace(
                error=step.error and _kept(step.error, most), printed=_kept(step.printed, most)
            )
        self._append({"step": step})

    def close(self, *, finished: bool, ok: bool, error: str | None = None) -> None:
        error = error and _kept(error, MOST_TEXT)
        self._append({"finished": finished, "ok": ok, "error": error, "omitted": self._omitted})
        with self._lock:
            self._stop()

    def _create(self, home: Path) -> None:
        home.mkdir(exist_ok=True)
        files, room = _files(home), MOST_BYTES - _MOST_BYTES_IN_RUN
        for count, file in enumerate(files, 1):
            with suppress(OSError):
                room -= file.stat().st_size
                if count >= MOST_RUNS or room < 0:
                    file.unlink()
        number = str(int(files[0].stem) + 1 if files else 1)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND
        self._descriptor, self.id = os.open(home / f"{number}.jsonl", flags, 0o666), number

    def _append(self, event: dict[str, Any]) -> None:
        line = f"{json.dumps({'at': round(time.monotonic() - self._start, 3), **event})}\n".encode()
        with self._lock:
            try:
                if self._descriptor is not None:
                    self._size += os.write(self._descriptor, line)
            except OSError:
                self._stop()

    def _stop(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                os.close(self._descriptor)
            self._descriptor = None


def _kept(text: str, most: int) -> str:
    """Masked first, since a cut could leave half of a secret."""
    return shortened(scrub(text), most)


def read_runs(folder: Path | None, id: str | None = None) -> list[Run]:
    """Newest first. With an `id`, or `last`, just that one."""
    files = _files(folder / "runs") if folder else []
    runs = filter(None, map(_read, (each for each in files if id in (None, "last", each.stem))))
    if id is None:
        return list(runs)
    if run := next(runs, None):
        return [run]
    if not files:
        raise error("unknown-name", "no build has run here yet", hint="run `catalog build`")
    hint = f"the history has the runs {files[-1].stem} to {files[0].stem}"
    raise error("unknown-name", f"there is no run '{id}'", hint=hint)


def _files(home: Path) -> list[Path]:
    files = (each for each in home.glob("*.jsonl") if each.stem.isascii() and each.stem.isdigit())
    return sorted(files, key=lambda each: int(each.stem), reverse=True)


def _read(file: Path) -> Run | None:
    run, steps = None, dict[tuple[str, str | None], StepRun]()
    for event in _events(file):
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            run = run or Run(file.stem, moment(event["started"]), event["env"])
            run.seconds = float(event["at"])
            if "step" in event:
                step = StepRun(*event["step"])
                steps[step.transform, step.key] = step
            elif "finished" in event:
                run.finished, run.ok, run.error, run.omitted = (
                    event[key] for key in ("finished", "ok", "error", "omitted")
                )
    if run:
        run.steps = sorted(
            steps.values(), key=lambda each: (each.state != "unfinished", -(each.seconds or 0))
        )
    return run


def _events(file: Path) -> Iterator[Any]:
    """A kill or a full disk may leave half a line, and a build may remove the file meanwhile."""
    with suppress(OSError):
        for line in file.read_bytes().splitlines():
            with suppress(ValueError):
                yield json.loads(line)

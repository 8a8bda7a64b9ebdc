"""Running `binder_worker` in a process of its own.

To bind a query DuckDB works out its constants and unfolds its aliases and macros, so one line can cost
minutes and gigabytes. Only a process can be given limits. It also lets both cores work at once.
"""

import atexit
import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from catalog_core.model.findings import error
from catalog_core.sql.analysis.binder_worker import Answer

Process = subprocess.Popen[bytes]
_MAIN = (
    "import sys; sys.path += sys.argv[1:]; from catalog_core.sql.analysis.binder_worker import serve; serve()"
)
# Any pipe holds this much, so writing a question never waits for a process that waits for us to read.
_PIPE_BYTES = 4096


@dataclass
class Question:
    line: bytes
    answer: Answer | None = None


class BinderProcess:
    """Answers come in the order of the questions. For one thread at a time."""

    def __init__(self) -> None:
        self._waiting: deque[Question] = deque()
        self._process: Process | None = None
        atexit.register(self._stop)

    def ask(self, *arguments: object) -> Question:
        """Send the arguments of `binder_worker.answer`, and return without waiting."""
        question = Question(json.dumps(arguments, default=str).encode() + b"\n")
        while self._waiting and sum(len(each.line) for each in (question, *self._waiting)) > _PIPE_BYTES:
            self.wait_for(self._waiting[0])
        with self._running() as process:
            self._waiting.append(question)
            _send(process, question)
        return question

    def wait_for(self, question: Question) -> Answer:
        while question.answer is None:
            with self._running() as process:
                self._take_answer(_line_from(process))
        return question.answer

    @contextmanager
    def _running(self) -> Iterator[Process]:
        try:
            yield self._process or self._start()
        except BaseException:  # After Ctrl-C, nobody knows which answer comes next.
            self._stop()
            raise

    def _take_answer(self, line: bytes) -> None:
        ended = not line.endswith(b"\n")
        self._waiting[0].answer = "the query is too costly to bind" if ended else json.loads(line)
        self._waiting.popleft()
        if ended:
            self._stop()

    def _start(self) -> Process:
        """Isolated, since a `duckdb.py` in the working directory would be the project's code."""
        specs = filter(None, map(find_spec, ("catalog_core", "duckdb")))
        folders = [str(Path(each.origin or "").parent.parent) for each in specs]
        self._process = process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _MAIN, *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        if not _line_from(process):
            raise error("io-error", f"cannot start DuckDB in a process of its own, with {sys.executable}")
        for question in self._waiting:
            _send(process, question)
        return process

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


def binder_process() -> BinderProcess:
    return _of_process(os.getpid())  # A fork must not share the pipes.


@cache
def _of_process(pid: int) -> BinderProcess:
    return BinderProcess()


def _send(process: Process, question: Question) -> None:
    assert process.stdin
    with suppress(OSError):  # That it has ended shows when its answer is read.
        process.stdin.write(question.line)
        process.stdin.flush()


def _line_from(process: Process) -> bytes:
    assert process.stdout
    return process.stdout.readline()

"""Running tools in a process of their own, since only a process can be stopped whatever it is doing."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import IO, Any, NamedTuple

from catalog_core.agents.truncate import truncated, truncated_text
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.secrets import scrub

_MAIN = f"from {__name__} import answer_calls; answer_calls()"


class TimeLimit(NamedTuple):
    seconds: float
    variable: str
    """The environment variable that overrides it."""

    def now(self) -> float:
        with suppress(ValueError):
            if 0 < (seconds := float(os.environ.get(self.variable) or self.seconds)) <= 86_400:
                return seconds
        raise error("bad-argument", f"{self.variable} must be a number of seconds, up to a day")


class ToolReply(NamedTuple):
    texts: list[str]
    is_error: bool = False


class ToolWorker:
    """Runs one call at a time. Its process stays for the next, so libraries are imported once."""

    def __init__(self, limit: TimeLimit, defaults: Mapping[str, str]) -> None:
        """`defaults` are for environment variables that are not set."""
        self._limit, self._defaults = limit, defaults
        self._lock, self._cleanup = threading.Lock(), ExitStack()
        self._process = self._start()

    def call(self, tool: Callable[..., Any], arguments: Mapping[str, Any]) -> ToolReply:
        try:
            seconds = self._limit.now()
        except CatalogError as failure:
            return ToolReply([str(failure)], is_error=True)
        with self._lock:
            if self._process.poll() is not None:
                self._restart()
            line, timed_out = self._exchange(pickle.dumps((tool, arguments)), seconds)
            is_answered = line.endswith(b"\n")
            if timed_out or not is_answered:
                self._restart()
        if is_answered:
            return ToolReply(*json.loads(line))
        stopped = f"was stopped after {seconds:g} s; ask for less, or raise {self._limit.variable}"
        reason = stopped if timed_out else "failed; see the server's log"
        return ToolReply([f"`{tool.__name__}` {reason}"], is_error=True)

    def close(self) -> None:
        with suppress(OSError):  # The pipe may hold a call that was never read.
            self._cleanup.close()

    def _exchange(self, request: bytes, seconds: float) -> tuple[bytes, bool]:
        """The reply, which is cut short if the process ended, and whether the time ran out."""
        process, timed_out = self._process, threading.Event()
        assert process.stdin and process.stdout

        def stop() -> None:
            timed_out.set()
            process.kill()

        timer = threading.Timer(seconds, stop)
        timer.daemon = True
        timer.start()
        with suppress(OSError):  # That it has ended shows when its reply is read.
            process.stdin.write(request)
            process.stdin.flush()
        line = process.stdout.readline()
        timer.cancel()
        timer.join()
        return line, timed_out.is_set()

    def _restart(self) -> None:
        self.close()
        self._process = self._start()

    def _start(self) -> "subprocess.Popen[bytes]":
        """A killed process cannot delete its temporary files, so they go into a folder that is ours."""
        folder = tempfile.TemporaryDirectory(prefix="catalog-mcp-", ignore_cleanup_errors=True)
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _MAIN],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**self._defaults, **os.environ, "TMPDIR": self._cleanup.enter_context(folder)},
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process


def answer_calls() -> None:
    """The other process. It ends when the server does."""
    calls, replies = _private_streams()
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            reply = _reply(*pickle.load(calls))
            sys.stdout.flush()
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()


def _private_streams() -> tuple[IO[bytes], IO[bytes]]:
    """What a plug-in prints goes to the log, and it finds nothing to read."""
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return streams


def _reply(tool: Callable[..., Any], arguments: Mapping[str, Any]) -> ToolReply:
    try:
        value, notes = tool(**arguments)
        text, cut = truncated(value)
    except (CatalogError, OSError) as failure:
        return ToolReply([truncated_text(scrub(str(failure)))], is_error=True)
    return ToolReply([text, *map(truncated_text, notes), *filter(None, [cut])])

"""Masking secrets in what steps print, as it comes."""

import codecs
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import IO, Any

from catalog_core.model.secrets import known_secrets, remember, scrub
from catalog_core.util.threads import SharedContext

_MOST_HELD = 1 << 16
_LAST_WORD = re.compile(r"(?<!\S)\S*\Z")
_FILTER = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import run_filter; run_filter()"

Write = Callable[[str], int]


class Masker:
    """A secret may arrive in pieces, so an ending that could begin one waits for the next piece."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write, self._held, self._lock = write, "", threading.RLock()

    def write(self, piece: str) -> int:
        with self._lock:
            text = self._held + piece
            end = _safe_end(text)
            self._held = text[end:]
            if end:
                self._write(scrub(text[:end]))
        return len(piece)

    def finish(self) -> None:
        with self._lock:
            text, self._held = self._held, ""
            if text:
                self._write(scrub(text))


def _safe_end(text: str) -> int:
    """An escaped secret and a URL are one word. A secret as it is may have spaces."""
    secrets, word = known_secrets(), _LAST_WORD.search(text, max(0, len(text) - _MOST_HELD))
    end = word.start() if word and (secrets or ":/" in word[0]) else len(text)
    for secret in (each for each in secrets if len(each.split()) > 1):
        for start in range(max(0, end - len(secret) + 1), end):
            if secret.startswith(text[start : start + len(secret)]):
                end = start
                break
    return end


def relay(pipe: IO[bytes], stream: IO[str]) -> None:
    """Copy what another process prints, until it ends. It is read even if it cannot be shown."""

    def show(text: str) -> None:
        with suppress(OSError, ValueError, AttributeError):
            stream.write(text)
            stream.flush()

    masker, decoder = Masker(show), codecs.getincrementaldecoder("utf-8")("backslashreplace")
    with pipe:
        while piece := os.read(pipe.fileno(), 1 << 16):
            masker.write(decoder.decode(piece))
    masker.write(decoder.decode(b"", final=True))
    masker.finish()


@contextmanager
def wrapping_streams(wrap: Callable[[Write], Write]) -> Iterator[None]:
    """Replace `write` on stdout and stderr themselves, since a logging handler holds on to its stream."""
    with ExitStack() as stack:
        streams: list[Any] = list({id(each): each for each in (sys.stdout, sys.stderr)}.values())
        for stream in streams:
            with suppress(AttributeError, TypeError):
                earlier, stream.write = vars(stream).get("write"), wrap(stream.write)
                stack.callback(_unwrap, stream, earlier)
        yield


def _unwrap(stream: Any, earlier: Write | None) -> None:
    del stream.write
    if earlier:
        stream.write = earlier


@contextmanager
def _masking_streams() -> Iterator[None]:
    maskers: list[Masker] = []

    def masked(write: Write) -> Write:
        maskers.append(Masker(write))
        return maskers[-1].write

    try:
        with wrapping_streams(masked):
            yield
    finally:
        for masker in maskers:
            with suppress(OSError, ValueError):
                masker.finish()


_streams = SharedContext(_masking_streams)


def masking_streams() -> AbstractContextManager[None]:
    """For what Python prints in this process."""
    return _streams.held()


@contextmanager
def masking_descriptors() -> Iterator[None]:
    """For what compiled code and child programs print in this process, if there is a secret to mask."""
    with ExitStack() as stack:
        with suppress(OSError):  # A process need not have them.
            groups = [[1, 2]] if os.path.sameopenfile(1, 2) else [[1], [2]]
            for descriptors in groups if known_secrets() else ():
                stack.enter_context(_filtered(descriptors))
        yield


_permanent = ExitStack()
_permanent_secrets: list[str] = []
_permanent_lock = threading.Lock()


def keep_masking_descriptors() -> None:
    """The same until this process ends, for one that runs the steps of many builds."""
    with _permanent_lock:
        if _permanent_secrets != known_secrets():
            _permanent_secrets[:] = known_secrets()
            _permanent.close()
            _permanent.enter_context(masking_descriptors())


@contextmanager
def _filtered(descriptors: list[int]) -> Iterator[None]:
    """A thread would not do: compiled code that fills the pipe may hold the GIL."""
    import subprocess

    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": descriptors[0], "stderr": subprocess.PIPE}
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _FILTER, *sys.path], start_new_session=True, **pipes
    )
    assert process.stdin and process.stderr
    mark, kept = os.urandom(16).hex(), {each: os.dup(each) for each in descriptors}
    try:
        process.stdin.write(f"{json.dumps([mark, known_secrets()])}\n".encode())
        process.stdin.flush()
        for each in descriptors:
            os.dup2(process.stdin.fileno(), each)
        yield
    finally:
        for stream in (sys.__stdout__, sys.__stderr__):
            with suppress(OSError, ValueError, AttributeError):
                stream.flush()  # type: ignore[union-attr]
        for each, original in kept.items():
            os.dup2(original, each)
            os.close(original)
        # A child that lives on keeps the pipe open, so the filter says when it has shown all up to here.
        with suppress(OSError), process.stderr:
            with process.stdin:
                process.stdin.write(mark.encode())
            process.stderr.read(1)
        threading.Thread(target=process.wait, daemon=True).start()


def run_filter() -> None:
    """The other process. Bytes that are no text pass as they are."""
    source, target = open(0, "rb"), open(1, "wb")  # noqa: SIM115
    mark, secrets = json.loads(source.readline())
    remember(secrets)

    def show(text: str) -> None:
        with suppress(OSError):
            target.write(text.replace(mark, "").encode("utf-8", "surrogateescape"))
            target.flush()

    masker, decoder = Masker(show), codecs.getincrementaldecoder("utf-8")("surrogateescape")
    recent = b""
    while piece := source.read1(1 << 16):
        masker.write(decoder.decode(piece))
        if mark.encode() in (recent := recent[-len(mark) + 1 :] + piece):
            masker.finish()
            os.write(2, b".")
    masker.finish()

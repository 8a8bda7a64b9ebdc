"""Running a command step: filling its braces, running its program, and finding what that wrote."""

from __future__ import annotations

import codecs
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from catalog_core.datasets.handle import DetachedHandle
from catalog_core.formats.registry import holds_tables
from catalog_core.model.command import as_argument, filled, names_in, param_at
from catalog_core.model.dataset import Dataset, about
from catalog_core.model.findings import CatalogError, error
from catalog_core.model.partitioning import Partitioning, Where
from catalog_core.model.project import Transform
from catalog_core.python.isolation import step_variables
from catalog_core.python.observer import Observer
from catalog_core.storage.base import open_storage, scratch_file
from catalog_core.util.stream_filter import Masker
from catalog_core.util.text import listed

_TICK_SECONDS, _SECONDS_TO_END = 0.05, 0.3
_LAST_LINES, _LAST_CHARACTERS = 20, 4000


class CommandRun:
    """One step's run. Its program writes into `folder`, and never sees where its outputs are stored."""

    def __init__(self, transform: Transform, root: Path, where: Where, folder: Path) -> None:
        self._transform, self._root, self._where, self._folder = transform, root, where, folder
        self._tail = ""

    def results(
        self, inputs: Mapping[str, Any], outputs: tuple[Dataset, ...], interrupted: threading.Event | None
    ) -> list[Path]:
        """`inputs` has the path of each that it names, or a mapping of paths by key."""
        paths = {each.name: self._path_for(each, number) for number, each in enumerate(outputs)}
        if status := self._run(self._words({**self._where, **inputs, **paths}), interrupted):
            raise self._failure(f"exited with {status}" if status > 0 else f"was killed by signal {-status}")
        if missing := [name for name, path in paths.items() if not path.exists()]:
            hint = f"the program must write to the path that it gets for {{{missing[0]}}}"
            raise self._failure(f"did not write {listed(missing)}", hint)
        return list(paths.values())

    def _path_for(self, dataset: Dataset, number: int) -> Path:
        """It has the name of the real file, since programs choose a format by the ending."""
        location = open_storage(dataset, self._root).location(dataset.partitioning.key(self._where) or ())
        (folder := self._folder / str(number)).mkdir()
        return folder / location.partition("?")[0].rstrip("/").rpartition("/")[2]

    def _words(self, given: Mapping[str, Any]) -> list[str]:
        """A word that names several partitions is repeated for each."""

        def values(name: str) -> list[Any]:
            if name not in given:
                return [param_at(self._transform.params, name)]
            return list(given[name].values()) if isinstance(given[name], Mapping) else [given[name]]

        words = []
        for word in self._transform.cmd or ():
            for chosen in product(*map(values, names := names_in([word]))):
                words.append(
                    filled(word, dict(zip(names, map(as_argument, chosen), strict=True)).__getitem__)
                )
        return words

    def _run(self, words: list[str], interrupted: threading.Event | None) -> int:
        """It prints to a file, as a pipe would stay open for as long as any child of it lives."""
        masker, decoder = Masker(self._show), codecs.getincrementaldecoder("utf-8")("replace")
        with scratch_file("printed") as log, log.open("ab") as sink, log.open("rb") as printed:

            def relay() -> None:
                while not (interrupted and interrupted.is_set()):
                    if not (piece := printed.read(1 << 16)):
                        return
                    masker.write(decoder.decode(piece))
                raise KeyboardInterrupt

            relay()
            with ExitStack() as stack:
                stack.callback(masker.finish)
                with _signals_deferred():  # Or a program could be running that nobody knows of.
                    stack.callback(_end, process := self._start(words, sink.fileno()))
                return _wait(process, relay)

    def _start(self, words: list[str], sink: int) -> subprocess.Popen[bytes]:
        variables, name = step_variables(self._root), words[0]
        is_path = bool(os.path.dirname(name))
        try:
            program = str(self._root / name) if is_path else shutil.which(name, path=variables.get("PATH"))
            if program is None:
                is_here = os.path.isfile(self._root / name)
                hint = f"write ./{name} for a file of the project" if is_here else "install it"
                raise self._failure(f"cannot start: there is no program '{name}' on the PATH", hint)
            return subprocess.Popen(
                [program, *words[1:]],
                cwd=self._root,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=True,  # So that it can be ended with all its children.
            )
        except (OSError, ValueError) as fault:
            raise self._failure(
                f"cannot start '{name}': {getattr(fault, 'strerror', None) or fault}"
            ) from None

    def _show(self, text: str) -> None:
        self._tail = (self._tail + text)[-_LAST_CHARACTERS:]
        sys.stderr.write(text)

    def _failure(self, fault: str, hint: str | None = None) -> CatalogError:
        step = f"'{self._transform.name}'" + "".join(f" for '{each}'" for each in self._where.values())
        lines = [f"the command of {step} {fault}", *self._tail.rstrip().splitlines()[-_LAST_LINES:]]
        return error("command-failed", "\n".join(lines), place=self._transform.place, hint=hint)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Python's handlers run after the block. Only the main thread runs any."""
    is_main = threading.current_thread() is threading.main_thread()
    handled = [each for each in signal.valid_signals() if is_main and callable(signal.getsignal(each))]
    received: list[int] = []
    handlers = {each: signal.signal(each, lambda number, _: received.append(number)) for each in handled}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for number in received:
            signal.raise_signal(number)


def _wait(process: subprocess.Popen[bytes], meanwhile: Callable[[], None]) -> int:
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_TICK_SECONDS)
        meanwhile()
    return process.returncode


def _end(process: subprocess.Popen[bytes]) -> None:
    """One that still runs gets a moment to clean up."""
    if process.returncode is not None:
        return
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        try:
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGINT)
                process.wait(_SECONDS_TO_END)
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def require_code(transform: Transform, root: Path, code: Mapping[str, str]) -> None:
    """On a worker, whose checkout may be of another commit."""
    observer = Observer(root)
    if other := [path for path, content in code.items() if observer.file(path) != content]:
        message = f"a worker lacks this version of {listed(other)}, which '{transform.name}' runs"
        raise error("cluster-error", message, hint=f"give every worker the same checkout at {root}")


def value_at(dataset: Dataset, root: Path, path: Path, as_: str | None) -> Any:
    """What loading the dataset would give, had this file been stored."""
    from catalog_core.datasets.schema import SchemaInferrer
    from catalog_core.util.temporary import lasting

    if as_ == "path" or dataset.library or dataset.format in ("file", "folder"):
        path = lasting(path)  # The value is the path, or may read it later.
    local: dict[str, Any] = {"fs_args": {}, "credentials": {}, "versioned": False, "keys": None}
    dataset = replace(
        dataset, filepath=path.as_posix(), location=path.as_posix(), partitioning=Partitioning(), **local
    )
    with about(dataset):
        storage = open_storage(dataset, root)
        files = list(storage.files(None))
        table = SchemaInferrer(None).infer(storage, files, None) if holds_tables(dataset) else None
    return DetachedHandle(dataset, root, {(): files}, table).load(as_=as_ if table else None)

"""Tables, colour and progress bars on a terminal; plain lines everywhere else."""

import json
import os
import re
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

from catalog_core.util.logging import Progress, silent

_NARROWEST = 16
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def on_terminal(*, err: bool = False) -> bool:
    return (sys.stderr if err else sys.stdout).isatty()


def printable(text: object) -> str:
    """Users' text on one line, without the control characters that would steer a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], re.sub(r"\r?\n|\t", " ", str(text)))


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def show_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2 if on_terminal() else None, ensure_ascii=False, default=str))


def show_hint(text: str) -> None:
    click.secho(f"hint: {printable(text)}", dim=True, err=True)


def show_table(header: Sequence[str], rows: Sequence[Sequence[object]], right: Collection[str] = ()) -> None:
    """`right` names the columns of numbers."""
    title, *lines = aligned(
        [header, *rows], [at for at, name in enumerate(header) if name in right], fold=True
    )
    click.echo("\n".join([click.style(title, bold=True), *lines]))


def aligned(
    rows: Sequence[Sequence[object]], right: Collection[int] = (), *, fold: bool = False
) -> list[str]:
    """A line for each row, in columns. None is blank, and `right` has the positions of numbers."""
    cells = [[printable("" if cell is None else cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        *first, last = (
            g + c if at in right else c + g for at, (c, g) in enumerate(zip(row, gaps, strict=True))
        )
        last = _folded(last.rstrip(), sum(widths[:-1]) + 2 * len(first)) if fold and on_terminal() else last
        lines.append("  ".join([*first, last]).rstrip())
    return lines


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _folded(text: str, indent: int) -> str:
    """The last column wraps within itself, if there is room for that."""
    import shutil
    import textwrap

    room = shutil.get_terminal_size().columns - indent
    return f"\n{' ' * indent}".join(textwrap.wrap(text, room)) if len(text) > room >= _NARROWEST else text


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """What a step prints, or a program that it starts, must not end up in the result."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def progress_bar(title: str, *, threaded: bool = True) -> Iterator[Progress]:
    """A bar on stderr that is gone when the work is done. A command cannot fork if it is `threaded`."""
    if not on_terminal(err=True):
        yield silent
        return
    from rich import progress
    from rich.console import Console

    label = progress.TextColumn("{task.description}", markup=False)
    columns = (progress.TextColumn(title), progress.BarColumn(), progress.TaskProgressColumn(), label)
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, auto_refresh=threaded
    ) as bar:
        task, due = bar.add_task("", total=None), 0.0

        def show(done: float, total: float, what: str) -> None:
            nonlocal due
            bar.update(task, completed=done, total=total, description=printable(what))
            if not threaded and (now := time.monotonic()) >= due:
                due = now + 0.05
                bar.refresh()

        yield show

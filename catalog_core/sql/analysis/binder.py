"""Asking DuckDB's binder about a query, over empty tables.

To bind a query DuckDB works out its constants and unfolds its aliases and macros, so one line can cost
minutes and gigabytes. Only a process can be given limits. It also lets both cores work at once.
"""

import atexit
import json
import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from catalog_core.model.findings import error
from catalog_core.sql.analysis.binder_worker import Answer, answer
from catalog_core.sql.analysis.result import NARROW_INTEGER, QueryColumn
from catalog_core.sql.analysis.scope import distinct
from catalog_core.sql.parser import Node, fold, literal, sandbox
from catalog_core.util.text import identifier

# VARIANT converts to most types, so it stands in well for one that is not known.
_STAND_INS = {
    "boolean": "BOOLEAN",
    "integer": "BIGINT",
    "float": "DOUBLE",
    "decimal": "DECIMAL(18,3)",
    "date": "DATE",
    "time": "TIME",
    "datetime": "TIMESTAMP",
    "text": "VARCHAR",
    "binary": "BLOB",
    "list": "VARIANT[]",
}
_TYPES = {
    "list": r".*\]",
    "struct": r"STRUCT.*",
    "boolean": r"BOOLEAN",
    "integer": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER",
    "float": r"FLOAT|DOUBLE",
    "decimal": r"DECIMAL.*",
    "date": r"DATE",
    "datetime": r"TIMESTAMP.*",
    "time": r"TIME.*",
    "text": r"VARCHAR.*|JSON|UUID|ENUM.*",
    "binary": r"BLOB",
    "empty": r'"NULL"',
}
_TYPE = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _TYPES.items()), re.DOTALL)
_AGGREGATES = r"""
    with functions as (from duckdb_functions()),
    plain as (select distinct function_name as name from functions where function_type = 'aggregate')
    from plain
    union select function_name from functions, (select string_agg(name, '|') as names from plain)
    where function_type = 'macro' and regexp_matches(macro_definition, '(^|\W)(' || names || ')"?\(')
    union values ('wavg'), ('geometric_mean'), ('json_group_structure')
"""

Process = subprocess.Popen[bytes]
_MAIN = (
    "import sys; sys.path += sys.argv[1:]; from catalog_core.sql.analysis.binder_worker import serve; serve()"
)
# Any pipe holds this much, so writing a question never waits for a process that waits for us to read.
_PIPE_BYTES = 4096


def bind(
    query: str,
    tables: Mapping[tuple[str, ...], Sequence[QueryColumn]],
    params: Mapping[str, Any],
    trusted: bool,
) -> Callable[[], list[QueryColumn] | str]:
    """Ask for the columns of a query over tables with these names and columns, and collect them later.

    Text in their place is DuckDB's error, which may be the fault of a stand-in type and not of the query.
    """
    question = (query, [(_name(path), _listed(columns)) for path, columns in tables.items()], params, False)
    collect = _asked_here(*question) if trusted else _asked_apart(*question)
    return lambda: found if isinstance(found := collect(), str) else [_column(*each) for each in found]


def has_exact_type(column: QueryColumn) -> bool:
    """Whether the binder is given the column's real type, or one that behaves the same."""
    return column.exact is not None or (column.type in _STAND_INS and column.type != "list")


def chosen(item: Node, names: Sequence[str]) -> list[tuple[str, int]] | None:
    """What `COLUMNS(...)` picks from these names: each one's new name, and its position among them."""
    table = ", ".join(f"{at} as {identifier(name)}" for at, name in enumerate(names))
    picked = _asked_apart(f"{_select(item)} from (select {table})", [], {}, True)()
    if isinstance(picked, str) or not all(type(at) is int for _, at in picked):
        return None
    return [(name, at) for name, at in picked]


def spelt(expression: Node) -> str:
    """The name of the column that an expression without an alias gives."""
    return _select(expression).removeprefix("SELECT ")


@cache
def aggregate_functions() -> frozenset[str]:
    """With the macros that call one."""
    with sandbox() as db:
        return frozenset(name for (name,) in db.execute(_AGGREGATES).fetchall())


def _select(item: Node) -> str:
    item = {key: value for key, value in item.items() if value is not None}
    node = {"type": "SELECT_NODE", "cte_map": {}, "select_list": [item], "from_table": {"type": "EMPTY"}}
    tree = {"statements": [{"node": {**node, "aggregate_handling": "STANDARD_HANDLING"}}]}
    found = _asked_here(f"select json_deserialize_sql({literal(json.dumps(tree))}) as sql", [], {}, True)()
    return "SELECT ?column?" if isinstance(found, str) else str(found[0][1])


def _asked_here(*question: Any) -> Callable[[], Answer]:
    with sandbox():
        found = answer(*question)
    return lambda: found


def _asked_apart(*question: Any) -> Callable[[], Answer]:
    def collect() -> Answer:
        with sandbox():
            return process.wait_for(asked)

    with sandbox():
        process = binder_process()
        asked = process.ask(*question)
    return collect


def _name(path: tuple[str, ...]) -> list[str]:
    return [fold(each) for each in (path[1:] if len(path) > 1 and fold(path[0]) == "main" else path)]


def _listed(columns: Sequence[QueryColumn]) -> str:
    names = map(identifier, distinct(each.name or "?" for each in columns))
    kinds = (each.exact or _STAND_INS.get(each.type or "", "VARIANT") for each in columns)
    return ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True)) or '"?" VARIANT'


def _column(name: str, kind: str) -> QueryColumn:
    if "VARIANT" in kind:
        return QueryColumn(name, "list" if kind.endswith("]") else None)
    ours = found.lastgroup if (found := _TYPE.fullmatch(kind)) else "other"
    if kind in ("TINYINT", "SMALLINT", "INTEGER"):  # Some functions take no wider one.
        return QueryColumn(name, ours, NARROW_INTEGER)
    return QueryColumn(name, ours, kind if ours in ("list", "struct", "other", "decimal") else None)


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
        """Send the arguments of `binding.answer`, and return without waiting."""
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
    return _belonging_to(os.getpid())  # A fork must not share the pipes.


@cache
def _belonging_to(pid: int) -> BinderProcess:
    return BinderProcess()


def _send(process: Process, question: Question) -> None:
    assert process.stdin
    with suppress(OSError):  # That it has ended shows when its answer is read.
        process.stdin.write(question.line)
        process.stdin.flush()


def _line_from(process: Process) -> bytes:
    assert process.stdout
    return process.stdout.readline()

"""What a scan says about a column: why it is text, or where it breaks its declared type."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from catalog_core.inference.file_stats import FileStats, ValueCount, regrouped
from catalog_core.inference.infer import HOLDS, Inference, InferredColumn
from catalog_core.inference.notation import Assumption
from catalog_core.model.findings import Finding, Place
from catalog_core.model.partitioning import label
from catalog_core.model.rules import Rule
from catalog_core.storage.base import DataFile
from catalog_core.util.text import counted, listed


class _Doubt(NamedTuple):
    rule: Rule
    among: set[str]
    """What else the column may hold, for this to be the one thing that keeps it text."""
    cause: str
    hint: str


def _of_number(cause: str) -> _Doubt:
    among = {"integer", "long", "float", "decimal", "exact", "unknown mark"}
    return _Doubt("ambiguous-number", among, cause, "set `decimal` or `thousands` under `load_args`")


def _of_date(cause: str, hint: str = "set `dayfirst` to true or false under `load_args`") -> _Doubt:
    return _Doubt("ambiguous-date", {"date", "datetime", "zoned"}, cause, hint)


_AMBIGUITIES = {
    "listed": _of_number("its commas may be decimal marks, or stand between the items of a list"),
    "too long": _Doubt(
        "ambiguous-number",
        {"integer", "decimal"},
        "a float would round its numbers, and no decimal holds them all",
        "declare the column's `type` as float to accept the rounding, or as text",
    ),
    "other mark": _of_number("its decimal mark is not the one of the rest of the data"),
    "unknown mark": _of_number("nothing shows its decimal mark"),
    "unspaced": _of_number("its spaces may or may not stand between thousands"),
    "unknown order": _of_date("nothing shows the order of day and month"),
    "other order": _of_date("its dates put day and month in both orders"),
    "short-year": _of_date("its years have two digits", "set `date_format` under `load_args`"),
    "zoned": _of_date("only some of its times have a zone", "give all of them a zone, or none"),
    "too fine": _of_date(
        "it has both nanoseconds and years outside 1678 to 2261", "list such years in `na_values`"
    ),
}
_DECLARE = "declare the column's `type` as decimal or float, which takes currency signs, `%` and brackets"
_MIXED = {
    "mixed currency": "has another currency sign than those before it",
    "mixed percent": "differs from those before it in having a percent sign or not",
}
_DOUBTS = _AMBIGUITIES | {
    "unit": _Doubt(
        "stray-value",
        {"integer", "float", "unknown mark", "other mark", "listed"},
        "its numbers carry a unit or a currency sign, or stand in brackets",
        f"{_DECLARE}; strip any other unit in a transform",
    ),
    "quoted": _Doubt(
        "stray-value",
        {"integer", "long", "float", "boolean"},
        "the file stores values of it as text",
        "declare the column's `type` under `columns` to say which is meant",
    ),
}
_SURELY_TEXT = {"prose", "padded integer", "digits", "padded digits", "quoted 007"}
_FEW = 10
_BORROWED = "which only another column or file shows"


def notes_on(inference: Inference, files: Sequence[DataFile], stats: Sequence[FileStats]) -> list[Finding]:
    columns, rows = inference.columns, inference.schema.rows or ()
    by_name = {each.read_as.name: each for each in columns}
    return [
        *_once_each([note for each in stats for note in each.notes]),
        *filter(None, (_why_text(each, files, rows) for each in columns)),
        *(_assumed(each, by_name[name], files) for (name, _), each in inference.assumed.items()),
        *_lacking_columns([each.read_as.name for each in columns], files, stats),
    ]


def wrong_types(
    inference: Inference, files: Sequence[DataFile], cell: Callable[[int, str], str]
) -> list[Finding]:
    """An error for each column that does not fit its declared type. `cell` finds a value."""
    errors: list[Finding] = []
    rows = inference.schema.rows or ()
    for col, column in enumerate(inference.columns, 1):
        if column.misfit is not None:
            first = column.meanings[column.misfit]
            found = _wrong_type(column, column.misfit, files, col, rows[first.file] - 1)
            if not errors and first.line:  # Finding a cell reads the file again, so quote only one.
                found = replace(
                    found, cells=(cell(sum(rows[: first.file]) + first.row, column.read_as.name),)
                )
            errors.append(found)
    return errors


def _once_each(notes: Sequence[Finding]) -> list[Finding]:
    """A note that holds for many files is given for the first."""
    by_rule: dict[tuple[str, str], list[Finding]] = {}
    for note in notes:
        by_rule.setdefault((note.rule, note.severity), []).append(note)
    return [
        replace(first, message=f"{first.message} (likewise in {counted(len(more), 'more file')})")
        if more
        else first
        for first, *more in by_rule.values()
    ]


def _why_text(column: InferredColumn, files: Sequence[DataFile], rows: Sequence[int]) -> Finding | None:
    """A note for a column that a few values or one doubt keep from having a type."""
    read_as = column.read_as
    if (
        read_as.type != "text"
        or not column.inferred
        or read_as.stored
        or _SURELY_TEXT & column.meanings.keys()
    ):
        return None
    return _one_doubt(column, files) or _few_strays(column, files, rows)


def _assumed(assumption: Assumption, column: InferredColumn, files: Sequence[DataFile]) -> Finding:
    cause, notation, first = assumption
    if cause == "borrowed order":
        says = f"is read with the {'day' if notation.dayfirst else 'month'} first, {_BORROWED}"
        return _note("ambiguous-date", says, "set `dayfirst` under `load_args`", column, first, files)
    why = {
        "borrowed mark": _BORROWED,
        "point": "though its points could stand between thousands",
        "comma": "though its commas could stand between the items of a list",
    }
    says = f"is read with decimal {'commas' if notation.mark == ',' else 'points'}, {why[cause]}"
    hint = "set `decimal` under `load_args`, or declare the column's type as text"
    return _note("ambiguous-number", says, hint, column, first, files)


def _wrong_type(
    column: InferredColumn, misfit: str, files: Sequence[DataFile], col: int, last_row: int
) -> Finding:
    first, name, kind = column.meanings[misfit], column.read_as.name, column.read_as.type
    value = f"the value {f'on line {first.line}' if first.line else f'in row {first.row + 1}'}"
    fault = f"{value} is not"
    hint = "fix the value, list it in `na_values` under `load_args`, or change the declared type"
    if first.row == last_row:
        hint = f"if the last row is no data, set `skipfooter` under `load_args`; or {hint}"
    elif kind in ("date", "datetime", "time") and first.row == 0:
        hint = f"set `date_format` under `load_args`; or {hint}"
    if column.read_as.stored and not first.line:
        fault, hint = f"it is stored as {misfit.replace('zoned', 'datetime')}", "change the declared type"
    elif misfit in _MIXED:
        fault, hint = f"{value} {_MIXED[misfit]}", "declare it as text, and split off the sign in a transform"
    elif (doubt := _AMBIGUITIES.get(misfit)) and kind in doubt.among:
        fault, hint = doubt.cause, doubt.hint
    message = f"column '{name}' is declared {kind}, but {fault}"
    place = Place(files[first.file].location, first.line, col if first.line else None)
    return Finding("wrong-type", message, column=name, place=place, hint=hint, in_data=True)


def _lacking_columns(
    names: Sequence[str], files: Sequence[DataFile], stats: Sequence[FileStats]
) -> Iterator[Finding]:
    """A warning for each column that some partitions, or some files of a folder, do not have."""
    columns = [(file, each.columns) for file, each in zip(files, stats, strict=True) if each.columns]
    for name in names:
        if lacking := [file for file, have in columns if name not in have]:
            who = listed(dict.fromkeys(label(file.key) or file.location for file in lacking))
            message, place = (
                f"column '{name}' is absent from {who}, and null there",
                Place(lacking[0].location),
            )
            yield Finding("uneven-members", message, "warning", column=name, place=place, in_data=True)


def _one_doubt(column: InferredColumn, files: Sequence[DataFile]) -> Finding | None:
    meanings = regrouped(
        ("quoted" if key.startswith("quoted ") else key, each) for key, each in column.meanings.items()
    )
    for name, doubt in _DOUBTS.items():
        if name in meanings and meanings.keys() <= {name, *doubt.among} and _is_common(name, meanings):
            says = f"is text because {doubt.cause}"
            return _note(doubt.rule, says, doubt.hint, column, meanings[name], files)
    return None


def _is_common(name: str, meanings: Mapping[str, ValueCount]) -> bool:
    """A unit on only a few numbers is a stray value like any other."""
    return name != "unit" or meanings[name].values * 2 >= sum(each.values for each in meanings.values())


def _few_strays(column: InferredColumn, files: Sequence[DataFile], rows: Sequence[int]) -> Finding | None:
    counts = {name: each.values for name, each in column.meanings.items()}
    kind, holds = max(HOLDS, key=lambda each: sum(counts.get(name, 0) for name in each[1]))
    total, strays = sum(counts.values()), sum(count for name, count in counts.items() if name not in holds)
    if not strays or strays * 2 > total or strays > max(_FEW, total // 5):
        return None
    first = min(
        (each for name, each in column.meanings.items() if name not in holds), key=lambda e: e.position
    )
    where = f", {'first ' * (strays > 1)}on line {first.line}" if first.line else ""
    says = f"would be {kind} but for {counted(strays, 'value')}{where}"
    has_units = column.meanings.keys() - holds == {"unit"}
    hint = _stray_hint(first, rows[first.file]) + f"; or {_DECLARE}" * has_units
    return _note("stray-value", says, hint, column, first, files)


def _stray_hint(first: ValueCount, rows: int) -> str:
    fix = "list what means null in `na_values`"
    if first.row == 0 and first.line:
        fix = f"skip the row with `skiprows: [{first.line - 1}]`, or {fix}"
    elif first.row >= rows - 3:
        fix = f"skip the last rows with `skipfooter`, or {fix}"
    return f"under `load_args`, {fix}; or declare the column's type as text"


def _note(
    rule: Rule, says: str, hint: str, column: InferredColumn, first: ValueCount, files: Sequence[DataFile]
) -> Finding:
    name, place = column.read_as.name, Place(files[first.file].location, first.line)
    return Finding(rule, f"column '{name}' {says}", "note", column=name, place=place, hint=hint, in_data=True)

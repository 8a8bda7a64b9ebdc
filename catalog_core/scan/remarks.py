"""What a scan says about a column: why it is text, or where it breaks its declared type."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from catalog_core.formats.storage.base import Part
from catalog_core.model.finding import Finding, Place
from catalog_core.model.wording import counted, listed
from catalog_core.scan.evidence import Evidence, Tally, regrouped
from catalog_core.scan.verdict import HOLDS, Verdict


class _Doubt(NamedTuple):
    rule: str
    among: set[str]
    """What else the column may hold, for this to be the one thing that keeps it text."""
    cause: str
    hint: str


def _of_number(cause: str) -> _Doubt:
    among = {"integer", "long", "float", "decimal", "unsettled mark"}
    return _Doubt("ambiguous-number", among, cause, "set `decimal` or `thousands` under `load_args`")


def _of_date(cause: str, hint: str = "set `dayfirst` to true or false under `load_args`") -> _Doubt:
    return _Doubt("ambiguous-date", {"date", "datetime", "zoned"}, cause, hint)


_AMBIGUITIES = {
    "other mark": _of_number("its decimal mark is not the one of the rest of the data"),
    "unsettled mark": _of_number("nothing settles its decimal mark"),
    "unspaced": _of_number("its spaces may or may not stand between thousands"),
    "unsettled order": _of_date("nothing settles the order of day and month"),
    "other order": _of_date("its dates put day and month in both orders"),
    "short-year": _of_date("its years have two digits", "set `date_format` under `load_args`"),
    "zoned": _of_date("only some of its times have a zone", "give all of them a zone, or none"),
    "too fine": _of_date(
        "it has both nanoseconds and years outside 1678 to 2261", "list such years in `na_values`"
    ),
}
_DOUBTS = _AMBIGUITIES | {
    "unit": _Doubt(
        "stray-value",
        {"integer", "float"},
        "its numbers carry a unit or a currency sign",
        "strip that in a transform, and declare `type: text` for the column",
    ),
    "quoted": _Doubt(
        "stray-value",
        {"integer", "long", "float", "boolean"},
        "the file stores values of it as text",
        "declare the column's `type` under `columns` to say which is meant",
    ),
}
_SURELY_TEXT = {"prose", "padded integer", "digits", "quoted 007"}
_FEW = 10


def why_text(verdict: Verdict, parts: Sequence[Part], rows: Sequence[int]) -> Finding | None:
    """A note for a column that a few values or one doubt keep from having a type."""
    plan = verdict.plan
    if plan.type != "text" or not verdict.inferred or plan.stored or _SURELY_TEXT & verdict.meanings.keys():
        return None
    return _one_doubt(verdict, parts) or _few_strays(verdict, parts, rows)


def unproven_points(verdict: Verdict, whole: Evidence, parts: Sequence[Part]) -> Finding | None:
    """Files with semicolons mostly come from where 1.234 is more than a thousand."""
    first = whole.columns[verdict.plan.name].kinds.get("1.234")
    if first is None or whole.sep != ";" or verdict.plan.type != "float":
        return None
    says = "is read with decimal points, though its points could stand between thousands"
    return _note("ambiguous-number", says, "set `decimal` under `load_args`", verdict, first, parts)


def wrong_type(verdict: Verdict, misfit: str, parts: Sequence[Part], col: int, last_row: int) -> Finding:
    first, name, kind = verdict.meanings[misfit], verdict.plan.name, verdict.plan.type
    fault = f"the value {f'on line {first.line}' if first.line else f'in row {first.row + 1}'} is not"
    hint = "mend the value, list it in `na_values` under `load_args`, or change the declared type"
    if first.row == last_row:
        hint = f"if the last row is no data, set `skipfooter` under `load_args`; or {hint}"
    elif kind in ("date", "datetime", "time") and first.row == 0:
        hint = f"set `date_format` under `load_args`; or {hint}"
    if verdict.plan.stored and not first.line:
        fault, hint = f"it is stored as {misfit.replace('zoned', 'datetime')}", "change the declared type"
    elif (doubt := _AMBIGUITIES.get(misfit)) and kind in doubt.among:
        fault, hint = doubt.cause, doubt.hint
    message = f"column '{name}' is declared {kind}, but {fault}"
    place = Place(parts[first.part].location, first.line, col if first.line else None)
    return Finding("wrong-type", message, column=name, place=place, hint=hint, in_data=True)


def lacking_columns(
    names: Sequence[str], parts: Sequence[Part], evidence: Sequence[Evidence]
) -> Iterator[Finding]:
    """A warning for each column that some members, or some files of a folder, do not have."""
    columns = [(part, each.columns) for part, each in zip(parts, evidence, strict=True) if each.columns]
    for name in names:
        if lacking := [part for part, have in columns if name not in have]:
            who = listed(dict.fromkeys(part.key or part.location for part in lacking))
            message, place = (
                f"column '{name}' is absent from {who}, and null there",
                Place(lacking[0].location),
            )
            yield Finding("uneven-members", message, "warning", column=name, place=place, in_data=True)


def _one_doubt(verdict: Verdict, parts: Sequence[Part]) -> Finding | None:
    meanings = regrouped(
        ("quoted" if key.startswith("quoted ") else key, each) for key, each in verdict.meanings.items()
    )
    for name, doubt in _DOUBTS.items():
        if name in meanings and meanings.keys() <= {name, *doubt.among} and _is_common(name, meanings):
            says = f"is text because {doubt.cause}"
            return _note(doubt.rule, says, doubt.hint, verdict, meanings[name], parts)
    return None


def _is_common(name: str, meanings: Mapping[str, Tally]) -> bool:
    """A unit on only a few numbers is a stray value like any other."""
    return name != "unit" or meanings[name].values * 2 >= sum(each.values for each in meanings.values())


def _few_strays(verdict: Verdict, parts: Sequence[Part], rows: Sequence[int]) -> Finding | None:
    counts = {name: each.values for name, each in verdict.meanings.items()}
    kind, holds = max(HOLDS, key=lambda each: sum(counts.get(name, 0) for name in each[1]))
    total, strays = sum(counts.values()), sum(count for name, count in counts.items() if name not in holds)
    if not strays or strays * 2 > total or strays > max(_FEW, total // 5):
        return None
    first = min(
        (each for name, each in verdict.meanings.items() if name not in holds), key=lambda e: e.position
    )
    where = f", {'first ' * (strays > 1)}on line {first.line}" if first.line else ""
    says = f"would be {kind} but for {counted(strays, 'value')}{where}"
    return _note("stray-value", says, _stray_hint(first, rows[first.part]), verdict, first, parts)


def _stray_hint(first: Tally, rows: int) -> str:
    mend = "list what means null in `na_values`"
    if first.row == 0 and first.line:
        mend = f"skip the row with `skiprows: [{first.line - 1}]`, or {mend}"
    elif first.row >= rows - 3:
        mend = f"skip the last rows with `skipfooter`, or {mend}"
    return f"under `load_args`, {mend}; or declare the column's type as text"


def _note(rule: str, says: str, hint: str, verdict: Verdict, first: Tally, parts: Sequence[Part]) -> Finding:
    name, place = verdict.plan.name, Place(parts[first.part].location, first.line)
    return Finding(rule, f"column '{name}' {says}", "note", column=name, place=place, hint=hint, in_data=True)

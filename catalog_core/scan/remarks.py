"""What a scan says about a column: why it is text, or where it breaks its declared type."""

from collections.abc import Iterator, Sequence

from catalog_core.formats.storage.base import Part
from catalog_core.model.finding import Finding, Place
from catalog_core.model.wording import counted, listed
from catalog_core.scan.evidence import Evidence, Tally
from catalog_core.scan.settle import HOLDS, Verdict, position

_NUMERIC = {"integer", "long", "float"}
_TEMPORAL = {"date", "datetime", "zoned"}
_MARK_HINT = "set `decimal` or `thousands` under `load_args`"
_ORDER_HINT = "set `dayfirst` to true or false under `load_args`"
# For each doubt: the rule, what else the column may hold, the cause and the mend.
_DOUBTS = {
    "unsettled mark": ("ambiguous-number", _NUMERIC, "nothing settles its decimal mark", _MARK_HINT),
    "other mark": (
        "ambiguous-number",
        {*_NUMERIC, "unsettled mark"},
        "the file has both decimal marks",
        _MARK_HINT,
    ),
    "unspaced": ("ambiguous-number", _NUMERIC, "its spaces may or may not part thousands", _MARK_HINT),
    "unsettled order": (
        "ambiguous-date",
        _TEMPORAL,
        "nothing settles the order of day and month",
        _ORDER_HINT,
    ),
    "other order": ("ambiguous-date", _TEMPORAL, "its dates put day and month in both orders", _ORDER_HINT),
    "short-year": (
        "ambiguous-date",
        _TEMPORAL,
        "its years have two digits",
        "set `date_format` under `load_args`",
    ),
    "unit": (
        "stray-value",
        set(),
        "its numbers carry a unit or a currency sign",
        "strip that in a transform, or declare `type: text` for the column",
    ),
    "zoned": (
        "ambiguous-date",
        _TEMPORAL,
        "only some of its times have a zone",
        "give all of them a zone, or none",
    ),
    "quoted": (
        "stray-value",
        {*_NUMERIC, "boolean"},
        "values are stored as text",
        "declare the column's `type` under `columns` to read them as that",
    ),
}
_CODES = {"padded integer", "digits"}
_FEW = 10


def why_text(verdict: Verdict, parts: Sequence[Part], rows: Sequence[int]) -> Finding | None:
    """A note for a column that a few values or one doubt keep from having a type."""
    if (
        verdict.plan.type != "text"
        or not verdict.inferred
        or verdict.plan.stored
        or "prose" in verdict.meanings
    ):
        return None
    meanings = {
        "quoted" if name.startswith("quoted ") else name: each for name, each in verdict.meanings.items()
    }
    if "quoted 007" in verdict.meanings:
        return None
    if doubt := next(
        (name for name in _DOUBTS if name in meanings and meanings.keys() <= {name, *_DOUBTS[name][1]}), None
    ):
        rule, _, cause, hint = _DOUBTS[doubt]
        return _note(rule, verdict, f"is text because {cause}", hint, meanings[doubt], parts)
    total = sum(each.values for each in verdict.meanings.values())
    kind, holds = max(
        HOLDS, key=lambda each: sum(meanings[name].values for name in each[1] if name in meanings)
    )
    strays = {name: each for name, each in verdict.meanings.items() if name not in holds}
    count = sum(each.values for each in strays.values())
    if strays.keys() <= _CODES or count * 2 > total or count > max(_FEW, total // 5):
        return None
    first = min(strays.values(), key=position)
    cause = f"would be {kind} but for {counted(count, 'value')}"
    return _note("stray-value", verdict, cause, _stray_hint(first, rows[first.part]), first, parts)


def _stray_hint(first: Tally, rows: int) -> str:
    mend = "list what means null in `na_values`"
    if first.row == 0 and first.line:
        mend = f"skip the row with `skiprows: [{first.line - 1}]`, or {mend}"
    elif first.row >= rows - 3:
        mend = f"skip the last rows with `skipfooter`, or {mend}"
    return f"{mend} under `load_args`; if it is text, declare that under `columns`"


def _note(rule: str, verdict: Verdict, says: str, hint: str, first: Tally, parts: Sequence[Part]) -> Finding:
    name = verdict.plan.name
    where = f", first on line {first.line}" if first.line and rule == "stray-value" else ""
    place = Place(parts[first.part].location, first.line)
    return Finding(
        rule, f"column '{name}' {says}{where}", "note", column=name, place=place, hint=hint, in_data=True
    )


def wrong_type(verdict: Verdict, parts: Sequence[Part], col: int) -> Finding:
    assert verdict.misfit
    (meant, first), (name, kind) = verdict.misfit, verdict.plan[:2]
    hint = "mend the value, list it in `na_values` under `load_args`, or change the declared type"
    fault = (
        f"the value on line {first.line} is not" if first.line else f"the value in row {first.row + 1} is not"
    )
    if (
        meant in _DOUBTS
        and _DOUBTS[meant][0] != "stray-value"
        and _DOUBTS[meant][1] & {kind, "long"} & ({kind} if kind != "decimal" else {"long"})
    ):
        _, _, fault, hint = _DOUBTS[meant]
    elif verdict.plan.stored and not first.line:
        fault, hint = (
            f"it is stored as {'datetime' if meant == 'zoned' else meant}",
            "change the declared type",
        )
    message = f"column '{name}' is declared {kind}, but {fault}"
    place = Place(parts[first.part].location, first.line, col if first.line else None)
    return Finding("wrong-type", message, column=name, place=place, hint=hint, in_data=True)


def lacking_columns(
    names: Sequence[str], parts: Sequence[Part], evidence: Sequence[Evidence]
) -> Iterator[Finding]:
    """A warning for each column that some members, or some files of a folder, do not have."""
    for name in names if len(parts) > 1 else ():
        if lacking := [
            part
            for part, each in zip(parts, evidence, strict=True)
            if each.columns and name not in each.columns
        ]:
            who = listed(dict.fromkeys(part.key or part.location for part in lacking))
            message = f"column '{name}' is absent from {who}, and null there"
            yield Finding(
                "uneven-members",
                message,
                "warning",
                column=name,
                place=Place(lacking[0].location),
                in_data=True,
            )

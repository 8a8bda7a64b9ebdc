"""An incremental model's full-refresh form. Once its table exists, dbt compiles it for new rows only."""

import re

from catalog_core.edit.importers.dbt.manifest import Manifest, Node, Unsupported
from catalog_core.edit.importers.dbt.relations import own_code

_TAG = r"\{%[-+]?\s*WORDS\s*[-+]?%\}"
_NO_TAGS = r"((?:(?!\{%).)*)"
_BRANCH = re.compile(
    _TAG.replace("WORDS", r"if\s+is_incremental\(\s*\)")
    + _NO_TAGS
    + f"(?:{_TAG.replace('WORDS', 'else')}{_NO_TAGS})?"
    + _TAG.replace("WORDS", "endif"),
    re.S,
)
_COMMENT = re.compile(r"\{#.*?#\}", re.S)
_THIS = re.compile(r"\{\{-?\s*this\s*-?\}\}")
_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.S)
_ASKS = "is_incremental"
_PARTIAL_MERGES = ("merge_update_columns", "merge_exclude_columns", "incremental_predicates", "predicates")


def asks_if_incremental(node: Node, manifest: Manifest) -> bool:
    return _ASKS in node.get("raw_code", "") or _asks_through_macros(node, manifest)


def is_upsert(node: Node, manifest: Manifest) -> bool:
    """Whether each run's whole result replaces the rows with its keys, as `write: merge` does."""
    config = node["config"]
    return (
        bool(config.get("unique_key"))
        and config.get("incremental_strategy", "merge") in ("merge", "delete+insert", "default")
        and not any(config.get(key) for key in {*_PARTIAL_MERGES, *(k for k in config if k[:6] == "merge_")})
        and not asks_if_incremental(node, manifest)
    )


def full_refresh_code(node: Node, manifest: Manifest) -> str:
    code = own_code(node)
    was_full = manifest.is_full_refresh and node["config"].get("full_refresh") is not False
    if was_full or not asks_if_incremental(node, manifest):
        return code
    raw = _COMMENT.sub("", node["raw_code"].replace("\r\n", "\n"))
    rest = _BRANCH.sub("", raw)
    if _ASKS in rest or _asks_through_macros(node, manifest):
        raise _unknown_form()
    branches = [
        [_THIS.sub(lambda _: node["relation_name"], each).strip() for each in branch]
        for branch in _BRANCH.findall(raw)
    ]
    # All branches were taken or none, so one whose text is absent settles it. A loop or an `if` may hide one.
    pieces = [_dense(piece) for new_rows, _ in branches for piece in _EXPRESSION.split(new_rows)]
    absent = [piece not in _dense(code) for piece in pieces if piece]
    if any(absent) and ("{%" not in rest or (all(absent) and all(map(_has_text, branches)))):
        return code
    for new_rows, otherwise in branches:
        is_plain = not _EXPRESSION.search(new_rows + otherwise)
        # Only the model's own table proves that the text came from this branch.
        is_from_branch = node["relation_name"] in code and new_rows not in rest and code.count(new_rows) == 1
        if not (is_plain and new_rows and is_from_branch):
            raise _unknown_form()
    for new_rows, otherwise in branches:
        code = code.replace(new_rows, otherwise)
    return code


def _dense(text: str) -> str:
    """Jinja may trim white space."""
    return "".join(text.split())


def _has_text(branch: list[str]) -> bool:
    return bool(_EXPRESSION.sub("", branch[0]).strip())


def _asks_through_macros(node: Node, manifest: Manifest) -> bool:
    return any(each.endswith(f".{_ASKS}") for each in manifest.macros_under(node))


def _unknown_form() -> Unsupported:
    return Unsupported(
        "it may be compiled for new rows only; run `dbt compile --full-refresh` and import again"
    )

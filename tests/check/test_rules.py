"""The list of rules and the manual are held to the source."""

import ast
import re

from internals import RULES
from projects import REPOSITORY

# A rule is the first argument of a call that makes a finding. Wrappers have many names, so any call with a
# first argument like `unknown-key` counts, but for these, whose argument is something else.
NO_FINDINGS = {"Reason", "distribution", "get", "git", "_git"}
# One word is a rule only in these.
FINDINGS = {"Finding", "error", "Condition", "report", "note"}


def rules_in_source():
    for file in (REPOSITORY / "catalog_core").rglob("*.py"):
        for call in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(call, ast.Call) and call.args:
                yield from rules_in(getattr(call.func, "attr", getattr(call.func, "id", "")), call.args[0])


def rules_in(function, argument):
    pattern = "[a-z]+(-[a-z]+)*" if function in FINDINGS else "[a-z]+(-[a-z]+)+"
    for each in (argument.body, argument.orelse) if isinstance(argument, ast.IfExp) else (argument,):
        if isinstance(each, ast.Constant) and function not in NO_FINDINGS:
            yield from [each.value] * bool(re.fullmatch(pattern, str(each.value)))


def test_the_list_holds_just_the_rules_that_the_source_uses():
    assert set(rules_in_source()) == RULES


def test_the_manual_explains_each_rule_once_with_its_mend():
    manual = (REPOSITORY / "docs/rules.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([a-z-]+)` \| (?:error|warning|note)[^|]*\| [^|]+ \| [^|]+ \|$", manual, re.M)
    assert sorted(rows) == sorted(RULES)

"""The registry of rules agrees with the source and the manual. mypy holds each finding to the registry."""

import re

from internals import RULES
from projects import REPOSITORY


def test_every_rule_is_used():
    files = (each for each in (REPOSITORY / "catalog_core").rglob("*.py") if each.name != "rules.py")
    source = "".join(each.read_text(encoding="utf-8") for each in files)
    assert {rule for rule in RULES if f'"{rule}"' not in source} == set()


def test_the_manual_explains_each_rule_once_with_its_fix():
    manual = (REPOSITORY / "docs/rules.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([a-z-]+)` \| (?:error|warning|note)[^|]*\| [^|]+ \| [^|]+ \|$", manual, re.M)
    assert sorted(rows) == sorted(RULES)

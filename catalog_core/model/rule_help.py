"""What each rule means. Only `catalog rules` and the manual need it, so no other command pays for it."""

import tomllib
from importlib.resources import files
from typing import NamedTuple


class RuleHelp(NamedTuple):
    rule: str
    topic: str
    severity: str
    meaning: str
    fix: str
    """Empty if there is nothing to do."""


def rule_help() -> dict[str, RuleHelp]:
    topics = tomllib.loads(files("catalog_core.model").joinpath("rule_help.toml").read_text("utf-8"))
    return {
        rule: RuleHelp(rule, topic, *texts)
        for topic, rules in topics.items()
        for rule, texts in rules.items()
    }

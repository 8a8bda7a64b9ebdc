"""The registry of rules agrees with the source and with `catalog rules`. mypy holds each finding to it."""

from internals import RULES
from projects import REPOSITORY


def test_every_rule_is_used():
    files = (each for each in (REPOSITORY / "catalog_core").rglob("*.py") if each.name != "rules.py")
    source = "".join(each.read_text(encoding="utf-8") for each in files)
    assert {rule for rule in RULES if f'"{rule}"' not in source} == set()


def test_every_rule_is_explained(project):
    explained = project.run("rules", "--format", "json").json
    assert {each["rule"] for each in explained} == RULES, "update catalog_core/model/rule_help.toml"
    assert [each["rule"] for each in explained if not each["fix"] and each["severity"] != "note"] == []
    assert len(project.run("rules").out.splitlines()) == len(RULES) + 1


def test_one_rule_is_shown_with_its_fix(project):
    shown = project.run("rules", "wrong-encoding").out
    assert shown == "wrong-encoding (error): A file has another encoding.\n  fix: Set `encoding`.\n"


def test_a_misspelt_rule_gets_a_suggestion(project):
    assert "did you mean 'schema-drift'" in project.run("rules", "schema-drfit", code=1).err

"""The name of every rule. docs/rules.md explains each, and a test holds both to the source."""

RULES = frozenset({"shared-path"})

"""YAML that keeps the position of each value."""

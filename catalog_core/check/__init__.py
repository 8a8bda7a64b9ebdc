"""The rules that guard a catalog."""

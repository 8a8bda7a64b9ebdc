"""A dataset by name: load, save and query."""

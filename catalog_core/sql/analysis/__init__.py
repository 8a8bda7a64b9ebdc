"""A query's columns and their lineage, without running it."""

"""Inferring column types from a file's values, and casting to them."""

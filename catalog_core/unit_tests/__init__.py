"""Unit tests: running the steps that make a dataset on fixtures, and comparing the result."""

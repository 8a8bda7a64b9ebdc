"""Validating data against its declared columns, keys and checks."""

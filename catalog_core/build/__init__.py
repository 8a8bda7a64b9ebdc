"""Bringing derived data up to date."""

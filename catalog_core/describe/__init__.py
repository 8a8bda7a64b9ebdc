"""Describing one dataset: `show`, `profile` and notebooks."""

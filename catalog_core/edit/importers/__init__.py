"""Importing other tools' projects."""

"""Compiled targets: their features, their quality and their files."""

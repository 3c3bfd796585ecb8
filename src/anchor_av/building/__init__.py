"""Generators of items and clips."""

"""Correctness, judges, grounding and conciseness, computed from saved replies."""

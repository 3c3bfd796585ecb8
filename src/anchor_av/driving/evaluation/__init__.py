"""Evaluating models on driving frames, on the shared runner, store and judges."""

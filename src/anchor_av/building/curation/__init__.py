"""Curating imported questions: duplicates, labels and splits."""

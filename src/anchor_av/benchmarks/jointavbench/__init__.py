"""MERGED: say what this package does."""

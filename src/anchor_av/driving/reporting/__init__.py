"""The report of a driving run."""

"""Traces, and the one parser that reads them from any text."""
